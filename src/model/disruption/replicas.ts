/** How many of a workload's replicas are Ready, and how many must stay so. */
import { createdAtMs, isDeleting } from "../../api/kinds.ts";
import type { Scaled } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { firstAfter, onceEach } from "../collections.ts";
import { isTerminal } from "../pods/pods.ts";
import { isStuck, isSurging } from "./eviction.ts";
import { countsAsHealthy } from "./pod-budgets.ts";

/** A pod that has not been Ready for this long is no longer waited for. */
const UNHEALTHY_AFTER_MS = 5 * 60_000;

export interface Workload {
  readonly isDeployment: boolean;
  /** Undefined for a kind whose replicas are not known, which then goes by its pods. */
  readonly object: Scaled | undefined;
  readonly pods: readonly Pod[];
  /** How many were Ready before Joiner moved some, if it has yet to have that many again. */
  readonly readyBefore: number | undefined;
  /** Joiner has evicted the pod, or is about to end it with its node. */
  isGoing(pod: Pod): boolean;
}

export interface Replicas {
  readonly ready: number;
  /** The fewest that must stay Ready. It is 0 where only one is to be had. */
  readonly least: number;
  /** The number that its owner asks for, if that is known. */
  readonly declared: number | undefined;
  readonly unready: readonly Pod[];
  /** When `least` may change by the clock alone. */
  readonly changesAtMs: number;
}

/** Most lists have none to leave out, and are then not kept twice. */
const without = (pods: readonly Pod[], test: (pod: Pod) => boolean) =>
  pods.some(test) ? pods.filter((pod) => !test(pod)) : pods;

const sort = onceEach((pods: readonly Pod[]) => {
  const live = without(pods, (pod) => isTerminal(pod) || isSurging(pod));
  const staying = without(live, isDeleting);
  const unhealthy = staying.filter((pod) => !countsAsHealthy(pod));
  return { live, stopping: live.filter(isDeleting), staying, unhealthy };
});

export function replicasOf(workload: Workload, nowMs: number): Replicas {
  const { object, readyBefore = 0 } = workload;
  const { live, stopping, staying, unhealthy } = sort(workload.pods);
  const remaining = staying.filter((pod) => !workload.isGoing(pod));
  const unready = unhealthy.filter((pod) => !workload.isGoing(pod));
  const present = staying.length + stopping.filter((pod) => !isStuck(pod, nowMs)).length;
  const declared = object && (object.spec.replicas ?? 1);
  const wanted = Math.max(remaining.length, declared ?? Math.max(present, readyBefore));

  // Replicas that have long been unready or missing would block the others' nodes for ever.
  const ends = unready.map(unhealthyAtMs);
  const missing = wanted - remaining.length;
  // A StatefulSet's pod that is stuck stopping has no successor, and tells since when that is so.
  const changedAtMs = (pod: Pod) => (isDeleting(pod) ? downSinceMs(pod) : createdAtMs(pod));
  const lastChangeMs = () =>
    present > remaining.length
      ? nowMs
      : live.reduce((last, pod) => Math.max(last, changedAtMs(pod)), -Infinity);
  const missedAtMs = missing > 0 ? lastChangeMs() + UNHEALTHY_AFTER_MS : Infinity;
  const lost = ends.filter((atMs) => atMs <= nowMs).length + (missedAtMs <= nowMs ? missing : 0);
  // Those that Joiner itself has moved are never given up on, or one bad image would take them all.
  const attainable = Math.max(wanted - lost, Math.min(wanted, readyBefore));
  const least = Math.max(1, wanted - maxUnavailableOf(workload, wanted));
  return {
    ready: remaining.length - unready.length,
    least: Math.max(0, Math.min(least, attainable - 1)),
    declared,
    unready,
    changesAtMs: firstAfter(nowMs, [...ends, missedAtMs]),
  };
}

/** For a pod that is not Ready, when it stops counting as one that is starting. */
export function unhealthyAtMs(pod: Pod): number {
  return downSinceMs(pod) + UNHEALTHY_AFTER_MS;
}

/** For a pod that is not Ready, or is stopping. */
function downSinceMs(pod: Pod): number {
  const ready = pod.status?.conditions?.find(({ type }) => type === "Ready");
  const since = ready?.status === "True" ? pod.metadata.deletionTimestamp : undefined;
  return Date.parse(since ?? ready?.lastTransitionTime ?? "") || createdAtMs(pod);
}

function maxUnavailableOf({ object, isDeployment }: Workload, replicas: number): number {
  const { strategy, updateStrategy } = object?.spec ?? {};
  const { type, rollingUpdate } = strategy ?? updateStrategy ?? {};
  const usual = isDeployment && object ? "25%" : 1;
  const given = type === "Recreate" ? 1 : (rollingUpdate?.maxUnavailable ?? usual);
  const count = typeof given === "number" ? given : (parseInt(given, 10) * replicas) / 100;
  return Math.max(1, Math.floor(count));
}
