/** Gets the pods off a node that is being deleted. */
import type { Node } from "../../api/core.ts";
import { formatTimestamp } from "../../api/duration.ts";
import { isDeleting, keyOf, Nodes, Pods } from "../../api/kinds.ts";
import * as names from "../../api/names.ts";
import type { Pod } from "../../api/pod.ts";
import {
  graceMsOf,
  isDrainable,
  isProtected,
  protectorOf,
  isSurging,
  wantsSurge,
} from "../../model/eviction.ts";
import { daemonSetOf, shapeOf } from "../../model/pods.ts";
import { DISRUPTED } from "../../model/taints.ts";
import { allFinished } from "../../runtime/async.ts";
import type { Context } from "../context.ts";
import { hasTaint } from "../writes.ts";
import { evict } from "./evict.ts";
import { NEVER_SURGES, startSurge } from "./surge.ts";

/** Lets a binding that kube-scheduler chose before the taint arrive. Timestamps lose up to 1 s. */
const TAINT_SETTLE_MS = 3000;

/** The pods that a drain is waiting for now. Daemons and critical pods outlive those they serve. */
export function nextToLeave(pods: readonly Pod[], nowMs: number): Pod[] {
  const drainable = pods.filter((pod) => isDrainable(pod, nowMs));
  const first = Math.min(...drainable.map(tierOf));
  return drainable.filter((pod) => tierOf(pod) === first);
}

function tierOf(pod: Pod): number {
  const isCritical = /^system-(cluster|node)-critical$/.test(pod.spec.priorityClassName ?? "");
  return 2 * Number(isCritical) + Number(daemonSetOf(pod) !== undefined);
}

/** The grace period with which a pod must be deleted now to end by the deadline, if it must. */
function forcedGraceSeconds(pod: Pod, deadlineMs: number, nowMs: number): number | undefined {
  // A grace period of 0 would remove the pod from the API while it may still be running.
  const seconds = Math.max(1, Math.floor((deadlineMs - nowMs) / 1000));
  const endsAtMs = isDeleting(pod)
    ? Date.parse(pod.metadata.deletionTimestamp!)
    : nowMs + graceMsOf(pod);
  const isLate = isDeleting(pod)
    ? endsAtMs > Math.max(deadlineMs, nowMs + 1000) + 1000
    : endsAtMs >= deadlineMs;
  return isLate ? seconds : undefined;
}

/** The API server's own list, for decisions that the cache could be too far behind for. */
export function livePodsOn({ client }: Context, node: Node): Promise<Pod[]> {
  return client.list(Pods, { fieldSelector: `spec.nodeName=${node.metadata.name}` });
}

/** Returns whether the node is empty enough to go. */
export async function drain(context: Context, node: Node, deadlineMs: number): Promise<boolean> {
  const { cluster, client, events, clock } = context;
  const { name, labels } = node.metadata;
  const wasTainted = hasTaint(node, names.DISRUPTED_TAINT);
  if (!wasTainted || labels?.[names.EXCLUDE_FROM_LOAD_BALANCERS] === undefined) {
    const added = wasTainted ? [] : { ...DISRUPTED, timeAdded: formatTimestamp(clock.nowMs()) };
    await cluster.nodes.update(node, {
      metadata: { labels: { [names.EXCLUDE_FROM_LOAD_BALANCERS]: "karpenter" } },
      spec: { taints: (node.spec.taints ?? []).concat(added) },
    });
  }
  let pods = cluster.podsOn(name);
  if (nextToLeave(pods, clock.nowMs()).length === 0) pods = await livePodsOn(context, node);
  const nowMs = clock.nowMs();
  const leaving = nextToLeave(pods, nowMs);

  const blocked = (pod: Pod, cause: string) => {
    const message = `Cannot evict ${keyOf(pod)}: ${cause}`;
    events.record(Nodes, node, { type: "Warning", reason: "FailedDraining", message });
  };
  const dismiss = async (pod: Pod) => {
    const gracePeriodSeconds = forcedGraceSeconds(pod, deadlineMs, nowMs);
    if (gracePeriodSeconds !== undefined) {
      await client.delete(Pods, pod, { gracePeriodSeconds });
      const message = `Deleted because node ${name} must be gone by ${formatTimestamp(deadlineMs)}`;
      return events.record(Pods, pod, { type: "Normal", reason: "Disrupted", message });
    }
    if (!leaving.includes(pod) || isDeleting(pod) || isSurging(pod)) return undefined;
    if (isProtected(pod, nowMs)) return blocked(pod, `it has ${protectorOf(pod)}`);
    let refusal = wantsSurge(pod) ? await startSurge(context, pod) : NEVER_SURGES;
    if (refusal === NEVER_SURGES) refusal = await evict(context, pod);
    return refusal && blocked(pod, refusal);
  };
  // Large pods go first, while there is still room for them.
  const cpuOf = (pod: Pod) => shapeOf(pod).requests.cpu ?? 0;
  const drainable = pods.filter((pod) => isDrainable(pod, nowMs));
  await allFinished(drainable.toSorted((a, b) => cpuOf(b) - cpuOf(a)).map(dismiss));

  const taintedAt = node.spec.taints?.find(({ key }) => key === names.DISRUPTED_TAINT)?.timeAdded;
  const isSettling = !wasTainted || Math.abs(nowMs - Date.parse(taintedAt ?? "")) < TAINT_SETTLE_MS;
  return leaving.length === 0 && !isSettling;
}
