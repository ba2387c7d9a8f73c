/** Takes each move through its states: looks at the cluster, has `decide` choose, and acts. */
import { keyOf } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { WorkQueue, type Next } from "../../../kube/work-queue.ts";
import { getOrCreate } from "../../../model/collections.ts";
import { isForSaving } from "../../../model/disruption/fleet.ts";
import type { HostNominations } from "../../../model/nodes/nominations.ts";
import { workloadKeyOf } from "../../../model/pods/pods.ts";
import type { Controller, PortsOf } from "../../context.ts";
import {
  rereadNode,
  rereadWorkloads,
  type StartTimes,
} from "../../nodeclaim/termination/reread.ts";
import { budgetLeft, mustQueue } from "../node-budget.ts";
import { tellOfWaiting } from "../notices.ts";
import { act, type ActionPorts } from "./actions.ts";
import { decide, type Action } from "./decide.ts";
import type { ActiveMove } from "./move-board.ts";
import type { MovePlan } from "./move.ts";
import { mustCloseReplacements, objectsOf, observe, type ObservePorts } from "./observe.ts";
import { conclude, type OutcomePorts } from "./outcomes.ts";
import { steer, targetOf } from "./steering.ts";

export type MoverPorts = ObservePorts & ActionPorts & OutcomePorts & PortsOf<"settings">;

const POLL_MS = { steering: 100, started: 1000, planned: 30_000 };
/** Lets a run of changes share one look. */
const GATHER_MS = 250;
const MOST_WOKEN = 50;
const PLANNED = "planned";

export class Mover implements Controller {
  readonly #ports: MoverPorts;
  readonly #queue: WorkQueue;
  readonly #onEnd: () => void;
  /** The hosts that each move was planned to empty or fill, until it starts. */
  readonly #hostsOf = new Map<ActiveMove, readonly string[]>();
  /** The ids of the hosts on which something unplanned has happened. */
  #disturbed = new Set<string>();
  #wokeAllAtMs = -Infinity;

  constructor(ports: MoverPorts, onEnd: () => void) {
    [this.#ports, this.#onEnd] = [ports, onEnd];
    const reconcile = (key: string) => (key === PLANNED ? this.#wakePlanned() : this.#step(key));
    this.#queue = new WorkQueue({
      ...ports,
      name: "disruption.queue",
      concurrency: 64,
      reconcile,
    });
  }

  run(signal: AbortSignal): Promise<void> {
    const { cluster, board } = this.#ports;
    const wake = () => {
      if (this.#hostsOf.size > 0) this.#queue.addAfter(PLANNED, GATHER_MS);
    };
    const { claims, pools, pods, disruptionBudgets, namespaces } = cluster;
    for (const store of [claims, pools, pods, disruptionBudgets, namespaces]) store.onNews(wake);
    claims.onNews((previous, next) => {
      const { name } = (next ?? previous)!.metadata;
      const move = board.moveOf(name) ?? board.launcherOf(name);
      if (move && board.started.has(move)) this.#queue.add(move.id);
    });
    return this.#queue.run(signal);
  }

  add(plan: MovePlan, nominations: readonly HostNominations[]): void {
    const move = this.#ports.board.add(plan);
    this.#ports.nominations.nominate(move, nominations);
    this.#hostsOf.set(move, [
      ...plan.sources.map(({ claim }) => claim),
      ...nominations.map(({ host }) => host),
    ]);
    this.#queue.add(move.id);
  }

  /** Tells of a change on the host that no move has planned. Moves that have not started are then planned again. */
  disturb(host: string): void {
    if (this.#hostsOf.size > 0) this.#disturbed.add(host);
  }

  /** Has every move that has not started, of these pools or of all, planned again. */
  outdate(pools?: ReadonlySet<string>): void {
    for (const move of this.#hostsOf.keys())
      if (move.sources.some(({ pool }) => pools?.has(pool) ?? true))
        move.failure = { code: "Outdated" };
    this.#queue.addAfter(PLANNED, GATHER_MS);
  }

  /** In the order in which they were planned, which is the order in which they get the budget. */
  async #wakePlanned(): Promise<Next> {
    const disturbed = this.#disturbed;
    this.#disturbed = new Set();
    const ports = this.#ports;
    const nowMs = ports.clock.monotonicMs();
    const wakesAll = nowMs >= this.#wokeAllAtMs + POLL_MS.planned;
    if (wakesAll) this.#wokeAllAtMs = nowMs;
    // There can be thousands, and only those with a chance to start get a closer look.
    const chances = new Map<string, boolean>();
    const hasChance = (move: ActiveMove) => {
      const { pool } = move.sources[0]!;
      return getOrCreate(
        chances,
        `${pool} ${move.reason} ${move.nominatesPods}`,
        () => !mustQueue(ports, move) && budgetLeft(ports, move, pool) > 0,
      );
    };
    let woken = 0;
    for (const [move, hosts] of this.#hostsOf) {
      if (disturbed.size > 0 && hosts.some((host) => disturbed.has(host)))
        move.failure = { code: "Outdated" };
      if (wakesAll || move.failure || (hasChance(move) && woken++ < MOST_WOKEN))
        this.#queue.add(move.id);
    }
    return this.#hostsOf.size > 0 ? { afterMs: POLL_MS.planned } : undefined;
  }

  async #step(id: string): Promise<Next> {
    const ports = this.#ports;
    const { cluster, board, clock } = ports;
    const move = board.get(id);
    if (move === undefined) return undefined;
    await cluster.catchUp();
    for (const { claim } of move.sources) board.deleting.delete(claim);
    // Many moves are woken at once, and their looks must not run back to back.
    const looksForRoom = move.nominatesPods && move.state.phase !== "Planned";
    await (looksForRoom ? ports.live.study() : clock.ownTurn());

    const look = () => {
      const view = observe(ports, move);
      return { view, ...decide(move, view, clock.monotonicMs()) };
    };
    let { view, next, actions } = look();
    let startMsOf: StartTimes = () => 0;
    // What cannot be taken back rests on the API server's own lists, never on a watch that may be behind.
    if (actions.some(isFinal)) {
      const nodes = move.sources.flatMap((source) => objectsOf(ports, source)?.node ?? []);
      const pods = actions.filter(isFinal).flatMap((action) => action.pods);
      [startMsOf] = await Promise.all([
        rereadWorkloads(ports, pods),
        ...nodes.map((node) => rereadNode(ports, node)),
      ]);
      await clock.ownTurn();
      await cluster.catchUp();
      ({ view, next, actions } = look());
      const subjectOf = (pod: Pod) => workloadKeyOf(pod) ?? keyOf(pod);
      const read = new Set(pods.map(subjectOf));
      const isRead = (pod: Pod) => read.has(subjectOf(pod));
      actions = actions.flatMap((action): Action | [] => {
        if (!isFinal(action)) return action;
        if (action.kind === "delete") return action.pods.every(isRead) ? action : [];
        return { ...action, pods: action.pods.filter(isRead) };
      });
    }

    const [{ phase }, hadTarget] = [move.state, targetOf(move) !== undefined];
    board.advance(move, next);
    if (phase !== "Planned") steer(ports);
    if (hadTarget && targetOf(move) === undefined)
      for (const other of board.started)
        if (other.state.phase === "Draining") this.#queue.add(other.id);
    if (next.phase !== "Planned") this.#hostsOf.delete(move);
    if (next.phase === "Done" || next.phase === "CalledOff") {
      // Later moves were planned on the outcome of this one.
      if (next.phase === "CalledOff" && phase !== "Planned")
        this.outdate(new Set(move.sources.map(({ pool }) => pool)));
      this.#onEnd();
      await conclude(ports, move, phase);
      return undefined;
    }
    if (next.phase === "Draining" && phase === "Launching")
      move.closesReplacements = mustCloseReplacements(ports, move);
    if (next.phase === "Verifying" && phase !== next.phase && isForSaving(move.reason))
      this.#onEnd();
    await act(ports, move, actions, startMsOf);
    tellOfWaiting(ports, move, view);
    if (next.phase === "Planned") return undefined;
    const hasMoved =
      next.phase !== phase || actions.some(({ kind }) => kind === "launch" || kind === "delete");
    if (hasMoved) return { afterMs: 0 };
    return {
      afterMs: targetOf(move) || actions.some(isFinal) ? POLL_MS.steering : POLL_MS.started,
    };
  }
}

function isFinal(action: Action): action is Extract<Action, { pods: unknown }> {
  return action.kind !== "launch" && action.kind !== "findRoom";
}
