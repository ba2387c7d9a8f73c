/** Whether a move that was right when it was planned still is. */
import { isTrue } from "../../api/conditions.ts";
import { createdAtMs, isDeleting } from "../../api/kinds.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Pod } from "../../api/pod.ts";
import { Budgets } from "../../model/budgets.ts";
import { censusOf } from "../../model/census.ts";
import { sumOf } from "../../model/collections.ts";
import { evictionWeight, isEvictee } from "../../model/eviction.ts";
import { budgetReasonOf } from "../../model/fleet.ts";
import { guardsOn, settlesAtMs, type Circumstances } from "../../model/holds.ts";
import { isNodeReady } from "../../model/hosts.ts";
import { isLeaving } from "../../model/pools.ts";
import { explainStay } from "../../planner/disruption/wording.ts";
import type { Context } from "../context.ts";
import type { ActiveMove, Source } from "../state/move-board.ts";

export type Verdict =
  { kind: "go" } | { kind: "wait" } | { kind: "callOff"; cause: string; failedPool?: string };

const GO: Verdict = { kind: "go" };
const WAIT: Verdict = { kind: "wait" };
const callOff = (cause: string): Verdict => ({ kind: "callOff", cause });

export function objectsOf({ cluster }: Context, source: Source) {
  const [claim, pool] = [cluster.claims.get(source.claim), cluster.pools.get(source.pool)];
  const [node] = claim ? cluster.nodesOf(claim) : [];
  return claim && node && pool && { claim, node, pool };
}

/** `livePods` stands in for the cache's. */
export function checkSource(
  context: Context,
  { reason, movedAtMs }: ActiveMove,
  source: Source,
  now: Circumstances,
  livePods?: readonly Pod[],
): Verdict {
  const { cluster } = context;
  const objects = objectsOf(context, source);
  if (objects === undefined || objects.pool.metadata.generation !== source.generation)
    return callOff(`NodePool ${source.pool} or its node has changed`);
  const pods = livePods ?? cluster.podsOn(objects.node.metadata.name);
  const standing = { ...objects, pods, total: cluster.censusOf(source.pool).total };
  const guards = guardsOn(standing, reason, now);
  // Pods that this very move has evicted can hold a PodDisruptionBudget shut until they are Ready.
  const firm = guards.find((hold) => hold.code !== "PodDisruptionBudget" || hold.lasting);
  if (firm !== undefined) return callOff(explainStay(firm).replace(/\. .*|\.$/, ""));

  if (reason === "Drifted" && !isTrue(objects.claim, "Drifted"))
    return callOff("it is no longer drifted");
  const isInUse =
    reason === "Empty" &&
    (now.isWanted(objects) || pods.some((pod) => isEvictee(pod) && evictionWeight(pod) > 0));
  // Once pods are moving, those that leave a marked node are the move's own.
  const isOwnDoing = movedAtMs !== undefined && source.stage === "marked";
  const isRestless =
    reason === "Underutilized" && !isOwnDoing && settlesAtMs(standing, now) > now.nowMs;
  if (isInUse || isRestless) return callOff("pods have come to it");
  return guards.length > 0 ? WAIT : GO;
}

export function checkReplacements(context: Context, move: ActiveMove): Verdict {
  const { cluster } = context;
  const isUp = ({ claim, node }: ReturnType<typeof cluster.membersOf>[number]) =>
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
    return cluster.membersOf(pool).filter((each) => isUp(each) || (isOld(each) && !isLeaving(each)))
      .length >= replicas
      ? GO
      : WAIT;
  }

  const claims = move.replacements.map((name) => cluster.claims.get(name));
  if (claims.some((claim) => claim === undefined || isDeleting(claim)))
    return { kind: "callOff", cause: "a replacement failed to start", failedPool: pool };
  return claims.every((claim) => isUp({ claim: claim!, node: cluster.nodesOf(claim!)[0] }))
    ? GO
    : WAIT;
}

/** How many more nodes of its pool may be marked or, for a source that is marked, deleted. */
export function budgetLeft(context: Context, { reason }: ActiveMove, source: Source): number {
  const { cluster, board, clock } = context;
  const { total, unavailable } = cluster.censusOf(source.pool);
  const budgets = Budgets.of(cluster.pools.get(source.pool)!);
  const left = budgets.cap(budgetReasonOf(reason), total, clock.nowMs()) - unavailable;
  if (source.stage !== "marked")
    return left > 0 && reason === "Drifted" && !brakeAllowsDrift(context) ? 0 : left;
  // A pool that has shrunk can have more nodes marked than it may lose at once. They then take turns.
  const marked = board.markedIn(source.pool).flatMap((each) => objectsOf(context, each) ?? []);
  return left + censusOf(marked).unavailable;
}

function brakeAllowsDrift({ cluster, brake }: Context): boolean {
  const fleet = sumOf(cluster.pools.all(), ({ metadata }) => cluster.censusOf(metadata.name).total);
  return brake.allows("drift", cluster.claimsChosenFor("Drifted").length + 1, fleet);
}
