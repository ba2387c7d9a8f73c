import { sumOf } from "../model/collections.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { fitsIn } from "./dimensions.ts";
import { Market } from "./market.ts";
import { OfferingIndex } from "./offering-index.ts";
import type { Problem } from "./problem.ts";
import { Seating } from "./seating.ts";
import { valuate } from "./valuation.ts";
import { openLabels } from "./variants.ts";

/**
 * A price per hour that no valid plan for the `placed` pods can beat. It leaves out weights, limits
 * and rules between pods, which can only make a plan dearer. See valuation.ts for why it holds.
 */
export function lowerBound(problem: Problem, placed: ReadonlyMap<PodShape, number>): number {
  const { snapshot, dimensions, book } = problem;
  const { market, relax } = withAnyOpenLabel(problem);
  const seating = new Seating(snapshot.hosts, book, dimensions);
  const demands = Array.from(placed, ([shape, count]) => {
    const niches = market.selectedBy(relax(shape)).filter(({ soldOut }) => !soldOut);
    return { shape, count, niches, demand: seating.demandOf(shape), allowed: market.setOf(niches) };
  });
  const machines = market.niches.flatMap(({ soldOut, frontier }) => (soldOut ? [] : frontier));

  const boundFor = (chosen: typeof demands) => {
    const valuation = valuate(machines, chosen, ({ offering }) => offering.price);
    const valued = chosen.map((each) => ({ ...each, worth: valuation.worthOf(each) }));
    const priced = valued.filter(({ worth }) => worth < Infinity);
    // Existing nodes are free, so whatever they could hold comes off.
    const free = sumOf(snapshot.hosts, (host) => {
      const suited = priced.filter(({ shape }) => seating.suits(shape, host));
      const byAxis = seating.roomOn(host).map((room, axis) =>
        suited.reduce((most, { worth, demand }) => {
          return Math.max(most, demand[axis]! > 0 ? (room * worth) / demand[axis]! : Infinity);
        }, 0),
      );
      return Math.min(...byAxis, totalWorth(suited));
    });
    return totalWorth(priced) - free;
  };

  const homeless = demands.filter(
    ({ shape }) => !snapshot.hosts.some((h) => seating.suits(shape, h)),
  );
  const oneNode = homeless.reduce((dearest, { niches, demand }) => {
    const prices = niches.map(
      ({ frontier }) =>
        frontier.find(({ room }) => fitsIn(demand, room))?.offering.price ?? Infinity,
    );
    return Math.max(dearest, Math.min(...prices));
  }, 0);
  return Math.max(
    oneNode,
    boundFor(homeless),
    homeless.length < demands.length ? boundFor(demands) : 0,
  );
}

function totalWorth(demands: readonly { worth: number; count: number }[]): number {
  return sumOf(demands, ({ worth, count }) => worth * count);
}

/** The planner tries only some values of open labels. A bound must hold for all of them. */
function withAnyOpenLabel({ snapshot, market, dimensions }: Problem) {
  const open = new Set(
    snapshot.pools.flatMap((pool) => {
      const catalog = snapshot.catalogs.get(pool.catalog);
      return catalog === undefined ? [] : [...openLabels(pool, OfferingIndex.of(catalog)).keys()];
    }),
  );
  if (open.size === 0) return { market, relax: (shape: PodShape) => shape };

  const isFixed = ({ key }: { key: string }) => !open.has(key);
  const relax = (shape: PodShape) => ({
    ...shape,
    nodeTerms: shape.nodeTerms.map((term) => term.filter(isFixed)),
  });
  const relaxed: Snapshot = {
    ...snapshot,
    pools: snapshot.pools.map((pool) => ({
      ...pool,
      requirements: pool.requirements.filter(isFixed),
    })),
    daemons: snapshot.daemons.filter(({ shape }) => shape.nodeTerms.flat().every(isFixed)),
    pending: snapshot.pending.map(({ shape, pods }) => ({ shape: relax(shape), pods })),
  };
  return { market: new Market(relaxed, dimensions, new Set()), relax };
}
