import { NodeClaims } from "../../api/kinds.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { allFinished } from "../../runtime/async.ts";
import { deleteClaim, isOurs, type Context, type Controller } from "../context.ts";
import { removeNode } from "../termination/terminate.ts";
import { findGarbage } from "./decide.ts";

/** Removes instances that no claim owns, and claims and nodes whose instance is gone. */
export function garbageCollection(context: Context): Controller {
  const { cluster, client, cloud, clock, settings, log } = context;
  const afterMs = settings.garbageCollectionIntervalMs;

  async function reconcile(): Promise<Next> {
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
