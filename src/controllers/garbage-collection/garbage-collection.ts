import { isTrue } from "../../api/conditions.ts";
import { isDeleting, NodeClaims, Nodes } from "../../api/kinds.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { allFinished } from "../../runtime/async.ts";
import { deleteClaim, isOurs, type Context, type Controller } from "../context.ts";
import { removeNode } from "../termination/terminate.ts";
import { findGarbage } from "./decide.ts";

/** Removes instances that no claim owns, and claims and nodes whose instance is gone. */
export function garbageCollection(context: Context): Controller {
  const { cluster, client, cloud, clock, settings, log } = context;
  const afterMs = settings.garbageCollectionIntervalMs;

  /** Someone forced the Node away. Its kubelet has not registered again, so the machine is idle. */
  async function deleteIfNodeIsGone(claim: NodeClaim): Promise<void> {
    const name = claim.status?.nodeName;
    if (
      !name ||
      !isTrue(claim, "Registered") ||
      !isOurs(cloud, claim) ||
      isDeleting(claim) ||
      cluster.nodesOf(claim).length > 0
    )
      return;
    const node = await client.get(Nodes, { name });
    if (node?.spec.providerID === claim.status?.providerID || (await cloud.successorOf?.(claim)))
      return;
    await deleteClaim(context, claim, "garbage_collected");
  }

  async function reconcile(): Promise<Next> {
    await allFinished(cluster.claims.all().map(deleteIfNodeIsGone));
    const settledBeforeMs = clock.nowMs() - afterMs;
    const nodes = cluster.nodes.all().filter(({ spec }) => cloud.owns(spec.providerID ?? ""));
    const instances = await cloud.list();
    const inventory = { instances, nodes, settledBeforeMs };
    const suspected = findGarbage({ ...inventory, claims: cluster.claims.all() });
    if (Object.values(suspected).every((list: unknown[]) => list.length === 0)) return { afterMs };

    // A claim exists before its instance does, so a list made after the cloud's misses no owner.
    const garbage = findGarbage({ ...inventory, claims: await client.list(NodeClaims) });
    const ifGone = async (providerId: string | undefined, remove: () => Promise<void>) => {
      if (providerId && (await cloud.get(providerId)) === undefined) await remove();
    };
    await allFinished([
      ...garbage.instances.map(async ({ providerId }) => {
        await cloud.terminate(providerId);
        log.info({ providerID: providerId }, "terminated an instance that no nodeclaim owns");
      }),
      ...garbage.claims
        .filter((claim) => isOurs(cloud, claim))
        .map((claim) =>
          ifGone(claim.status?.providerID, () => deleteClaim(context, claim, "garbage_collected")),
        ),
      ...garbage.nodes.map((node) => ifGone(node.spec.providerID, () => removeNode(context, node))),
    ]);
    return { afterMs };
  }

  const queue = new WorkQueue({ ...context, name: "garbagecollection", concurrency: 1, reconcile });
  queue.add("all");
  return queue;
}
