/** Stands in for the StatefulSet controller. A pod comes back under its own name, so only once it has gone. */
import { isDeleting, StatefulSets, VolumeClaims } from "../api/kinds.ts";
import type { Replicated } from "../api/kubernetes/core.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { ignoring } from "../kube/transport.ts";
import type { WorkQueue } from "../kube/work-queue.ts";
import { labelled } from "../manifests/workloads/workload.ts";
import { isPodReady } from "../model/pods/pods.ts";
import { createPod, reconciling, REVISION, revisionOf } from "./owners.ts";
import type { World } from "./world.ts";

const ordinalOf = ({ metadata }: Pod) => Number(metadata.name.split("-").at(-1));
const isUp = (pod: Pod | undefined) => pod !== undefined && isPodReady(pod) && !isDeleting(pod);

export function statefulSets(world: World): WorkQueue {
  async function create(statefulSet: Replicated, ordinal: number) {
    const { template, volumeClaimTemplates = [] } = statefulSet.spec;
    const { name: owner, namespace } = statefulSet.metadata;
    const volumes = [...(template.spec.volumes ?? [])];
    for (const { metadata, spec } of volumeClaimTemplates) {
      const name = `${metadata.name}-${owner}-${ordinal}`;
      await world.client
        .create(VolumeClaims, { metadata: { name, namespace }, spec })
        .catch(ignoring(409));
      volumes.push({ name: metadata.name, persistentVolumeClaim: { claimName: name } });
    }
    const own = labelled(
      { ...template, spec: { ...template.spec, volumes } },
      { [REVISION]: revisionOf(template) },
    );
    await createPod(world, StatefulSets, statefulSet, own, String(ordinal));
  }

  return reconciling(world, world.statefulSets, async (statefulSet) => {
    const { replicas = 1, template, podManagementPolicy } = statefulSet.spec;
    const isOrdered = podManagementPolicy === "OrderedReady";
    const own = new Map(
      world.podsOwnedBy(statefulSet.metadata.uid).map((pod) => [ordinalOf(pod), pod]),
    );
    for (let ordinal = 0; ordinal < replicas; ordinal++) {
      if (!own.has(ordinal)) await create(statefulSet, ordinal);
      if (isOrdered && !isUp(own.get(ordinal))) return;
    }
    const lastFirst = [...own.values()].toSorted((a, b) => ordinalOf(b) - ordinalOf(a));
    for (const pod of lastFirst.filter((each) => ordinalOf(each) >= replicas)) {
      if (!isDeleting(pod)) await world.pods.delete(pod);
      if (isOrdered) return;
    }
    const outdated = lastFirst.find(
      ({ metadata }) => metadata.labels?.[REVISION] !== revisionOf(template),
    );
    if (outdated && own.size === replicas && lastFirst.every(isUp))
      await world.pods.delete(outdated);
  });
}
