/** What a move does next. */
import { keyOf } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { groupBy, increment, minBy } from "../../../model/collections.ts";
import { couldReturn } from "../../../model/disruption/eviction.ts";
import { isForSaving } from "../../../model/disruption/fleet.ts";
import type { Turn } from "../../../model/disruption/implied-budget.ts";
import { workloadKeyOf } from "../../../model/pods/pods.ts";
import type { Cause, Drain, Move, MoveState } from "./move.ts";

/** A move that gets no further for this long is called off. */
const PATIENCE_MS = 10 * 60_000;
/** Lets kube-scheduler see a taint, and a binding that it chose before then reach the API server. */
const SETTLE_MS = 1500;
/** The longest wait for the taints that steer pods, and for pods to land while other moves wait their turn. */
const STEERING_MS = 3000;
/** The same wait for a StatefulSet's successor, which is made only once the pod has stopped. */
const STATEFUL_STEERING_MS = 60_000;
/** Time for a pod that found no room to have caused a launch, which the audit of a saving must count. */
const AUDIT_AFTER_MS = 15_000;

export interface SourceView {
  readonly claim: string;
  readonly pool: string;
  /** What its claim and node show. */
  readonly mark: "chosen" | "closed" | undefined;
  /** Its pods could not start to leave now, though they soon may. */
  readonly isBlocked: boolean;
  /** The pool's budget has room for it, whatever has left since it was chosen. */
  readonly isWithinBudget: boolean;
  /** For its pods, if it has been chosen. */
  readonly turns: readonly Turn[];
  readonly hasPodsUnderPdb: boolean;
  readonly hasSurgingPods: boolean;
}

export interface MoveView {
  /** Those that have not been deleted. */
  readonly sources: readonly SourceView[];
  /** What stands against going on at all. */
  readonly blocker: Cause | undefined;
  /** By pool, how many more of its nodes this move may choose. */
  readonly budgetLeft: ReadonlyMap<string, number>;
  /** Too many moves are under way for one more to start. */
  readonly mustQueue: boolean;
  /** They are `closed` once Ready, until they have been opened for the pods. */
  readonly replacements: "starting" | "closed" | "open" | "failed";
  /** A pod waits under a limit that a replacement has taken up. */
  readonly isLimitNeeded: boolean;
  /** How many of its pods have a successor that is not bound yet. */
  readonly inTransit: number;
  /** One of those belongs to a StatefulSet. */
  readonly hasStatefulInTransit: boolean;
  /** Whether every workload that it has moved has as many Ready pods as before. */
  readonly hasRecovered: boolean;
  /** Whether it may choose a target, or another move has one. It is `shown` once the taints favour its own. */
  readonly steering: "off" | "free" | "taken" | "shown";
  /** By pod key, the host that has room for the pod, or undefined if none has. It takes a look at every node. */
  room(): ReadonlyMap<string, string | undefined>;
}

export type Action =
  | { readonly kind: "launch" }
  | { readonly kind: "findRoom"; readonly pods: readonly Pod[] }
  | {
      readonly kind: "evict" | "surge";
      readonly pods: readonly Pod[];
      readonly host: string | undefined;
    }
  /** `pods` end with the node. */
  | { readonly kind: "delete"; readonly claim: string; readonly pods: readonly Pod[] };

export interface Decision {
  readonly next: MoveState;
  readonly actions: readonly Action[];
}

type DrainState = Extract<MoveState, Drain>;

const to = (next: MoveState, ...actions: Action[]): Decision => ({ next, actions });
const callOff = (cause: Cause) => to({ phase: "CalledOff", cause });

/** `nowMs` is on the monotonic clock. */
export function decide(move: Move, view: MoveView, nowMs: number): Decision {
  const { state } = move;
  if (state.phase === "Done" || state.phase === "CalledOff") return to(state);
  if (view.blocker !== undefined) return callOff(view.blocker);
  switch (state.phase) {
    case "Planned": {
      if (view.sources.length < move.sources.length) return callOff({ code: "Outdated" });
      const mayStart = ({ pool, isBlocked }: SourceView) =>
        !isBlocked && view.budgetLeft.get(pool)! > 0;
      if (view.mustQueue || !view.sources.every(mayStart)) return to(state);
      const chosen = choose([], view);
      return to({ phase: "Launching", hasLaunched: false, chosen, progressAtMs: nowMs });
    }
    case "Launching":
      return whileLaunching(move, state, view, nowMs);
    case "Draining":
      return whileDraining(move, state, view, nowMs);
    case "Verifying":
      return whileVerifying(move, state, view, nowMs);
  }
}

function choose(chosen: readonly string[], { sources, budgetLeft }: MoveView): readonly string[] {
  const left = new Map(budgetLeft);
  const more = sources.filter(({ claim, pool }) => {
    if (chosen.includes(claim) || left.get(pool)! <= 0) return false;
    increment(left, pool, -1);
    return true;
  });
  return more.length === 0 ? chosen : [...chosen, ...more.map(({ claim }) => claim)];
}

/** The old nodes stay open, so that no pod waits on a replacement that may never join. */
function whileLaunching(
  move: Move,
  state: Extract<MoveState, { phase: "Launching" }>,
  view: MoveView,
  nowMs: number,
): Decision {
  const isLate = nowMs > state.progressAtMs + PATIENCE_MS;
  if (!state.hasLaunched) {
    if (view.sources.length < move.sources.length) return callOff({ code: "Outdated" });
    // Only a claim that shows its mark leaves room under its pool's limits.
    if (view.sources.every(({ claim, mark }) => !state.chosen.includes(claim) || mark === "chosen"))
      return to({ ...state, hasLaunched: true }, { kind: "launch" });
    return isLate ? callOff({ code: "Stalled" }) : to(state);
  }
  if (view.replacements === "failed") return callOff({ code: "ReplacementFailed" });
  if (view.replacements === "starting") {
    if (view.isLimitNeeded) return callOff({ code: "LimitNeeded" });
    return isLate ? callOff({ code: "ReplacementLate" }) : to(state);
  }
  const [pod] = [...(isForSaving(move.reason) ? view.room() : [])].find(([, host]) => !host) ?? [];
  if (pod !== undefined) return callOff({ code: "NoRoom", pod });
  return to({
    phase: "Draining",
    chosen: state.chosen,
    progressAtMs: nowMs,
    waitedAtMs: nowMs,
    settledAtMs: nowMs + SETTLE_MS,
    moved: [],
  });
}

/** A node is deleted only once it is empty, so the move can be called off at any point. */
function whileDraining(move: Move, given: Drain, view: MoveView, nowMs: number): Decision {
  const { sources, inTransit } = view;
  if (sources.length === 0) {
    const isAwaiting = inTransit > 0 && nowMs < given.progressAtMs + PATIENCE_MS;
    return to(
      isAwaiting
        ? { ...given, phase: "Draining" }
        : { ...given, phase: "Verifying", progressAtMs: nowMs },
    );
  }
  if (view.replacements === "failed") return callOff({ code: "ReplacementFailed" });
  const { target } = given;
  // A stray pod undoes a saving, whereas an outdated node's pods get new room.
  const landsWithinMs =
    view.hasStatefulInTransit && isForSaving(move.reason) ? STATEFUL_STEERING_MS : STEERING_MS;
  if (target?.isDraining && inTransit > 0 && nowMs < target.sinceMs + landsWithinMs)
    return to({ ...given, phase: "Draining" });

  const chosen = choose(given.chosen, view);
  const own = sources.filter(({ claim }) => chosen.includes(claim));
  const isSet = view.replacements === "open" && own.every(({ mark }) => mark === "closed");
  const state = {
    ...given,
    phase: "Draining" as const,
    target: undefined,
    chosen,
    settledAtMs: isSet ? given.settledAtMs : nowMs + SETTLE_MS,
    progressAtMs: chosen === given.chosen ? given.progressAtMs : nowMs,
    waitedAtMs: own.some(awaitsSuccessors) || !view.hasRecovered ? nowMs : given.waitedAtMs,
  };
  if (isStalled(state, nowMs)) return callOff({ code: "Stalled" });
  if (nowMs < state.settledAtMs) return to(state);

  const active = own.filter(({ isWithinBudget }) => isWithinBudget);
  const cleared = active.find(isCleared);
  if (cleared && !isForSaving(move.reason))
    return to({ ...state, phase: "Verifying", progressAtMs: nowMs });
  if (cleared) return to({ ...state, progressAtMs: nowMs }, deletionOf(cleared));
  return nextWave(move, state, target?.isDraining ? undefined : target, active, view, nowMs);
}

function nextWave(
  { reason }: Move,
  state: DrainState,
  target: Drain["target"],
  sources: readonly SourceView[],
  view: MoveView,
  nowMs: number,
): Decision {
  const turns = sources.flatMap((source) => source.turns);
  const free = turns.filter(({ action }) => action === "evict" || action === "surge");
  const isLast = (turn: Turn) => turn.action === "evict" && turn.isLastReplica;
  // A workload that goes down does so only onto nodes that have proved themselves, and with no rival for the room.
  const isQuiet =
    view.inTransit === 0 && view.hasRecovered && !sources.some((each) => each.hasSurgingPods);
  const due = free.some((turn) => !isLast(turn))
    ? free.filter((turn) => !isLast(turn))
    : isQuiet
      ? free
      : [];
  if (due.length === 0 || view.steering === "taken") return to(state);

  const room = view.room();
  const isRoomless = ({ pod }: Turn) => room.has(keyOf(pod)) && room.get(keyOf(pod)) === undefined;
  const placed = due.filter((turn) => !isRoomless(turn));
  if (placed.length === 0 && isForSaving(reason))
    return view.inTransit > 0 ? to(state) : callOff({ code: "NoRoom", pod: keyOf(due[0]!.pod) });
  // An outdated node must go, so its pods get new room if kube-scheduler has given theirs away.
  const findRoom: Action[] = isForSaving(reason)
    ? []
    : [{ kind: "findRoom", pods: turns.filter(isRoomless).map(({ pod }) => pod) }];
  if (placed.length === 0) return to(state, ...findRoom);

  const isSteered = view.steering !== "off";
  const byHost = groupBy(placed, ({ pod }) => (isSteered ? room.get(keyOf(pod)) : undefined));
  const [host, wave] = minBy(byHost, ([each, own]) =>
    each === target?.host ? -Infinity : -own.length,
  )!;
  if (host !== undefined && host !== target?.host)
    return to({ ...state, target: { host, sinceMs: nowMs, isDraining: false } });
  if (target && view.steering !== "shown" && nowMs < target.sinceMs + STEERING_MS)
    return to({ ...state, target });

  const actions = (["evict", "surge"] as const)
    .map((kind) => ({
      kind,
      host,
      pods: wave.filter(({ action }) => action === kind).map(({ pod }) => pod),
    }))
    .filter(({ pods }) => pods.length > 0);
  const moved = new Set([...state.moved, ...wave.flatMap(({ pod }) => workloadKeyOf(pod) ?? [])]);
  return to(
    {
      ...state,
      moved: [...moved],
      progressAtMs: nowMs,
      target: target && { ...target, sinceMs: nowMs, isDraining: true },
    },
    ...actions,
    ...findRoom,
  );
}

/** An outdated node is kept until its pods are Ready elsewhere. A consolidation waits to have its saving checked. */
function whileVerifying(move: Move, state: DrainState, view: MoveView, nowMs: number): Decision {
  const [source] = view.sources;
  if (source === undefined) {
    const isAudited = move.reason === "Underutilized";
    return to(isAudited && nowMs < state.progressAtMs + AUDIT_AFTER_MS ? state : { phase: "Done" });
  }
  if (!isCleared(source)) return to({ ...state, phase: "Draining" });
  if (view.inTransit > 0 || !view.hasRecovered) return to({ ...state, waitedAtMs: nowMs });
  if (isStalled(state, nowMs)) return callOff({ code: "Stalled" });
  return source.isWithinBudget ? to(state, deletionOf(source)) : to(state);
}

function isStalled({ progressAtMs, waitedAtMs }: Drain, nowMs: number): boolean {
  return nowMs > Math.max(progressAtMs, waitedAtMs) + PATIENCE_MS;
}

function awaitsSuccessors({ turns, hasSurgingPods }: SourceView): boolean {
  return hasSurgingPods || turns.some(({ pod, action }) => action === "wait" && !couldReturn(pod));
}

function isCleared({ turns, hasPodsUnderPdb, hasSurgingPods }: SourceView): boolean {
  return !hasPodsUnderPdb && !hasSurgingPods && turns.every(({ action }) => action === "leave");
}

function deletionOf({ claim, turns }: SourceView): Action {
  return { kind: "delete", claim, pods: turns.map(({ pod }) => pod) };
}
