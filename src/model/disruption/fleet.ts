/** The running nodes as things that could be removed. It is plain data, like a snapshot. */
import type { BudgetReason } from "../../api/node-pool.ts";
import { sumOf } from "../collections.ts";
import type { Usage } from "../commitments/commitment.ts";
import type { Horizon } from "../demand/horizon.ts";
import type { Resources } from "../resources.ts";
import type { PodSet } from "../snapshot.ts";
import type { WorkloadBlocker } from "./implied-budget.ts";
import type { Refusal } from "./pod-budgets.ts";
import type { SharedClaimBlocker } from "./shared-claims.ts";

export type Reason = BudgetReason | "Expiring" | "DaemonRoom" | "OnDemandFloor";

/** Karpenter's budgets know three reasons. Each of the others counts as the nearest of those. */
export function budgetReasonOf(reason: Reason): BudgetReason {
  if (reason === "OnDemandFloor") return "Underutilized";
  return reason === "Expiring" || reason === "DaemonRoom" ? "Drifted" : reason;
}

/** The node goes for the sake of the bill, so nothing that would harm a workload is justified. */
export function isForSaving(reason: Reason): boolean {
  return budgetReasonOf(reason) !== "Drifted";
}

/** Why a node may not be removed now. One with `untilMs` ends by itself. */
export type NodeBlocker =
  | { code: "NotManaged" | "Starting" | "Leaving" | "Nominated" }
  | { code: "BeingMended"; provider: string }
  | { code: "ZonalShift"; zone: string }
  | { code: "NodeProtected"; annotation: string }
  | { code: "PodProtected"; pod: string; annotation: string; untilMs: number }
  | ({ code: "PodDisruptionBudget"; pod: string } & Refusal)
  | WorkloadBlocker
  | SharedClaimBlocker
  | { code: "RolloutHalted"; pool: string; workload: string }
  | { code: "WarmSlot"; pod: string }
  | { code: "PodsStopping"; untilMs: number }
  | { code: "Paused"; by: string }
  | { code: "BudgetClosed"; pool: string; reason: BudgetReason; untilMs: number }
  | { code: "BudgetUnreadable" | "PoolUnusable"; pool: string; cause: string }
  | { code: "ConsolidateAfter"; pool: string; untilMs: number }
  | { code: "BackingOff"; cause: string; untilMs: number; wasCalledOff?: boolean }
  | { code: "OnlyWhenEmpty" | "StaticPool" | "PriceUnknown"; pool: string };

/** A reason to replace a node whatever that costs. */
export interface Due {
  readonly reason: "Drifted" | "Expiring" | "DaemonRoom";
  /** The kind of drift, the time of expiry, or the DaemonSet. */
  readonly detail: string;
  readonly sinceMs: number;
}

/** A workload whose pods leave a node in turns. With `atOnce` at 0, each waits for a surge. */
export interface Pace {
  readonly workload: string;
  readonly pods: number;
  readonly atOnce: number;
}

export interface FleetNode {
  /** The name of its host in the snapshot. */
  readonly name: string;
  readonly pool: string | undefined;
  readonly zone: string | undefined;
  readonly capacityType: string | undefined;
  readonly capacity: Resources;
  /** 0 if it is not known. */
  readonly price: number;
  /** What it counts for against commitments, if there are any. */
  readonly usage?: Usage;
  /** Those that would need a new place. */
  readonly pods: readonly PodSet[];
  /** What evicting them counts for, in ordinary pods. */
  readonly weight: number;
  /** The Job pods among them, with the hours of work that an eviction would lose. */
  readonly lostWork: readonly { readonly classKey: string; readonly hours: number }[];
  /** How long a saving from removing it would last, and the part of that which gives up free room. */
  readonly horizon: Horizon;
  readonly roomHorizon: Horizon;
  /** The size of the pods that it has room for. */
  readonly spareSize: number;
  /** For an empty node while pods keep arriving, when it will have idled as long as a boot takes. */
  readonly idleUntilMs: number | undefined;
  /** How long a replacement is expected to take to start. */
  readonly bootHours: number;
  /** Names of the pods that stay until their successor is Ready. */
  readonly surged: readonly string[];
  readonly paces: readonly Pace[];
  readonly hasUnreadyPods: boolean;
  readonly due: Due | undefined;
  /** The reason for which it may be removed now, if `blockers` is empty. */
  readonly reason: Reason;
  readonly blockers: readonly NodeBlocker[];
  /** Whether other nodes' pods may be moved here. */
  readonly takesPods: boolean;
}

export const isUnblocked = ({ blockers }: FleetNode) => blockers.length === 0;

export const priceOfNodes = (nodes: readonly FleetNode[]) => sumOf(nodes, ({ price }) => price);

export interface FleetPool {
  readonly isBalanced: boolean;
  /** The size of the pods that its nodes in use have room for, and of those that arrive in an hour. */
  readonly spareSize: number;
  readonly arrivingPerHour: number;
  /** How many pods consolidation has moved lately. Undefined while demand is steady, as moves then come to an end. */
  readonly movedPods: number | undefined;
  /** For a pool with `replicas`, how many more nodes it may have for a while. */
  readonly spareNodes: number | undefined;
  /** How many more of its nodes may start to leave now. */
  readonly allowed: Readonly<Record<BudgetReason, number>>;
}

/** The settings that change which nodes are removed. */
export interface DisruptionPolicy {
  /** What an eviction is taken to cost, as a share of what a pod of its pool costs in an hour. */
  readonly evictionCost: number;
  /** The last share of a node's life, in which it is replaced ahead of its expiry. */
  readonly rotateAhead: number;
  readonly spotToSpot: boolean;
  /** How many times the usual effort a search may take, where no second one will follow. */
  readonly effort?: number;
}

export const DEFAULT_DISRUPTION_POLICY: DisruptionPolicy = {
  evictionCost: 0.5,
  rotateAhead: 0.1,
  spotToSpot: false,
};

export interface Fleet extends DisruptionPolicy {
  readonly nodes: readonly FleetNode[];
  readonly pools: ReadonlyMap<string, FleetPool>;
  /** When something here changes by the clock alone. */
  readonly nextChangeMs: number;
}
