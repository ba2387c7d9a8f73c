import { areAlike } from "../../api/alike.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { DELETION_COST_ANNOTATION, DEMAND_ANNOTATION, SURPLUS_TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";

const MARKED: ReadonlySet<string> = new Set(["metadata", "taints"]);

/** Whether the change is one of steering's own, which is no reason to search for savings. */
export function isOnlySteered<T extends Pod | Node>(previous: T | undefined, next: T | undefined) {
  if (previous === undefined || next === undefined) return false;
  const markOf = ({ metadata, spec }: Pod | Node) =>
    "taints" in spec
      ? spec.taints?.find(({ key }) => key === SURPLUS_TAINT)?.key
      : metadata.annotations?.[DELETION_COST_ANNOTATION];
  // The write named the object's version, so only a list that spans several changes can hide another.
  return (
    markOf(previous) !== markOf(next) &&
    areAlike(previous.status, next.status) &&
    areAlike(previous.spec, next.spec, MARKED) &&
    previous.metadata.deletionTimestamp === next.metadata.deletionTimestamp
  );
}

const [SAMPLED, METADATA] = [
  new Set([DEMAND_ANNOTATION, "resourceVersion"]),
  new Set(["metadata"]),
];

/** The same for the record of a pool's demand. */
export function isOnlySampled(previous: NodePool | undefined, next: NodePool | undefined) {
  return (
    areAlike(previous, next, METADATA) &&
    previous?.metadata.generation === next?.metadata.generation &&
    areAlike(previous?.metadata.annotations ?? {}, next?.metadata.annotations ?? {}, SAMPLED)
  );
}

const [OF_POD_EVENTS, VERSION] = [
  new Set(["lastPodEventTime", "conditions"]),
  new Set(["resourceVersion"]),
];

/** The same for what a claim records of its pods' coming and going. */
export function isOnlyStirred(previous: NodeClaim | undefined, next: NodeClaim | undefined) {
  const othersOf = ({ status }: NodeClaim) =>
    status?.conditions?.filter(({ type }) => type !== "Consolidatable");
  return (
    previous !== undefined &&
    next !== undefined &&
    areAlike(previous.metadata, next.metadata, VERSION) &&
    areAlike(previous.status, next.status, OF_POD_EVENTS) &&
    areAlike(othersOf(previous), othersOf(next))
  );
}
