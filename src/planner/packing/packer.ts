/** Packs items node by node, each time taking the fill with the most shadow price per dollar. */
import { rankOf } from "../../model/catalog/catalog.ts";
import { getOrCreate, groupBy, sumOf } from "../../model/collections.ts";
import type { Ledger } from "../../model/commitments/ledger.ts";
import { has, membersOf, type Bitset } from "../offerings/bitset.ts";
import { dot, fitsIn } from "../offerings/dimensions.ts";
import type { OfferingGroup } from "../offerings/market.ts";
import { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Problem } from "../scheduling/problem.ts";
import { Filler, type Bin, type Eligible, type Packing, type RatedMachine } from "./filler.ts";
import type { Item, Stock } from "./items.ts";
import { Load } from "./load.ts";
import { needsLots, packInLots } from "./lots.ts";
import { costOf, rateMachines, worthOfUnits, type Twins } from "./rated-machines.ts";
import { ROUNDS, valuate, type Valuation } from "./valuation.ts";

export interface Style {
  /** Prefer the machines that hold the most for their share of the pool's limits. */
  readonly dense?: boolean;
  /** Numbers in [0, 1) that vary the choices. */
  readonly jitter?: () => number;
  /** Give up, leaving items over, once the packing is sure to cost more than this. */
  readonly ceiling?: number;
  /** How much of its worth a commitment counts for. Near 1 it is kept for the best fills, and near 0 it is used up. */
  readonly thrift?: number;
}

/** What is left to pack, and what that means for the next node. */
interface Step {
  readonly live: readonly number[];
  readonly capped: readonly number[];
  readonly shadowPrice: number;
  readonly seed: number;
  /** Nodes dearer than this would use up the other pods while capped ones still need hosts. */
  readonly pace: number;
  /** By offering group id. */
  readonly eligibleByGroup: (Eligible | undefined)[];
}

/** The machines to try for the next node, and what each would count for. */
interface Offer {
  readonly machines: readonly Twins[];
  readonly priced: (rated: RatedMachine) => number;
}

/** A machine is tried only if it could beat the best fill so far by this much. */
const LEAST_GAIN = 0.004;
export const LEAST_THRIFT = 0.05;
/** Of two packings that commitments pay for, this favours the one that leaves more of them. */
const COVER_COUNTED = 0.999;
const MOST_COVERED_TRIED = 10;
const JITTER = 0.04;
const LARGEST_SIZE_BONUS = 0.1;

function costOfBins(bins: readonly Bin[]): number {
  return sumOf(bins, ({ rated }) => rated.cost);
}

/** Less what commitments would pay of them. */
export function netCostOf(bins: readonly Bin[], unspent: RemainingLimits): number {
  const after = unspent.ledger?.copy();
  for (const { rated } of bins) if (rated.machine.line) after?.add(rated.machine.line, 1);
  return costOfBins(bins) - COVER_COUNTED * ((after?.covered ?? 0) - unspent.covered);
}

export class Packer {
  readonly valuation: Valuation;
  /** By commitment. */
  readonly #worths: readonly number[];
  readonly #items: readonly Item[];
  /** How many offering groups each item may use. Of equals, the one with fewer goes first. */
  readonly #choices: readonly number[];
  /** The lowest rank of type that each item fits. Higher ones go first, so that others can share their nodes. */
  readonly #ranks: readonly number[];
  /** By item, how many nodes its caps call for at this step. */
  readonly #nodesFor: Int32Array;
  /** By offering group id, a 1 for each item that may use it. */
  readonly #welcome: (Uint8Array | undefined)[] = [];
  readonly #load: Load;
  readonly #filler: Filler;
  readonly #machines: readonly Twins[];
  readonly #plain: readonly Twins[];
  readonly #covered: readonly Twins[];

  /** `items` has every item of the plan, in the order of their ids. */
  constructor(
    problem: Problem,
    items: readonly Item[],
    offeringGroups: readonly OfferingGroup[],
    stock: Stock,
    isRough = false,
  ) {
    const demands = Array.from(stock, ([{ id, demand, allowed }, count]) => ({
      id,
      demand,
      allowed,
      count,
      shadowPrice: 0,
    }));
    const machines = offeringGroups.flatMap(({ frontier }) => frontier);
    this.valuation = valuate(machines, demands, costOf, isRough ? ROUNDS.whatIf : ROUNDS.plan);
    const shadowPrices = new Float64Array(items.length);
    for (const demand of demands) {
      const shadowPrice = this.valuation.shadowPriceOf(demand);
      shadowPrices[demand.id] = demand.shadowPrice = shadowPrice < Infinity ? shadowPrice : 0;
    }
    this.#machines = rateMachines(problem, offeringGroups, this.valuation, demands);
    const onFrontier = new Set(machines);
    const sides = groupBy(this.#machines, ([first]) => onFrontier.has(first!.machine));
    [this.#plain, this.#covered] = [sides.get(true) ?? [], sides.get(false) ?? []];
    const { ledger } = RemainingLimits.of(problem.snapshot);
    this.#worths = ledger ? worthOfUnits(this.#machines, ledger) : [];
    this.#items = items;
    this.#nodesFor = new Int32Array(items.length);
    const sizes = new Map<Bitset, number>();
    this.#choices = items.map(({ allowed }) =>
      getOrCreate(sizes, allowed, () => membersOf(allowed).length),
    );
    this.#ranks = items.map((item) => (stock.has(item) ? this.#lowestRankFor(item) : 0));
    const groupCount = items.reduce(
      (count, { caps }) => Math.max(count, ...caps.map(({ group }) => group + 1)),
      problem.book.groupCount,
    );
    this.#load = new Load(items, shadowPrices, groupCount);
    this.#filler = new Filler(items, this.#load);
  }

  get effort(): number {
    return this.#filler.effort;
  }

  /** The most shadow price that what is left of the commitments could pay for. */
  creditIn({ ledger }: RemainingLimits): number {
    return ledger ? dot(this.#worths, ledger.left) : 0;
  }

  /** Leaves `remaining` as it was. */
  pack(given: Stock, remaining: RemainingLimits, style: Style = {}): Packing {
    if (!needsLots(given)) return this.#packLot(given, remaining, style);
    const inOrder = new Map([...given].toSorted(([a], [b]) => this.#compare(a.id, b.id)));
    return packInLots(inOrder, remaining, (lot, left) => this.#packLot(lot, left, style));
  }

  /** The hardest to place first. */
  #compare(a: number, b: number): number {
    const { shadowPrices } = this.#load;
    return (
      this.#ranks[b]! - this.#ranks[a]! ||
      shadowPrices[b]! - shadowPrices[a]! ||
      this.#choices[a]! - this.#choices[b]! ||
      a - b
    );
  }

  #packLot(given: Stock, remaining: RemainingLimits, style: Style): Packing {
    const { stock } = this.#load;
    const unspent = remaining.copy();
    const bins: Bin[] = [];
    const leftOver = new Map<Item, number>();
    let live = this.#restock(given).toSorted((a, b) => this.#compare(a, b));
    const { thrift = LEAST_THRIFT } = style;
    const rates = this.#worths.map((worth) => worth * thrift);
    const priced = ({ machine, cost }: RatedMachine) =>
      machine.line && unspent.ledger
        ? Math.max(cost / 1000, cost - unspent.ledger.coverOf(machine.line, rates))
        : cost;
    let covered = unspent.ledger ? this.#covered : [];
    let spent = 0;
    /** The cheapest way so far to end with one node that takes all that is left. */
    let ending: { after: number; last: Bin; cost: number } | undefined;

    while ((live = live.filter((id) => stock[id]! > 0)).length > 0) {
      const step = this.#step(live, style);
      const ceiling = Math.min(ending?.cost ?? Infinity, style.ceiling ?? Infinity);
      const least =
        step.shadowPrice - (1 - thrift) * Math.min(step.shadowPrice, this.creditIn(unspent));
      if (spent + least > ceiling * (1 + 1e-9)) break;

      if (covered.length > 0)
        covered = covered.filter(([first]) => hasOwnCover(first!, unspent.ledger!));
      const offer = { machines: this.#shortlist(step.seed, covered, priced), priced };
      const { best, last } = this.#nextBin(step, unspent, ceiling - spent, offer, style);
      if (last !== undefined)
        ending = { after: bins.length, last, cost: spent + priced(last.rated) };
      if (best === undefined) {
        if (ceiling < Infinity || ending !== undefined) break;
        leftOver.set(this.#items[step.seed]!, stock[step.seed]!);
        stock[step.seed] = 0;
        continue;
      }
      const [{ machine }, cost] = [best.rated, priced(best.rated)];
      do {
        bins.push(best);
        spent += cost;
        unspent.spend(machine, 1);
        for (const { item, count } of best.contents) stock[item.id]! -= count;
        // The last repeat is decided afresh, as one larger node might finish the job for less.
      } while (
        best.contents.every(({ item, count }) => stock[item.id]! >= 2 * count) &&
        unspent.exceededBy(machine) === undefined &&
        priced(best.rated) === cost
      );
    }
    if (live.length === 0 && spent <= (ending?.cost ?? Infinity)) return { bins, leftOver };
    if (ending === undefined) return { bins: [], leftOver: given };
    return { bins: [...bins.slice(0, ending.after), ending.last], leftOver };
  }

  /** Puts what it can of `given` into the spare room of `bins`, highest priority first. */
  topUp(bins: readonly Bin[], given: Stock): Packing {
    const [{ stock }, items] = [this.#load, this.#items];
    stock.fill(0);
    const ids = this.#restock(given).toSorted(
      (a, b) => items[b]!.priority - items[a]!.priority || a - b,
    );
    const topped = bins.map((bin) => {
      const own = ids.filter((id) => has(items[id]!.allowed, bin.rated.machine.offeringGroup.id));
      for (const { item, count } of bin.contents) stock[item.id]! += count;
      const fuller = this.#filler.topUp(bin, own);
      for (const { item, count } of fuller.contents) stock[item.id]! -= count;
      return fuller;
    });
    const left = ids.filter((id) => stock[id]! > 0);
    return { bins: topped, leftOver: new Map(left.map((id) => [items[id]!, stock[id]!])) };
  }

  #restock(given: Stock): number[] {
    const ids: number[] = [];
    given.forEach((count, { id }) => {
      this.#load.stock[id] = count;
      ids.push(id);
    });
    return ids;
  }

  /** Every node starts with the hardest item, while there are still others to fill in around it. */
  #step(live: readonly number[], { jitter }: Style): Step {
    const [{ stock, shadowPrices }, items] = [this.#load, this.#items];
    const [capped, nodesFor] = [[] as number[], this.#nodesFor];
    for (let index = 0; index < live.length; index++) {
      const id = live[index]!;
      nodesFor[id] = Math.ceil(stock[id]! / items[id]!.perHost);
      if (nodesFor[id] > 0) capped.push(id);
    }
    capped.sort((a, b) => nodesFor[b]! - nodesFor[a]!);
    const shadowPrice = this.#shadowPriceOf(live);
    const nodesNeeded = capped[0] === undefined ? 0 : nodesFor[capped[0]]!;
    const pace = nodesNeeded > 1 ? shadowPrice / nodesNeeded : Infinity;
    const paceBinds = pace < (this.#machines[0]?.[0]?.cost ?? 0) * 2;
    const largest = live[jitter ? Math.floor(jitter() ** 3 * live.length) : 0]!;
    const seed = paceBinds && shadowPrices[largest]! < pace ? capped[0]! : largest;
    this.#filler.effort += 100 + live.length;
    return { live, capped, shadowPrice, seed, pace, eligibleByGroup: [] };
  }

  /** The best node for the seed, and the cheapest within `budget` that takes all that is left. */
  #nextBin(
    step: Step,
    unspent: RemainingLimits,
    budget: number,
    { machines, priced }: Offer,
    { dense, jitter }: Style,
  ) {
    const filler = this.#filler;
    const { shadowPrice, seed, pace } = step;
    // Now and then a larger node justifies some waste, if it saves several small ones.
    const sizeBonus = jitter ? LARGEST_SIZE_BONUS * jitter() : 0;
    const scoreOf = ({ machine, cost }: RatedMachine, packed: number, price: number) => {
      if (dense) return packed / (unspent.shareOf(machine) || 1e-9) + packed / price / 1e6;
      return (
        packed / price +
        sizeBonus * Math.log(packed || 1e-12) -
        (cost > pace ? 0.05 * Math.log(cost / pace) : 0)
      );
    };

    const rank = unspent.isUnlimited
      ? this.#ranks[seed]!
      : this.#lowestRankFor(this.#items[seed]!, unspent);
    let winner: RatedMachine | undefined;
    let last: Bin | undefined;
    let toBeat = -Number.MAX_VALUE;
    for (let index = 0; index < machines.length; index++) {
      const twins = machines[index]!;
      const { cost, potential } = twins[0]!;
      const price = priced(twins[0]!);
      if (price > budget * (1 + 1e-9)) continue;
      const luck = jitter ? -JITTER * jitter() : 0;
      const mayWin =
        dense ||
        scoreOf(twins[0]!, Math.min(potential * cost, shadowPrice), price) + luck >
          toBeat + LEAST_GAIN;
      const mayFinish =
        cost * potential >= shadowPrice * 0.999 && price < (last ? priced(last.rated) : Infinity);
      const rated = mayWin || mayFinish ? this.#fullestOf(twins, step, unspent, rank) : undefined;
      if (rated === undefined) continue;

      const packed = filler.fill(rated, seed, this.#eligibleFor(rated, step), shadowPrice / cost);
      if (packed < 0) continue;
      if (mayFinish && packed >= shadowPrice * (1 - 1e-9) && this.#tookAll(step))
        last = filler.toBin(rated);
      const score = scoreOf(rated, packed, price) + luck;
      if (score > toBeat) [winner, toBeat] = [rated, score];
    }

    if (winner === undefined) return { best: undefined, last };
    const eligible = this.#eligibleFor(winner, step);
    filler.fill(winner, seed, eligible, shadowPrice / winner.cost);
    filler.polish(winner, seed, eligible);
    return { best: filler.toBin(winner), last };
  }

  /** Of the machines that only a commitment makes worth trying, a few that suit the seed. Then all others. */
  #shortlist(seed: number, covered: readonly Twins[], priced: Offer["priced"]): readonly Twins[] {
    if (covered.length === 0) return this.#plain;
    const { allowed, demand } = this.#items[seed]!;
    const suitable: { twins: Twins; charge: number }[] = [];
    for (const twins of covered) {
      const rated = twins[0]!;
      if (!fitsIn(demand, rated.machine.room)) continue;
      const share = priced(rated) / rated.cost;
      if (share < 1 && twins.some(({ machine }) => has(allowed, machine.offeringGroup.id)))
        suitable.push({ twins, charge: share * dot(rated.rates, demand) });
    }
    suitable.sort((a, b) => a.charge - b.charge);
    return [...suitable.slice(0, MOST_COVERED_TRIED).map(({ twins }) => twins), ...this.#plain];
  }

  #lowestRankFor({ allowed, demand }: Item, unspent?: RemainingLimits): number {
    let lowest: number | undefined;
    for (const twins of this.#machines) {
      if (!fitsIn(demand, twins[0]!.machine.room)) continue;
      for (const { machine } of twins) {
        if (rankOf(machine) >= (lowest ?? Infinity) || !has(allowed, machine.offeringGroup.id))
          continue;
        const rank = unspent?.rankOf(machine) ?? rankOf(machine);
        if (!unspent?.exceededBy(machine)) lowest = Math.min(rank, lowest ?? rank);
        if (lowest === 0) return 0;
      }
    }
    return lowest ?? 0;
  }

  /** The twin that may take the seed and has the most to choose from. */
  #fullestOf(twins: Twins, step: Step, unspent: RemainingLimits, rank: number) {
    const { allowed } = this.#items[step.seed]!;
    let fullest: RatedMachine | undefined;
    let most = -1;
    for (let index = 0; index < twins.length; index++) {
      const twin = twins[index]!;
      if (unspent.rankOf(twin.machine) > rank) continue;
      if (!has(allowed, twin.machine.offeringGroup.id) || unspent.exceededBy(twin.machine))
        continue;
      const { shadowPrice } = this.#eligibleFor(twin, step);
      if (shadowPrice > most) [fullest, most] = [twin, shadowPrice];
    }
    return fullest;
  }

  #eligibleFor(
    { machine: { offeringGroup } }: RatedMachine,
    { eligibleByGroup, live, capped }: Step,
  ): Eligible {
    const known = eligibleByGroup[offeringGroup.id];
    if (known !== undefined) return known;
    const welcome = (this.#welcome[offeringGroup.id] ??= new Uint8Array(
      this.#items.map(({ allowed }) => Number(has(allowed, offeringGroup.id))),
    ));
    const ids = flagged(live, welcome);
    return (eligibleByGroup[offeringGroup.id] = {
      ids,
      capped: flagged(capped, welcome),
      shadowPrice: this.#shadowPriceOf(ids),
    });
  }

  #shadowPriceOf(ids: readonly number[]): number {
    const { stock, shadowPrices } = this.#load;
    let shadowPrice = 0;
    for (let index = 0; index < ids.length; index++)
      shadowPrice += shadowPrices[ids[index]!]! * stock[ids[index]!]!;
    return shadowPrice;
  }

  #tookAll({ live }: Step): boolean {
    const { stock, counts } = this.#load;
    return live.every((id) => counts[id] === stock[id]);
  }
}

function flagged(ids: readonly number[], flags: Uint8Array): number[] {
  const kept = [];
  for (let index = 0; index < ids.length; index++) if (flags[ids[index]!]) kept.push(ids[index]!);
  return kept;
}

/** Once its family's commitments are used up, a Compute plan would cover the machine that replaces it as well. */
function hasOwnCover({ machine: { line } }: RatedMachine, { commitments, left }: Ledger): boolean {
  for (const { at } of line!.draws) {
    if (commitments[at]!.kind === "ComputeSavingsPlan") return at === line!.draws[0]!.at;
    if (left[at]! > 0) return true;
  }
  return false;
}
