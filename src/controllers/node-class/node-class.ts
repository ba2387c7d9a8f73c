import { nextConditions } from "../../api/conditions.ts";
import { CLASS_READY_INPUTS } from "../../api/ec2-node-class.ts";
import { HYPERPOD_READY_INPUTS } from "../../api/hyperpod-node-class.ts";
import { EC2NodeClasses, isDeleting } from "../../api/kinds.ts";
import {
  HYPERPOD_CLASS_FINALIZER,
  LAUNCH_TEMPLATE_ANNOTATION,
  NODE_CLASS_FINALIZER,
} from "../../api/names.ts";
import { classKindOf, type NodeClass } from "../../api/node-class.ts";
import type { ClassRef } from "../../api/node-template.ts";
import type { Informer } from "../../kube/informer.ts";
import { hasStatus } from "../../kube/transport.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Context, Controller } from "../context.ts";
import { addFinalizer, removeFinalizer, writeStatus } from "../writes.ts";

/**
 * Has the cloud check each class. What was made for it is deleted after its last claim, once the
 * class or its last pool is deleted.
 */
export function nodeClassStatus(context: Context, classes: Informer<NodeClass>): Controller {
  const { cluster, cloud, events, settings, clock } = context;
  const { apiVersion, kind } = classes.kind;
  const [finalizer, readyInputs] =
    kind === EC2NodeClasses.kind
      ? [NODE_CLASS_FINALIZER, CLASS_READY_INPUTS]
      : [HYPERPOD_CLASS_FINALIZER, HYPERPOD_READY_INPUTS];
  const nameIn = (ref: ClassRef) => (classKindOf(ref) === classes.kind ? ref.name : undefined);
  const claimsOf = cluster.claims.index(({ spec }) => nameIn(spec.nodeClassRef));

  const poolsOf = cluster.pools.index(({ spec }) => nameIn(spec.template.spec.nodeClassRef));
  /** Names of the classes whose last pool has gone. They rest until they are used or edited. */
  const abandoned = new Set<string>();

  async function reconcile(name: string): Promise<Next> {
    let nodeClass = classes.get(name);
    if (nodeClass === undefined || !cloud.serves({ group: apiVersion.split("/")[0]!, kind }))
      return undefined;
    if (abandoned.has(name) && claimsOf(name).length === 0 && !isDeleting(nodeClass))
      return cloud.releaseNodeClass(nodeClass).then(() => undefined);
    if (isDeleting(nodeClass)) {
      if (claimsOf(name).length === 0) {
        await cloud.releaseNodeClass(nodeClass);
        await removeFinalizer(classes, nodeClass, finalizer);
        return undefined;
      }
      const message = "The class is kept until its NodeClaims are gone";
      const reason = "WaitingOnNodeClaimTermination";
      events.record(classes.kind, nodeClass, { type: "Normal", reason, message });
      return { afterMs: settings.classRefreshIntervalMs };
    }
    nodeClass = await addFinalizer(classes, nodeClass, finalizer);
    const { status, verdicts } = await cloud.resolveNodeClass(nodeClass).catch((error: unknown) => {
      const message = `Cannot check the class, so its status is kept as it was: ${messageOf(error)}`;
      events.record(classes.kind, nodeClass, {
        type: "Warning",
        reason: "LookupFailed",
        message,
      });
      throw error;
    });
    const conditions = nextConditions(nodeClass, readyInputs, verdicts, clock.nowMs());
    // The lookups take a while, and only an edit to the spec makes their result stale.
    const current = classes.get(name);
    if (current?.metadata.generation === nodeClass.metadata.generation)
      await writeStatus(classes, current!, { ...status, conditions }).catch((error: unknown) => {
        // The CRD may be AWS's, with another shape for some field. The conditions are what counts.
        if (!hasStatus(error, 422)) throw error;
        return writeStatus(classes, current!, { conditions });
      });
    return { afterMs: settings.classRefreshIntervalMs };
  }

  const queue = new WorkQueue({
    ...context,
    name: `${kind.toLowerCase()}.status`,
    concurrency: 4,
    reconcile,
  });
  classes.onChange((previous, next) => {
    // Our own status write is no reason to ask the cloud again.
    const identityOf = (each: typeof next) =>
      [each?.metadata.generation, each?.metadata.annotations?.[LAUNCH_TEMPLATE_ANNOTATION]].join();
    if (identityOf(previous) === identityOf(next)) return;
    abandoned.delete((next ?? previous!).metadata.name);
    queue.add(next?.metadata.name);
  });
  cluster.pools.onChange((previous, next) => {
    const name = nameIn((next ?? previous!).spec.template.spec.nodeClassRef);
    if (name === undefined) return;
    if (poolsOf(name).length === 0) abandoned.add(name);
    if (poolsOf(name).length === 0 || abandoned.delete(name)) queue.add(name);
  });
  cluster.claims.onChange((previous, next) => {
    const name = nameIn((next ?? previous!).spec.nodeClassRef) ?? "";
    const nodeClass = classes.get(name);
    if (nodeClass && !(previous && next) && (isDeleting(nodeClass) || abandoned.has(name)))
      queue.add(name);
  });
  return queue;
}
