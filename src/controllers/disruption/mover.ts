/** Takes each move from its start, through the replacements and the removals, to its end. */
import { isDeleting } from "../../api/kinds.ts";
import { sumOf } from "../../model/collections.ts";
import { isEvictee, isSurging } from "../../model/eviction.ts";
import { isWorkload } from "../../model/pods.ts";
import { hasStatus } from "../../kube/transport.ts";
import { studyHost } from "../../planner/disruption/reseat.ts";
import { takingTurns } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import { deleteClaim, type Context } from "../context.ts";
import { createClaim } from "../provisioning/create-claim.ts";
import { eachHost } from "../state/live-cluster.ts";
import type { ActiveMove, Source } from "../state/move-board.ts";
import type { Audits } from "./audits.ts";
import { budgetLeft, checkReplacements, checkSource, objectsOf, type Verdict } from "./check.ts";
import { land } from "./landing.ts";
import { circumstances } from "./live-fleet.ts";
import type { Marks } from "./marks.ts";
import { announce, labelsOf, metricReasonOf, tellOfStart } from "./notices.ts";
import { reseatMove, type Seated } from "./seats.ts";

/** A move that gets no further for this long is called off. */
const PATIENCE_MS = 10 * 60_000;
/** How long seats are kept for pods that are slow to turn up, such as a StatefulSet's. */
const SEATS_KEPT_MS = 15_000;
/** Nodes stay open for at least this long between two landings. */
const LANDING_GAP_MS = 2000;
/** Checking a move's seats takes a look at every node, so only these many are checked for one landing. */
const MOST_CHECKED = 25;
/** More would only keep their nodes closed while they wait to be checked. */
const MOST_UNDER_WAY = 2 * MOST_CHECKED;

export class Mover {
  readonly #context: Context;
  readonly #marks: Marks;
  readonly #audits: Audits;
  #landedAtMs = -Infinity;
  /** Of the moves that seat pods. */
  #underWay = 0;

  constructor(context: Context, marks: Marks, audits: Audits) {
    this.#context = context;
    this.#marks = marks;
    this.#audits = audits;
  }

  async advance(signal: AbortSignal): Promise<void> {
    const { board, clock, log } = this.#context;
    const due: ActiveMove[] = [];
    const report = (error: unknown) =>
      log[hasStatus(error, 404, 409) ? "debug" : "error"](
        { error: messageOf(error) },
        "cannot advance a move",
      );
    const heed = async (move: ActiveMove, verdict: Verdict) => {
      if (verdict.kind === "callOff") await this.#callOff(move, verdict).catch(report);
    };
    this.#underWay = sumOf(board.moves, ({ seatsPods, toLaunch }) =>
      Number(seatsPods && !toLaunch),
    );
    const giveWay = takingTurns(clock);
    for (const move of board.moves) {
      await giveWay();
      try {
        const verdict = await this.#step(move);
        if (verdict.kind === "go") due.push(move);
        await heed(move, verdict);
      } catch (error) {
        report(error);
      }
    }
    if (clock.monotonicMs() < this.#landedAtMs + LANDING_GAP_MS) return;

    const ready: Seated[] = [];
    // Those that are held up go to the back.
    const chosen = new Set(due.toSorted((a, b) => a.checks - b.checks).slice(0, MOST_CHECKED));
    if (due.some(({ seatsPods }) => seatsPods)) await eachHost(this.#context, studyHost);
    for (const move of due.filter((each) => chosen.has(each))) {
      await clock.ownTurn();
      const seated =
        move.sources.some(
          (source) => source.stage === "marked" && budgetLeft(this.#context, move, source) > 0,
        ) && reseatMove(this.#context, move);
      move.checks++;
      if (!seated) continue;
      if (seated.verdict.kind === "go") ready.push(seated);
      await heed(move, seated.verdict);
    }
    if (ready.length === 0) return;
    await land(this.#context, ready, heed, signal).finally(
      () => (this.#landedAtMs = clock.monotonicMs()),
    );
  }

  /** Gives `go` if a marked node could be deleted now, budgets and seats allowing. */
  async #step(move: ActiveMove): Promise<Verdict> {
    const context = this.#context;
    const { cluster, board, settings, clock } = context;
    const podsOn = (source: Source) =>
      cluster.podsOn(objectsOf(context, source)?.node.metadata.name ?? "");
    for (const source of move.sources) {
      const claim = cluster.claims.get(source.claim);
      if (claim === undefined || isDeleting(claim)) source.stage = "deleted";
    }
    if (move.toLaunch !== undefined) return this.#begin(move);
    const idleForMs = clock.monotonicMs() - move.progressAtMs;
    const left = move.sources.filter(({ stage }) => stage !== "deleted");
    const isDraining = move.sources.some(
      (source) => source.stage === "deleted" && podsOn(source).some(isEvictee),
    );
    const isSurgeOn = left.some((source) => podsOn(source).some(isSurging));
    if (isDraining || isSurgeOn) move.drainingAtMs = clock.monotonicMs();
    const isAwaiting =
      move.inTransit.size > 0 &&
      clock.monotonicMs() < Math.max(move.drainingAtMs, move.progressAtMs) + SEATS_KEPT_MS;
    if (move.isLanding && !isDraining && !isSurgeOn && !isAwaiting) {
      move.isLanding = false;
      move.inTransit.clear();
      reseatMove(context, move);
    }
    if (left.length === 0) {
      if (move.isLanding && idleForMs < PATIENCE_MS) return { kind: "wait" };
      board.remove(move);
      context.journal.amend(move, {
        outcome: "done",
        reachedPerHour: move.seatsPods ? undefined : move.predictedSaving,
      });
      if (move.reason === "Underutilized") this.#audits.add(move);
      return { kind: "wait" };
    }

    const now = circumstances(context);
    const ofReplacements = checkReplacements(context, move);
    const ofSources = left.map((source) => checkSource(context, move, source, now));
    const objection = [ofReplacements, ...ofSources].find(({ kind }) => kind === "callOff");
    if (objection !== undefined) return objection;
    if (idleForMs > PATIENCE_MS + (isSurgeOn ? settings.surgeTimeoutMs : 0)) {
      return ofReplacements.kind === "go"
        ? { kind: "callOff", cause: "it was held up for too long" }
        : {
            kind: "callOff",
            cause: "a replacement was not Ready in time",
            failedPool: left[0]!.pool,
          };
    }
    const isFree = left.some(
      (source, index) => source.stage === "marked" && ofSources[index]!.kind === "go",
    );
    await this.#markMore(move);
    if (ofReplacements.kind === "wait") {
      for (const name of move.replacements)
        announce(
          context,
          { claim: cluster.claims.get(name) },
          "DisruptionWaitingReadiness",
          "Nodes are waiting for this one to be Ready",
        );
      return ofReplacements;
    }

    return { kind: !isSurgeOn && isFree ? "go" : "wait" };
  }

  async #markMore(move: ActiveMove): Promise<void> {
    for (const source of move.sources.filter(({ stage }) => stage === "waiting")) {
      const objects = objectsOf(this.#context, source);
      if (objects === undefined || budgetLeft(this.#context, move, source) <= 0) continue;
      await this.#marks.mark(objects.claim, objects.node, move.reason);
      source.stage = "marked";
    }
  }

  async #callOff(
    move: ActiveMove,
    { cause, failedPool }: Extract<Verdict, { kind: "callOff" }>,
  ): Promise<void> {
    const context = this.#context;
    const { cluster, board, setbacks, metrics, log } = context;
    const startedAtMs = move.plannedAtMs;
    // Later moves were planned on the outcome of this one.
    board.disturbed();
    board.remove(move);
    const left = move.sources.filter(({ stage }) => stage !== "deleted");
    for (const source of left) {
      const own = cluster.pools.get(source.pool);
      if (own && own.metadata.generation === source.generation)
        setbacks.calledOff(source.claim, own, startedAtMs, cause);
      announce(
        context,
        objectsOf(context, source) ?? {},
        "DisruptionBlocked",
        `The removal was called off: ${cause}`,
      );
    }
    const pool = cluster.pools.get(failedPool ?? "");
    if (pool !== undefined && move.reason !== "Underutilized")
      setbacks.launchFailed(pool, startedAtMs, cause);
    metrics.movesFailed.inc(labelsOf(move));
    context.journal.amend(move, { outcome: "calledOff", detail: cause });
    log.info(
      { nodeClaims: left.map(({ claim }) => claim), reason: move.reason, cause },
      "called off a disruption",
    );

    // Pending pods would fill it, and could take the pool over its limits.
    for (const claim of move.replacements.flatMap((name) => cluster.claims.get(name) ?? [])) {
      const isUsed = cluster
        .nodesOf(claim)
        .some(({ metadata }) => cluster.podsOn(metadata.name).some(isWorkload));
      if (!isUsed && !isDeleting(claim)) await deleteClaim(context, claim, "called_off");
    }
  }

  /** Marks the first nodes and launches the replacements, if it is the move's turn. */
  async #begin(move: ActiveMove): Promise<Verdict> {
    const context = this.#context;
    const { cluster, board, clock } = context;
    const now = circumstances(context);
    const isStale =
      move.isDisturbed ||
      clock.nowMs() > move.plannedAtMs + PATIENCE_MS ||
      move.sources.some(
        (source) =>
          source.stage === "deleted" || checkSource(context, move, source, now).kind === "callOff",
      );
    if (isStale) board.remove(move);
    const mayStart = (source: Source) =>
      checkSource(context, move, source, now).kind === "go" &&
      budgetLeft(context, move, source) > 0;
    const isFull = move.seatsPods && this.#underWay >= MOST_UNDER_WAY;
    if (isStale || isFull || !move.sources.every(mayStart)) return { kind: "wait" };
    this.#underWay += Number(move.seatsPods);

    await this.#markMore(move);
    const launches = move.toLaunch!;
    [move.toLaunch, move.progressAtMs] = [undefined, clock.monotonicMs()];
    for (const { node, seats } of launches) {
      // The move holds the seats, so that they lapse with it.
      const empty = { ...node, shapes: new Map<string, number>() };
      const pool = cluster.pools.get(node.nodePool);
      const claim =
        pool &&
        (await createClaim(context, pool, empty, metricReasonOf(move.reason)).catch(
          () => undefined,
        ));
      if (typeof claim !== "object")
        return { kind: "callOff", cause: `NodePool ${node.nodePool} could not make a replacement` };
      const host = claim.metadata.name;
      move.replacements.push(host);
      move.seats = [...move.seats, ...seats.map((each) => ({ ...each, host }))];
      announce(
        context,
        { claim },
        "DisruptionLaunching",
        `Launching a replacement: ${move.reason}`,
      );
    }
    tellOfStart(
      context,
      move,
      launches.map(({ node }) => node.instanceType),
    );
    return { kind: "wait" };
  }
}
