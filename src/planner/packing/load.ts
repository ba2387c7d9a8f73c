import type { Vector } from "../offerings/dimensions.ts";
import type { HostCap, Item } from "./items.ts";

/**
 * One node while it is being filled. This is the hot loop, so it is reused from node to node and
 * works on item ids and flat arrays.
 */
export class Load {
  readonly room: Float64Array;
  /** By item id, as are `stock` and `shadowPrices`. */
  readonly counts: Int32Array;
  /** Copies left to pack, those on this node included. */
  readonly stock: Int32Array;
  readonly shadowPrices: Float64Array;
  /** Item `id`'s demand starts at `id * axes`. */
  readonly demands: Float64Array;
  readonly axes: number;
  /** The least that any item takes of each resource. */
  readonly #least: Float64Array;
  /** Every item added since the last reset, including those whose count is back at zero. */
  readonly ids: number[] = [];
  readonly #listed: Uint8Array;
  readonly #caps: (readonly HostCap[])[];
  readonly #members: Int32Array;
  readonly #limits: Float64Array;
  #daemonCaps: readonly HostCap[] = [];

  /** Ids are positions in `items`. */
  constructor(items: readonly Item[], shadowPrices: Float64Array, groupCount: number) {
    this.axes = items[0]?.demand.length ?? 0;
    this.room = new Float64Array(this.axes);
    this.counts = new Int32Array(items.length);
    this.stock = new Int32Array(items.length);
    this.shadowPrices = shadowPrices;
    this.demands = new Float64Array(items.length * this.axes);
    for (const { id, demand } of items) this.demands.set(demand, id * this.axes);
    this.#least = new Float64Array(this.axes).fill(Infinity);
    for (let at = 0; at < this.demands.length; at++)
      this.#least[at % this.axes] = Math.min(this.#least[at % this.axes]!, this.demands[at]!);
    this.#listed = new Uint8Array(items.length);
    this.#caps = items.map(({ caps }) => caps);
    this.#members = new Int32Array(groupCount);
    this.#limits = new Float64Array(groupCount).fill(Infinity);
  }

  reset(room: Vector, daemonCaps: readonly HostCap[]): void {
    for (let id = this.ids.pop(); id !== undefined; id = this.ids.pop()) {
      this.counts[id] = this.#listed[id] = 0;
      this.#clearCaps(this.#caps[id]!);
    }
    this.#clearCaps(this.#daemonCaps);
    this.#addCaps((this.#daemonCaps = daemonCaps), 1);
    for (let axis = 0; axis < this.axes; axis++) this.room[axis] = room[axis]!;
  }

  shadowPrice(): number {
    let shadowPrice = 0;
    for (let index = 0; index < this.ids.length; index++) {
      const id = this.ids[index]!;
      shadowPrice += this.shadowPrices[id]! * this.counts[id]!;
    }
    return shadowPrice;
  }

  isFull(): boolean {
    for (let axis = 0; axis < this.axes; axis++)
      if (this.#least[axis]! > this.room[axis]!) return true;
    return false;
  }

  /** Whether one more copy is in stock and fits. */
  accepts(id: number): boolean {
    const { room, demands, axes } = this;
    for (let axis = 0; axis < axes; axis++)
      if (demands[id * axes + axis]! > room[axis]!) return false;
    if (this.counts[id]! >= this.stock[id]!) return false;
    const caps = this.#caps[id]!;
    let attached = 0;
    for (let index = 0; index < caps.length; index++) {
      const { group, adds, limit, attaches } = caps[index]!;
      if (
        attaches >= 0 &&
        this.#members[group] === 0 &&
        ++attached + demands[id * axes + attaches]! > room[attaches]!
      )
        return false;
      const members = this.#members[group]! + adds;
      if (members > limit || (adds > 0 && members > this.#limits[group]!)) return false;
    }
    return true;
  }

  /** A negative count takes copies out. Their limits stay until the reset, to be cautious. */
  add(id: number, count: number): void {
    const { room, demands, axes } = this;
    if (this.#listed[id] === 0) this.ids.push(id);
    this.#listed[id] = 1;
    this.counts[id]! += count;
    for (let axis = 0; axis < axes; axis++) room[axis]! -= demands[id * axes + axis]! * count;
    this.#addCaps(this.#caps[id]!, count);
  }

  #addCaps(caps: readonly HostCap[], count: number): void {
    for (let index = 0; index < caps.length; index++) {
      const { group, adds, limit, attaches } = caps[index]!;
      const before = this.#members[group]!;
      this.#members[group] = before + adds * count;
      if (attaches >= 0)
        this.room[attaches]! += Math.sign(before) - Math.sign(this.#members[group]);
      if (limit < this.#limits[group]!) this.#limits[group] = limit;
    }
  }

  #clearCaps(caps: readonly HostCap[]): void {
    for (let index = 0; index < caps.length; index++) {
      this.#members[caps[index]!.group] = 0;
      this.#limits[caps[index]!.group] = Infinity;
    }
  }
}
