/** Chooses the items for one machine. */
import { CPU, dot, MEMORY, type Vector } from "./dimensions.ts";
import type { HostCap, Item } from "./items.ts";
import { Load } from "./load.ts";
import type { Machine } from "./market.ts";

/** A machine with what the packer has worked out about it. */
export interface Candidate {
  readonly machine: Machine;
  /** Its price, plus a little for being large. */
  readonly cost: number;
  readonly rates: Vector;
  /** The most worth per dollar that any fill could reach. */
  readonly potential: number;
  readonly daemonCaps: readonly HostCap[];
}

export interface Bin {
  readonly candidate: Candidate;
  readonly contents: readonly (readonly [Item, number])[];
  readonly worth: number;
}

/** The items in stock that one niche may take. */
export interface Shelf {
  /** Worthiest first. */
  readonly items: readonly Item[];
  /** Those with a cap per host, the one that needs the most nodes first. */
  readonly capped: readonly Item[];
}

/** Items that another machine would serve this much cheaper are only used to fill gaps. */
const AT_HOME = 0.95;
const SWAPS_TRIED_PER_ITEM = 6;
const POLISH_ROUNDS = 3;

export class Filler {
  /** Copies left to pack, by item id. */
  readonly stock: Int32Array;
  readonly #worths: Float64Array;
  readonly #load: Load;

  constructor(worths: Float64Array) {
    this.stock = new Int32Array(worths.length);
    this.#worths = worths;
    this.#load = new Load(worths);
  }

  /**
   * Starts with `seed`, adds the capped items that would otherwise outlast the other nodes, and then
   * the rest, large ones first, so that CPU and memory run out together.
   */
  fill(candidate: Candidate, seed: Item, shelf: Shelf, nodesToCome: number): Bin | undefined {
    const load = this.#load;
    load.reset(candidate.machine.room, candidate.daemonCaps);
    if (!load.accepts(seed)) return undefined;
    load.add(seed, 1);
    for (const item of shelf.capped) {
      if (this.stock[item.id]! < item.perHost * nodesToCome * 0.5) break;
      while (this.#canAdd(item)) load.add(item, 1);
    }
    this.#addBalanced(candidate, shelf.items, candidate.potential * AT_HOME);
    this.#addBalanced(candidate, shelf.items, 0);
    return this.#toBin(candidate);
  }

  /** Adds whatever still fits, in the given order. */
  topUp(bin: Bin, items: readonly Item[]): Bin {
    this.#reload(bin);
    for (const item of items) while (this.#canAdd(item)) this.#load.add(item, 1);
    return this.#toBin(bin.candidate);
  }

  /** Swaps single items for worthier ones, or for several smaller ones, while that helps. */
  polish(bin: Bin, seed: Item, { items }: Shelf): Bin {
    const load = this.#load;
    this.#reload(bin);
    for (let round = 0, before = 0; round < POLISH_ROUNDS && load.worth > before; round++) {
      before = load.worth;
      for (let index = load.items.length - 1; index >= 0; index--) {
        const out = load.items[index]!;
        const kept = out === seed ? 1 : out.perHost < Infinity ? Infinity : 0;
        if (load.countOf(out) > kept) this.#swap(out, items, bin.candidate.rates);
      }
    }
    return this.#toBin(bin.candidate);
  }

  #swap(out: Item, items: readonly Item[], rates: Vector): void {
    const load = this.#load;
    const toBeat = load.worth * (1 + 1e-9);
    load.add(out, -1);
    let tries = 0;
    for (let first = this.#firstWithin(items, rates); first < items.length; first++) {
      const item = items[first]!;
      if (item === out || !this.#canAdd(item)) continue;
      const added = [item];
      load.add(item, 1);
      for (let next = this.#firstWithin(items, rates); next < items.length; next++) {
        const extra = items[next]!;
        while (this.#canAdd(extra)) {
          load.add(extra, 1);
          added.push(extra);
        }
      }
      if (load.worth > toBeat) return;
      for (const each of added) load.add(each, -1);
      if (++tries === SWAPS_TRIED_PER_ITEM) break;
    }
    load.add(out, 1);
  }

  /** No item is worth more than the room that it takes, so the worthiest need not be tried. */
  #firstWithin(items: readonly Item[], rates: Vector): number {
    const most = dot(rates, this.#load.room) * 1.05;
    let [low, high] = [0, items.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#worths[items[middle]!.id]! > most) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #addBalanced({ machine, rates }: Candidate, items: readonly Item[], leastYield: number): void {
    const load = this.#load;
    const [cpu, memory] = [machine.room[CPU]!, machine.room[MEMORY]!];
    // One cursor walks the items that lean to CPU, the other those that lean to memory.
    const cursors = [0, 0];
    for (;;) {
      let side = Number(load.room[MEMORY]! * cpu > load.room[CPU]! * memory);
      if (cursors[side] === items.length) side = 1 - side;
      let index = cursors[side]!;
      if (index === items.length) return;
      for (; index < items.length; index++) {
        const item = items[index]!;
        const { demand } = item;
        if (Number(demand[MEMORY]! * cpu > demand[CPU]! * memory) !== side) continue;
        if (!this.#canAdd(item)) continue;
        if (leastYield > 0 && this.#worths[item.id]! < leastYield * dot(rates, demand)) continue;
        load.add(item, 1);
        break;
      }
      cursors[side] = index;
    }
  }

  #canAdd(item: Item): boolean {
    return this.#load.accepts(item) && this.#load.countOf(item) < this.stock[item.id]!;
  }

  #reload({ candidate, contents }: Bin): void {
    this.#load.reset(candidate.machine.room, candidate.daemonCaps);
    for (const [item, count] of contents) this.#load.add(item, count);
  }

  #toBin(candidate: Candidate): Bin {
    const load = this.#load;
    const contents: [Item, number][] = [];
    for (const item of load.items) {
      if (load.countOf(item) > 0) contents.push([item, load.countOf(item)]);
    }
    return { candidate, contents, worth: load.worth };
  }
}
