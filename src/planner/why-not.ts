import type { Requirement } from "../model/labels.ts";
import type { UnsupportedRule } from "../model/pod-shape.ts";
import { formatAmount } from "../model/resources.ts";
import { formatTaint, type Taint } from "../model/taints.ts";

/** Why a pod gets no node. Amounts are in the model's units. */
export type WhyNot =
  | { code: "UnsupportedRule"; rule: UnsupportedRule }
  | { code: "NoNodePool" }
  | { code: "PoolUnusable"; pool: string; cause: string }
  | { code: "PoolHasNoOffering"; pool: string; requirement: Requirement | undefined }
  | { code: "UntoleratedTaint"; pool: string; taint: Taint }
  | { code: "NoMatchingOffering"; pool: string; requirements: readonly Requirement[] }
  | { code: "PodTooLarge"; pool: string; resource: string; requested: number; largest: number }
  | { code: "NoTypeFitsAllRequests"; pool: string }
  | { code: "HostPortTaken"; pool: string; port: string; daemonSet: string }
  | { code: "SoldOut"; pool: string }
  | { code: "LaunchBackoff"; pool: string }
  | { code: "PoolLimitReached"; pool: string; resource: string; limit: number }
  | { code: "SpreadUnsatisfiable"; topologyKey: string; maxSkew: number }
  | { code: "AffinityUnsatisfiable"; topologyKey: string }
  | { code: "AntiAffinityUnsatisfiable"; topologyKey: string };

const UNSUPPORTED: Record<UnsupportedRule, string> = {
  volumes: "The pod uses a persistent volume, and Joiner does not model volume topology yet.",
  resourceClaims: "The pod has DRA resource claims, which Joiner does not support.",
  schedulingGates: "The pod has scheduling gates. It is planned once they are removed.",
};

export function explain(why: WhyNot): string {
  switch (why.code) {
    case "UnsupportedRule":
      return UNSUPPORTED[why.rule];
    case "NoNodePool":
      return "There is no NodePool. Add one.";
    case "PoolUnusable":
      return `NodePool ${why.pool} cannot launch nodes: ${why.cause}.`;
    case "PoolHasNoOffering":
      return why.requirement === undefined
        ? `NodePool ${why.pool} has no instance types to choose from. Check its EC2NodeClass.`
        : `NodePool ${why.pool} allows no instance type: nothing is left after its requirement ${describe(why.requirement)}.`;
    case "UntoleratedTaint":
      return `NodePool ${why.pool} has the taint ${formatTaint(why.taint)}, which the pod does not tolerate.`;
    case "NoMatchingOffering":
      return `No node of NodePool ${why.pool} would have ${why.requirements.map(describe).join(" together with ") || "a label that the pod's empty node affinity term matches"}. Change the pod's selector or the pool's requirements.`;
    case "PodTooLarge":
      return `The pod requests ${formatAmount(why.resource, why.requested)} of ${why.resource}, but the largest suitable node of NodePool ${why.pool} has room for ${formatAmount(why.resource, why.largest)} beside its daemons.`;
    case "NoTypeFitsAllRequests":
      return `No instance type of NodePool ${why.pool} has room for all of the pod's requests at once.`;
    case "HostPortTaken":
      return `The pod needs host port ${why.port}, which DaemonSet ${why.daemonSet} holds on the nodes of NodePool ${why.pool}.`;
    case "SoldOut":
      return `The offerings of NodePool ${why.pool} that the pod needs are sold out for now. Allow more types or zones.`;
    case "LaunchBackoff":
      return `Nodes that NodePool ${why.pool} launched for this pod have failed, so it waits before trying again. See the pool's events.`;
    case "PoolLimitReached":
      return `NodePool ${why.pool} would exceed its limit of ${formatAmount(why.resource, why.limit)} on ${why.resource}. Raise spec.limits.${why.resource}.`;
    case "SpreadUnsatisfiable":
      return `No node can be launched that keeps the pod's spread over ${why.topologyKey} within a skew of ${why.maxSkew}.`;
    case "AffinityUnsatisfiable":
      return `No node with room can share ${why.topologyKey} with the pods that the pod's affinity requires.`;
    case "AntiAffinityUnsatisfiable":
      return `Every possible ${why.topologyKey} already has a pod that anti-affinity keeps apart from this one.`;
  }
}

function describe({ key, operator, values = [] }: Requirement): string {
  return values.length === 0 ? `${key} ${operator}` : `${key} ${operator} [${values.join(", ")}]`;
}
