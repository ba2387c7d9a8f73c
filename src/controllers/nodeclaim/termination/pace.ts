/** Which of a deleted node's pods may go now. They keep their implied budget, but only for a while. */
import { conditionOf, isTrue } from "../../../api/conditions.ts";
import type { Node } from "../../../api/kubernetes/core.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { INTERRUPTED_ANNOTATION, NODE_POOL } from "../../../api/names.ts";
import type { NodeClaim } from "../../../api/node-claim.ts";
import { wantsSurge } from "../../../model/disruption/eviction.ts";
import type { Turn } from "../../../model/disruption/implied-budget.ts";
import { isNodeReady } from "../../../model/nodes/hosts.ts";
import { drainDeadlineMs } from "../../../model/nodes/lifetime.ts";
import { isLeaving } from "../../../model/nodes/pools.ts";
import type { PortsOf } from "../../context.ts";

const LONGEST_WAIT_MS = 10 * 60_000;

/** Drift deletes a node under pods that must not be evicted only if it has a grace period, and they get all of that. */
function isDriftUnderGrace(claim: NodeClaim): boolean {
  return (
    conditionOf(claim, "DisruptionReason")?.reason === "Drifted" &&
    drainDeadlineMs(claim) < Infinity
  );
}

/** A machine that is dead or about to be taken away waits for nothing. */
export function isPaced(claim: NodeClaim, node: Node, nowMs: number): boolean {
  if (!isNodeReady(node) || claim.metadata.annotations?.[INTERRUPTED_ANNOTATION]) return false;
  const deletedAtMs = Date.parse(claim.metadata.deletionTimestamp ?? "");
  return isDriftUnderGrace(claim) || nowMs < deletedAtMs + LONGEST_WAIT_MS;
}

/** A pod whose turn has come still waits for a Ready node with room for its successor. */
export function turnsOnDeleted(
  ports: PortsOf<"nominations" | "evictions">,
  claim: NodeClaim,
  node: Node,
  pods: readonly Pod[],
): (Turn | { pod: Pod; action: "awaitRoom" })[] {
  const { cluster, evictions, clock } = ports;
  const pool = evictions.poolNamed(claim.metadata.labels?.[NODE_POOL] ?? "");
  const turns = evictions.budgets().turnsOf(pods, {
    poolOf: () => pool,
    isForSaving: false,
    sinceMs: Date.parse(claim.metadata.deletionTimestamp ?? ""),
  });
  const goes = (pod: Pod): Turn => ({ pod, action: "evict", isExempt: true });
  if (!isPaced(claim, node, clock.nowMs()))
    return turns.map(({ pod }) => (wantsSurge(pod) ? { pod, action: "surge" } : goes(pod)));

  return turns.map((turn) => {
    const { pod } = turn;
    if (turn.action === "wait")
      return turn.blocker.code === "PodNotRecreated" && !isDriftUnderGrace(claim)
        ? goes(pod)
        : turn;
    // No room is bought for a pod that cannot be evicted, and only a try can tell when it can.
    const isPinned = evictions.isDenied(pod) || cluster.podBudgets().refusal(pod)?.lasting;
    const needsRoom = turn.action !== "surge" && !turn.isExempt && !isPinned;
    return needsRoom && !hasRoom(ports, pod) ? { pod, action: "awaitRoom" } : turn;
  });
}

export function hasRoom({ cluster, nominations }: PortsOf<"nominations">, pod: Pod): boolean {
  const node = cluster.nodes.get(nominations.nodeFor(pod) ?? "");
  if (node === undefined) return false;
  const claim = cluster.claimOf(node);
  return (
    isNodeReady(node) && (!claim || isTrue(claim, "Initialized")) && !isLeaving({ claim, node })
  );
}
