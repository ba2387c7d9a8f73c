/** Why a node is still there, and what would release it. */
import type { Due, Pace, Reason } from "../../model/disruption/fleet.ts";
import { oneOffCostOf, type Payback } from "../../model/demand/payback.ts";
import type { Horizon } from "../../model/demand/horizon.ts";
import { kindOf, nameOf, type NoSurge } from "../../model/disruption/implied-budget.ts";
import { describePreference, explain, hourly, money } from "../explain/wording.ts";
import type { Blocker } from "./blockers.ts";

const PAUSE = "joiner.sh/pause-disruption";

const OPT_OUT = 'joiner.sh/implied-budget: "false"';
const NO_SURGE: Record<NoSurge, string> = {
  kind: "only a Deployment can start a second one first",
  strategy: "its Deployment's strategy never runs two",
  volume: "a second one could not mount its volume",
  device: "its ResourceClaim would keep a second one on the same node",
  placement: "its anti-affinity or tolerations leave a second one no sure place",
  annotation: 'it has the annotation joiner.sh/surge: "false"',
};

/** Such as `Deployment shop/web`. */
export const describeWorkload = (workload: string) => `${kindOf(workload)} ${nameOf(workload)}`;

const time = (atMs: number) =>
  new Date(Math.ceil(atMs / 1000) * 1000).toISOString().replace(".000", "");

export function explainBlocker(blocker: Blocker): string {
  switch (blocker.code) {
    case "NotManaged":
      return "It belongs to none of Joiner's NodePools, so Joiner never removes it.";
    case "Starting":
      return "It has not finished starting.";
    case "Leaving":
      return "It is being removed.";
    case "Nominated":
      return "Pods that are pending, being moved or booked by a ProvisioningRequest are planned for it. It is looked at again once they have come.";
    case "BeingMended":
      return `${blocker.provider} is rebooting or replacing it.`;
    case "ZonalShift":
      return `The cluster is shifted away from its zone, ${blocker.zone}. Nodes there are kept until the shift ends.`;
    case "NodeProtected":
      return `The node has the annotation ${blocker.annotation}. Remove that to release it.`;
    case "PodProtected":
      return blocker.untilMs === Infinity
        ? `Pod ${blocker.pod} has the annotation ${blocker.annotation}. Remove that, or wait for the pod to end.`
        : `Pod ${blocker.pod} has the annotation ${blocker.annotation} until ${time(blocker.untilMs)}.`;
    case "PodDisruptionBudget":
      if (blocker.budgets.length > 1)
        return `Pod ${blocker.pod} is under the PodDisruptionBudgets ${blocker.budgets.join(" and ")}, and Kubernetes evicts no pod that has more than one. Narrow their selectors.`;
      return blocker.lasting
        ? `PodDisruptionBudget ${blocker.budgets[0]} never lets pod ${blocker.pod} go. Loosen it, add a replica, or annotate a Deployment's pods with joiner.sh/surge. For pods that have no scale, such as a Job's, only a whole number in minAvailable works.`
        : `PodDisruptionBudget ${blocker.budgets[0]} does not let pod ${blocker.pod} go until more of its pods are Ready.`;
    case "ImpliedBudget":
      return `${describeWorkload(blocker.workload)} has ${blocker.ready} Ready, and its implied budget lets the next pod go at ${blocker.needed}. A PodDisruptionBudget would take that budget's place.`;
    case "SingleReplica":
      return `Pod ${blocker.pod} is its workload's only Ready replica, and ${NO_SURGE[blocker.cause]}. By its implied budget it moves only for drift or expiry. Add a replica, or annotate it with ${OPT_OUT}.`;
    case "JobWouldFail":
      return `Evicting pod ${blocker.pod} could fail its Job, so its implied budget keeps it. Wait for it to end, give the Job retries, or annotate it with ${OPT_OUT}.`;
    case "PodNotRecreated":
      return `Nothing would recreate pod ${blocker.pod}, so its implied budget keeps it until the node expires. Delete it, or annotate it with ${OPT_OUT}.`;
    case "PodCouldReturn":
      return `Pod ${blocker.pod} tolerates karpenter.sh/disrupted, so it would end with the node, and more of its replicas are here than its implied budget allows. Narrow its tolerations.`;
    case "SharedClaim":
      return blocker.cause === "budget"
        ? `Its pods that share the claim ${blocker.claim} can only move all at once, and their budgets do not allow that. Give each pod a claim of its own, or annotate them with ${OPT_OUT}.`
        : `Its pods share the ReadWriteOnce volume ${blocker.claim}, and kube-scheduler could put their successors on different nodes. Give them a required pod affinity on kubernetes.io/hostname.`;
    case "RolloutHalted":
      return `Replacing the nodes of NodePool ${blocker.pool} is halted, because ${describeHalt(blocker.workload)}. It goes on when they are, or when the pool or its class is corrected.`;
    case "WarmSlot":
      return `Pod ${blocker.pod} holds a slot of a WarmPool. Make that smaller to release it.`;
    case "PodsStopping":
      return "Its last pods are still stopping.";
    case "Paused":
      return `Disruption is paused. To resume: kubectl annotate ${blocker.by} ${PAUSE}-`;
    case "BudgetClosed":
      return blocker.untilMs === Infinity
        ? `The budgets of NodePool ${blocker.pool} allow no disruption for ${blocker.reason}. Raise spec.disruption.budgets.`
        : `The budgets of NodePool ${blocker.pool} allow no disruption for ${blocker.reason} until ${time(blocker.untilMs)}.`;
    case "BudgetUnreadable":
      return `NodePool ${blocker.pool} allows no disruption, because ${blocker.cause}. Correct it.`;
    case "BudgetInUse":
      return `The budgets of NodePool ${blocker.pool} are taken up by nodes that are leaving or not Ready. Its turn comes after them.`;
    case "PoolUnusable":
      return `NodePool ${blocker.pool} cannot launch nodes: ${blocker.cause}.`;
    case "ConsolidateAfter":
      return blocker.untilMs === Infinity
        ? `NodePool ${blocker.pool} has consolidateAfter: Never. Set a duration.`
        : `Its pods changed lately. By consolidateAfter of NodePool ${blocker.pool}, it may go from ${time(blocker.untilMs)}.`;
    case "BackingOff":
      return `It is left alone until ${time(blocker.untilMs)}, because ${blocker.cause}.`;
    case "OnlyWhenEmpty":
      return `It runs pods, and NodePool ${blocker.pool} has consolidationPolicy: WhenEmpty. WhenEmptyOrUnderutilized would let them move.`;
    case "StaticPool":
      return `NodePool ${blocker.pool} has a fixed number of replicas. Lower spec.replicas.`;
    case "PriceUnknown":
      return `Its instance type has no price in the catalog of NodePool ${blocker.pool}, so no saving can be shown. A NodeOverlay can give it one.`;
    case "PodHasNoPlace":
      return `Pod ${blocker.pod} would have nowhere to go. ${blocker.reasons.slice(0, 1).map(explain).join("")}`;
    case "NothingCheaper":
      return `No way was found to run its pods for less than its ${hourly(blocker.price)}.`;
    case "SavingTooSmall":
      return `Moving its ${blocker.evictions === 1 ? "pod" : `${blocker.evictions} pods`} would not pay${blocker.isEstimate ? ", going by an estimate of what they would cost elsewhere" : ""}. ${explainPayback(blocker.payback)} --eviction-cost sets the price of an eviction.`;
    case "ReplicasTogether":
      return `Removing it would leave every replica of ${blocker.workload} ${blocker.domain === "node" ? "on one node" : "in one zone"}. It can go once another ${blocker.domain} has room for one of them.`;
    case "PreferenceKept":
      return `Removing it would save ${hourly(blocker.saving)}, but pod ${blocker.pod} would have to give up its ${describePreference(blocker.preference)}. Remove that preference, or set --preference-policy=Ignore.`;
    case "SpotToSpotDisabled":
      return "A cheaper spot node could replace it. Turn on the feature gate SpotToSpotConsolidation.";
    case "TooFewCheaperTypes":
      return `Replacing one spot node with another takes ${blocker.wanted} cheaper instance types, and there are ${blocker.found}. Widen the pool's requirements.`;
    case "MinValuesUnmet":
      return `The cheaper instance types are too few for the minValues of NodePool ${blocker.pool}. Lower them.`;
    case "OnDemandFloor":
      return `NodePool ${blocker.pool} would fall below its joiner.sh/on-demand-floor.`;
    case "NoSpareNode":
      return `NodePool ${blocker.pool} has no room for a replacement. Set limits.nodes above replicas.`;
    case "WantedAgain":
      return `Pods are arriving faster than the other nodes of NodePool ${blocker.pool} have room for. Keeping it until ${time(blocker.untilMs)} costs less than booting another.`;
    case "TakesMovedPods":
      return "Pods of other nodes are to be moved to it.";
    case "NotSearchedYet":
      return "The search reached its limit of effort before this node. To search for it alone, run joiner explain node/NAME.";
  }
}

const HORIZONS: Record<Horizon["limitedBy"], string> = {
  PodAge: "going by the age of its pods",
  Jobs: "as its Jobs may end by then",
  Expiry: "as the node is then replaced for its age",
  ScaleDowns: "as scale-downs keep changing which nodes its NodePool needs",
  ScaleUps: "as its NodePool will then have outgrown the new nodes",
  Arrivals: "as new pods will then want the room",
  Balanced: "by the Balanced policy",
};

function describeHours(hours: number): string {
  const [count, unit] =
    hours < 1 / 60
      ? [hours * 3600, "second"]
      : hours < 1
        ? [hours * 60, "minute"]
        : hours < 48
          ? [hours, "hour"]
          : [hours / 24, "day"];
  const rounded = Number(count.toFixed(count < 10 ? 1 : 0));
  return `${rounded} ${unit}${rounded === 1 ? "" : "s"}`;
}

export function explainPayback(payback: Payback): string {
  const { savingPerHour, once, horizon } = payback;
  const parts = (
    [
      [once.evictions, "evictions"],
      [once.overlap, "old and new nodes running together"],
      [once.lostWork, "Jobs' lost work"],
    ] as const
  ).flatMap(([amount, what]) => (amount > 0 ? `${money(amount)} for ${what}` : []));
  const cost = oneOffCostOf(payback);
  const costs = parts.length > 0 ? `${money(cost)} once (${parts.join(", ")})` : "nothing";
  return `The move saves ${hourly(savingPerHour)} and costs ${costs}, so it pays back in ${describeHours(cost / savingPerHour)}. The saving is expected to last ${describeHours(horizon.hours)}, ${HORIZONS[horizon.limitedBy]}.`;
}

export function describeHalt(workload: string): string {
  return `pods of ${describeWorkload(workload)} were moved and are not Ready again`;
}

export function explainPace({ workload, pods, atOnce }: Pace): string {
  return atOnce === 0
    ? `By its implied budget, ${describeWorkload(workload)} gets a Ready successor before a pod goes.`
    : `By its implied budget, the ${pods} pods of ${describeWorkload(workload)} go ${atOnce} at a time, as their successors become Ready.`;
}

const DRIFTS = new Map<string | undefined, string>(
  Object.entries({
    NodePoolDrifted: "its NodePool's template has changed",
    RequirementsDrifted: "it no longer meets its NodePool's requirements",
    NodeClassDrift: "its node class has changed",
    AMIDrift: "its class now selects another image",
    SubnetDrift: "its class no longer selects its subnet",
    SecurityGroupDrift: "its class now selects other security groups",
    CapacityReservationDrift: "its class no longer selects its reservation",
    PlacementGroupDrift: "its class now names another placement group",
    InstanceGroupDrift: "its class no longer names its instance group",
    InstanceTypeNotFound: "its instance type is no longer offered there",
  }),
);

export function describeReason(reason: Reason, due: Due | undefined): string {
  switch (reason) {
    case "Empty":
      return "it is empty";
    case "Underutilized":
      return "its pods can run for less";
    case "Drifted":
      return `it has drifted (${due?.detail})${DRIFTS.has(due?.detail) ? `: ${DRIFTS.get(due?.detail)}` : ""}`;
    case "Expiring":
      return `it expires at ${due?.detail}`;
    case "OnDemandFloor":
      return "its pool has too few on-demand nodes";
    case "DaemonRoom":
      return `it has no room for DaemonSet ${due?.detail}`;
  }
}
