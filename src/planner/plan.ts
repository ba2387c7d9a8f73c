/** Snapshot in, plan out. Pure and deterministic. */
import { isAttachResource } from "../model/attach-limits.ts";
import { groupBy, increment } from "../model/collections.ts";
import type { Labels } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Resources } from "../model/resources.ts";
import type { Slip } from "../model/slips.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { lowerBound } from "./bound.ts";
import { canClose } from "./closing.ts";
import { diagnose } from "./diagnose.ts";
import type { Draft } from "./drafts.ts";
import { launchOptions, type LaunchOptions } from "./launch-options.ts";
import { Variety } from "./min-values.ts";
import { solveWithPreferences, type Outcome, type Relaxation } from "./preferences.ts";
import { priceOf } from "./solve.ts";
import type { WhyNot } from "./why-not.ts";

export interface Placed {
  /** As `namespace/name`, daemon pods aside. */
  readonly pods: readonly string[];
  /** The same pods, counted by shape key. */
  readonly shapes: ReadonlyMap<string, number>;
}

export interface PlannedNode extends Placed {
  readonly name: string;
  readonly nodePool: string;
  readonly instanceType: string;
  readonly zone: string;
  readonly capacityType: string;
  readonly pricePerHour: number;
  readonly priceIsEstimate: boolean;
  readonly options: LaunchOptions;
  /** The labels that come from the pool, open ones decided. */
  readonly labels: Labels;
  /** Of its pods and daemons together. */
  readonly requests: Resources;
  readonly allocatable: Resources;
  /** Whether to keep the node closed and bind its pods. */
  readonly bind: boolean;
}

export interface ExistingNode extends Placed {
  readonly name: string;
  readonly claim: string | undefined;
}

export interface Unschedulable {
  readonly pods: readonly string[];
  /** Nearest to success first. */
  readonly reasons: readonly WhyNot[];
}

export interface Plan {
  readonly nodes: readonly PlannedNode[];
  readonly existingNodes: readonly ExistingNode[];
  readonly unschedulable: readonly Unschedulable[];
  /** In the order in which they were given up. */
  readonly relaxed: readonly Relaxation[];
  readonly slips: readonly { readonly pods: readonly string[]; readonly slip: Slip }[];
  readonly costPerHour: number;
  readonly lowerBoundPerHour: number;
}

export function plan(snapshot: Snapshot): Plan {
  return toPlan(solveWithPreferences(snapshot));
}

export function toPlan(outcome: Outcome): Plan {
  const { base, problem, solution, relaxed } = outcome;
  const { seats, drafts, blockers, unspent } = solution;
  const queues = new Map(
    problem.snapshot.pending.map(({ shape, pods }) => [shape, { pods, taken: 0 }]),
  );
  const place = (counts: ReadonlyMap<PodShape, number>): Placed => {
    const shapes = new Map<string, number>();
    const pods: string[] = [];
    counts.forEach((count, shape) => {
      const queue = queues.get(shape)!;
      for (let left = count; left > 0; left--) pods.push(queue.pods[queue.taken++]!);
      increment(shapes, shape.originalKey ?? shape.key, count);
    });
    return { pods, shapes };
  };

  const existingNodes = Array.from(
    groupBy(seats, ({ host }) => host),
    ([{ name, claim }, own]) => {
      const counts = new Map<PodShape, number>();
      for (const { shape } of own) increment(counts, shape);
      return { name, claim, ...place(counts) };
    },
  );
  // Fallbacks only get what is left of the limits, and must not be blamed for reaching them.
  const forFallbacks = unspent.copy();
  const isVaried = ({ machine }: Draft) =>
    Number(new Variety(machine.niche.pool).unmet !== undefined);
  const variedFirst = drafts.toSorted((a, b) => isVaried(b) - isVaried(a));
  const numbers = new Map<string, number>();
  const nodes = variedFirst.map((draft) => {
    const pool = draft.machine.niche.pool.name;
    increment(numbers, pool);
    const counts = new Map<PodShape, number>();
    draft.cargo.forEach(({ shapes }) => shapes.forEach((shape) => increment(counts, shape)));
    return {
      name: `${pool}-new-${numbers.get(pool)}`,
      ...describe(problem.snapshot, draft, counts),
      options: launchOptions(problem, draft, forFallbacks),
      ...place(counts),
    };
  });

  const placed = new Map<string, number>();
  const unschedulable: Unschedulable[] = [];
  queues.forEach(({ pods, taken }, shape) => {
    increment(placed, shape.originalKey ?? shape.key, taken);
    if (taken === pods.length) return;
    unschedulable.push({
      pods: pods.slice(taken),
      reasons: diagnose(problem, shape, blockers.get(shape), unspent),
    });
  });
  const slips = base.snapshot.pending.flatMap(({ shape: { slip }, pods }) =>
    slip ? { pods, slip } : [],
  );
  const costPerHour = priceOf(drafts);
  const lowerBoundPerHour = nodes.length === 0 ? 0 : boundOf(outcome, placed);
  return { nodes, existingNodes, unschedulable, relaxed, slips, costPerHour, lowerBoundPerHour };
}

/** A plan that ignores preferences is still valid, so the bound is on the required rules alone. */
function boundOf(
  { base, problem, solution }: Outcome,
  placed: ReadonlyMap<string, number>,
): number {
  if (problem === base && solution.isOptimal) return priceOf(solution.drafts);
  const counts = base.shapes.map((shape) => [shape, placed.get(shape.key) ?? 0] as const);
  const valuation = problem === base ? solution.valuation : undefined;
  return lowerBound(base, new Map(counts.filter(([, count]) => count > 0)), valuation);
}

function describe(
  { binding }: Snapshot,
  { machine }: Draft,
  counts: ReadonlyMap<PodShape, number>,
) {
  const { type, offering, niche } = machine;
  const ofPods: Record<string, number> = {};
  let hasBindable = false;
  counts.forEach((count, { requests, bindable }) => {
    hasBindable ||= bindable;
    for (const name in requests) {
      if (!isAttachResource(name)) ofPods[name] = (ofPods[name] ?? 0) + requests[name]! * count;
    }
  });
  const requests = { ...ofPods };
  for (const [name, amount] of Object.entries(niche.overhead)) {
    if (name in type.allocatable) requests[name] = (requests[name] ?? 0) + amount;
  }
  return {
    nodePool: niche.pool.name,
    instanceType: type.name,
    zone: offering.zone,
    capacityType: offering.capacityType,
    pricePerHour: offering.price,
    priceIsEstimate: offering.estimated ?? false,
    labels: niche.variant,
    requests,
    allocatable: type.allocatable,
    bind: binding && hasBindable && canClose(niche.daemons, niche.pool.startupTaints, ofPods),
  };
}
