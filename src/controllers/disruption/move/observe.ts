/** The cluster as one move needs to see it. */
import { isTrue } from "../../../api/conditions.ts";
import { createdAtMs, isDeleting } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { DISRUPTED_TAINT, PLACING_TAINT } from "../../../api/names.ts";
import type { NodeClaim } from "../../../api/node-claim.ts";
import { groupBy } from "../../../model/collections.ts";
import {
  guardsOn,
  overridesPods,
  settlesAtMs,
  type Circumstances,
} from "../../../model/disruption/blockers.ts";
import {
  couldReturn,
  evictionWeight,
  isEvictee,
  isProtected,
  isSurging,
  wantsSurge,
} from "../../../model/disruption/eviction.ts";
import { isForSaving, type NodeBlocker } from "../../../model/disruption/fleet.ts";
import type { Turn } from "../../../model/disruption/implied-budget.ts";
import { isNodeReady } from "../../../model/nodes/hosts.ts";
import { isLeaving, type Member } from "../../../model/nodes/pools.ts";
import { isWorkload, ownerOf } from "../../../model/pods/pods.ts";
import type { PortsOf } from "../../context.ts";
import { hasTaint, taintedAtMs } from "../../writes.ts";
import { shownMark } from "../marks.ts";
import { budgetLeft, isWithinBudget, mustQueue } from "../node-budget.ts";
import type { MoveView } from "./decide.ts";
import type { ActiveMove } from "./move-board.ts";
import type { Cause, RemovedNode } from "./move.ts";
import { renominateMove } from "./renominate.ts";
import { steeringOf } from "./steering.ts";

export type ObservePorts = PortsOf<
  "cloud" | "live" | "board" | "nominations" | "evictions" | "brake"
>;

/** A plan that has waited this long for its turn is made afresh. */
const PLAN_KEPT_MS = 10 * 60_000;

export function objectsOf({ cluster }: PortsOf, source: Pick<RemovedNode, "claim" | "pool">) {
  const [claim, pool] = [cluster.claims.get(source.claim), cluster.pools.get(source.pool)];
  const [node] = claim ? cluster.nodesOf(claim) : [];
  return claim && node && pool && { claim, node, pool };
}

export function observe(ports: ObservePorts, move: ActiveMove): MoveView {
  const { cluster, nominations, evictions } = ports;
  const [{ state }, now] = [move, ports.live.circumstances()];
  const { chosen = [], moved = [] } = "chosen" in state ? { moved: [], ...state } : {};
  const left = move.sources.filter(({ claim }) => cluster.liveClaim(claim));
  const checked = left.map((source) => ({ ...source, ...check(ports, move, source, now) }));
  const inPlay = checked.toSorted(
    (a, b) => Number(chosen.includes(b.claim)) - Number(chosen.includes(a.claim)),
  );
  const turns = state.phase === "Planned" ? [] : turnsIn(move, inPlay, now);
  const byNode = groupBy(turns, ({ pod }) => pod.spec.nodeName);

  const awaited = turns.flatMap((turn) =>
    turn.action === "wait" && turn.blocker.code === "ImpliedBudget" ? turn.blocker.workload : [],
  );
  const late =
    left.length > 0
      ? [...moved, ...awaited].find((each) => evictions.stateOf(each) === "late")
      : undefined;
  // The retries of a Job can be enough for each of the nodes, and not for all of them.
  const [lasting] = turns.flatMap((turn) =>
    turn.action === "wait" && turn.blocker.code !== "ImpliedBudget" ? turn.blocker : [],
  );
  const isOld = state.phase === "Planned" && now.nowMs > move.plannedAtMs + PLAN_KEPT_MS;
  const blockers: (Cause | false | undefined)[] = [
    move.failure,
    isOld && { code: "Outdated" },
    late !== undefined && { code: "NotReadyAgain", workload: late },
    ...checked.map(({ blocker }) => blocker),
    lasting && { code: "Blocked", blocker: lasting },
  ];
  const mayChoose = left.filter(({ claim }) => !chosen.includes(claim));
  const inTransit = nominations.inTransit(move);
  let room: ReturnType<MoveView["room"]> | undefined;
  return {
    sources: checked.map(({ claim, pool, objects, pods, isBlocked }) => ({
      claim,
      pool,
      mark: objects && shownMark(objects.claim, objects.node),
      isBlocked,
      isWithinBudget: chosen.includes(claim) && isWithinBudget(ports, move.reason, pool),
      turns: byNode.get(objects?.node.metadata.name) ?? [],
      hasPodsUnderPdb:
        !overridesPods(objects?.claim, move.reason) && pods.some((pod) => isRefused(pod, now)),
      hasSurgingPods: pods.some((pod) => isSurging(pod) && !isDeleting(pod)),
    })),
    blocker: blockers.find(Boolean) || undefined,
    budgetLeft: new Map(mayChoose.map(({ pool }) => [pool, budgetLeft(ports, move, pool)])),
    mustQueue: state.phase === "Planned" && mustQueue(ports, move),
    replacements: state.phase === "Planned" ? "starting" : replacementsOf(ports, move),
    isLimitNeeded: state.phase === "Launching" && isLimitNeeded(ports, move),
    inTransit: inTransit.length,
    hasStatefulInTransit: inTransit.some((pod) => ownerOf(pod, "StatefulSet")),
    hasRecovered: moved.every((each) => evictions.stateOf(each) === "recovered"),
    steering: steeringOf(ports, move),
    room: () =>
      (room ??= renominateMove(
        ports,
        move,
        inPlay.flatMap(({ pods }) => pods),
        turns,
      )),
  };
}

/** Whether removing the node is as right as it was when the move was planned. */
function check(ports: ObservePorts, move: ActiveMove, source: RemovedNode, now: Circumstances) {
  const { cluster } = ports;
  const { reason, state, movedAtMs } = move;
  const objects = objectsOf(ports, source);
  const pods = objects ? cluster.podsOn(objects.node.metadata.name) : [];
  const verdict = (blocker?: Cause, isBlocked = false) => ({ objects, pods, blocker, isBlocked });
  if (objects === undefined || objects.pool.metadata.generation !== source.generation)
    return verdict({ code: "PoolChanged", pool: source.pool });
  if (reason === "Drifted" && !isTrue(objects.claim, "Drifted"))
    return verdict({ code: "NoLongerDrifted" });

  const standing = { ...objects, pods, total: cluster.nodeCountsOf(source.pool).total };
  const guards = guardsOn(standing, reason, now);
  const isDraining =
    movedAtMs !== undefined && "chosen" in state && state.chosen.includes(source.claim);
  // Pods that this very move has evicted hold a budget shut until they are Ready.
  const passes = (blocker: NodeBlocker) =>
    blocker.code === "ImpliedBudget" ||
    (blocker.code === "PodDisruptionBudget" && !blocker.lasting) ||
    (blocker.code === "BudgetClosed" && isDraining && blocker.untilMs < Infinity);
  const blocker = guards.find((guard) => !passes(guard));
  if (blocker !== undefined) return verdict({ code: "Blocked", blocker });

  const isInUse =
    reason === "Empty" &&
    (now.isWanted(objects) || pods.some((pod) => isEvictee(pod) && evictionWeight(pod) > 0));
  const isRestless =
    reason === "Underutilized" && !isDraining && settlesAtMs(standing, now) > now.nowMs;
  // A pod newer than the taint names its node, and so comes back however often it is evicted.
  const closedAtMs = taintedAtMs(objects.node, DISRUPTED_TAINT) || Infinity;
  const hasReturned =
    isDraining &&
    pods.some((pod) => isEvictee(pod) && !couldReturn(pod) && createdAtMs(pod) > closedAtMs);
  return isInUse || isRestless || hasReturned
    ? verdict({ code: "PodsArrived" })
    : verdict(undefined, guards.length > 0);
}

/** Pods that drift may override are left to the drain of the deleted claim, which has the deadline. */
function turnsIn(
  { reason }: ActiveMove,
  sources: readonly (RemovedNode & ReturnType<typeof check>)[],
  now: Circumstances,
): Turn[] {
  const pods = sources.flatMap((source) =>
    source.pods.filter((pod) => !isProtected(pod, now.nowMs) && !isRefused(pod, now)),
  );
  const [first] = sources;
  const poolOf = new Map(
    sources.map(({ objects }) => [objects?.node.metadata.name, objects?.pool]),
  );
  const turns = now.impliedBudgets.turnsOf(pods, {
    poolOf: ({ spec }) => poolOf.get(spec.nodeName),
    isForSaving: isForSaving(reason),
    sinceMs: taintedAtMs(first?.objects?.node, DISRUPTED_TAINT) || undefined,
  });
  return overridesPods(first?.objects?.claim, reason)
    ? turns.filter((turn) => turn.action !== "wait" || turn.blocker.code === "ImpliedBudget")
    : turns;
}

function isRefused(pod: Pod, { podBudgets }: Circumstances): boolean {
  return isWorkload(pod) && !wantsSurge(pod) && podBudgets.refusal(pod) !== undefined;
}

function replacementsOf({ cluster }: PortsOf, move: ActiveMove): MoveView["replacements"] {
  const isUp = ({ claim, node }: Member) =>
    claim !== undefined &&
    isTrue(claim, "Initialized") &&
    node !== undefined &&
    isNodeReady(node) &&
    !isLeaving({ claim, node });
  const { pool } = move.sources[0]!;
  const replicas = cluster.pools.get(pool)?.spec.replicas;
  if (replicas !== undefined) {
    // Older nodes that are not Ready are the budget's concern.
    const isOld = ({ claim }: { claim: NodeClaim }) =>
      isTrue(claim, "Initialized") && createdAtMs(claim) + 1000 < move.plannedAtMs;
    const serving = cluster
      .membersOf(pool)
      .filter((each) => isUp(each) || (isOld(each) && !isLeaving(each)));
    return serving.length >= replicas ? "open" : "starting";
  }

  const claims = move.replacements.flatMap((name) => cluster.claims.get(name) ?? []);
  if (claims.length < move.replacements.length || claims.some(isDeleting)) return "failed";
  if (!claims.every((claim) => isUp({ claim, node: cluster.nodesOf(claim)[0] }))) return "starting";
  const isClosed = claims
    .flatMap((claim) => cluster.nodesOf(claim))
    .some((node) => hasTaint(node, PLACING_TAINT));
  return isClosed && !move.closesReplacements ? "closed" : "open";
}

/** The pods that would have had a node of its replacements' pools, but for a limit. */
function podsOverLimit({ cluster, nominations }: PortsOf<"nominations">, move: ActiveMove): Pod[] {
  return move.launches
    .flatMap(({ node }) => nominations.overLimitOf(node.nodePool))
    .flatMap((key) => cluster.pods.get(key) ?? []);
}

/** Pods that were waiting before the move could not have used the room that it took. */
function isLimitNeeded(ports: PortsOf<"nominations">, move: ActiveMove): boolean {
  return podsOverLimit(ports, move).some(
    (pod) => !pod.spec.nodeName && createdAtMs(pod) > move.plannedAtMs,
  );
}

/**
 * Pods that wait under a limit would fill a replacement the moment it opened, and the move's own
 * would get no other. It then stays closed, and Joiner binds them as it does on any new node.
 */
export function mustCloseReplacements(
  ports: PortsOf<"nominations" | "settings">,
  move: ActiveMove,
): boolean {
  if (!ports.settings.policy.binding || podsOverLimit(ports, move).length === 0) return false;
  return ports.nominations
    .nominationsOf(move)
    .filter(({ host }) => move.replacements.includes(host))
    .every(({ podClass }) => podClass.bindable);
}
