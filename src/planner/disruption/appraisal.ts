/** What the what-ifs of a pass share: the market, shadow prices and disruption costs. */
import { groupBy, sumOf } from "../../model/collections.ts";
import { priceOfNodes, type Fleet, type FleetNode } from "../../model/disruption/fleet.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import { plus } from "../../model/resources.ts";
import type { PodSet, Snapshot } from "../../model/snapshot.ts";
import { dot } from "../offerings/dimensions.ts";
import { listPriceOf } from "../offerings/market.ts";
import { RemainingLimits } from "../offerings/remaining-limits.ts";
import { rateMachines, worthOfUnits } from "../packing/rated-machines.ts";
import { ROUNDS, valuate } from "../packing/valuation.ts";
import { Problem } from "../scheduling/problem.ts";
import { Standings } from "./standing.ts";

/** Karpenter's Balanced policy, in the terms of `evictionCost`. */
const BALANCED_EVICTION_COST = 0.5;
/** In a pool that keeps changing, the share of its pods that are moved at the plain price, and the further share that doubles it. */
const CALM_SHARE = 0.38;
const DOUBLING_SHARE = 0.04;
const MOST_DOUBLINGS = 4;
/** One move counts for this share at most, or a pool with few nodes could never make its first. */
const MOST_OWN_SHARE = 0.15;
/** A pool is taken to have at least this many pods, as a few evictions unsettle none. */
const FEW_PODS = 100;

export class Appraisal {
  readonly fleet: Fleet;
  readonly problem: Problem;
  readonly unspent: RemainingLimits;
  readonly standings: Standings;
  readonly #shadowPrices = new Map<string, number>();
  /** By commitment, the shadow price that one of its units can pay for. */
  readonly #worths: readonly number[];
  /** By pool: how many pods it has, and the dollars that evicting an ordinary pod costs. */
  readonly #pools = new Map<string | undefined, { count: number; evictionCost: number }>();

  constructor(snapshot: Snapshot, fleet: Fleet) {
    this.standings = new Standings(snapshot, fleet);
    this.fleet = fleet;
    // A pool at its limit has room again once nodes leave, so it must not be ruled out beforehand.
    this.problem = new Problem({
      ...snapshot,
      pending: this.standings.podSets,
      pools: snapshot.pools.map((pool) => ({ ...pool, usage: {} })),
    });
    this.unspent = RemainingLimits.of(this.problem.snapshot);
    for (const { name, usage } of snapshot.pools) this.unspent.release(name, plus({}, usage, -1));
    const { market, dimensions } = this.problem;

    const demands = this.problem.snapshot.pending
      .filter(({ podClass }) => podClass.originalKey === undefined)
      .map(({ podClass, pods }) => ({
        key: podClass.key,
        demand: dimensions.vector(podClass.requests),
        allowed: market.onSaleFor(podClass),
        count: pods.length,
      }));
    const valuation = valuate(market.machinesOnSale(), demands, listPriceOf, ROUNDS.search);
    const valued = demands.map((demand) => {
      const shadowPrice = valuation.shadowPriceOf(demand);
      return { ...demand, shadowPrice: shadowPrice < Infinity ? shadowPrice : 0 };
    });
    for (const { key, shadowPrice } of valued) this.#shadowPrices.set(key, shadowPrice);
    const [{ ledger }, onSale] = [
      this.unspent,
      market.offeringGroups.filter((each) => !each.soldOut),
    ];
    this.#worths = ledger
      ? worthOfUnits(rateMachines(this.problem, onSale, valuation, valued), ledger)
      : [];

    // An eviction is priced by what a pod costs to run in its pool, so all scales behave alike.
    groupBy(fleet.nodes, ({ pool }) => pool).forEach((own, pool) => {
      const count = sumOf(own, ({ pods }) => sumOf(pods, (each) => each.pods.length));
      const isBalanced = fleet.pools.get(pool ?? "")?.isBalanced ?? false;
      const share = Math.max(isBalanced ? BALANCED_EVICTION_COST : 0, fleet.evictionCost);
      this.#pools.set(pool, {
        count,
        evictionCost: (share * priceOfNodes(own)) / (count + own.length),
      });
    });
  }

  /**
   * Of the nodes' price, `lost` would still be paid once they were gone, as commitments that nothing
   * else then uses. `credit` is the shadow price that new nodes could then have for nothing.
   */
  coverOf(nodes: readonly FleetNode[], unspent = this.unspent): { lost: number; credit: number } {
    if (unspent.ledger === undefined) return { lost: 0, credit: 0 };
    const after = without(nodes, unspent).ledger!;
    return {
      lost: unspent.covered - after.covered,
      credit: dot(this.#worths, after.left),
    };
  }

  /** The least that any machine on sale would charge for the pod. */
  shadowPriceOf({ originalKey, key }: PodClass): number {
    return this.#shadowPrices.get(originalKey ?? key) ?? 0;
  }

  shadowPriceOfAll(podSets: readonly PodSet[]): number {
    return sumOf(podSets, ({ podClass, pods }) => this.shadowPriceOf(podClass) * pods.length);
  }

  /**
   * In dollars. Each node counts as one pod itself. While demand changes there is always something
   * left to save, so the price rises with the share of the pool's pods that have been moved lately.
   */
  evictionCostOf(nodes: readonly FleetNode[]): number {
    return sumOf([...groupBy(nodes, ({ pool }) => pool)], ([pool, own]) => {
      const { count, evictionCost } = this.#pools.get(pool)!;
      const weight = sumOf(own, (node) => node.weight);
      const moved = this.fleet.pools.get(pool ?? "")?.movedPods;
      const pods = Math.max(count, FEW_PODS);
      const share =
        moved === undefined ? 0 : moved / pods + Math.min(weight / pods, MOST_OWN_SHARE);
      const doublings = Math.max(
        0,
        Math.min((share - CALM_SHARE) / DOUBLING_SHARE, MOST_DOUBLINGS),
      );
      return (own.length + weight) * evictionCost * 2 ** doublings;
    });
  }

  /** The least that its Jobs' work so far would cost to do again, in dollars. */
  lostWorkOf({ lostWork }: FleetNode): number {
    return sumOf(
      lostWork,
      ({ classKey, hours }) => (this.#shadowPrices.get(classKey) ?? 0) * hours,
    );
  }
}

/** A copy in which the nodes take no commitment. */
export function without(nodes: readonly FleetNode[], unspent: RemainingLimits): RemainingLimits {
  const rest = unspent.copy();
  for (const { usage } of nodes) if (usage) rest.ledger?.add(rest.ledger.lineOf(usage), -1);
  return rest;
}
