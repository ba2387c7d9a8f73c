import { keyOf, Namespaces, Pods, WarmPools } from "../api/kinds.ts";
import type { Planner } from "../controllers/planning/planner-thread.ts";
import { clusterOfManifests } from "../manifests/cluster.ts";
import { fleetOfManifests } from "../manifests/fleet.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { buildSnapshot } from "../model/build-snapshot.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import { summaryOf } from "../model/commitments/bill.ts";
import { PAUSE_NAMESPACE } from "../model/disruption/blockers.ts";
import type { DisruptionPolicy } from "../model/disruption/fleet.ts";
import type { Policy } from "../model/snapshot.ts";
import { billedIn, Billing } from "./billing.ts";
import type { Findings } from "./findings.ts";
import { asBilled, realMoves, realPlan } from "./real-terms.ts";
import { staticLaunches, withLaunches, withStaticNodes } from "./static-pools.ts";

export interface Terms {
  readonly catalog: Catalog;
  readonly policy: Policy;
  readonly disruption: DisruptionPolicy;
  readonly planner: Planner;
  readonly nowMs: number;
}

/** What the controller would do with these objects. */
export async function assess(
  manifests: Manifests,
  { catalog, policy, disruption, planner, nowMs }: Terms,
) {
  const cluster = clusterOfManifests(manifests, catalog, policy, nowMs);
  const launches = await staticLaunches(cluster, planner, manifests.notes);
  // With no pod pending, the nodes make no difference to what is launched.
  const asLaunched =
    cluster.pending.length > 0 ? withLaunches(cluster, launches) : { ...cluster, members: [] };
  const given = withStaticNodes(await planner.plan(buildSnapshot(asLaunched)), launches, cluster);
  // A stale commitment is on no bill, but the planner has counted it.
  const billing = cluster.commitments.active.length > 0 && new Billing({ cluster, catalog });
  const plan = billing
    ? await realPlan(given, launches, { billing, planned: asLaunched, planner })
    : given;
  const wanted = new Set(plan.existingNodes.map(({ name }) => name));
  const { snapshot, fleet } = fleetOfManifests(manifests, cluster, {
    policy: disruption,
    nowMs,
    wanted,
  });
  const found = await planner.disrupt(snapshot, fleet, undefined);
  const bill =
    billing && billedIn(cluster).length > 0 ? billing.after([{ launch: plan.nodes }]) : undefined;
  return {
    cluster,
    notes: manifests.notes,
    plan,
    /** With the plan's nodes, and before any move. */
    plannedBill: bill && summaryOf(bill),
    search: { snapshot, fleet, found: billing ? realMoves(found, billing, cluster) : found },
  };
}

export type Assessment = Findings & Awaited<ReturnType<typeof assess>>;

export async function findingsOf(manifests: Manifests, terms: Terms): Promise<Assessment> {
  const assessed = await assess(manifests, terms);
  const pods = new Map(manifests.objects(Pods).map((pod) => [keyOf(pod), pod]));
  const requests = new Map(
    assessed.cluster.pending.flatMap((each) =>
      each.pods.map((key) => [key, each.podClass.requests] as const),
    ),
  );
  return {
    ...assessed,
    catalog: terms.catalog,
    costGap: await terms.planner.measure(
      asBilled(assessed.search, assessed.cluster),
      assessed.search.fleet,
    ),
    warmPools: manifests.objects(WarmPools),
    pauseNamespace: manifests.find(Namespaces, PAUSE_NAMESPACE),
    gpus: undefined,
    planner: terms.planner,
    decisions: [],
    history: [],
    unschedulable: () => [],
    nowMs: terms.nowMs,
    podNamed: (key) => pods.get(key),
    requestsOf: (key) => requests.get(key),
  };
}
