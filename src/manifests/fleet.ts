import { conditionOf, isTrue } from "../api/conditions.ts";
import * as kinds from "../api/kinds.ts";
import type { DisruptionBudget } from "../api/kubernetes/core.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { NODE_POOL } from "../api/names.ts";
import { classId } from "../api/node-class.ts";
import type { KubeObject } from "../api/schema.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import type { Cluster } from "../model/build-snapshot.ts";
import { getOrCreate, groupBy } from "../model/collections.ts";
import { PAUSE_NAMESPACE } from "../model/disruption/blockers.ts";
import { buildFleet } from "../model/disruption/build-fleet.ts";
import { driftOf } from "../model/disruption/drift.ts";
import type { DisruptionPolicy } from "../model/disruption/fleet.ts";
import { ImpliedBudgets } from "../model/disruption/implied-budget.ts";
import {
  haltsRollout,
  movedWorkloadsOf,
  readyBeforeIn,
} from "../model/disruption/moved-workloads.ts";
import { budgetStatus, goesByScale, PodBudgets } from "../model/disruption/pod-budgets.ts";
import { kindFor } from "../model/nodes/class-kind.ts";
import { awaitedNodeOf, crowdedOut } from "../model/pods/daemon-room.ts";
import { isTerminal, workloadKeyOf } from "../model/pods/pods.ts";
import type { Manifests } from "./manifests.ts";

export interface Moment {
  readonly policy: DisruptionPolicy;
  readonly nowMs: number;
  /** Names of the nodes that pending pods are planned for. */
  readonly wanted: ReadonlySet<string>;
}

export function fleetOfManifests(
  manifests: Manifests,
  cluster: Cluster,
  { policy, nowMs, wanted }: Moment,
) {
  const pools = byName(cluster.nodePools);
  // A snapshot's classes lack their user data, so their hash is wrong, and the recorded condition has to tell.
  const whole = CLASS_KINDS.flatMap((kind) =>
    manifests.entries(kind).filter((each) => !(each.isFromCluster && kind.hashInputsOf)),
  );
  const classes = new Map(whole.map(({ object }) => [classId(object), object]));
  const claims = manifests.objects(kinds.NodeClaims);
  const lacksClaims =
    claims.length === 0 && !manifests.entries(kinds.Nodes).some((each) => each.isFromCluster);
  const awaiting = groupBy(manifests.objects(kinds.Pods), awaitedNodeOf);
  const podBudgets = new PodBudgets(budgetsWithStatus(manifests));
  const byWorkload = groupBy(manifests.objects(kinds.Pods), workloadKeyOf);
  const impliedBudgets = new ImpliedBudgets({
    nowMs,
    podBudgets,
    deployments: byName(manifests.objects(kinds.Deployments)),
    statefulSets: byName(manifests.objects(kinds.StatefulSets)),
    jobs: byName(manifests.objects(kinds.Jobs)),
    volumeClaims: byName(manifests.objects(kinds.VolumeClaims)),
    podsOf: (workload) => byWorkload.get(workload) ?? [],
    readyBefore: (workload) => readyBeforeIn(cluster.nodePools, workload),
    isGoing: () => false,
  });
  const drifted = new Set(
    claims.filter((claim) => isTrue(claim, "Drifted")).map(({ status }) => status?.nodeName),
  );
  const isOnDriftedNode = ({ spec: { nodeName = "" } }: Pod) => drifted.has(nodeName);
  return buildFleet(cluster, {
    policy,
    nowMs,
    classKinds: CLASS_KINDS,
    podBudgets,
    impliedBudgets,
    haltedBy(pool) {
      // Moved pods get time to start, and only the pool's condition tells that the time is up.
      if (conditionOf(pool, "NodesUpToDate")?.reason !== "DriftHalted") return undefined;
      return [...movedWorkloadsOf(pool)].find(([workload, readyBefore]) =>
        haltsRollout(impliedBudgets.replicasOf(workload), readyBefore, isOnDriftedNode),
      )?.[0];
    },
    pauseNamespace: manifests.find(kinds.Namespaces, PAUSE_NAMESPACE),
    // Where the claims were left out of the input, a node's pool label has to do.
    manages: ({ claim }) => claim !== undefined || lacksClaims,
    driftOf(claim) {
      const name = claim.metadata.labels?.[NODE_POOL] ?? "";
      const [pool, catalog = []] = [pools.get(name)!, cluster.catalogs.get(name)];
      const ref = pool.spec.template.spec.nodeClassRef;
      const [kind, nodeClass] = [kindFor(CLASS_KINDS, ref)!, classes.get(classId(ref))];
      const recorded = conditionOf(claim, "Drifted");
      // The catalog given to a plan need not be the cluster's, so a type that it lacks proves nothing.
      const found = driftOf(claim, { pool, kind, nodeClass, catalog, nowMs: -Infinity });
      return found ?? (recorded?.status === "True" ? (recorded.reason ?? "Drifted") : undefined);
    },
    crowdedOut: (node, pods) => crowdedOut(node, pods, awaiting.get(node.metadata.name) ?? []),
    isWanted: ({ node }) => wanted.has(node?.metadata.name ?? ""),
    awaitsMovedPods: () => false,
    lastPodEventMs: () => undefined,
    backoff: () => undefined,
  });
}

function byName<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((each) => [kinds.keyOf(each), each]));
}

/** A budget that has never been in a cluster gets the status that its pods in the input would give it. */
function budgetsWithStatus(manifests: Manifests): DisruptionBudget[] {
  const budgets = manifests.objects(kinds.DisruptionBudgets);
  const unjudged = new PodBudgets(budgets.filter(({ status }) => status === undefined));
  const covered = new Map<DisruptionBudget, Pod[]>();
  for (const pod of manifests.objects(kinds.Pods).filter((each) => !isTerminal(each))) {
    for (const budget of unjudged.covering(pod))
      getOrCreate(covered, budget, (): Pod[] => []).push(pod);
  }
  return budgets.map((budget) => {
    const pods = covered.get(budget);
    if (pods === undefined) return budget;
    const counted = goesByScale(budget.spec)
      ? pods.filter(({ metadata }) => metadata.ownerReferences?.length)
      : pods;
    return { ...budget, status: budgetStatus(budget, pods, counted.length) };
  });
}
