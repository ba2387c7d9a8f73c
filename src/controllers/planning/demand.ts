import { isDeleting } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { graceMsOf, isEvictee, isProtected, wantsSurge } from "../../model/disruption/eviction.ts";
import { isRecreated } from "../../model/disruption/implied-budget.ts";
import { drainDeadlineMs } from "../../model/nodes/lifetime.ts";
import { isInstanceGone } from "../../model/nodes/pools.ts";
import { isOurs } from "../claims/ownership.ts";
import type { PortsOf } from "../context.ts";

export type DemandPorts = PortsOf<"cloud" | "board" | "evictions">;

/** Time enough for a node to start. */
const LEAD_MS = 5 * 60_000;

/** Pods that still have a node, and need the next one now. */
export function displacedPods(ports: DemandPorts): Pod[] {
  const { cluster, board } = ports;
  const stranded = [...board.started]
    .flatMap((move) => move.stranded)
    .flatMap((key) => cluster.pods.get(key) ?? [])
    .filter((pod) => isEvictee(pod) && !isDeleting(pod));
  const handedOver = cluster
    .handedOverNodes()
    .flatMap(({ metadata }) => cluster.podsOn(metadata.name))
    .filter((pod) => isEvictee(pod) && !isDeleting(pod));
  return [...new Set([...onDeletedNodes(ports), ...stranded, ...handedOver])];
}

/**
 * They get their room now, so that it is ready when they are evicted. Those that may not be evicted
 * get it only when the drain's deadline draws near, and those with no successor get none.
 */
function onDeletedNodes({ cluster, cloud, evictions, clock }: DemandPorts): Pod[] {
  const [nowMs, budgets] = [clock.nowMs(), evictions.budgets()];
  return cluster
    .deletingClaims()
    .filter((claim) => isOurs(cloud, claim))
    .flatMap((claim) => {
      const evictees = cluster.podsOf(claim).filter(isEvictee);
      if (isInstanceGone(claim)) return evictees;
      return evictees.filter((pod) => {
        if (!isRecreated(pod) || budgets.failsJob(pod)) return false;
        const isPinned =
          isProtected(pod, nowMs) ||
          evictions.isDenied(pod) ||
          (cluster.podBudgets().refusal(pod)?.lasting && !wantsSurge(pod));
        return !isPinned || nowMs + graceMsOf(pod) + LEAD_MS >= drainDeadlineMs(claim);
      });
    });
}
