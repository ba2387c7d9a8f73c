/** What is left to do when a move has ended. */
import { isForSaving } from "../../../model/disruption/fleet.ts";
import { isWorkload } from "../../../model/pods/pods.ts";
import { describeHalt, explainBlocker } from "../../../planner/index.ts";
import type { PortsOf } from "../../context.ts";
import { audit, type AuditPorts } from "../audit.ts";
import { announce, labelsOf } from "../notices.ts";
import type { ActiveMove } from "./move-board.ts";
import type { Cause, MoveState } from "./move.ts";
import { objectsOf } from "./observe.ts";

export type OutcomePorts = AuditPorts & PortsOf<"claims" | "nominations">;

/** A node that is still only half drained after this many tries gets its pods back each time. */
const HALF_DONE_RETRIES = 3;

/** `from` is the phase in which it ended. */
export async function conclude(ports: OutcomePorts, move: ActiveMove, from: MoveState["phase"]) {
  const { cluster, nominations, poolBackoff, journal } = ports;
  const isInTransit = nominations.inTransit(move).length > 0;
  nominations.release(move);
  if (move.state.phase === "CalledOff")
    return from === "Planned" ? undefined : callOff(ports, move, move.state.cause, isInTransit);

  const reachedPerHour = move.nominatesPods ? undefined : move.predictedSaving;
  journal.amend(move, { outcome: "done", reachedPerHour, detail: move.cause });
  if (move.reason === "Underutilized") audit(ports, move);
  const pool = cluster.pools.get(move.sources[0]!.pool);
  if (pool && !isForSaving(move.reason)) poolBackoff.rolloutSucceeded(pool);
  const claims = move.sources.map(({ claim }) => claim);
  if (pool && isRepack(move)) poolBackoff.repackSucceeded(pool, claims);
}

async function callOff(ports: OutcomePorts, move: ActiveMove, cause: Cause, isInTransit: boolean) {
  const { cluster, poolBackoff, metrics, journal, log } = ports;
  const text = describeCause(cause);
  const left = move.sources.filter(({ claim }) => cluster.liveClaim(claim));
  for (const source of left) {
    const objects = objectsOf(ports, source);
    // A node that is half drained is the best one to try again, with a plan for the pods that it has left.
    const isHalfDone =
      cause.code === "NoRoom" && objects && move.movedFrom.has(objects.node.metadata.name);
    const own = cluster.pools.get(source.pool);
    if (own && own.metadata.generation === source.generation)
      poolBackoff.calledOff(
        source.claim,
        own,
        move.plannedAtMs,
        text,
        isHalfDone ? HALF_DONE_RETRIES : 0,
      );
    const detail = cause.code === "Blocked" ? `. ${explainBlocker(cause.blocker)}` : "";
    const message = `The removal was called off: ${text}${detail}`;
    announce(ports, objects ?? {}, "DisruptionBlocked", message);
  }
  const pool = cluster.pools.get(move.sources[0]!.pool);
  if (pool !== undefined && move.reason !== "Underutilized" && BLAMES_NEW_NODES.has(cause.code))
    poolBackoff.rolloutFailed(pool, move.plannedAtMs, text);
  if (pool && isRepack(move) && move.movedAtMs !== undefined)
    poolBackoff.repackFailed(pool, move.plannedAtMs, text);
  metrics.movesFailed.inc(labelsOf(move));
  journal.amend(move, { outcome: "calledOff", detail: text, reachedPerHour: undefined });
  log.info(
    { nodeClaims: left.map(({ claim }) => claim), reason: move.reason, cause: text },
    "called off a disruption",
  );

  // Pending pods would fill it, and could take the pool over its limits.
  for (const name of isInTransit ? [] : move.replacements) {
    const claim = cluster.liveClaim(name);
    if (claim && !cluster.podsOf(claim).some(isWorkload))
      await ports.claims.delete(claim, "called_off");
  }
}

function isRepack({ reason, replacements }: ActiveMove): boolean {
  return reason === "Underutilized" && replacements.length > 0;
}

const BLAMES_NEW_NODES: ReadonlySet<Cause["code"]> = new Set([
  "ReplacementFailed",
  "ReplacementLate",
  "SurgeFailed",
]);

function describeCause(cause: Cause): string {
  switch (cause.code) {
    case "Outdated":
      return "the cluster has changed since it was planned";
    case "PoolChanged":
      return `NodePool ${cause.pool} or its node has changed`;
    case "NoLongerDrifted":
      return "it is no longer drifted";
    case "PodsArrived":
      return "pods have come to it";
    case "Blocked":
      return `it was blocked (${cause.blocker.code})`;
    case "Stalled":
      return "it was held up for too long";
    case "LaunchRefused":
      return `NodePool ${cause.pool} could not make a replacement`;
    case "ReplacementFailed":
      return "a replacement failed to start";
    case "ReplacementLate":
      return "a replacement was not Ready in time";
    case "LimitNeeded":
      return "a pending pod needs the room that its replacement takes under a limit";
    case "NoRoom":
      return `there is no longer room for pod ${cause.pod}`;
    case "NotReadyAgain":
      return describeHalt(cause.workload);
    case "SurgeFailed":
      return `the successor of pod ${cause.pod} was not Ready in time`;
    case "PodNotMoved":
      return `pod ${cause.pod} cannot be moved: ${cause.message}`;
    case "Refused":
      return `the API server refused a step: ${cause.message}`;
  }
}
