/** Chooses the items for one machine. Items are ids here, listed highest shadow price first. */
import { CPU, MEMORY, type Vector } from "../offerings/dimensions.ts";
import type { Machine } from "../offerings/market.ts";
import type { HostCap, Item, Stock } from "./items.ts";
import type { Load } from "./load.ts";

/** A machine with what the packer has worked out about it. */
export interface RatedMachine {
  readonly machine: Machine;
  /** Its price, plus a little for being large. */
  readonly cost: number;
  readonly rates: Vector;
  /** The highest shadow price per dollar that any fill could reach. */
  readonly potential: number;
  readonly daemonCaps: readonly HostCap[];
}

export interface Bin {
  readonly rated: RatedMachine;
  readonly contents: readonly { readonly item: Item; readonly count: number }[];
  readonly shadowPrice: number;
}

export interface Packing {
  readonly bins: readonly Bin[];
  readonly leftOver: Stock;
}

/** The items in stock that one offering group may take. */
export interface Eligible {
  readonly ids: readonly number[];
  /** Those with a cap per host, the one that needs the most nodes first. */
  readonly capped: readonly number[];
  readonly shadowPrice: number;
}

/** Items that another machine would serve this much cheaper are only used to fill gaps. */
const AT_HOME = 0.95;
const SWAPS_TRIED_PER_ITEM = 4;
const ITEMS_SWAPPED = 12;
/** How far a swap looks down the eligible items for something that fits. */
const REACH = 60;
const POLISH_ROUNDS = 2;

export class Filler {
  /** Items looked at so far. This bounds searches, not time, so that plans can be replayed. */
  effort = 0;
  readonly #items: readonly Item[];
  readonly #load: Load;

  constructor(items: readonly Item[], load: Load) {
    this.#items = items;
    this.#load = load;
  }

  /**
   * Starts with `seed`, adds the capped items that would otherwise outlast the other nodes, and
   * then the rest, large ones first, so that CPU and memory run out together. Returns the shadow
   * price, or -1.
   */
  fill(rated: RatedMachine, seed: number, { ids, capped }: Eligible, nodesToCome: number): number {
    const load = this.#load;
    this.effort += 5;
    load.reset(rated.machine.room, rated.daemonCaps);
    if (!load.accepts(seed)) return -1;
    load.add(seed, 1);
    for (let index = 0; index < capped.length; index++) {
      const id = capped[index]!;
      if (load.stock[id]! < this.#items[id]!.perHost * nodesToCome * 0.5) break;
      while (load.accepts(id)) load.add(id, 1);
    }
    if (this.#addBalanced(rated, ids, rated.potential * AT_HOME)) {
      this.#addBalanced(rated, ids, 0);
    }
    return load.shadowPrice();
  }

  /** Swaps single items of the last fill for dearer ones, or for several smaller ones. */
  polish({ rates }: RatedMachine, seed: number, { ids }: Eligible): void {
    const load = this.#load;
    for (let round = 0, improved = true; round < POLISH_ROUNDS && improved; round++) {
      improved = false;
      const stride = Math.ceil(load.ids.length / ITEMS_SWAPPED);
      for (let index = load.ids.length - 1; index >= 0; index -= stride) {
        const out = load.ids[index]!;
        const kept = this.#items[out]!.perHost < Infinity ? Infinity : Number(out === seed);
        if (load.counts[out]! > kept && this.#swap(out, ids, rates)) improved = true;
      }
    }
  }

  /** Adds whatever still fits, in the given order. */
  topUp({ rated, contents }: Bin, ids: readonly number[]): Bin {
    const load = this.#load;
    load.reset(rated.machine.room, rated.daemonCaps);
    for (const { item, count } of contents) load.add(item.id, count);
    for (const id of ids) while (load.accepts(id)) load.add(id, 1);
    return this.toBin(rated);
  }

  /** The last fill. */
  toBin(rated: RatedMachine): Bin {
    const { ids, counts } = this.#load;
    const contents = [];
    for (const id of ids)
      if (counts[id]! > 0) contents.push({ item: this.#items[id]!, count: counts[id]! });
    return { rated, contents, shadowPrice: this.#load.shadowPrice() };
  }

  #swap(out: number, ids: readonly number[], rates: Vector): boolean {
    const load = this.#load;
    load.add(out, -1);
    let tries = 0;
    const start = this.#firstWithin(ids, rates);
    for (let first = start; first < Math.min(ids.length, start + REACH); first++) {
      const id = ids[first]!;
      if (id === out || !load.accepts(id)) continue;
      const added = [id];
      let shadowPrice = load.shadowPrices[id]!;
      load.add(id, 1);
      const from = this.#firstWithin(ids, rates);
      const to = Math.min(ids.length, from + REACH);
      for (let next = from; next < to; next++) {
        const extra = ids[next]!;
        while (load.accepts(extra)) {
          load.add(extra, 1);
          added.push(extra);
          shadowPrice += load.shadowPrices[extra]!;
        }
      }
      this.effort += 10 + to - from;
      if (shadowPrice > load.shadowPrices[out]! * (1 + 1e-9)) return true;
      for (let index = 0; index < added.length; index++) load.add(added[index]!, -1);
      if (++tries === SWAPS_TRIED_PER_ITEM) break;
    }
    load.add(out, 1);
    return false;
  }

  /** No item's shadow price is above that of the room it takes, so the dearest can be skipped. */
  #firstWithin(ids: readonly number[], rates: Vector): number {
    const { room, shadowPrices, axes } = this.#load;
    let most = 0;
    for (let axis = 0; axis < axes; axis++) most += rates[axis]! * room[axis]! * 1.02;
    let low = 0;
    let high = ids.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (shadowPrices[ids[middle]!]! > most) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Returns whether it passed over an item for its poor yield. */
  #addBalanced(
    { machine, rates }: RatedMachine,
    ids: readonly number[],
    leastYield: number,
  ): boolean {
    const load = this.#load;
    const { room, demands, axes, shadowPrices } = load;
    const memoryPerCpu = machine.room[MEMORY]! / (machine.room[CPU]! || 1);
    const end = ids.length;
    // One cursor walks the items that lean to CPU, the other those that lean to memory.
    let cpuCursor = this.#firstWithin(ids, rates);
    let memoryCursor = cpuCursor;
    let passedOver = false;
    this.effort += 2 * (end - cpuCursor);
    while ((cpuCursor < end || memoryCursor < end) && !load.isFull()) {
      const wantsMemory =
        cpuCursor === end || (memoryCursor < end && room[MEMORY]! > room[CPU]! * memoryPerCpu);
      let index = wantsMemory ? memoryCursor : cpuCursor;
      for (; index < end; index++) {
        const id = ids[index]!;
        const cpu = demands[id * axes + CPU]!;
        const memory = demands[id * axes + MEMORY]!;
        if (cpu > room[CPU]! || memory > room[MEMORY]!) continue;
        if (memory > cpu * memoryPerCpu !== wantsMemory || !load.accepts(id)) continue;
        let charge = 0;
        for (let axis = 0; axis < axes; axis++) charge += rates[axis]! * demands[id * axes + axis]!;
        if (shadowPrices[id]! >= leastYield * charge) {
          load.add(id, 1);
          this.effort += 3;
          break;
        }
        passedOver = true;
      }
      if (wantsMemory) memoryCursor = index;
      else cpuCursor = index;
    }
    return passedOver;
  }
}
