/**
 * Replaces a Deployment's pod with no downtime. The pod is released from its ReplicaSet, which then
 * starts a successor while the old pod goes on serving. The Deployment itself is never written, so
 * there is nothing for an autoscaler or a GitOps tool to put back. It becomes the pod's owner, so a
 * GitOps tool does not prune the pod as a stray, and the pod goes if the Deployment does.
 */
import { z } from "zod";
import { Deployments, isDeleting, keyOf, ownedBy, Pods, ReplicaSets } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { POD_TEMPLATE_HASH, SURGING_ANNOTATION } from "../../../api/names.ts";
import { metadata as metadataSchema } from "../../../api/schema.ts";
import { hasStatus } from "../../../kube/transport.ts";
import { WorkQueue, type Next } from "../../../kube/work-queue.ts";
import { isProtected, isSurging } from "../../../model/disruption/eviction.ts";
import { unhealthyAtMs } from "../../../model/disruption/replicas.ts";
import { isHandedOver } from "../../../model/nodes/pools.ts";
import { isPodReady, ownerOf } from "../../../model/pods/pods.ts";
import { readAnnotation } from "../../../model/stored.ts";
import { allFinished } from "../../../runtime/async.ts";
import { messageOf } from "../../../runtime/errors.ts";
import type { Controller, PortsOf } from "../../context.ts";
import { evict, type EvictPorts } from "./evict.ts";
import { rereadWorkloads } from "./reread.ts";

const POLL_MS = 1000;
export const NEVER_SURGES = "joiner.sh/surge needs a Deployment whose strategy is not Recreate";

/** All that it takes to give the pod back. */
const stored = z.object({
  version: z.literal(1),
  startedAtMs: z.number(),
  deployment: z.string(),
  hash: z.string(),
  owners: metadataSchema.shape.ownerReferences.unwrap(),
  /** How many of the Deployment's pods were Ready. Without it, all must be. */
  ready: z.int().optional(),
});

export function surgeOf(pod: Pod) {
  return readAnnotation(pod, SURGING_ANNOTATION, stored);
}

/** Returns why it cannot be started now, if so. */
export async function startSurge(ports: EvictPorts, pod: Pod): Promise<string | undefined> {
  const { cluster, client, podFailures, events, clock } = ports;
  const { namespace, uid, labels = {}, ownerReferences: owners = [] } = pod.metadata;
  const failure = podFailures.of(uid);
  if (failure !== undefined) return failure.cause;

  const replicaSet = await client.get(ReplicaSets, {
    namespace,
    name: ownerOf(pod, "ReplicaSet")!.name,
  });
  const name = replicaSet && ownerOf(replicaSet, "Deployment")?.name;
  const deployment = name ? await client.get(Deployments, { namespace, name }) : undefined;
  if (deployment === undefined || deployment.spec.strategy?.type === "Recreate")
    return fail(ports, pod, NEVER_SURGES);

  const record = {
    version: 1,
    startedAtMs: clock.nowMs(),
    deployment: name,
    hash: labels[POD_TEMPLATE_HASH],
    owners,
    ready: readyPodsOf(ports, `${namespace}/Deployment/${name}`).length,
  };
  try {
    await cluster.pods.update(pod, {
      metadata: {
        labels: { [POD_TEMPLATE_HASH]: null },
        annotations: { [SURGING_ANNOTATION]: JSON.stringify(record) },
        ownerReferences: [
          { ...ownedBy(Deployments, deployment), blockOwnerDeletion: false },
          ...owners.filter(({ kind }) => kind !== "ReplicaSet"),
        ],
      },
    });
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) throw error;
    return fail(ports, pod, messageOf(error));
  }
  const message = "A successor is starting. This pod goes once that is Ready";
  events.note(Pods, pod, "Surging", message);
  return undefined;
}

/** By owner, as a canary can match the Deployment's selector too. */
function readyPodsOf({ cluster, evictions }: PortsOf<"evictions">, workload: string): Pod[] {
  return cluster
    .podsOfWorkload(workload)
    .filter((pod) => isPodReady(pod) && !isDeleting(pod) && !evictions.isGoing(pod));
}

function fail({ podFailures, events, clock }: EvictPorts, pod: Pod, cause: string): string {
  podFailures.strike(pod.metadata.uid, clock.nowMs(), { cause });
  events.warn(Pods, pod, "SurgeFailed", cause);
  return cause;
}

/** Sees each surge through, whichever leader began it. The pod is given back as soon as its node is to stay. */
export function surges(ports: EvictPorts & PortsOf<"settings" | "board">): Controller {
  const { cluster, client, board, evictions, settings, clock, log } = ports;

  async function reconcile(key: string): Promise<Next> {
    await cluster.catchUp();
    const pod = cluster.pods.get(key);
    const record = pod && !isDeleting(pod) ? surgeOf(pod) : undefined;
    if (pod === undefined || record === undefined) return undefined;
    const claim = cluster.claimOfNodeNamed(pod.spec.nodeName);
    const move = board.moveOf(claim?.metadata.name ?? "");
    const isGoing = claim && (isDeleting(claim) || cluster.nodesOf(claim).some(isHandedOver));
    const isWanted = isGoing || move?.state.phase === "Draining";
    const { namespace } = pod.metadata;
    const deployment = await client.get(Deployments, { namespace, name: record.deployment });
    if (!isWanted || deployment === undefined) return giveBack(pod);

    const workload = `${namespace}/Deployment/${record.deployment}`;
    // A pod that was only starting when its surge began can be the one that serves by now.
    const isUnhealthy = !isPodReady(pod) && clock.nowMs() >= unhealthyAtMs(pod);
    const toMatch = Math.max(record.ready ?? Infinity, isUnhealthy ? 0 : 1);
    const needed = Math.min(deployment.spec.replicas ?? 1, toMatch);
    // It may have been scaled up since.
    const isRelieved = () => {
      const { ready, least } = evictions.budgets().replicasOf(workload);
      return ready >= Math.max(needed, least);
    };
    if (isRelieved()) await rereadWorkloads(ports, cluster.podsOfWorkload(workload));
    if (evictions.isGoing(pod)) return { afterMs: POLL_MS };
    const mayGo = isRelieved() && !isProtected(pod, clock.nowMs());
    const refusal = mayGo ? await evict(ports, pod) : undefined;
    if (mayGo && refusal === undefined) return undefined;
    if (!refusal?.lasting && clock.nowMs() < record.startedAtMs + settings.surgeTimeoutMs)
      return { afterMs: POLL_MS };

    const message = fail(ports, pod, refusal?.message ?? "its successor was not Ready in time");
    if (move)
      move.failure = isRelieved()
        ? { code: "PodNotMoved", pod: key, message }
        : { code: "SurgeFailed", pod: key };
    return giveBack(pod);
  }

  /** Of its two pods, the ReplicaSet then deletes the one that is not Ready, or else the younger. */
  async function giveBack(pod: Pod): Promise<undefined> {
    const record = surgeOf(pod);
    if (record === undefined || isDeleting(pod)) return;
    await cluster.pods.patch(pod, {
      metadata: {
        labels: { [POD_TEMPLATE_HASH]: record.hash },
        annotations: { [SURGING_ANNOTATION]: null },
        ownerReferences: record.owners,
      },
    });
  }

  const queue = new WorkQueue({ ...ports, name: "surge", concurrency: 8, reconcile });
  for (const pod of cluster.surgingPods()) queue.add(keyOf(pod));
  cluster.pods.onNews((_, next) => next && isSurging(next) && queue.add(keyOf(next)));
  return {
    async run(signal) {
      await queue.run(signal);
      // Joiner may be being uninstalled, and nobody would be left to do it.
      await allFinished(cluster.surgingPods().map(giveBack)).catch((error: unknown) =>
        log.error({ error: messageOf(error) }, "cannot give every pod back"),
      );
    },
  };
}
