/** Snapshot in, plan out. Pure and deterministic. */
import { getOrCreate, groupBy, increment, sumOf } from "../model/collections.ts";
import type { Labels } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import { plus, type Resources } from "../model/resources.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { Allowance } from "./allowance.ts";
import { assign } from "./assignment.ts";
import { lowerBound } from "./bound.ts";
import { canClose } from "./closing.ts";
import { diagnose } from "./diagnose.ts";
import { chooseMachines, launchOptions, toDrafts, type Draft } from "./drafts.ts";
import { toItems } from "./items.ts";
import { Problem } from "./problem.ts";
import { packByWeight } from "./tiers.ts";
import { verify } from "./verify.ts";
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
  /** Any of these types, in any of these zones, would do. The planned type is first. */
  readonly options: {
    readonly instanceTypes: readonly string[];
    readonly zones: readonly string[];
  };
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
  readonly costPerHour: number;
  readonly lowerBoundPerHour: number;
}

export function plan(snapshot: Snapshot): Plan {
  const problem = new Problem(snapshot);
  const unspent = Allowance.of(problem.snapshot.pools);
  const { seats, drafts, blockers, valuation } = decide(problem, unspent);

  const podsOf = new Map(snapshot.pending.map(({ shape, pods }) => [shape, pods]));
  const placed = new Map<PodShape, number>();
  const place = (shapes: readonly PodShape[]): Placed => {
    const counts = new Map<string, number>();
    const pods = shapes.map((shape) => {
      const taken = placed.get(shape) ?? 0;
      placed.set(shape, taken + 1);
      increment(counts, shape.key);
      return podsOf.get(shape)![taken]!;
    });
    return { pods, shapes: counts };
  };
  const existingNodes = Array.from(
    groupBy(seats, ({ host }) => host),
    ([{ name, claim }, own]) => ({ name, claim, ...place(own.map(({ shape }) => shape)) }),
  );
  // Fallbacks only get what is left of the limits, and must not be blamed for reaching them.
  const forFallbacks = unspent.copy();
  const numbers = new Map<string, number>();
  const nodes = drafts.map((draft) => {
    const pool = draft.machine.niche.pool.name;
    increment(numbers, pool);
    const shapes = draft.cargo.flatMap((entry) => entry.shapes);
    return {
      name: `${pool}-new-${numbers.get(pool)}`,
      ...describe(problem, draft, shapes),
      options: launchOptions(problem, draft, forFallbacks),
      ...place(shapes),
    };
  });

  const unschedulable = problem.snapshot.pending.flatMap(({ shape, pods }) => {
    const left = pods.slice(placed.get(shape) ?? 0);
    if (left.length === 0) return [];
    return { pods: left, reasons: diagnose(problem, shape, blockers.get(shape), unspent) };
  });
  const costPerHour = sumOf(nodes, ({ pricePerHour }) => pricePerHour);
  const lowerBoundPerHour = nodes.length === 0 ? 0 : lowerBound(problem, placed, valuation);
  return { nodes, existingNodes, unschedulable, costPerHour, lowerBoundPerHour };
}

function decide(problem: Problem, unspent: Allowance) {
  const assignment = assign(problem);
  const blockers = new Map(assignment.blockers);
  let { seats } = assignment;
  const { bins, valuation } = packByWeight(problem, toItems(problem, assignment.parcels), unspent);
  let drafts = toDrafts(bins);
  for (;;) {
    chooseMachines(problem, drafts, unspent);
    const verified = verify(problem, seats, drafts);
    if (verified.dropped.size === 0) return { seats, drafts, blockers, valuation };

    for (const [shape, rule] of verified.dropped)
      if (rule) getOrCreate(blockers, shape, () => rule);
    for (const { cargo, machine } of drafts) if (cargo.length === 0) unspent.spend(machine, -1);
    drafts = drafts.filter(({ cargo }) => cargo.length > 0);
    seats = verified.seats;
  }
}

function describe({ snapshot }: Problem, { machine }: Draft, shapes: readonly PodShape[]) {
  const { type, offering, niche } = machine;
  const counts = new Map<PodShape, number>();
  for (const shape of shapes) increment(counts, shape);
  let ofPods: Resources = {};
  for (const [shape, count] of counts) ofPods = plus(ofPods, shape.requests, count);
  const ofDaemons = Object.entries(niche.overhead).filter(([name]) => name in type.allocatable);
  return {
    nodePool: niche.pool.name,
    instanceType: type.name,
    zone: offering.zone,
    capacityType: offering.capacityType,
    pricePerHour: offering.price,
    priceIsEstimate: offering.estimated ?? false,
    labels: niche.variant,
    requests: plus(ofPods, Object.fromEntries(ofDaemons)),
    allocatable: type.allocatable,
    bind:
      snapshot.binding &&
      shapes.some(({ bindable }) => bindable) &&
      canClose(niche.daemons, niche.pool.startupTaints, ofPods),
  };
}
