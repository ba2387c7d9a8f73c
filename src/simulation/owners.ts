/** What the stand-ins for controllers that own pods share. */
import { hash } from "node:crypto";
import { keyOf, ownedBy, type Kind } from "../api/kinds.ts";
import type { PodTemplate } from "../api/kubernetes/pod.ts";
import type { KubeObject } from "../api/schema.ts";
import type { Informer } from "../kube/informer.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import { onceEach } from "../model/collections.ts";
import { ownerOf } from "../model/pods/pods.ts";
import type { World } from "./world.ts";

export function reconciling<T extends KubeObject>(
  world: World,
  objects: Informer<T>,
  sync: (object: T) => Promise<unknown>,
) {
  async function reconcile(key: string): Promise<undefined> {
    const object = objects.get(key);
    if (object !== undefined) await sync(object);
  }
  const queue = new WorkQueue({ ...world, name: objects.kind.plural, concurrency: 1, reconcile });
  objects.onChange((_, next) => queue.add(next && keyOf(next)));
  const addOwner = (object: KubeObject | undefined) => {
    const owner = object && ownerOf(object, objects.kind.kind);
    queue.add(owner && `${object.metadata.namespace}/${owner.name}`);
  };
  world.pods.onChange((previous, next) => [previous, next].forEach(addOwner));
  return queue;
}

export function createPod(
  { pods, chance }: World,
  kind: Kind,
  owner: KubeObject,
  { metadata, spec }: PodTemplate,
  suffix = chance.letters(5),
) {
  const { name, namespace } = owner.metadata;
  const ownerReferences = [{ ...ownedBy(kind, owner), controller: true }];
  return pods.create({
    metadata: { ...metadata, name: `${name}-${suffix}`, namespace, ownerReferences },
    spec,
  });
}

export const REVISION = "controller-revision-hash";

export const revisionOf = onceEach((template: PodTemplate) =>
  hash("sha256", JSON.stringify(template)).slice(0, 8),
);
