/** Snapshot in, plan out. Pure and deterministic. */
import { increment, sumOf } from "../model/collections.ts";
import { WHOLE_DEVICE } from "../model/devices/demand.ts";
import type { SuspectQuantity } from "../model/pods/suspect-quantities.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { diagnose } from "./explain/diagnose.ts";
import type { Unschedulable } from "./explain/why-not.ts";
import {
  Assignments,
  nodeNamer,
  type ExistingNode,
  type PlannedNode,
} from "./launch/assignments.ts";
import { leaveRoomToGrow } from "./launch/growth.ts";
import { launchOptions } from "./launch/launch-options.ts";
import { meetFloors } from "./launch/on-demand-floor.ts";
import { addedCostOf, poolOf, priceOf, type PlannedClaim } from "./launch/planned-claims.ts";
import { hasMinValues } from "./offerings/min-values.ts";
import { lowerBound } from "./packing/bound.ts";
import { withWholeGangs } from "./scheduling/gangs.ts";
import { solveWithPreferences, type Solved } from "./scheduling/preferences.ts";
import { Problem } from "./scheduling/problem.ts";
import type { Relaxation } from "./scheduling/wishes.ts";

export interface Plan {
  readonly nodes: readonly PlannedNode[];
  readonly existingNodes: readonly ExistingNode[];
  readonly unschedulable: readonly Unschedulable[];
  /** In the order in which they were given up. */
  readonly relaxed: readonly Relaxation[];
  readonly suspectQuantities: readonly {
    readonly pods: readonly string[];
    readonly suspect: SuspectQuantity;
  }[];
  /** The pods of each node that is larger than they need, and what that adds to its price. */
  readonly roomToGrow: readonly {
    readonly pods: readonly string[];
    readonly extraPerHour: number;
  }[];
  readonly listCostPerHour: number;
  /** What its nodes add to the bill, where commitments pay for some of them. */
  readonly costPerHour: number;
  readonly lowerBoundPerHour: number;
}

export function plan(snapshot: Snapshot): Plan {
  return withWholeGangs(snapshot, (own) => toPlan(solveWithPreferences(own)));
}

export function toPlan(solved: Solved): Plan {
  const { base, problem, solution, relaxed } = solved;
  const { nominations, claims, blockers, unspent, zones } = solution;
  const assignments = new Assignments(problem.snapshot.pending, problem.snapshot.binding);
  const existingNodes = assignments.nominated(nominations);
  const unconstrained = addedCostOf(problem, claims);
  meetFloors(problem, claims, unspent, zones);
  const forGrowth = leaveRoomToGrow(problem, solution);
  // Fallbacks only get what is left of the limits, and must not be blamed for reaching them.
  const forFallbacks = unspent.copy();
  const isVaried = (claim: PlannedClaim) => Number(hasMinValues(poolOf(claim)));
  const variedFirst = claims.toSorted((a, b) => isVaried(b) - isVaried(a));
  const nameOf = nodeNamer("new");
  const nodes = variedFirst.map((claim) =>
    assignments.launched(nameOf(claim), claim, launchOptions(problem, claim, forFallbacks)),
  );

  const placed = new Map<string, number>();
  const unschedulable: Unschedulable[] = [];
  assignments.queues.forEach(({ pods, taken }, podClass) => {
    increment(placed, podClass.originalKey ?? podClass.key, taken);
    if (taken === pods.length) return;
    unschedulable.push({
      pods: pods.slice(taken),
      reasons: diagnose(problem, podClass, blockers.get(podClass), unspent),
    });
  });
  const suspectQuantities = base.snapshot.pending.flatMap(({ podClass: { suspect }, pods }) =>
    suspect ? { pods, suspect } : [],
  );
  return {
    nodes,
    existingNodes,
    unschedulable,
    relaxed,
    suspectQuantities,
    roomToGrow: Array.from(forGrowth, ([claim, extraPerHour]) => ({
      pods: nodes[variedFirst.indexOf(claim)]!.pods,
      extraPerHour,
    })),
    listCostPerHour: priceOf(claims),
    costPerHour: addedCostOf(problem, claims),
    lowerBoundPerHour: nodes.length === 0 ? 0 : boundOf(solved, placed, unconstrained, nodes),
  };
}

/** A plan that ignores preferences is still valid, so the bound is on the required rules alone. */
function boundOf(
  { base: planned, problem, solution }: Solved,
  placed: ReadonlyMap<string, number>,
  cost: number,
  nodes: readonly PlannedNode[],
): number {
  // Parts of a device are rounded up, and a valid plan may do better than that.
  const shares = Object.values(planned.snapshot.deviceShares ?? {}).flatMap((each) =>
    Object.values(each),
  );
  const isRounded = shares.some((share) => share % WHOLE_DEVICE !== 0);
  const base = isRounded ? new Problem({ ...planned.snapshot, deviceShares: undefined }) : planned;
  if (problem === base && solution.isOptimal) return cost;
  const counts = base.podClasses.map((each) => [each, placed.get(each.key) ?? 0] as const);
  const valuation = problem === base ? solution.valuation : undefined;
  const podsPerNode = sumOf(nodes, ({ pods }) => pods.length) / nodes.length;
  const served = new Map(counts.filter(([, count]) => count > 0));
  const listCost = priceOf(solution.claims);
  return lowerBound(base, served, valuation, { cost, listCost, nodes: nodes.length, podsPerNode });
}
