/** Tells users, through Events and metrics, what a search found. */
import { NodeClaims, NodePools, Nodes, Pods } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { DO_NOT_DISRUPT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { BUDGET_REASONS } from "../../model/disruption/budgets.ts";
import { protectedUntilMs, protectionMs } from "../../model/disruption/eviction.ts";
import { budgetReasonOf, type Fleet, type Reason } from "../../model/disruption/fleet.ts";
import {
  describeWorkload,
  explainBlocker,
  type Blocker,
  type Disruptions,
} from "../../planner/index.ts";
import type { PortsOf } from "../context.ts";
import type { MoveView } from "./move/decide.ts";
import type { ActiveMove } from "./move/move-board.ts";
import { objectsOf } from "./move/observe.ts";

type Ports = PortsOf<"journal" | "events" | "metrics">;

/** Those left out pass by themselves, and need no Event. */
const EVENT_REASONS: Partial<Record<Blocker["code"], string>> = {
  NodeProtected: "DisruptionBlocked",
  PodProtected: "DisruptionBlocked",
  PodDisruptionBudget: "DisruptionBlocked",
  ImpliedBudget: "DisruptionBlocked",
  SingleReplica: "DisruptionBlocked",
  JobWouldFail: "DisruptionBlocked",
  PodNotRecreated: "DisruptionBlocked",
  PodCouldReturn: "DisruptionBlocked",
  RolloutHalted: "DisruptionBlocked",
  Paused: "DisruptionBlocked",
  BudgetClosed: "DisruptionBlocked",
  BudgetUnreadable: "DisruptionBlocked",
  BackingOff: "DisruptionBlocked",
  NoSpareNode: "DisruptionBlocked",
  PodHasNoPlace: "Unconsolidatable",
  NothingCheaper: "Unconsolidatable",
  SavingTooSmall: "Unconsolidatable",
  PreferenceKept: "Unconsolidatable",
  SpotToSpotDisabled: "Unconsolidatable",
  TooFewCheaperTypes: "Unconsolidatable",
  MinValuesUnmet: "Unconsolidatable",
  PriceUnknown: "Unconsolidatable",
};

function eventReasonOf({ code }: Blocker, wanted: Reason, isBalanced = false) {
  if (wanted !== "Underutilized") return "DisruptionBlocked";
  return code === "SavingTooSmall" && isBalanced ? "ConsolidationRejected" : EVENT_REASONS[code];
}

/** As its pods age, a node that is not worth moving can go from one of these two to the other. */
const causeOf = ({ code }: Blocker) => (code === "NothingCheaper" ? "SavingTooSmall" : code);

export function metricReasonOf(reason: Reason): string {
  return reason.replaceAll(/(?<=.)[A-Z]/g, "_$&").toLowerCase();
}

export function announce(
  { events }: PortsOf<"events">,
  { claim, node }: { claim?: NodeClaim; node?: Node },
  reason: string,
  message: string,
): void {
  if (node) events.note(Nodes, node, reason, message);
  if (claim) events.note(NodeClaims, claim, reason, message);
}

export function labelsOf({ reason, replacements, sources }: ActiveMove) {
  const size = sources.length > 1 ? "multi" : "single";
  return {
    decision: replacements.length > 0 ? "replace" : "delete",
    reason: metricReasonOf(reason),
    consolidation_type: reason === "Empty" ? "empty" : reason === "Underutilized" ? size : "",
  };
}

export function tellOfStart(ports: Ports, move: ActiveMove): void {
  const { reason, sources, replacements, evictions, predictedSaving: savingPerHour } = move;
  ports.metrics.movesStarted.inc(labelsOf(move));
  const nodeClaims = sources.map(({ claim }) => claim);
  ports.log.info(
    { reason, nodeClaims, replacements, evictions, savingPerHour },
    "disrupting nodes",
  );
  const removed = sources.map(
    (source) => objectsOf(ports, source)?.node.metadata.name ?? source.claim,
  );
  const decision = {
    atMs: ports.clock.nowMs(),
    reason,
    removed,
    launched: move.launches.map(({ node }) => node.instanceType),
    pods: evictions,
    predictedPerHour: savingPerHour,
  };
  ports.journal.record({ ...decision, outcome: "underWay", detail: move.cause }, move);
  const effect = `nodes removed: ${sources.length}, launched: ${replacements.length}, evictions: ${evictions}, saving: $${savingPerHour.toFixed(4)} an hour`;
  for (const objects of sources.flatMap((source) => objectsOf(ports, source) ?? [])) {
    const isBalanced =
      reason === "Underutilized" && objects.pool.spec.disruption.consolidationPolicy === "Balanced";
    const kind =
      budgetReasonOf(reason) === "Drifted"
        ? "DisruptionPlanned"
        : isBalanced
          ? "ConsolidationApproved"
          : "ConsolidationCandidate";
    announce(ports, objects, kind, `To be removed, as ${move.cause} (${effect})`);
  }
}

/** Says what a move that has started is waiting for. */
export function tellOfWaiting(ports: Ports, move: ActiveMove, view: MoveView): void {
  if (move.state.phase === "Launching" && view.replacements === "starting") {
    const message = "Nodes are waiting for this one to be Ready";
    for (const claim of move.replacements.map((name) => ports.cluster.claims.get(name)))
      announce(ports, { claim }, "DisruptionWaitingReadiness", message);
  }
  for (const source of move.state.phase === "Draining" ? view.sources : []) {
    const turn = source.turns.find(({ action }) => action === "wait");
    if (turn?.action !== "wait" || turn.blocker.code !== "ImpliedBudget") continue;
    const message = `The drain waits for the implied budget of ${describeWorkload(turn.blocker.workload)}. Its next pod goes when more are Ready`;
    announce(ports, objectsOf(ports, source) ?? {}, "DisruptionWaitingBudget", message);
    ports.journal.amend(move, { detail: `${move.cause}. ${message}` });
  }
}

export class Notices {
  readonly #ports: Ports;
  /** By node name. A node is told of each cause once, so that a cluster at rest causes no writes. */
  #told = new Map<string, string>();

  constructor(ports: Ports) {
    this.#ports = ports;
    ports.cluster.pods.onNews((previous, next) => {
      const isNews = (pod: Pod) =>
        protectedUntilMs(pod) !== protectedUntilMs(previous ?? pod) ||
        protectionMs(pod) !== (previous && protectionMs(previous));
      if (next && isNews(next)) this.#tellOfProtection(next);
    });
  }

  report({ nodes, pools }: Fleet, { blockers }: Disruptions): void {
    const { cluster, events, metrics } = this.#ports;
    const before = this.#told;
    this.#told = new Map();
    for (const { name, pool = "", reason: wanted, due } of nodes) {
      // Every scale-up holds nodes for a moment, which is news only for one that should go.
      const isNews = ({ code }: Blocker) =>
        EVENT_REASONS[code] && (code !== "ImpliedBudget" || due);
      const [blocker] = blockers.get(name)?.filter(isNews) ?? [];
      const node = cluster.nodes.get(name);
      const reason = blocker && eventReasonOf(blocker, wanted, pools.get(pool)?.isBalanced);
      const cause = blocker && `${reason} ${causeOf(blocker)}`;
      this.#told.set(name, cause ?? before.get(name) ?? "");
      if (!blocker || !reason || node === undefined || before.get(name) === cause) continue;

      const message = explainBlocker(blocker);
      announce(this.#ports, { node, claim: cluster.claimOf(node) }, reason, message);
      const owner = blocker.code === "BudgetClosed" ? cluster.pools.get(pool) : undefined;
      if (owner) events.note(NodePools, owner, reason, message);
    }
    for (const reason of BUDGET_REASONS) {
      const eligible = nodes.filter(
        (node) => node.blockers.length === 0 && budgetReasonOf(node.reason) === reason,
      );
      metrics.eligibleNodes.set({ reason: metricReasonOf(reason) }, eligible.length);
    }
  }

  #tellOfProtection(pod: Pod): void {
    const { events } = this.#ports;
    const untilMs = protectedUntilMs(pod);
    if (protectionMs(pod) === 0 && pod.metadata.annotations?.[DO_NOT_DISRUPT] !== "false") {
      const message = `${DO_NOT_DISRUPT} is ignored. It must be "true" or a duration, such as 30m`;
      events.warn(Pods, pod, "InvalidDoNotDisruptAnnotation", message);
    } else if (Number.isFinite(untilMs)) {
      const message = `The pod is not evicted before ${formatTimestamp(untilMs)}`;
      events.note(Pods, pod, "DoNotDisruptUntil", message);
    }
  }
}
