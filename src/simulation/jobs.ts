/** Stands in for the Job controller. A pod that is deleted counts as failed, and its successor starts over. */
import { isDeleting, Jobs } from "../api/kinds.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { parseDurationMs } from "../api/values/duration.ts";
import type { WorkQueue } from "../kube/work-queue.ts";
import { getOrCreate } from "../model/collections.ts";
import { ownerOf } from "../model/pods/pods.ts";
import { stopSwitch } from "../runtime/async.ts";
import { createPod, reconciling } from "./owners.ts";
import type { World } from "./world.ts";

/** On a Job's pods: how long each runs. Without it they never end. */
export const DURATION = "joiner.sh/simulated-duration";

export const runTimeMsOf = ({ metadata }: Pod) =>
  parseDurationMs(metadata.annotations?.[DURATION] ?? "");

export function jobs(world: World): WorkQueue {
  const { pods, clock } = world;
  const never = stopSwitch().signal;
  /** By the Job's UID, the UIDs of its pods. */
  const ended = new Map<string, { succeeded: Set<string>; failed: Set<string> }>();
  const endedOf = (uid: string) =>
    getOrCreate(ended, uid, () => ({ succeeded: new Set<string>(), failed: new Set<string>() }));

  pods.onChange((previous, next) => {
    const pod = next ?? previous!;
    const [owner, { uid }] = [ownerOf(pod, Jobs.kind), pod.metadata];
    if (owner === undefined) return;
    const { succeeded, failed } = endedOf(owner.uid);
    if ((!next || isDeleting(next)) && !succeeded.has(uid)) failed.add(uid);
    const durationMs = runTimeMsOf(pod);
    const hasStarted = next?.status?.phase === "Running" && previous?.status?.phase !== "Running";
    if (hasStarted && durationMs !== undefined)
      void clock
        .sleep(durationMs, never)
        .then(() => (failed.has(uid) ? undefined : succeeded.add(uid) && pods.delete(pod)));
  });

  return reconciling(world, world.jobs, async (job) => {
    const { parallelism = 1, completions = parallelism, backoffLimit = 6, template } = job.spec;
    const { succeeded, failed } = endedOf(job.metadata.uid);
    if (succeeded.size >= completions && world.podsOwnedBy(job.metadata.uid).length === 0) {
      // As with a time to live, so that a long run does not pile them up.
      ended.delete(job.metadata.uid);
      return world.jobs.delete(job);
    }
    const hasFailed = failed.size > backoffLimit;
    if (failed.size > (job.status?.failed ?? 0)) {
      const conditions = hasFailed ? [{ type: "Failed", status: "True" }] : [];
      await world.jobs.patch(job, { status: { failed: failed.size, conditions } });
    }
    const active = world.podsOwnedBy(job.metadata.uid).filter((pod) => !isDeleting(pod));
    const wanted = hasFailed ? 0 : Math.min(parallelism, completions - succeeded.size);
    for (let count = active.length; count < wanted; count++)
      await createPod(world, Jobs, job, template);
    for (const pod of hasFailed ? active : []) await pods.delete(pod);
  });
}
