/** What a workload asked for, without what the autoscaler of the time did to its pods. */
import { groupBy, increment, minBy } from "../model/collections.ts";
import type { Resources } from "../model/resources.ts";
import type { History, PastPod, PastWorkload } from "../simulation/replay/history.ts";
import { holds } from "./periods.ts";
import type { Scope } from "./scope.ts";

/** A pod that ends this close to the end of its node was drained or lost with it. */
const DRAIN_MS = 5 * 60_000;

/** What changes in a gap is put off until its end, so that the last known demand holds. */
const afterGap = ({ gaps, fromMs }: History, atMs: number) =>
  Math.max(
    fromMs,
    gaps.find((gap) => holds({ ...gap, fromMs: gap.fromMs - 1 }, atMs))?.untilMs ?? atMs,
  );

const livesOf = (pods: readonly PastPod[]) =>
  pods.flatMap((pod) => [
    { atMs: pod.fromMs, pod, by: 1 },
    { atMs: pod.untilMs, pod, by: -1 },
  ]);

/** The replicas that it wanted, or else its pods, less those on nodes that are left out. The first is at the start. */
export function replicasOf({ replicas = [], pods }: PastWorkload, history: History, scope: Scope) {
  const changes = [...replicas.map(([atMs, count]) => ({ atMs, count })), ...livesOf(pods)];
  const moments = groupBy(
    changes.toSorted((a, b) => a.atMs - b.atMs),
    ({ atMs }) => afterGap(history, atMs),
  );
  const counts = [{ atMs: history.fromMs, replicas: 0 }];
  let [wanted, existing, elsewhere]: [number | null, number, number] = [null, 0, 0];
  for (const [atMs, own] of moments) {
    for (const change of own) {
      if ("count" in change) wanted = change.count;
      else {
        existing += change.by;
        if (change.pod.node && !scope.homeOf(change.pod)) elsewhere += change.by;
      }
    }
    const count = Math.max(0, (wanted ?? existing) - elsewhere);
    if (atMs === history.fromMs) counts[0]!.replicas = count;
    else if (atMs < history.untilMs && count !== counts.at(-1)!.replicas)
      counts.push({ atMs, replicas: count });
  }
  return counts;
}

/** Each ReplicaSet, or set of requests, that came to have most of the pods, from when its first pod was made. */
export function revisionsOf({ pods }: PastWorkload, history: History) {
  const keyOf = ({ owner, requests }: PastPod) => JSON.stringify([owner, requests]);
  const revisions: { atMs: number; key: string; requests: Resources }[] = [];
  const [counts, sinceMs] = [new Map<string, number>(), new Map<string, number>()];
  const samples = new Map<string, PastPod>();
  let total = 0;
  for (const { atMs, pod, by } of livesOf(pods).toSorted(
    (a, b) => a.atMs - b.atMs || a.by - b.by,
  )) {
    const key = keyOf(pod);
    if (by > 0 && !counts.get(key)) sinceMs.set(key, atMs);
    samples.set(key, pod);
    increment(counts, key, by);
    if (counts.get(key) === 0) counts.delete(key);
    total += by;
    // All pods end with the history, in no order.
    if (atMs >= history.untilMs - DRAIN_MS && revisions.length > 0) break;
    const [most, count = 0] = minBy(counts, ([, each]) => -each) ?? [];
    const last = revisions.at(-1);
    const isNewer = most !== undefined && sinceMs.get(most)! >= (last?.atMs ?? 0);
    if (isNewer && 2 * count > total && most !== last?.key)
      revisions.push({
        atMs: sinceMs.get(most)!,
        key: most,
        requests: samples.get(most)!.requests,
      });
  }
  const first = Math.max(
    0,
    revisions.findLastIndex(({ atMs }) => atMs <= history.fromMs),
  );
  return revisions
    .slice(first)
    .map(({ atMs, requests }) => ({ atMs: afterGap(history, atMs), requests }));
}

/** The pods of a Job. One that went with its node does not count, and the pod that did its work again takes its place. */
export function runsOf({ pods }: PastWorkload, history: History, scope: Scope) {
  const ran = pods.filter((pod) => scope.homeOf(pod)).toSorted((a, b) => a.fromMs - b.fromMs);
  return [...groupBy(ran, ({ owner }) => owner)].flatMap(([owner, own]) => {
    const runs = own.map((pod) => ({ pod, atMs: pod.fromMs, isRetry: false }));
    return runs.filter((run) => {
      const { pod } = run;
      const endsAtMs = scope.nodeOf(pod)!.untilMs;
      const isSeenToEnd = afterGap(history, endsAtMs) === endsAtMs && endsAtMs < history.untilMs;
      if (!owner || pod.hasSucceeded || !isSeenToEnd || endsAtMs - pod.untilMs > DRAIN_MS)
        return true;
      const retry = runs.find(
        (other) =>
          !other.isRetry &&
          other.pod.fromMs > pod.boundAtMs! &&
          Math.abs(other.pod.fromMs - pod.untilMs) < DRAIN_MS,
      );
      if (retry) [retry.atMs, retry.isRetry] = [run.atMs, true];
      return retry === undefined;
    });
  });
}
