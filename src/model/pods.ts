/** What a pod's state means for scaling. */
import { createdAtMs, isDeleting } from "../api/kinds.ts";
import type { Pod } from "../api/pod.ts";
import type { KubeObject } from "../api/schema.ts";
import { getOrCreate, minBy } from "./collections.ts";
import { podShape, type PodShape } from "./pod-shape.ts";

const shapes = new WeakMap<Pod, PodShape>();

/** Replicas share one shape, which is then worked out, stored and sent to a thread only once. */
const shared = new Map<string, PodShape>();
const MOST_SHARED = 20_000;

export function shapeOf(pod: Pod): PodShape {
  return (
    shapes.get(pod) ??
    getOrCreate(shapes, pod, () => {
      const { namespace = "default", labels, annotations = {} } = pod.metadata;
      const spec = { ...pod.spec, nodeName: undefined, volumes: undefined };
      const identity = JSON.stringify([namespace, labels, Object.keys(annotations), spec]);
      if (shared.size >= MOST_SHARED) shared.clear();
      return getOrCreate(shared, identity, () => podShape(namespace, pod));
    })
  );
}

export function isTerminal({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

/** The `namespace/name` of the DaemonSet that owns the pod. */
export function daemonSetOf({ metadata }: Pod): string | undefined {
  const owner = metadata.ownerReferences?.find(
    ({ kind, apiVersion }) => kind === "DaemonSet" && apiVersion === "apps/v1",
  );
  return owner && `${metadata.namespace}/${owner.name}`;
}

export function isStatic({ metadata }: Pod): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === "Node") ?? false;
}

/** A pod that is, or would be, a reason for a node to exist. */
export function isWorkload(pod: Pod): boolean {
  return !isTerminal(pod) && !isStatic(pod) && daemonSetOf(pod) === undefined;
}

export function needsNode(pod: Pod): boolean {
  return !pod.spec.nodeName && !isDeleting(pod) && isWorkload(pod);
}

/** kube-scheduler has looked for a node and found none. */
export function isUnschedulable({ status }: Pod): boolean {
  const scheduled = status?.conditions?.find(({ type }) => type === "PodScheduled");
  return scheduled?.status === "False" && scheduled.reason === "Unschedulable";
}

export function isPodReady({ status }: Pod): boolean {
  return (
    status?.conditions?.some((each) => each.type === "Ready" && each.status === "True") ?? false
  );
}

export function ownerOf({ metadata }: KubeObject, kind: string) {
  return metadata.ownerReferences?.find((owner) => owner.kind === kind);
}

export function newest(pods: Iterable<Pod>): Pod | undefined {
  return minBy(pods, (pod) => -createdAtMs(pod));
}
