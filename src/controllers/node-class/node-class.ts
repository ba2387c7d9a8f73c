import { nextConditions } from "../../api/conditions.ts";
import { CLASS_READY_INPUTS } from "../../api/ec2-node-class.ts";
import { EC2NodeClasses, isDeleting, isEC2ClassRef } from "../../api/kinds.ts";
import { LAUNCH_TEMPLATE_ANNOTATION, NODE_CLASS_FINALIZER } from "../../api/names.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Context, Controller } from "../context.ts";
import { addFinalizer, removeFinalizer, writeStatus } from "../writes.ts";

/**
 * Has the cloud check each class. What was made for it is deleted after its last claim, once the
 * class or its last pool is deleted.
 */
export function nodeClassStatus(context: Context): Controller {
  const { cluster, cloud, events, settings, clock } = context;
  const claimsOf = cluster.claims.index(({ spec: { nodeClassRef } }) =>
    isEC2ClassRef(nodeClassRef) ? nodeClassRef.name : undefined,
  );

  const poolsOf = cluster.pools.index(({ spec }) => spec.template.spec.nodeClassRef.name);
  /** Names of the classes whose last pool has gone. They rest until they are used or edited. */
  const abandoned = new Set<string>();

  async function reconcile(name: string): Promise<Next> {
    let nodeClass = cluster.classes.get(name);
    if (nodeClass === undefined) return undefined;
    if (abandoned.has(name) && claimsOf(name).length === 0 && !isDeleting(nodeClass))
      return cloud.releaseNodeClass(nodeClass).then(() => undefined);
    if (isDeleting(nodeClass)) {
      if (claimsOf(name).length === 0) {
        await cloud.releaseNodeClass(nodeClass);
        await removeFinalizer(cluster.classes, nodeClass, NODE_CLASS_FINALIZER);
        return undefined;
      }
      const message = "The class is kept until its NodeClaims are gone";
      const reason = "WaitingOnNodeClaimTermination";
      events.record(EC2NodeClasses, nodeClass, { type: "Normal", reason, message });
      return { afterMs: settings.classRefreshIntervalMs };
    }
    nodeClass = await addFinalizer(cluster.classes, nodeClass, NODE_CLASS_FINALIZER);
    const { status, verdicts } = await cloud.resolveNodeClass(nodeClass).catch((error: unknown) => {
      const message = `Cannot check the class, so its status is kept as it was: ${messageOf(error)}`;
      events.record(EC2NodeClasses, nodeClass, {
        type: "Warning",
        reason: "LookupFailed",
        message,
      });
      throw error;
    });
    const conditions = nextConditions(nodeClass, CLASS_READY_INPUTS, verdicts, clock.nowMs());
    // The lookups take a while, and only an edit to the spec makes their result stale.
    const current = cluster.classes.get(name);
    if (current?.metadata.generation === nodeClass.metadata.generation)
      await writeStatus(cluster.classes, current!, { ...status, conditions });
    return { afterMs: settings.classRefreshIntervalMs };
  }

  const queue = new WorkQueue({ ...context, name: "nodeclass.status", concurrency: 4, reconcile });
  cluster.classes.onChange((previous, next) => {
    // Our own status write is no reason to ask the cloud again.
    const identityOf = (each: typeof next) =>
      [each?.metadata.generation, each?.metadata.annotations?.[LAUNCH_TEMPLATE_ANNOTATION]].join();
    if (identityOf(previous) === identityOf(next)) return;
    abandoned.delete((next ?? previous!).metadata.name);
    queue.add(next?.metadata.name);
  });
  cluster.pools.onChange((previous, next) => {
    const { name } = (next ?? previous!).spec.template.spec.nodeClassRef;
    if (poolsOf(name).length === 0) abandoned.add(name);
    if (poolsOf(name).length === 0 || abandoned.delete(name)) queue.add(name);
  });
  cluster.claims.onChange((previous, next) => {
    const { name } = (next ?? previous!).spec.nodeClassRef;
    const nodeClass = cluster.classes.get(name);
    if (nodeClass && !(previous && next) && (isDeleting(nodeClass) || abandoned.has(name)))
      queue.add(name);
  });
  return queue;
}
