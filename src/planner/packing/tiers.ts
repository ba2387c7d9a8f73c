/** Offers items to the pools in order of weight, and decides who waits when limits bind. */
import { groupBy, increment, sumOf } from "../../model/collections.ts";
import { intersects } from "../offerings/bitset.ts";
import type { OfferingGroup } from "../offerings/market.ts";
import type { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Problem } from "../scheduling/problem.ts";
import type { Bin, Packing } from "./filler.ts";
import type { Item, Stock } from "./items.ts";
import { netCostOf, Packer } from "./packer.ts";
import { repair } from "./repair.ts";
import type { Valuation } from "./valuation.ts";

const MOST_THRIFT = 0.9;

/** There is a valuation if one covered every machine on sale. `effort` scales the repair's. */
export function packByWeight(
  problem: Problem,
  items: readonly Item[],
  remaining: RemainingLimits,
  effort = 1,
) {
  const whole = packTiers(problem, items, items, remaining.copy(), effort);
  const bands = [...groupBy(items, ({ priority }) => priority)].toSorted(([a], [b]) => b - a);
  const weights = new Set(problem.market.offeringGroups.map(({ pool }) => pool.weight));
  if (whole.isComplete || bands.length === 1 || weights.size === 1 || !hasClusterLimits(problem))
    return whole;

  // A heavy pool's unimportant pods may have used up what a light pool's important ones need.
  const unspent = remaining.copy();
  const bins = bands.flatMap(([, band]) => packTiers(problem, items, band, unspent, effort).bins);
  return { bins, valuation: undefined };
}

function hasClusterLimits({ snapshot }: Problem): boolean {
  return Object.keys(snapshot.clusterLimits).length > 0;
}

/** Packs `chosen`, some of `items`, and charges the bins to `unspent`. */
function packTiers(
  problem: Problem,
  items: readonly Item[],
  chosen: readonly Item[],
  unspent: RemainingLimits,
  effort: number,
) {
  const { market } = problem;
  const bins: Bin[] = [];
  let valuation: Valuation | undefined;
  let waiting: Stock = new Map(chosen.map((item) => [item, item.count]));
  const onSale = market.offeringGroups.filter(({ soldOut }) => !soldOut);
  for (const offeringGroups of groupBy(onSale, ({ pool }) => pool.weight).values()) {
    const tier = market.setOf(offeringGroups);
    const [stock, passedOver] = split(waiting, ({ allowed }) => intersects(allowed, tier));
    if (stock.size === 0) continue;

    const packer = new Packer(problem, items, offeringGroups, stock, effort < 1);
    if (offeringGroups.length === onSale.length) valuation = packer.valuation;
    let packing = packWithCommitments(packer, stock, unspent);
    if (packing.leftOver.size > 0)
      packing = ration(problem, packer, offeringGroups, stock, packing, unspent);
    for (const { rated } of packing.bins) unspent.spend(rated.machine, 1);
    for (const bin of repair(packer, packing.bins, unspent, effort)) bins.push(bin);
    waiting = new Map([...passedOver, ...packing.leftOver]);
  }
  return { bins, valuation, isComplete: waiting.size === 0 };
}

/** Commitments first go only where they save the most. What that leaves of them is then spent freely, on the other pods. */
function packWithCommitments(packer: Packer, stock: Stock, unspent: RemainingLimits): Packing {
  const thrifty = packer.pack(stock, unspent, { thrift: MOST_THRIFT });
  if (packer.creditIn(unspent) === 0) return thrifty;
  const after = unspent.copy();
  const [kept, paidFor, rest] = [[] as Bin[], [] as Bin[], new Map(thrifty.leftOver)];
  for (const bin of thrifty.bins) {
    const { machine } = bin.rated;
    const isCovered = after.priceOf(machine) < machine.offering.price / 2;
    (isCovered ? kept : paidFor).push(bin);
    if (isCovered) after.spend(machine, 1);
    else for (const { item, count } of bin.contents) increment(rest, item, count);
  }
  if (rest.size === 0 || packer.creditIn(after) === 0) return thrifty;
  const again = packer.pack(rest, after);
  const isBetter =
    again.leftOver.size === 0 && netCostOf(again.bins, after) < netCostOf(paidFor, after);
  return isBetter ? { ...again, bins: [...kept, ...again.bins] } : thrifty;
}

/** Finds the longest run of pods, in the order of service, that the limits allow. */
function ration(
  problem: Problem,
  packer: Packer,
  offeringGroups: readonly OfferingGroup[],
  stock: Stock,
  first: Packing,
  unspent: RemainingLimits,
): Packing {
  const { market } = problem;
  const wanted = [...first.leftOver.keys()].flatMap(({ allowed }) => market.groupsIn(allowed));
  const fullPools = new Set(wanted.map(({ pool }) => pool));
  const scarce = market.setOf(
    offeringGroups.filter(({ pool }) => fullPools.has(pool) || hasClusterLimits(problem)),
  );
  const [contested, free] = split(stock, ({ allowed }) => intersects(allowed, scarce));
  const queue = inOrderOfService(contested);

  const attempt = (length: number) => {
    const served = new Map(free);
    for (const item of queue.slice(0, length)) increment(served, item);
    const cheap = packer.pack(served, unspent);
    return cheap.leftOver.size === 0 ? cheap : packer.pack(served, unspent, { dense: true });
  };
  let [fits, fails, best] = [0, queue.length + 1, attempt(0)];
  while (fails - fits > 1) {
    const length = fails > queue.length ? queue.length : (fits + fails) >>> 1;
    const packing = attempt(length);
    if (packing.leftOver.size === 0) [fits, best] = [length, packing];
    else fails = length;
  }

  // Smaller pods further back may still fit in the gaps, or in what is left of the limits.
  const rest = new Map(best.leftOver);
  for (const item of queue.slice(fits)) increment(rest, item);
  const topped = packer.topUp(best.bins, rest);
  const remaining = unspent.copy();
  for (const { rated } of topped.bins) remaining.spend(rated.machine, 1);
  const extra = packer.pack(topped.leftOver, remaining, { dense: true });
  return { bins: [...topped.bins, ...extra.bins], leftOver: extra.leftOver };
}

/** One entry per copy. The zones of a spread take turns, so that any cut leaves it balanced. */
function inOrderOfService(stock: Stock): Item[] {
  const turns = [...stock].flatMap(([item, count]) => {
    const total = sumOf(item.podGroups, ({ copies }) => copies);
    const own = item.podGroups.flatMap(({ copies }) => Array.from({ length: copies }, (_, n) => n));
    return own.slice(total - count).map((turn) => ({ item, turn }));
  });
  turns.sort((a, b) => b.item.priority - a.item.priority || a.turn - b.turn);
  return turns.map(({ item }) => item);
}

function split(stock: Stock, test: (item: Item) => boolean): [Stock, Stock] {
  const sides = groupBy(stock, ([item]) => test(item));
  return [new Map(sides.get(true)), new Map(sides.get(false))];
}
