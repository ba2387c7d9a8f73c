import { parseDurationMs } from "../../api/duration.ts";
import { isDeleting } from "../../api/kinds.ts";
import { DO_NOT_DISRUPT } from "../../api/names.ts";
import type { Pod } from "../../api/pod.ts";
import { daemonSetOf, isStatic, isTerminal, shapeOf } from "../../model/pods.ts";
import { DISRUPTED, tolerates } from "../../model/taints.ts";

/** A pod this far past its deletion time has a kubelet that is not answering. */
const STUCK_AFTER_MS = 60_000;

export function isStuck({ metadata }: Pod, nowMs: number): boolean {
  return nowMs > Date.parse(metadata.deletionTimestamp ?? "") + STUCK_AFTER_MS;
}

/** Whether the pod's `do-not-disrupt` annotation is in force. */
export function isProtected(pod: Pod, nowMs: number): boolean {
  const value = pod.metadata.annotations?.[DO_NOT_DISRUPT];
  if (value === undefined || isTerminal(pod) || isDeleting(pod)) return false;
  const forMs = value === "true" ? Infinity : (parseDurationMs(value) ?? 0);
  const startTime = pod.status?.startTime;
  return forMs > 0 && (startTime === undefined || nowMs < Date.parse(startTime) + forMs);
}

/** The pods that a drain is waiting for now. Daemons and critical pods outlive those they serve. */
export function nextToLeave(pods: readonly Pod[], nowMs: number): Pod[] {
  const drainable = pods.filter((pod) => {
    const wouldReturn = tolerates(shapeOf(pod).tolerations, DISRUPTED);
    return !isTerminal(pod) && !isStatic(pod) && !isStuck(pod, nowMs) && !wouldReturn;
  });
  const first = Math.min(...drainable.map(tierOf));
  return drainable.filter((pod) => tierOf(pod) === first);
}

function tierOf(pod: Pod): number {
  const isCritical = /^system-(cluster|node)-critical$/.test(pod.spec.priorityClassName ?? "");
  return 2 * Number(isCritical) + Number(daemonSetOf(pod) !== undefined);
}
