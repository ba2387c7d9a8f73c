/**
 * Replaces a Deployment's pod with no downtime. The pod is released from its ReplicaSet, which then
 * starts a successor while the old pod goes on serving. The Deployment itself is never written, so
 * there is nothing for an autoscaler or a GitOps tool to put back.
 */
import { z } from "zod";
import { Deployments, isDeleting, keyOf, Pods, ReplicaSets } from "../../api/kinds.ts";
import { POD_TEMPLATE_HASH, SURGING_ANNOTATION } from "../../api/names.ts";
import type { Pod } from "../../api/pod.ts";
import { metadata as metadataSchema } from "../../api/schema.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { isProtected, isSurging } from "../../model/eviction.ts";
import { isPodReady, ownerOf } from "../../model/pods.ts";
import { readAnnotation } from "../../model/stored.ts";
import type { Context, Controller } from "../context.ts";
import { evict } from "./evict.ts";

const POLL_MS = 1000;
export const NEVER_SURGES = "joiner.sh/surge needs a Deployment whose strategy is not Recreate";

/** All that it takes to give the pod back. */
const stored = z.object({
  version: z.literal(1),
  startedAtMs: z.number(),
  deployment: z.string(),
  hash: z.string(),
  owners: metadataSchema.shape.ownerReferences.unwrap(),
});

export function surgeOf(pod: Pod) {
  return readAnnotation(pod, SURGING_ANNOTATION, stored);
}

/** Returns why it cannot be started now, if so. */
export async function startSurge(context: Context, pod: Pod): Promise<string | undefined> {
  const { cluster, client, surgeFailures, events, clock } = context;
  const { namespace, uid, labels = {}, ownerReferences: owners = [] } = pod.metadata;
  const failure = surgeFailures.of(uid);
  if (failure !== undefined) return failure.cause;

  const replicaSet = await client.get(ReplicaSets, {
    namespace,
    name: ownerOf(pod, "ReplicaSet")!.name,
  });
  const name = replicaSet && ownerOf(replicaSet, "Deployment")?.name;
  const deployment = name ? await client.get(Deployments, { namespace, name }) : undefined;
  if (deployment === undefined || deployment.spec.strategy?.type === "Recreate")
    return fail(context, pod, NEVER_SURGES);

  const record = {
    version: 1,
    startedAtMs: clock.nowMs(),
    deployment: name,
    hash: labels[POD_TEMPLATE_HASH],
    owners,
  };
  await cluster.pods.update(pod, {
    metadata: {
      labels: { [POD_TEMPLATE_HASH]: null },
      annotations: { [SURGING_ANNOTATION]: JSON.stringify(record) },
      ownerReferences: owners.filter(({ kind }) => kind !== "ReplicaSet"),
    },
  });
  const message = "A successor is starting. This pod goes once that is Ready";
  events.record(Pods, pod, { type: "Normal", reason: "Surging", message });
  return undefined;
}

function fail({ surgeFailures, events, clock }: Context, pod: Pod, cause: string): string {
  surgeFailures.strike(pod.metadata.uid, clock.nowMs(), { cause });
  events.record(Pods, pod, { type: "Warning", reason: "SurgeFailed", message: cause });
  return cause;
}

/** Sees each surge through, whichever leader began it. */
export function surges(context: Context): Controller {
  const { cluster, client, settings, clock } = context;

  async function reconcile(key: string): Promise<Next> {
    const pod = cluster.pods.get(key);
    const record = pod && !isDeleting(pod) ? surgeOf(pod) : undefined;
    if (pod === undefined || record === undefined) return undefined;
    const { namespace } = pod.metadata;
    const deployment = await client.get(Deployments, { namespace, name: record.deployment });
    const { replicas = 1 } = deployment?.spec ?? {};
    // By owner, as a canary can match the Deployment's selector too.
    const serving = cluster
      .podsOfWorkload(`${namespace}/Deployment/${record.deployment}`)
      .filter((each) => isPodReady(each) && !isDeleting(each));

    let obstacle: string | undefined = "its successor was not Ready in time";
    if (deployment !== undefined && serving.length >= replicas && !isProtected(pod, clock.nowMs()))
      obstacle = await evict(context, pod);
    if (obstacle === undefined) return undefined;
    if (deployment !== undefined && clock.nowMs() < record.startedAtMs + settings.surgeTimeoutMs)
      return { afterMs: POLL_MS };

    // Of its two pods, the ReplicaSet now deletes the one that is not Ready, or else the younger.
    fail(context, pod, obstacle);
    await cluster.pods.update(pod, {
      metadata: {
        labels: { [POD_TEMPLATE_HASH]: record.hash },
        annotations: { [SURGING_ANNOTATION]: null },
        ownerReferences: record.owners,
      },
    });
    return undefined;
  }

  const queue = new WorkQueue({ ...context, name: "surge", concurrency: 8, reconcile });
  for (const pod of cluster.surgingPods()) queue.add(keyOf(pod));
  cluster.pods.onNews((_, next) => next && isSurging(next) && queue.add(keyOf(next)));
  return queue;
}
