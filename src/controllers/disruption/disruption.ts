/** Searches for moves when something has changed, and keeps those under way going. */
import { isDeepStrictEqual } from "node:util";
import { isDeleting } from "../../api/kinds.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import type { Fleet } from "../../model/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Disruptions } from "../../planner/disruption/search.ts";
import { isPodEvent } from "../aging/aging.ts";
import type { Context, Controller } from "../context.ts";
import type { Planner } from "../provisioning/planner-thread.ts";
import { inTurns } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import { Audits } from "./audits.ts";
import { liveFleet } from "./live-fleet.ts";
import { Marks } from "./marks.ts";
import { Mover } from "./mover.ts";
import { newMove } from "./new-move.ts";
import { Notices } from "./notices.ts";

const TICK = "tick";
const MOVING_TICK_MS = 500;
/** Prices change with no event, so they are compared this often. */
const RESTING_TICK_MS = 5 * 60_000;
/** While pods come and go, a search waits for a lull of this length, but no longer than the other. */
const LULL_MS = 5000;
const LONGEST_WAIT_MS = 20_000;
const STALLED_MS = 60_000;
const SEARCH_GAP_MS = { idle: 1000, busy: 4000 };
/** Searching may take up this share of the time. */
const SEARCH_SHARE = 0.2;

export class Disruption implements Controller {
  readonly #context: Context;
  readonly #planner: Planner;
  readonly #marks: Marks;
  readonly #audits: Audits;
  readonly #mover: Mover;
  readonly #notices: Notices;
  readonly #queue: WorkQueue;
  #signal = AbortSignal.abort();
  /** All on the monotonic clock. */
  #changedAtMs = -Infinity;
  #lullAtMs = -Infinity;
  #restedAtMs = -Infinity;
  /** What the last search went by and found. */
  #last:
    | { catalogs: unknown; validUntilMs: number; searched: ReadonlySet<string> | undefined }
    | undefined;
  #asked: { question: unknown; answer: Disruptions } | undefined;
  #queued: ReadonlySet<string> = new Set();

  constructor(context: Context, planner: Planner) {
    this.#context = context;
    this.#planner = planner;
    this.#marks = new Marks(context);
    this.#audits = new Audits(context);
    this.#mover = new Mover(context, this.#marks, this.#audits);
    this.#notices = new Notices(context);
    const reconcile = () => this.#tick();
    this.#queue = new WorkQueue({ ...context, name: "disruption", concurrency: 1, reconcile });
  }

  async run(signal: AbortSignal): Promise<void> {
    const { cluster, board, standby, clock, log } = this.#context;
    this.#signal = signal;
    const changed = () => {
      this.#changedAtMs = Math.min(this.#changedAtMs, clock.monotonicMs());
      this.#queue.addAfter(TICK, MOVING_TICK_MS);
    };
    const { nodes, claims, pools, overlays, daemonSets, disruptionBudgets, namespaces } = cluster;
    for (const store of [nodes, claims, pools, overlays, daemonSets, disruptionBudgets, namespaces])
      store.onNews(changed);
    standby.onChange(changed);
    cluster.pods.onNews((previous, next) => {
      changed();
      if (!isPodEvent(previous, next)) return;
      const node = cluster.nodes.get((next ?? previous)!.spec.nodeName!);
      const host = (node && cluster.claimOf(node)) ?? node;
      if (next && host && !previous?.spec.nodeName) board.arrived(next, host.metadata.name);
      else if (host && !isDeleting(host)) board.disturbed(host.metadata.name);
      if (!board.isAnyLanding) this.#lullAtMs = clock.monotonicMs() + LULL_MS;
    });
    changed();
    await this.#queue.run(signal);

    for (const move of board.moves) board.remove(move);
    await this.#marks.align(new Set()).catch((error: unknown) => {
      log.error({ error: messageOf(error) }, "cannot lift every taint");
    });
  }

  async #tick(): Promise<Next> {
    const { cluster, board, catalogs, clock } = this.#context;
    await cluster.catchUp();
    const before = board.moves.size;
    if (this.#last?.catalogs !== catalogs.overlaid()) board.disturbed();
    await this.#mover.advance(this.#signal);
    const isStale =
      this.#last?.catalogs !== catalogs.overlaid() || clock.nowMs() >= this.#last.validUntilMs;
    if (isStale || board.moves.size < before)
      this.#changedAtMs = Math.min(this.#changedAtMs, clock.monotonicMs());
    await this.#marks
      .align(this.#queued)
      .catch(() => (this.#changedAtMs = Math.min(this.#changedAtMs, clock.monotonicMs())));
    if (this.#untilSearchMs() <= 0 && !this.#signal.aborted) await this.#search();

    const untilStaleMs =
      this.#changedAtMs < Infinity ? Infinity : this.#last!.validUntilMs - clock.nowMs();
    const tickMs = board.moves.size > 0 ? MOVING_TICK_MS : RESTING_TICK_MS;
    return { afterMs: Math.min(tickMs, this.#untilSearchMs(), untilStaleMs, this.#audits.run()) };
  }

  #untilSearchMs(): number {
    const calmAtMs = Math.min(this.#lullAtMs, this.#changedAtMs + LONGEST_WAIT_MS);
    return (
      Math.max(this.#changedAtMs, calmAtMs, this.#restedAtMs) - this.#context.clock.monotonicMs()
    );
  }

  async #search(): Promise<void> {
    const context = this.#context;
    const { cluster, board, catalogs, history, wantedUntilMs, metrics, clock, log } = context;
    const [startedAtMs, nowMs] = [clock.monotonicMs(), clock.nowMs()];
    const generations = new Map(
      cluster.pools.all().map(({ metadata }) => [metadata.name, metadata.generation]),
    );
    // What changes from here on is for the next search.
    this.#changedAtMs = Infinity;
    const { snapshot, fleet } = await liveFleet(context);
    const wantedMs = [...wantedUntilMs.values()].reduce(
      (first, atMs) => (atMs > startedAtMs ? Math.min(first, atMs) : first),
      Infinity,
    );
    // A plan for the nodes that the last one left over would be a poor one, so it waits while that one gets on.
    const busyUntilMs = [...board.moves].reduce(
      (last, move) =>
        move.reason === "Underutilized" ? Math.max(last, move.progressAtMs + STALLED_MS) : last,
      -Infinity,
    );
    const isBusy = startedAtMs < busyUntilMs;
    const skipped = isBusy ? new Set(fleet.nodes.map(({ name }) => name)) : this.#last?.searched;
    const validUntilMs = Math.min(
      fleet.nextChangeMs,
      history.nextPardonMs(),
      nowMs - startedAtMs + Math.min(wantedMs, isBusy ? busyUntilMs : Infinity),
    );
    const seen = { catalogs: catalogs.overlaid(), validUntilMs };

    const found = await this.#find(snapshot, fleet, skipped).catch((error: unknown) => {
      this.#changedAtMs = startedAtMs;
      throw error;
    });
    const tookMs = clock.monotonicMs() - startedAtMs;
    metrics.planning.observe({ controller: "disruption" }, tookMs / 1000);
    metrics.searches.observe(
      { reason: "underutilized", consolidation_type: "multi" },
      tookMs / 1000,
    );
    metrics.searchesCutShort.inc(
      { consolidation_type: "multi" },
      Number(found.searched !== undefined),
    );
    this.#restedAtMs =
      clock.monotonicMs() +
      Math.max(SEARCH_GAP_MS[isBusy ? "busy" : "idle"], tookMs / SEARCH_SHARE);
    this.#last = { ...seen, searched: isBusy ? this.#last?.searched : found.searched };
    if (found.searched !== undefined) this.#changedAtMs = startedAtMs;
    const [moves, isComplete] = [found.moves.length, !isBusy && found.searched === undefined];
    log.debug({ nodes: fleet.nodes.length, moves, isComplete, seconds: tookMs / 1000 }, "searched");
    this.#notices.report(fleet, found);
    // While a move is under way the search is skipped, and says nothing of why the others stay.
    if (!isBusy) context.journal.search = { snapshot, fleet, found };

    const waiting = [...found.stays]
      .filter(([, [stay]]) => stay?.code === "BudgetInUse")
      .map(([name]) => name);
    const nodes = waiting.flatMap((name) => cluster.nodes.get(name) ?? []);
    this.#queued = new Set(nodes.flatMap((node) => cluster.claimOf(node)?.metadata.name ?? []));
    // Moves that must wait are kept, since a plan made half way through would move pods a second time.
    await inTurns(found.moves, clock, (planned) => {
      const move = newMove(context, planned, fleet, generations);
      if (move) board.add(move);
    });
    if (found.moves.length > 0) this.#queue.add(TICK);
    await this.#marks.align(this.#queued);
  }

  /** Many changes, such as a pod's turning Ready, make no difference to the planner. */
  async #find(snapshot: Snapshot, fleet: Fleet, skipped: Disruptions["searched"]) {
    const question = [skipped, { ...fleet, nextChangeMs: 0 }, snapshot];
    const isQuiet = this.#context.board.moves.size === 0;
    if (!isQuiet || !isDeepStrictEqual(question, this.#asked?.question))
      this.#asked = { question, answer: await this.#planner.disrupt(snapshot, fleet, skipped) };
    return this.#asked!.answer;
  }
}
