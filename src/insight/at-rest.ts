/** Makes a cluster what it would be if nothing had changed in it for a long time. */
import { isTrue } from "../api/conditions.ts";
import * as kinds from "../api/kinds.ts";
import { isDeleting } from "../api/kinds.ts";
import type { Node } from "../api/kubernetes/core.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import * as names from "../api/names.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { NodePool } from "../api/node-pool.ts";
import type { KubeObject } from "../api/schema.ts";
import { formatTimestamp } from "../api/values/duration.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { bootMsOf } from "../model/demand/horizon.ts";
import { BUDGET_REASONS, Budgets } from "../model/disruption/budgets.ts";
import { isSurging } from "../model/disruption/eviction.ts";
import { countsAsHealthy } from "../model/disruption/pod-budgets.ts";
import { unhealthyAtMs } from "../model/disruption/replicas.ts";
import { consolidateAfterMs } from "../model/nodes/lifetime.ts";
import { isTerminal, ownerOf } from "../model/pods/pods.ts";

const YEAR_MS = 365 * 86_400_000;
const PASSING_TAINTS: readonly string[] = [
  names.DISRUPTED_TAINT,
  names.PLACING_TAINT,
  names.LEAVING_SOON_TAINT,
  names.NOMINATED_TAINT,
  names.SURPLUS_TAINT,
];

export function bringToRest(manifests: Manifests, nowMs: number): void {
  const sinceMs = nowMs - YEAR_MS;
  manifests.rewrite(kinds.NodePools, (pool) => poolAtRest(pool, nowMs));
  manifests.rewrite(kinds.NodeClaims, (claim) => claimAtRest(claim, sinceMs));
  manifests.rewrite(kinds.Nodes, nodeAtRest);
  manifests.rewrite(kinds.Pods, (pod) => podAtRest(pod, sinceMs, nowMs));
  // It is worked out again from the pods.
  manifests.rewrite(kinds.DisruptionBudgets, (budget) => ({ ...budget, status: undefined }));
}

/** A budget that ever opens only sets the pace. */
function poolAtRest(pool: NodePool, nowMs: number): NodePool {
  const budgets = Budgets.of(pool);
  if (budgets.problems.length > 0) return pool;
  const closed = BUDGET_REASONS.filter(
    (reason) =>
      budgets.cap(reason, 1, nowMs) === 0 && budgets.nextChangeMs(reason, 1, nowMs) === Infinity,
  );
  const {
    [names.DEMAND_ANNOTATION]: _demand,
    [names.WINDOWS_ANNOTATION]: _windows,
    [names.MOVED_WORKLOADS_ANNOTATION]: _moved,
    ...annotations
  } = pool.metadata.annotations ?? {};
  const disruption = {
    ...pool.spec.disruption,
    ...(consolidateAfterMs(pool) < Infinity && { consolidateAfter: "0s" }),
    budgets: closed.length > 0 ? [{ nodes: "0", reasons: closed }] : [],
  };
  return {
    ...pool,
    metadata: { ...pool.metadata, annotations },
    spec: { ...pool.spec, disruption },
  };
}

const staying = ({ metadata }: KubeObject) => ({ ...metadata, deletionTimestamp: undefined });

/** One that is on its way out is still paid for, so its removal is part of the saving. */
function claimAtRest(claim: NodeClaim, sinceMs: number): NodeClaim {
  if (!isTrue(claim, "Initialized")) return claim;
  const lastTransitionTime = formatTimestamp(sinceMs + bootMsOf(claim));
  const conditions = claim.status?.conditions
    ?.filter(({ type }) => type !== "DisruptionReason")
    .map((each) => ({ ...each, lastTransitionTime }));
  return {
    ...claim,
    metadata: { ...staying(claim), creationTimestamp: formatTimestamp(sinceMs) },
    spec: { ...claim.spec, expireAfter: "Never" },
    status: { ...claim.status, conditions, lastPodEventTime: undefined },
  };
}

function nodeAtRest(node: Node): Node {
  const taints = node.spec.taints?.filter(({ key }) => !PASSING_TAINTS.includes(key));
  return { ...node, metadata: staying(node), spec: { ...node.spec, taints } };
}

/** A Job's pod keeps its age, which is the work that an eviction would lose. */
function podAtRest(pod: Pod, sinceMs: number, nowMs: number): Pod | undefined {
  // A StatefulSet makes the successor only once the pod has gone.
  if (isSurging(pod) || (isDeleting(pod) && !ownerOf(pod, "StatefulSet"))) return undefined;
  if (!pod.spec.nodeName || isTerminal(pod)) return pod;
  const lastTransitionTime = formatTimestamp(sinceMs);
  const isWell = countsAsHealthy(pod) || isDeleting(pod) || nowMs < unhealthyAtMs(pod);
  const ready = { type: "Ready", status: isWell ? "True" : "False", lastTransitionTime };
  const status = { ...pod.status, ...(isWell && { phase: "Running" }), conditions: [ready] };
  if (ownerOf(pod, "Job")) return { ...pod, status };
  return {
    ...pod,
    metadata: { ...staying(pod), creationTimestamp: lastTransitionTime },
    status: { ...status, startTime: lastTransitionTime },
  };
}
