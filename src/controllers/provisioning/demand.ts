import type { Pod } from "../../api/pod.ts";
import { isEvictee, isProtected, wantsSurge } from "../../model/eviction.ts";
import { isOurs, type Context } from "../context.ts";

/**
 * Pods on nodes that are being deleted. They get their room now, so that it is ready when they are
 * evicted. Those that may never be evicted get none, or it would be launched again and again.
 */
export function displacedPods({ cluster, cloud, clock }: Context): Pod[] {
  const nodes = cluster
    .deletingClaims()
    .filter((claim) => isOurs(cloud, claim))
    .flatMap((claim) => cluster.nodesOf(claim));
  return nodes
    .flatMap((node) => cluster.podsOn(node.metadata.name))
    .filter((pod) => {
      const isPinned = cluster.podBudgets().refusal(pod)?.lasting && !wantsSurge(pod);
      return isEvictee(pod) && !isPinned && !isProtected(pod, clock.nowMs());
    });
}
