/**
 * Deletes nodes and sees their pods to the seats that the move has for them. Left alone,
 * kube-scheduler would send them to the emptiest nodes, which are the next to go. So for a few
 * seconds every node with room is closed, and the pods are bound as they are on a new node.
 */
import { isTrue } from "../../api/conditions.ts";
import { formatTimestamp } from "../../api/duration.ts";
import { keyOf } from "../../api/kinds.ts";
import { PLACING_TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Pod } from "../../api/pod.ts";
import { hasStatus } from "../../kube/transport.ts";
import { increment } from "../../model/collections.ts";
import { isEvictee, isProtected, wantsSurge } from "../../model/eviction.ts";
import { shapeOf } from "../../model/pods.ts";
import { isLeaving } from "../../model/pools.ts";
import { hostId } from "../../model/seats.ts";
import { PLACING } from "../../model/taints.ts";
import { messageOf } from "../../runtime/errors.ts";
import { deleteClaim, isOurs, type Context } from "../context.ts";
import type { ActiveMove, Source } from "../state/move-board.ts";
import { livePodsOn } from "../termination/drain.ts";
import { startSurge } from "../termination/surge.ts";
import { addTaint, removeTaint } from "../writes.ts";
import { budgetLeft, checkSource, objectsOf, type Verdict } from "./check.ts";
import { circumstances } from "./live-fleet.ts";
import { announce, metricReasonOf } from "./notices.ts";
import { reseatMove, type Seated } from "./seats.ts";

/** Lets kube-scheduler see the taints, and a binding that it chose before them reach the API server. */
const SETTLE_MS = 1000;
/** Pods that come later, as under a PodDisruptionBudget, are left to kube-scheduler. */
const LONGEST_LANDING_MS = 10_000;
const POLL_MS = 200;
/** With more nodes to close than this, steering by `leaving-soon` taints has to do. */
const MOST_CLOSED = 100;

/** `onVerdict` hears of each move that could not go ahead. */
export async function land(
  context: Context,
  checks: readonly Seated[],
  onVerdict: (move: ActiveMove, verdict: Verdict) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const { board, clock } = context;
  const moves = checks.map(({ move }) => move);
  try {
    await prepare(context, checks);
    await clock.sleep(SETTLE_MS, signal);
    for (const move of moves) {
      if (!signal.aborted) await onVerdict(move, await commit(context, move).catch(verdictOnError));
    }
    const untilMs = clock.monotonicMs() + LONGEST_LANDING_MS;
    const isAwaited = ({ inTransit, isLanding }: ActiveMove) => isLanding && inTransit.size > 0;
    while (
      board.closed.size > 0 &&
      moves.some(isAwaited) &&
      clock.monotonicMs() < untilMs &&
      !signal.aborted
    )
      await clock.sleep(POLL_MS, signal);
  } finally {
    board.closed.clear();
  }
}

/** A conflict only means that the cache was behind. */
function verdictOnError(error: unknown): Verdict {
  return hasStatus(error, 404, 409)
    ? { kind: "wait" }
    : { kind: "callOff", cause: messageOf(error) };
}

/** Closes the nodes that the pods could go to, or where that would do harm, opens the replacements. */
async function prepare(context: Context, checks: readonly Seated[]): Promise<void> {
  const { cluster, cloud, board, settings, clock } = context;
  const moves = checks.map(({ move }) => move);
  const evictees = checks.flatMap((each) => each.evictees);
  // To kube-scheduler, nodes that go later and seats that other moves hold are room like any other.
  const spokenFor = board.hosts();
  const { isWanted } = circumstances(context);
  const claims = new Set<NodeClaim>();
  const include = (names: Iterable<string>) => {
    for (const name of names) {
      const claim = cluster.claims.get(name);
      const isOpen =
        claim && isOurs(cloud, claim) && isTrue(claim, "Initialized") && !isLeaving({ claim });
      if (isOpen && !isWanted({ claim })) claims.add(claim);
    }
  };
  if (evictees.length > 0) include(spokenFor);
  for (const check of checks) if (claims.size <= MOST_CLOSED) include(check.rivals().map(hostId));
  const nodes = [...claims].flatMap((claim) => cluster.nodesOf(claim));

  // A pod that finds every node closed would preempt a lesser one on a node that is not.
  const highest = evictees.reduce((most, pod) => Math.max(most, shapeOf(pod).priority), -Infinity);
  const isTight =
    settings.policy.binding &&
    nodes.length <= MOST_CLOSED &&
    evictees.some((pod) => shapeOf(pod).bindable) &&
    cluster.lowestPriority() >= highest;
  if (isTight) for (const { metadata } of claims) board.closed.add(metadata.name);
  // Under a limit, a pod that loses its seat to a pending one may get no other.
  const limits = [
    settings.policy.clusterLimits,
    ...cluster.pools.all().map(({ spec }) => spec.limits ?? {}),
  ];
  const areSeatsScarce =
    cluster.hasUnschedulablePods && limits.some((each) => Object.keys(each).length > 0);
  for (const move of moves) {
    move.movedAtMs ??= clock.nowMs();
    move.holdsReplacements =
      isTight && areSeatsScarce && evictees.every((pod) => shapeOf(pod).bindable);
  }

  const replacements = moves
    .flatMap((move) => move.replacements)
    .flatMap((name) => cluster.claims.get(name) ?? []);
  const taint = { ...PLACING, timeAdded: formatTimestamp(clock.nowMs()) };
  // A node that cannot be closed only costs precision.
  await Promise.allSettled(
    isTight
      ? nodes.map((node) => addTaint(cluster.nodes, node, taint))
      : replacements
          .flatMap((claim) => cluster.nodesOf(claim))
          .map((node) => removeTaint(cluster.nodes, node, PLACING_TAINT)),
  );
}

/** Looks once more, at the API server's own lists, and deletes the marked nodes if all is as planned. */
async function commit(context: Context, move: ActiveMove): Promise<Verdict> {
  const marked = move.sources.filter(({ stage }) => stage === "marked");
  const livePods = new Map<Source, readonly Pod[]>();
  for (const source of marked) {
    const node = objectsOf(context, source)?.node;
    livePods.set(source, node ? await livePodsOn(context, node) : []);
  }
  await context.clock.ownTurn();
  await context.cluster.catchUp();
  const now = circumstances(context);
  const verdicts = marked.map((source) =>
    checkSource(context, move, source, now, livePods.get(source)),
  );
  const objection = verdicts.find(({ kind }) => kind === "callOff");
  if (objection !== undefined) return objection;
  const { verdict } = reseatMove(context, move, livePods);
  if (verdict.kind !== "go") return verdict;

  for (const source of marked.filter((_, index) => verdicts[index]!.kind === "go")) {
    const objects = objectsOf(context, source);
    if (objects === undefined || budgetLeft(context, move, source) <= 0) continue;
    // The seats must be there for the round of provisioning that the deletion sets off.
    move.isLanding = true;
    const evictees = livePods.get(source)!.filter(isEvictee);
    const surgeable = evictees.filter((pod) => wantsSurge(pod) && !isProtected(pod, now.nowMs));
    for (const pod of surgeable.length > 0 ? surgeable : evictees)
      increment(move.inTransit, shapeOf(pod).key);
    // Successors come before the deletion, which cannot be taken back. It follows in a later landing.
    for (const pod of surgeable) {
      const refusal = await startSurge(context, pod);
      if (refusal)
        return { kind: "callOff", cause: `pod ${keyOf(pod)} cannot be moved: ${refusal}` };
    }
    if (surgeable.length === 0)
      await deleteClaim(context, objects.claim, metricReasonOf(move.reason));
    move.progressAtMs = context.clock.monotonicMs();
    if (surgeable.length > 0) continue;
    source.stage = "deleted";
    announce(context, objects, "DisruptionTerminating", `Removing the node: ${move.reason}`);
  }
  return { kind: "go" };
}
