import { drawsOn, type Supply } from "../../model/catalog/supply.ts";
import { groupBy, minBy, sumOf } from "../../model/collections.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { dot, type Vector } from "../offerings/dimensions.ts";
import { listPriceOf, Market, type Machine } from "../offerings/market.ts";
import { OfferingIndex } from "../offerings/offering-index.ts";
import { RemainingLimits } from "../offerings/remaining-limits.ts";
import { openLabels } from "../offerings/variants.ts";
import type { Nominator } from "../scheduling/nominator.ts";
import type { Problem } from "../scheduling/problem.ts";
import type { RuleBook } from "../scheduling/rule-book.ts";
import { rateMachines, worthOfUnits } from "./rated-machines.ts";
import { suits, valuate, type Valuation, type ValuedDemand } from "./valuation.ts";
import { cheapestFleet } from "./whole-nodes.ts";
import { asWholePods } from "./whole-pods.ts";

/** For a plan this near its bound, whole pods and whole nodes would tell little more. */
const CLOSE_ENOUGH = 1.02;
/** Nor would whole pods with more on a node, or whole nodes with more of them. */
const [MOST_PODS_PER_NODE, MOST_NODES] = [6, 20];

/**
 * A price per hour that no valid plan for the `placed` pods can beat. It leaves out weights, limits
 * and rules between pods, which can only make a plan dearer. See valuation.ts for why it holds.
 * `known` saves a search if it covers every machine on sale.
 */
export function lowerBound(
  problem: Problem,
  placed: ReadonlyMap<PodClass, number>,
  known: Valuation | undefined,
  planned: Readonly<Record<"cost" | "listCost" | "nodes" | "podsPerNode", number>>,
): number {
  const { snapshot } = problem;
  const { market, relax } = withAnyOpenLabel(problem);
  const nominator = problem.newNominator();
  const demands = Array.from(placed, ([podClass, count]) => {
    const allowed = market.onSaleFor(relax(podClass));
    return { podClass, count, allowed, demand: nominator.demandOf(podClass), shadowPrice: 0 };
  });
  const places = snapshot.pools.flatMap(({ supplies = [] }) =>
    supplies.filter(({ of }) => of === "places"),
  );
  const placeOf = ({ offering }: Machine) => places.find((each) => drawsOn(offering, each));
  const byPlace = groupBy(market.machinesOnSale(), placeOf);
  const machines = byPlace.get(undefined) ?? [];
  const valuation =
    known && market === problem.market && places.length === 0
      ? known.at(listPriceOf)
      : valuate(machines, demands, listPriceOf);
  for (const demand of demands) demand.shadowPrice = valuation.shadowPriceOf(demand);
  const priced = demands.filter(({ shadowPrice }) => shadowPrice < Infinity);
  const boundAt = (own: readonly Priced[], ceiling?: number) =>
    boundWith({ problem, nominator, byPlace, valuation }, own, ceiling);

  const bound = boundAt(priced);
  if (planned.cost <= bound * CLOSE_ENOUGH) return bound;
  const whole =
    planned.podsPerNode <= MOST_PODS_PER_NODE && asWholePods(machines, valuation, priced);
  return Math.max(
    planned.nodes <= MOST_NODES ? boundAt(priced, planned.listCost) : bound,
    whole ? boundAt(whole) : 0,
  );
}

interface Priced extends ValuedDemand {
  readonly podClass: PodClass;
}

interface OnOffer {
  readonly problem: Problem;
  readonly nominator: Nominator;
  /** By the reservation that they draw on, if any. */
  readonly byPlace: ReadonlyMap<Supply | undefined, readonly Machine[]>;
  readonly valuation: Valuation;
}

/**
 * Holds for any shadow prices at which the pods on no machine are worth more than it costs.
 * Given a list price that need not be beaten, it also counts that nodes are whole.
 */
function boundWith(
  { problem, nominator, byPlace, valuation }: OnOffer,
  priced: readonly Priced[],
  ceiling?: number,
): number {
  const { snapshot, book } = problem;
  const machines = byPlace.get(undefined) ?? [];
  // Existing nodes and reserved places are free, so whatever they could hold comes off.
  const hosted = new Set<ValuedDemand>();
  const rates = typicalRates(machines, valuation, priced);
  const heldIn = (room: Vector, test: (demand: Priced) => boolean) => {
    const suited = priced.filter(test);
    for (const demand of suited) hosted.add(demand);
    return mostShadowPrice(room, suited, rates);
  };
  const heldOn = (machine: Machine) => heldIn(machine.room, (demand) => suits(machine, demand));
  const free =
    sumOf(snapshot.hosts, (host) =>
      heldIn(nominator.roomOn(host), ({ podClass }) => nominator.suits(podClass, host)),
    ) +
    sumOf(byPlace, ([place, own]) =>
      place && place.left > 0 ? place.left * Math.max(...own.map(heldOn)) : 0,
    );
  const homeless = priced.filter((demand) => !hosted.has(demand));
  const nodes = homeless.reduce(
    (most, { podClass, count }) => Math.max(most, isAlonePerHost(book, podClass) ? count : 1),
    0,
  );
  const ofHomeless = Math.max(
    withEntryFee(machines, valuation, homeless, nodes),
    ceiling === undefined ? 0 : inWholeNodes(machines, valuation, homeless, ceiling),
  );
  const dearest = minBy(homeless, ({ shadowPrice }) => -shadowPrice);
  const fitsIt = machines.filter((machine) => dearest && suits(machine, dearest));
  const oneNode = minBy(fitsIt, listPriceOf)?.offering.price ?? 0;
  const ofAll = totalShadowPrice(priced) - free;
  const { ledger } = RemainingLimits.of(snapshot);
  if (ledger === undefined) return Math.max(ofAll, ofHomeless, oneNode);

  // No machine holds more shadow price than the units of a commitment that it takes are worth.
  const onSale = [...new Set(machines.map(({ offeringGroup }) => offeringGroup))];
  const rated = rateMachines(problem, onSale, valuation, priced);
  const asIfFull = rated.map(([first]) => [{ ...first!, potential: Infinity }]);
  return Math.max(
    0,
    ofAll - ledger.creditAt(worthOfUnits(rated, ledger)),
    Math.max(ofHomeless, oneNode) - ledger.creditAt(worthOfUnits(asIfFull, ledger)),
  );
}

function isAlonePerHost(book: RuleBook, podClass: PodClass): boolean {
  const { rules, memberOf } = book.of(podClass);
  return rules.some(
    ({ kind, group }) =>
      (kind === "antiAffinity" || kind === "hostPort") && group.perHost && memberOf.includes(group),
  );
}

/**
 * If a plan needs `nodes` nodes at least, any part of the cheapest price can be charged per node,
 * and only the rest split over resources. That counts the daemons and reservations of each node.
 */
function withEntryFee(
  machines: readonly Machine[],
  valuation: Valuation,
  demands: readonly ValuedDemand[],
  nodes: number,
): number {
  const cheapest = machines.reduce(
    (least, machine) => Math.min(least, listPriceOf(machine)),
    Infinity,
  );

  let best = totalShadowPrice(demands);
  const couldMatter = nodes > 1 && nodes * cheapest > best * 0.05;
  const fees = couldMatter ? [0.1, 0.2, 0.4, 0.8].map((share) => share * cheapest) : [];
  for (const fee of fees) {
    const rest = valuation.at((machine) => listPriceOf(machine) - fee);
    const bound =
      fee * nodes + sumOf(demands, (demand) => rest.shadowPriceOf(demand) * demand.count);
    if (!(bound > best)) break;
    best = bound;
  }
  return best;
}

/** The shadow price that a machine can hold counts as one more resource. */
function inWholeNodes(
  machines: readonly Machine[],
  valuation: Valuation,
  demands: readonly ValuedDemand[],
  ceiling: number,
): number {
  const usable = machines.flatMap((machine) => {
    const suited = demands.filter((demand) => suits(machine, demand));
    const held = mostShadowPrice(machine.room, suited, [valuation.ratesOn(machine)]);
    // With a margin, or a rounding error could call for a whole node more.
    const room = [...machine.room, held * (1 + 1e-9)];
    return suited.length > 0 ? { room, cost: listPriceOf(machine) } : [];
  });
  const total = totalDemand(demands);
  const rates = typicalRates(machines, valuation, demands).map((rate) => [...rate, 0]);
  rates.push([...total.map(() => 0), 1]);
  return cheapestFleet(usable, [...total, totalShadowPrice(demands)], rates, ceiling);
}

function totalDemand(demands: readonly ValuedDemand[]): Vector {
  const axes = demands[0]?.demand ?? [];
  return axes.map((_, axis) => sumOf(demands, ({ demand, count }) => demand[axis]! * count));
}

function totalShadowPrice(demands: readonly ValuedDemand[]): number {
  return sumOf(demands, ({ shadowPrice, count }) => shadowPrice * count);
}

/** Any rates, raised until they cover every pod's shadow price, cap what a given room can hold. */
function mostShadowPrice(
  room: Vector,
  suited: readonly ValuedDemand[],
  rates: readonly Vector[],
): number {
  if (suited.length === 0) return 0;
  const caps = rates.map((rate) => {
    const raise = suited.reduce(
      (most, { shadowPrice, demand }) => Math.max(most, shadowPrice / dot(rate, demand) || 0),
      0,
    );
    return raise < Infinity ? raise * dot(rate, room) : Infinity;
  });
  return Math.min(totalShadowPrice(suited), ...caps);
}

/** Each resource alone, and the rates of the few machines that suit the demand as a whole best. */
function typicalRates(
  machines: readonly Machine[],
  valuation: Valuation,
  demands: readonly ValuedDemand[],
): Vector[] {
  const total = totalDemand(demands);
  const all = [...new Set(machines.map(valuation.ratesOn))];
  return [
    ...total.map((_, axis) => total.map((__, other) => Number(other === axis))),
    ...all.toSorted((a, b) => dot(a, total) - dot(b, total)).slice(0, 4),
  ];
}

/** The planner tries only some values of open labels. A bound must hold for all of them. */
function withAnyOpenLabel({ snapshot, market, dimensions }: Problem) {
  const open = new Set(
    snapshot.pools.flatMap((pool) => {
      const catalog = snapshot.catalogs.get(pool.catalog);
      return catalog === undefined ? [] : [...openLabels(pool, OfferingIndex.of(catalog)).keys()];
    }),
  );
  if (open.size === 0) return { market, relax: (podClass: PodClass) => podClass };

  const isFixed = ({ key }: { key: string }) => !open.has(key);
  const relax = (podClass: PodClass) => ({
    ...podClass,
    nodeTerms: podClass.nodeTerms.map((term) => term.filter(isFixed)),
  });
  const relaxed: Snapshot = {
    ...snapshot,
    pools: snapshot.pools.map((pool) => ({
      ...pool,
      requirements: pool.requirements.filter(isFixed),
    })),
    daemons: snapshot.daemons.filter(({ podClass }) => podClass.nodeTerms.flat().every(isFixed)),
    pending: snapshot.pending.map(({ podClass, pods }) => ({ podClass: relax(podClass), pods })),
  };
  return { market: new Market(relaxed, dimensions, new Set()), relax };
}
