/** Karpenter launches for every pod that one of its pools could take, so beside it Joiner must not. */
import { isDeleting, createdAtMs } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { memo } from "../../model/collections.ts";
import { couldServe } from "../../model/nodes/could-serve.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { PodSet } from "../../model/snapshot.ts";
import type { PortsOf } from "../context.ts";

/** A pod that still has no node by then, as when Karpenter's pool is at its limit, may have one of Joiner's. */
const HEAD_START_MS = 3 * 60_000;

const verdicts = memo<PodClass, boolean>(8);

export function karpentersPods(
  { cluster, cloud, catalogs, settings, clock }: PortsOf<"cloud" | "catalogs" | "settings">,
  pending: readonly PodSet[],
): PodSet[] {
  if (!settings.besideKarpenter) return [];
  const pools = cluster.pools
    .all()
    .filter((pool) => !isDeleting(pool) && !cloud.serves(pool.spec.template.spec.nodeClassRef));
  // Its classes are not read, and are taken to offer what Joiner's do.
  const offered = [...new Set(catalogs.overlaid().catalogs.values())];

  /** Karpenter sees a pod's need when it is unschedulable, or its Node is being deleted. */
  function seenAtMs(pod: Pod): number {
    if (pod.spec.nodeName)
      return Date.parse(cluster.nodes.get(pod.spec.nodeName)?.metadata.deletionTimestamp ?? "");
    const judged = pod.status?.conditions?.find(({ type }) => type === "PodScheduled");
    return Date.parse(judged?.lastTransitionTime ?? "") || createdAtMs(pod);
  }
  const isFresh = (key: string) => {
    const pod = cluster.pods.get(key);
    return pod !== undefined && clock.nowMs() < seenAtMs(pod) + HEAD_START_MS;
  };
  return pending.filter(
    ({ podClass, pods }) =>
      pods.every(isFresh) &&
      pools.some((pool) =>
        verdicts(podClass, [pool.spec, ...offered], () =>
          offered.some((catalog) => couldServe(pool, podClass, catalog)),
        ),
      ),
  );
}
