/** Packs items node by node, each time launching the fill with the most worth per dollar. */
import { getOrCreate, sumOf } from "../model/collections.ts";
import type { Allowance } from "./allowance.ts";
import { has } from "./bitset.ts";
import { dot, fitsIn } from "./dimensions.ts";
import { Filler, type Bin, type Candidate, type Shelf } from "./filler.ts";
import { hostCaps, type Item } from "./items.ts";
import type { Machine, Niche } from "./market.ts";
import type { Problem } from "./problem.ts";
import { valuate } from "./valuation.ts";

/** Copies per item. */
export type Stock = ReadonlyMap<Item, number>;

export interface Packing {
  readonly bins: readonly Bin[];
  readonly leftOver: Stock;
}

export interface Style {
  /** Prefer the machines that hold the most for their share of the pool's limits. */
  readonly dense?: boolean;
  /** Numbers in [0, 1) that vary the choices. */
  readonly jitter?: () => number;
  /** Give up, leaving items over, once the packing is sure to cost more than this. */
  readonly ceiling?: number;
}

/** A giant node is hard to shrink, hurts more when lost and has few fallbacks, so it loses near-ties. */
const SURCHARGE_PER_CORE = 0.00004;
const FILLS_POLISHED = 3;
const JITTER = 0.04;

function costOf({ offering, type }: Machine): number {
  const cores = (type.capacity.cpu ?? 0) / 1000;
  return Math.max(offering.price, 1e-6) * (1 + SURCHARGE_PER_CORE * cores);
}

export function costOfBins(bins: readonly Bin[]): number {
  return sumOf(bins, ({ candidate }) => candidate.cost);
}

export class Packer {
  /** Items looked at so far. Searches are bounded by this, not by time, so plans can be replayed. */
  effort = 0;
  readonly #worths: Float64Array;
  readonly #filler: Filler;
  /** Most promising first. */
  readonly #candidates: readonly Candidate[];

  constructor(problem: Problem, niches: readonly Niche[], stock: Stock) {
    const machines = niches.flatMap(({ frontier }) => frontier);
    const items = [...stock.keys()];
    const demands = items.map((item) => ({ ...item, count: stock.get(item)! }));
    const valuation = valuate(machines, demands, costOf);
    const worths = new Float64Array(items.reduce((most, { id }) => Math.max(most, id), 0) + 1);
    for (const demand of demands) {
      const worth = valuation.worthOf(demand);
      worths[demand.id] = worth < Infinity ? worth : 0;
    }

    const candidates = niches.flatMap((niche) => {
      const own = items.filter(({ allowed }) => has(allowed, niche.id));
      const daemons = niche.daemons.map(({ shape }) => shape);
      const daemonCaps = hostCaps(problem.book, daemons);
      return niche.frontier.map((machine) => {
        const rates = valuation.ratesOn(machine);
        let potential = 0;
        for (const { id, demand } of own) {
          const bestYield = worths[id]! / dot(rates, demand);
          if (bestYield > potential && fitsIn(demand, machine.room)) potential = bestYield;
        }
        return { machine, cost: costOf(machine), rates, potential, daemonCaps };
      });
    });
    this.#candidates = candidates
      .filter(({ potential }) => potential > 0)
      .toSorted((a, b) => b.potential - a.potential || a.cost - b.cost);
    this.#worths = worths;
    this.#filler = new Filler(worths);
  }

  /** Leaves `allowance` as it was. */
  pack(given: Stock, allowance: Allowance, style: Style = {}): Packing {
    const { stock } = this.#filler;
    const worths = this.#worths;
    const unspent = allowance.copy();
    const bins: Bin[] = [];
    const leftOver = new Map<Item, number>();
    let live = [...given.keys()].toSorted((a, b) => worths[b.id]! - worths[a.id]! || a.id - b.id);
    for (const item of live) stock[item.id] = given.get(item)!;

    let spent = 0;
    let finished: { bins: Bin[]; cost: number } | undefined;
    while ((live = live.filter(({ id }) => stock[id]! > 0)).length > 0) {
      const worth = sumOf(live, ({ id }) => worths[id]! * stock[id]!);
      const ceiling = Math.min(finished?.cost ?? Infinity, style.ceiling ?? Infinity);
      if (spent + worth > ceiling * (1 + 1e-9)) return this.#orElse(finished, leftOver, given);

      const { seed, best, last } = this.#nextBin(live, worth, unspent, style);
      if (last !== undefined && spent + last.candidate.cost < (finished?.cost ?? Infinity)) {
        finished = { bins: [...bins, last], cost: spent + last.candidate.cost };
      }
      if (best === undefined) {
        if (finished !== undefined) return { bins: finished.bins, leftOver };
        leftOver.set(seed, stock[seed.id]!);
        stock[seed.id] = 0;
        continue;
      }
      const { machine, cost } = best.candidate;
      do {
        bins.push(best);
        spent += cost;
        unspent.spend(machine, 1);
        for (const [item, count] of best.contents) stock[item.id]! -= count;
        // The last repeat is decided afresh, as one larger node might finish the job for less.
      } while (
        best.contents.every(([item, count]) => stock[item.id]! >= 2 * count) &&
        unspent.exceededBy(machine) === undefined
      );
    }
    return {
      bins: finished !== undefined && finished.cost < spent ? finished.bins : bins,
      leftOver,
    };
  }

  /** Puts what it can of `given` into the spare room of `bins`, highest priority first. */
  topUp(bins: readonly Bin[], given: Stock): Packing {
    const { stock } = this.#filler;
    const items = [...given.keys()].toSorted((a, b) => b.priority - a.priority || a.id - b.id);
    for (const item of items) stock[item.id] = given.get(item)!;
    const topped = bins.map((bin) => {
      const own = items.filter(({ allowed }) => has(allowed, bin.candidate.machine.niche.id));
      for (const [item, count] of bin.contents) stock[item.id]! += count;
      const fuller = this.#filler.topUp(bin, own);
      for (const [item, count] of fuller.contents) stock[item.id]! -= count;
      return fuller;
    });
    const left = items.filter(({ id }) => stock[id]! > 0);
    return { bins: topped, leftOver: new Map(left.map((item) => [item, stock[item.id]!])) };
  }

  #orElse(finished: { bins: Bin[] } | undefined, leftOver: Stock, given: Stock): Packing {
    return finished === undefined
      ? { bins: [], leftOver: given }
      : { bins: finished.bins, leftOver };
  }

  /** The best node for the hardest item, and the cheapest node that would take all that is left. */
  #nextBin(live: readonly Item[], worth: number, unspent: Allowance, { dense, jitter }: Style) {
    const { stock } = this.#filler;
    const nodesFor = (item: Item) => Math.ceil(stock[item.id]! / item.perHost);
    const capped = live.filter(({ perHost }) => perHost < Infinity);
    capped.sort((a, b) => nodesFor(b) - nodesFor(a));
    const nodesNeeded = capped[0] === undefined ? 0 : nodesFor(capped[0]);
    // Nodes dearer than this would use up the other pods while capped ones still need hosts.
    const pace = nodesNeeded > 1 ? worth / nodesNeeded : Infinity;
    const paceBinds = pace < (this.#candidates[0]?.cost ?? 0) * 2;
    const largest = live[jitter ? Math.floor(jitter() ** 3 * live.length) : 0]!;
    const seed = paceBinds && this.#worths[largest.id]! < pace ? capped[0]! : largest;

    const shelves = new Map<Niche, Shelf>();
    const shelfOf = (niche: Niche) =>
      getOrCreate(shelves, niche, () => {
        const isAllowed = ({ allowed }: Item) => has(allowed, niche.id);
        return { items: live.filter(isAllowed), capped: capped.filter(isAllowed) };
      });
    const scoreOf = ({ candidate: { machine, cost }, worth: held }: Bin) => {
      if (dense) return held / (unspent.shareOf(machine) || 1e-9) + held / cost / 1e6;
      return held / cost - (cost > pace ? 0.05 * Math.log(cost / pace) : 0);
    };

    const fills: { bin: Bin; luck: number; score: number }[] = [];
    let last: Bin | undefined;
    let toBeat = 0;
    for (const candidate of this.#candidates) {
      const { machine, cost, potential } = candidate;
      if (!has(seed.allowed, machine.niche.id)) continue;
      const mayWin = dense || Math.min(potential, worth / cost) > toBeat;
      const mayFinish =
        cost * potential >= worth * 0.999 && cost < (last?.candidate.cost ?? Infinity);
      if (!(mayWin || mayFinish) || unspent.exceededBy(machine) !== undefined) continue;

      const shelf = shelfOf(machine.niche);
      const bin = this.#filler.fill(candidate, seed, shelf, worth / cost);
      this.effort += bin === undefined ? 1 : shelf.items.length + 20;
      if (bin === undefined) continue;
      const takesAll =
        bin.contents.length === live.length &&
        bin.contents.every(([item, count]) => count === stock[item.id]);
      if (takesAll && cost < (last?.candidate.cost ?? Infinity)) last = bin;
      const luck = jitter ? -JITTER * jitter() : 0;
      const score = scoreOf(bin) + luck;
      fills.push({ bin, luck, score });
      toBeat = Math.max(toBeat, score);
    }

    let best: Bin | undefined;
    toBeat = -Infinity;
    for (const { bin, luck } of fills
      .toSorted((a, b) => b.score - a.score)
      .slice(0, FILLS_POLISHED)) {
      const shelf = shelfOf(bin.candidate.machine.niche);
      const polished = this.#filler.polish(bin, seed, shelf);
      this.effort += shelf.items.length * bin.contents.length;
      const score = scoreOf(polished) + luck;
      if (score > toBeat) [best, toBeat] = [polished, score];
    }
    return { seed, best, last };
  }
}
