/** Stands in for a CSI driver: a claim gets its volume in the zone of its first pod, and keeps it. */
import { Nodes, Pods, StorageClasses, VolumeClaims, Volumes } from "../api/kinds.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { ZONE } from "../api/names.ts";
import { readAs } from "../kube/read.ts";
import { bothOf, requireOneOf, selectorTerms, type NodeTerms } from "../model/labels.ts";
import type { ObjectStore } from "./object-store.ts";

/** File systems and buckets can be mounted from any zone. */
const REGIONAL_DRIVERS = /\b(efs|fsx|nfs|s3)\b/;

function claimsOf(store: ObjectStore, { metadata, spec }: Pod) {
  return (spec.volumes ?? []).flatMap(({ persistentVolumeClaim: mounted }) => {
    const stored = store.find(VolumeClaims.plural, `${metadata.namespace}/${mounted?.claimName}`);
    if (!mounted || !stored) return [];
    const { volumeName, storageClassName = "", accessModes } = readAs(VolumeClaims, stored).spec;
    const storageClass = store.find(StorageClasses.plural, storageClassName);
    return {
      stored,
      volumeName,
      accessModes,
      storageClass: storageClass && readAs(StorageClasses, storageClass),
    };
  });
}

/** The nodes that can reach the pod's volumes, or where they can be made. */
export function volumeTermsOf(store: ObjectStore, pod: Pod): NodeTerms {
  const all = claimsOf(store, pod).map(({ volumeName, storageClass }): NodeTerms => {
    const volume = store.find(Volumes.plural, volumeName ?? "");
    const required = volume && readAs(Volumes, volume).spec.nodeAffinity?.required;
    if (volume) return required ? selectorTerms(required) : [[]];
    const allowed = storageClass?.allowedTopologies?.map(({ matchLabelExpressions }) =>
      matchLabelExpressions.map(({ key, values }) => requireOneOf(key, values)),
    );
    return allowed?.length ? allowed : [[]];
  });
  return all.reduce(bothOf, [[]]);
}

export function provisionVolumes(store: ObjectStore): void {
  store.listeners.add(({ plural, object, previous }) => {
    const { nodeName, volumes } = object.spec ?? {};
    if (
      plural !== Pods.plural ||
      !volumes ||
      typeof nodeName !== "string" ||
      previous?.spec?.nodeName
    )
      return;
    const values = [store.find(Nodes.plural, nodeName)?.metadata.labels?.[ZONE]];
    for (const { stored, volumeName, accessModes, storageClass } of claimsOf(
      store,
      readAs(Pods, object),
    )) {
      if (volumeName) continue;
      const [name, driver] = [`pvc-${stored.metadata.uid}`, storageClass?.provisioner];
      const isZonal =
        !REGIONAL_DRIVERS.test(driver ?? "") && !accessModes?.includes("ReadWriteMany");
      const required = {
        nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: "In", values }] }],
      };
      store.create(Volumes.plural, {
        kind: Volumes.kind,
        metadata: { ...stored.metadata, name, namespace: undefined },
        spec: {
          ...(isZonal && { nodeAffinity: { required } }),
          ...(driver && { csi: { driver } }),
        },
      });
      store.update(VolumeClaims.plural, { ...stored, spec: { ...stored.spec, volumeName: name } });
    }
  });
}
