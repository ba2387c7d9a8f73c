/** The room that CapacityBuffers and WarmPools in the input would have launched for. */
import * as kinds from "../api/kinds.ts";
import { keyOf } from "../api/kinds.ts";
import { ZONE } from "../api/names.ts";
import type { Cluster } from "../model/build-snapshot.ts";
import type { Policies } from "../model/pods/admission.ts";
import { toPodClass } from "../model/pods/pod-class.ts";
import { ownerOf } from "../model/pods/pods.ts";
import { bufferPodSet, scalableKindOf, standbyPodSet } from "../model/pods/standby.ts";
import type { PodSet } from "../model/snapshot.ts";
import { isPlaceholder, ORIGINS, placeholderOf, SLOT_PRIORITY } from "../model/warm/placeholder.ts";
import { demandOf, type SizeSources } from "../model/warm/size.ts";
import type { Manifests } from "./manifests.ts";

export function bufferPods(manifests: Manifests, policies: Policies): PodSet[] {
  return manifests.objects(kinds.CapacityBuffers).flatMap((buffer) => {
    const { podTemplateRef, scalableRef } = buffer.spec;
    const key = `${buffer.metadata.namespace}/${(podTemplateRef ?? scalableRef)?.name}`;
    const kind = scalableKindOf(buffer);
    const workload = kind && manifests.find(kind, key)?.spec;
    const source = podTemplateRef
      ? manifests.find(kinds.PodTemplates, key)
      : workload && { replicas: 1, ...workload };
    if (!source)
      manifests.warnings.push(
        `CapacityBuffer ${keyOf(buffer)} is ignored: what it names is not in the input.`,
      );
    return source ? bufferPodSet(buffer, source, policies) : [];
  });
}

export function missingPlaceholders(
  manifests: Manifests,
  { catalogs, nodes, podsOn }: Pick<Cluster, "catalogs"> & Pick<SizeSources, "nodes" | "podsOn">,
  nowMs: number,
): PodSet[] {
  return manifests.objects(kinds.WarmPools).flatMap((owner) => {
    const { nodePool, namespace } = owner.spec;
    const { from } = owner.spec.slot;
    const { name } = owner.metadata;
    const pool = manifests.find(kinds.NodePools, nodePool);
    const catalog = catalogs.get(nodePool) ?? [];
    const source = from && manifests.find(ORIGINS[from.kind].kind, keyOf({ metadata: from }));
    const demand =
      pool && (source || !from)
        ? demandOf(owner, { pool, catalog, nodes, podsOn, nowMs })
        : "its NodePool or what slot.from names is not in the input";
    if (typeof demand === "string") {
      manifests.warnings.push(`WarmPool ${name} is ignored: ${demand}.`);
      return [];
    }
    const made = manifests
      .objects(kinds.Pods)
      .filter((pod) => isPlaceholder(pod) && ownerOf(pod, "WarmPool")?.name === name);
    return Array.from(demand.slots, ([zone, wanted]) => {
      const { metadata, spec } = placeholderOf(
        owner,
        { pool: pool!, catalog },
        from && ORIGINS[from.kind].templateOf(source),
        zone,
      );
      const podClass = toPodClass(namespace, {
        metadata,
        spec: { ...spec, priority: SLOT_PRIORITY.value },
      });
      const present = made.filter((pod) => !zone || pod.spec.nodeSelector?.[ZONE] === zone).length;
      const stem = `${namespace}/${name}${zone ? `-${zone}` : ""}`;
      return standbyPodSet(podClass, stem, Math.max(0, wanted - present));
    });
  });
}
