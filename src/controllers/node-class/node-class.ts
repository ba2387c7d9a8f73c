import { nextConditions } from "../../api/conditions.ts";
import { CLASS_READY_INPUTS } from "../../api/ec2-node-class.ts";
import { EC2NodeClasses, isDeleting, isEC2ClassRef } from "../../api/kinds.ts";
import { NODE_CLASS_FINALIZER } from "../../api/names.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import type { Context, Controller } from "../context.ts";
import { addFinalizer, removeFinalizer, writeStatus } from "../writes.ts";

/** Has the cloud check each class, and keeps a deleted class until its last claim has gone. */
export function nodeClassStatus(context: Context): Controller {
  const { cluster, cloud, events, settings, clock } = context;
  const claimsOf = cluster.claims.index(({ spec: { nodeClassRef } }) =>
    isEC2ClassRef(nodeClassRef) ? nodeClassRef.name : undefined,
  );

  async function reconcile(name: string): Promise<Next> {
    let nodeClass = cluster.classes.get(name);
    if (nodeClass === undefined) return undefined;
    if (isDeleting(nodeClass)) {
      if (claimsOf(name).length === 0) {
        await removeFinalizer(cluster.classes, nodeClass, NODE_CLASS_FINALIZER);
        return undefined;
      }
      const message = "The class is kept until its NodeClaims are gone";
      const reason = "WaitingOnNodeClaimTermination";
      events.record(EC2NodeClasses, nodeClass, { type: "Normal", reason, message });
      return { afterMs: settings.classRefreshIntervalMs };
    }
    nodeClass = await addFinalizer(cluster.classes, nodeClass, NODE_CLASS_FINALIZER);
    const { status, verdicts } = await cloud.resolveNodeClass(nodeClass);
    const conditions = nextConditions(nodeClass, CLASS_READY_INPUTS, verdicts, clock.nowMs());
    await writeStatus(cluster.classes, nodeClass, { ...status, conditions });
    return { afterMs: settings.classRefreshIntervalMs };
  }

  const queue = new WorkQueue({ ...context, name: "nodeclass.status", concurrency: 4, reconcile });
  cluster.classes.onChange((_, next) => queue.add(next?.metadata.name));
  cluster.claims.onChange((previous, next) => {
    if (next === undefined) queue.add(previous?.spec.nodeClassRef.name);
  });
  return queue;
}
