import { addTo, fitsIn, type Vector } from "./dimensions.ts";
import type { HostCap, Item } from "./items.ts";

/** One node while it is being filled. It is reused from node to node, as this is the hot loop. */
export class Load {
  room: number[] = [];
  worth = 0;
  /** Every item added since the last reset, including those whose count is back at zero. */
  readonly items: Item[] = [];
  readonly #counts: Int32Array;
  readonly #listed: Uint8Array;
  readonly #worths: Float64Array;
  readonly #members: number[] = [];
  readonly #limits: number[] = [];
  readonly #groups: number[] = [];

  /** `worths` is indexed by item id. */
  constructor(worths: Float64Array) {
    this.#worths = worths;
    this.#counts = new Int32Array(worths.length);
    this.#listed = new Uint8Array(worths.length);
  }

  reset(room: Vector, daemonCaps: readonly HostCap[]): void {
    for (const { id } of this.items) this.#counts[id] = this.#listed[id] = 0;
    for (const group of this.#groups) {
      this.#members[group] = 0;
      this.#limits[group] = Infinity;
    }
    this.items.length = this.#groups.length = this.worth = 0;
    this.room = room.slice();
    this.#addCaps(daemonCaps, 1);
  }

  countOf(item: Item): number {
    return this.#counts[item.id]!;
  }

  accepts({ demand, caps }: Item): boolean {
    if (!fitsIn(demand, this.room)) return false;
    for (let index = 0; index < caps.length; index++) {
      const { group, adds, limit } = caps[index]!;
      const members = (this.#members[group] ?? 0) + adds;
      if (members > limit || (adds > 0 && members > (this.#limits[group] ?? Infinity)))
        return false;
    }
    return true;
  }

  /** A negative count takes copies out. Their limits stay until the reset, which is only cautious. */
  add(item: Item, count: number): void {
    if (this.#listed[item.id] === 0) this.items.push(item);
    this.#listed[item.id] = 1;
    this.#counts[item.id]! += count;
    this.worth += this.#worths[item.id]! * count;
    addTo(this.room, item.demand, -count);
    if (item.caps.length > 0) this.#addCaps(item.caps, count);
  }

  #addCaps(caps: readonly HostCap[], count: number): void {
    for (const { group, adds, limit } of caps) {
      while (this.#members.length <= group) {
        this.#members.push(0);
        this.#limits.push(Infinity);
      }
      this.#groups.push(group);
      this.#members[group]! += adds * count;
      if (limit < this.#limits[group]!) this.#limits[group] = limit;
    }
  }
}
