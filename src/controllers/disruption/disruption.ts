/** Searches for moves when something has changed, and hands them to the mover. */
import { isDeepStrictEqual } from "node:util";
import { areAlike } from "../../api/alike.ts";
import { isTrue } from "../../api/conditions.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { NODE_POOL, INITIALIZED } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { firstAfter, groupBy } from "../../model/collections.ts";
import { isEvictee } from "../../model/disruption/eviction.ts";
import type { Fleet, FleetNode } from "../../model/disruption/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Disruptions } from "../../planner/index.ts";
import { inTurns } from "../../runtime/async.ts";
import type { Controller, PortsOf } from "../context.ts";
import type { Planner } from "../planning/planner-thread.ts";
import { isPodEvent } from "../state/pod-events.ts";
import { isOnlySampled, isOnlySteered } from "../steering/own-writes.ts";
import { Mover, type MoverPorts } from "./move/mover.ts";
import { newMove } from "./move/new-move.ts";
import { Notices } from "./notices.ts";
import { SearchSchedule } from "./search-schedule.ts";

type Ports = MoverPorts & PortsOf<"history">;

const SEARCH = "search";
const GATHER_MS = 500;
/** Prices change with no event, so they are compared this often. */
const RESTING_TICK_MS = 5 * 60_000;
/** A consolidation that has got no further for this long no longer puts off its pool's next search. */
const STALLED_MS = 60_000;

/** When the clock alone will have ended all that blocks the node. */
const unblockedAtMs = ({ blockers }: FleetNode) =>
  Math.max(...blockers.map((each) => ("untilMs" in each ? each.untilMs : Infinity)));

/** That a node starts, is marked or goes is churn. What a user or the cloud does to a running one is not. */
const isNews = <T>(previous: T | undefined, next: T | undefined, traitsOf: (each: T) => unknown) =>
  previous !== undefined &&
  next !== undefined &&
  traitsOf(previous) !== undefined &&
  !areAlike(traitsOf(previous), traitsOf(next));
const traitsOfClaim = (claim: NodeClaim) => isTrue(claim, "Drifted");
const traitsOfNode = ({ metadata, spec, status }: Node) =>
  metadata.labels?.[INITIALIZED] && [metadata.annotations, spec.unschedulable, status];

export function disruption(ports: Ports, planner: Planner): Controller {
  const { cluster, catalogs, board, nominations, history, journal, metrics, clock, log } = ports;
  const mover = new Mover(ports, changed);
  const notices = new Notices(ports);
  const schedule = new SearchSchedule();
  /** How many pods have left their nodes since the last search. */
  let departures = 0;
  /** What the last search went by. */
  let last: { prices: unknown; validUntilMs: number; freesAtMs: number } | undefined;
  /** The nodes that a search which ran out of effort got through. */
  let searched = new Set<string>();
  let asked: { question: unknown; answer: Disruptions } | undefined;

  function changed(): void {
    schedule.changed();
    queue.addAfter(SEARCH, GATHER_MS);
  }

  function churned(): void {
    schedule.churned();
    queue.addAfter(SEARCH, GATHER_MS);
  }

  /** What a move itself brings about neither upsets other plans nor puts the next search off. */
  function onPodEvent(pod: Pod, hasArrived: boolean): void {
    const node = cluster.nodes.get(pod.spec.nodeName!);
    const host = (node && cluster.claimOf(node)) ?? node;
    if (host === undefined) return;
    const { name, labels } = host.metadata;
    const awaited = hasArrived ? nominations.arrived(pod, name) : undefined;
    if (!hasArrived && (isDeleting(host) || board.markOf(name) === "closed")) return;
    if (!hasArrived) onDeparture(pod.spec.nodeName!);
    if (!awaited?.isAsPlanned) mover.disturb(name);
    if (!awaited) schedule.stirred(labels?.[NODE_POOL] ?? "", clock.monotonicMs());
  }

  /** An empty node and a large scale-down are more than churn. */
  function onDeparture(nodeName: string): void {
    searched.delete(nodeName);
    if (++departures > cluster.nodes.size || !cluster.podsOn(nodeName).some(isEvictee)) changed();
  }

  async function reconcile(): Promise<Next> {
    await cluster.catchUp();
    // These are worked out again whenever the catalogs are.
    const prices = catalogs.commitments(clock.nowMs());
    const hasNewPrices = last?.prices !== prices;
    if (hasNewPrices) mover.outdate();
    if (hasNewPrices || clock.nowMs() >= last!.freesAtMs) {
      schedule.changed();
      last = { prices, validUntilMs: Infinity, freesAtMs: Infinity };
    } else if (clock.nowMs() >= last!.validUntilMs) {
      schedule.churned();
      last!.validUntilMs = Infinity;
    }
    // With no pool there is still a reason to give for each node.
    const pools = () =>
      cluster.pools.size > 0 ? cluster.pools.all().map(({ metadata }) => metadata.name) : [""];
    const due = schedule.take(pools(), clock.monotonicMs());
    if (due.size > 0)
      await search(due).catch((error: unknown) => {
        schedule.changed();
        throw error;
      });
    const untilDueMs = schedule.nextDueMs(pools()) - clock.monotonicMs();
    const untilStaleMs = Math.min(last!.validUntilMs, last!.freesAtMs) - clock.nowMs();
    return { afterMs: Math.min(RESTING_TICK_MS, untilDueMs, untilStaleMs) };
  }

  /** Empty and outdated nodes are looked for in every pool, and savings in those that are `due`. */
  async function search(due: ReadonlySet<string>): Promise<void> {
    const [startedAtMs, nowMs] = [clock.monotonicMs(), clock.nowMs()];
    departures = 0;
    const generations = new Map(
      cluster.pools.all().map(({ metadata }) => [metadata.name, metadata.generation]),
    );
    const { snapshot, fleet } = await ports.live.fleet();
    const builtAtMs = clock.monotonicMs();
    const busyUntilMs = busyPools(startedAtMs);
    const isSearched = (pool = "") => due.has(pool) && !busyUntilMs.has(pool);
    const others = fleet.nodes.filter(({ pool }) => !isSearched(pool)).map(({ name }) => name);
    const validUntilMs = Math.min(
      fleet.nextChangeMs,
      history.nextPardonMs(),
      nowMs - startedAtMs + Math.min(nominations.nextLapseMs(), ...busyUntilMs.values()),
    );
    const freesAtMs = firstAfter(nowMs, fleet.nodes.map(unblockedAtMs));
    last = { prices: last?.prices, validUntilMs, freesAtMs };

    const skipped = new Set([...others, ...searched]);
    const found = await find(snapshot, fleet, skipped);
    const sizes = new Map(
      Array.from(
        groupBy(fleet.nodes, ({ pool = "" }) => pool),
        ([pool, own]) => [pool, isSearched(pool) ? own.length : 0],
      ),
    );
    schedule.searched(due, sizes, { startedAtMs, builtAtMs, endedAtMs: clock.monotonicMs() });
    const wasLeftOut = new Set(others);
    searched = new Set(
      [...new Set([...searched, ...(found.searched ?? [])])].filter((name) =>
        wasLeftOut.has(name) ? searched.has(name) : found.searched?.has(name),
      ),
    );
    if (found.searched !== undefined) schedule.churned();
    const isToGo = ({ reason, blockers }: FleetNode) =>
      reason !== "Underutilized" && blockers[0]?.code !== "Starting";
    const isWatchful = found.moves.length > 0 || fleet.nodes.some(isToGo);
    schedule.found(isWatchful, fleet.nodes.length, clock.monotonicMs());
    report(fleet, found, { isComplete: others.length === 0, startedAtMs });

    // The nodes that were left out keep the reasons that their pool's last search gave.
    const blockers = new Map(found.blockers);
    for (const name of others) {
      const earlier = journal.search?.found.blockers.get(name);
      if (earlier && blockers.get(name)?.[0]?.code === "NotSearchedYet")
        blockers.set(name, earlier);
    }
    journal.search = { snapshot, fleet, found: { ...found, blockers } };

    const isNext = ({ name, due: outdated }: FleetNode) =>
      found.blockers
        .get(name)
        ?.every(({ code }) => code === "BudgetInUse" || (outdated && code === "ImpliedBudget"));
    const next = fleet.nodes.filter(isNext).flatMap(({ name, pool = "" }) => {
      const claim = cluster.claimOfNodeNamed(name)?.metadata.name;
      return claim ? { claim, pool } : [];
    });
    board.expect(next, (pool) => isSearched(pool) || !cluster.pools.get(pool));
    const isEdited = [...generations].some(
      ([name, seen]) => cluster.pools.get(name)?.metadata.generation !== seen,
    );
    const nodesByName = new Map(fleet.nodes.map((node) => [node.name, node]));
    // Moves that must wait are kept, since a plan made half way through would move pods a second time.
    await inTurns(isEdited ? [] : found.moves, clock, (planned) => {
      const move = newMove(ports, planned, nodesByName, generations);
      if (move) mover.add(move.plan, move.nominations);
    });
  }

  /** A plan for the nodes that the last one left over would be a poor one, so a pool waits while its own gets on. */
  function busyPools(nowMs: number): Map<string, number> {
    const untilMs = new Map<string, number>();
    for (const { reason, state, sources } of board.started) {
      if (reason !== "Underutilized" || (state.phase !== "Launching" && state.phase !== "Draining"))
        continue;
      const atMs = state.progressAtMs + STALLED_MS;
      for (const { pool } of atMs > nowMs ? sources : [])
        untilMs.set(pool, Math.max(atMs, untilMs.get(pool) ?? 0));
    }
    return untilMs;
  }

  /** Many changes, such as a pod's turning Ready, make no difference to the planner. */
  async function find(snapshot: Snapshot, fleet: Fleet, skipped: ReadonlySet<string>) {
    const question = [skipped, { ...fleet, nextChangeMs: 0 }, snapshot];
    if (!board.isEmpty || !isDeepStrictEqual(question, asked?.question))
      asked = { question, answer: await planner.disrupt(snapshot, fleet, skipped) };
    return asked!.answer;
  }

  function report(
    fleet: Fleet,
    found: Disruptions,
    pass: { isComplete: boolean; startedAtMs: number },
  ): void {
    const seconds = (clock.monotonicMs() - pass.startedAtMs) / 1000;
    const isCutShort = found.searched !== undefined;
    metrics.planning.observe({ controller: "disruption" }, seconds);
    metrics.searches.observe({ reason: "underutilized", consolidation_type: "multi" }, seconds);
    metrics.searchesCutShort.inc({ consolidation_type: "multi" }, Number(isCutShort));
    const [moves, isComplete] = [found.moves.length, pass.isComplete && !isCutShort];
    log.debug({ nodes: fleet.nodes.length, moves, isComplete, seconds }, "searched");
    notices.report(fleet, found);
  }

  const queue = new WorkQueue({ ...ports, name: "disruption", concurrency: 1, reconcile });

  async function run(signal: AbortSignal): Promise<void> {
    const { nodes, claims, pools, overlays, namespaces, disruptionBudgets } = cluster;
    for (const store of [overlays, cluster.commitments, cluster.daemonSets, namespaces])
      store.onNews(changed);
    for (const store of [
      cluster.deployments,
      cluster.statefulSets,
      cluster.jobs,
      disruptionBudgets,
    ])
      store.onNews(churned);
    claims.onNews((previous, next) =>
      isNews(previous, next, traitsOfClaim) ? changed() : churned(),
    );
    nominations.onStandbyChange(changed);
    pools.onNews((previous, next) => isOnlySampled(previous, next) || changed());
    nodes.onNews((previous, next) => {
      if (isNews(previous, next, traitsOfNode)) changed();
      else if (!isOnlySteered(previous, next)) churned();
    });
    cluster.pods.onNews((previous, next) => {
      if (!isOnlySteered(previous, next)) churned();
      if (isPodEvent(previous, next))
        onPodEvent(next ?? previous!, Boolean(next && !previous?.spec.nodeName));
    });
    changed();
    await Promise.all([queue.run(signal), mover.run(signal)]);
  }

  return { run };
}
