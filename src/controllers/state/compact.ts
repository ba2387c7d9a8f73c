/** Replicas differ in little but their names, and so do the nodes of one type. In the cache they share the rest. */
import { sharer } from "../../api/alike.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { INSTANCE_TYPE } from "../../api/names.ts";
import type { KubeObject } from "../../api/schema.ts";
import { textMemo } from "../../model/collections.ts";
import { heldSpec } from "../../model/pods/resize.ts";

const MOST_NODES = 20_000;

export function podCompactor(): (pod: Pod) => Pod {
  const [share, nodeNames] = [sharer<Pod>(), textMemo<string>(MOST_NODES)];
  return ({ metadata, spec, status }) => {
    // Every pod has a volume for its token, under a name of its own.
    const volumes = spec.volumes?.filter(
      (each) =>
        each.persistentVolumeClaim ?? each.ephemeral ?? each.awsElasticBlockStore ?? each.emptyDir,
    );
    const conditions = status?.conditions?.map((each) =>
      each.status === "True" ? { type: each.type, status: each.status } : each,
    );
    const { containerStatuses: _own, initContainerStatuses: _init, ...ofPod } = status ?? {};
    const kept = status && heldSpec({ metadata, spec, status }) === spec ? ofPod : status;
    const { nodeName } = spec;
    if (nodeName) spec.nodeName = nodeNames(nodeName, () => nodeName);
    // An object that starts empty has room for a fourth field, which its pod class takes.
    const pod = Object.assign(
      {},
      {
        metadata,
        spec: volumes ? { ...spec, volumes } : spec,
        status: conditions ? { ...kept, conditions } : kept,
      },
    );
    return share(pod, metadata.ownerReferences?.[0]?.uid ?? metadata.namespace ?? "");
  };
}

/** For nodes or for claims. */
export function machineCompactor<T extends KubeObject>(): (object: T) => T {
  const share = sharer<T>();
  return (object) => {
    const { metadata } = object;
    // Parsing leaves so many labels in a hash table, which is five times the size of a copy.
    metadata.labels &&= Object.fromEntries(Object.entries(metadata.labels));
    return share(object, metadata.labels?.[INSTANCE_TYPE] ?? "");
  };
}
