/** Ends a deleted claim: drain, then the instance, then the Node, and the claim last of all. */
import { isTrue } from "../../api/conditions.ts";
import type { Node } from "../../api/core.ts";
import { formatTimestamp } from "../../api/duration.ts";
import { isDeleting, keyOf, Nodes, Pods } from "../../api/kinds.ts";
import * as names from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Pod } from "../../api/pod.ts";
import { hasStatus } from "../../kube/transport.ts";
import type { Next } from "../../kube/work-queue.ts";
import { DISRUPTED } from "../../model/taints.ts";
import { allFinished } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Context } from "../context.ts";
import { hasFinalizer, hasTaint, removeFinalizer, writeClaimStatus } from "../writes.ts";
import { isProtected, nextToLeave } from "./drain.ts";

const POLL_MS = 2000;
/** Lets a binding that kube-scheduler chose before the taint arrive. Timestamps lose up to 1 s. */
const TAINT_SETTLE_MS = 3000;

export async function terminate(context: Context, given: NodeClaim): Promise<Next> {
  const { cluster, cloud, metrics, log } = context;
  if (!hasFinalizer(given, names.TERMINATION_FINALIZER)) return undefined;
  let claim = given;
  const providerId = claim.status?.providerID;
  // A launch can succeed and never be recorded, so the token has the last word.
  const instance = await (providerId
    ? cloud.get(providerId)
    : cloud.findByToken(claim.metadata.uid));

  if (instance !== undefined) {
    if (!isTrue(claim, "InstanceTerminating")) {
      const drained = await Promise.all(cluster.nodesOf(claim).map((node) => drain(context, node)));
      if (!drained.every(Boolean)) {
        const message = "Pods are still leaving the node";
        await writeClaimStatus(context, claim, {
          Drained: { status: "Unknown", reason: "Draining", message },
        });
        return { afterMs: POLL_MS };
      }
    }
    await cloud.terminate(instance.providerId);
    const verdicts = { Drained: true, InstanceTerminating: true } as const;
    claim = await writeClaimStatus(context, claim, verdicts, { providerID: instance.providerId });
    if ((await cloud.get(instance.providerId)) !== undefined) return { afterMs: POLL_MS };
  }

  for (const node of cluster.nodesOf(claim)) await removeNode(context, node);
  await removeFinalizer(cluster.claims, claim, names.TERMINATION_FINALIZER);
  const { name, labels = {} } = claim.metadata;
  metrics.claimsTerminated.inc({
    nodepool: labels[names.NODE_POOL] ?? "",
    capacity_type: labels[names.CAPACITY_TYPE] ?? "",
    zone: labels[names.ZONE] ?? "",
  });
  log.info({ NodeClaim: { name } }, "deleted nodeclaim");
  return undefined;
}

/** For a node whose instance is gone. */
export async function removeNode({ cluster }: Context, node: Node): Promise<void> {
  await removeFinalizer(cluster.nodes, node, names.TERMINATION_FINALIZER);
  await cluster.nodes.delete(node);
}

/** The API server's own list, for decisions that the cache could be too far behind for. */
export function livePodsOn({ client }: Context, node: Node): Promise<Pod[]> {
  return client.list(Pods, { fieldSelector: `spec.nodeName=${node.metadata.name}` });
}

/** Returns whether the node is empty enough to go. */
async function drain(context: Context, node: Node): Promise<boolean> {
  const { cluster, clock } = context;
  const { name, labels } = node.metadata;
  const wasTainted = hasTaint(node, names.DISRUPTED_TAINT);
  if (!wasTainted || labels?.[names.EXCLUDE_FROM_LOAD_BALANCERS] === undefined) {
    await cluster.nodes.update(node, {
      metadata: { labels: { [names.EXCLUDE_FROM_LOAD_BALANCERS]: "karpenter" } },
      spec: {
        taints: (node.spec.taints ?? []).concat(
          wasTainted ? [] : { ...DISRUPTED, timeAdded: formatTimestamp(clock.nowMs()) },
        ),
      },
    });
  }
  let leaving = nextToLeave(cluster.podsOn(name), clock.nowMs());
  if (leaving.length === 0) leaving = nextToLeave(await livePodsOn(context, node), clock.nowMs());
  await allFinished(
    leaving.filter((pod) => !isDeleting(pod)).map((pod) => evict(context, node, pod)),
  );
  const taintedAt = node.spec.taints?.find(({ key }) => key === names.DISRUPTED_TAINT)?.timeAdded;
  const isSettling =
    !wasTainted || Math.abs(clock.nowMs() - Date.parse(taintedAt ?? "")) < TAINT_SETTLE_MS;
  return leaving.length === 0 && !isSettling;
}

async function evict({ client, events, clock }: Context, node: Node, pod: Pod): Promise<void> {
  const blocked = (cause: string) => {
    const message = `Cannot evict ${keyOf(pod)}: ${cause}`;
    events.record(Nodes, node, { type: "Warning", reason: "FailedDraining", message });
  };
  if (isProtected(pod, clock.nowMs())) return blocked(`it has ${names.DO_NOT_DISRUPT}`);
  try {
    await client.evict(pod);
    const message = `Evicted because node ${node.metadata.name} is being removed`;
    events.record(Pods, pod, { type: "Normal", reason: "Evicted", message });
  } catch (error) {
    // 500 is the answer for a pod under two PodDisruptionBudgets.
    if (!hasStatus(error, 429, 500)) throw error;
    blocked(messageOf(error));
  }
}
