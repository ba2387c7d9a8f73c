/** Decides which nodes to remove or replace. Pure and deterministic. */
import type { Payback } from "../../model/demand/payback.ts";
import { mergePodSets } from "../../model/build-snapshot.ts";
import { countBy, groupBy, increment, minBy, sumOf } from "../../model/collections.ts";
import {
  budgetReasonOf,
  isUnblocked,
  type Fleet,
  type FleetNode,
  type Pace,
  type Reason,
} from "../../model/disruption/fleet.ts";
import { compareText } from "../../model/labels.ts";
import { isStandby } from "../../model/pods/standby.ts";
import type { PodSet, Snapshot } from "../../model/snapshot.ts";
import {
  Assignments,
  nodeNamer,
  type ExistingNode,
  type PlannedNode,
} from "../launch/assignments.ts";
import { comparePodSets } from "../scheduling/problem.ts";
import type { Relaxation } from "../scheduling/wishes.ts";
import { Appraisal } from "./appraisal.ts";
import type { Blocker } from "./blockers.ts";
import { surplusOf, type Candidate } from "./candidates.ts";
import { Trials, type Proposal } from "./trials.ts";

/** These many nodes are tried together. */
const GROUP_SIZES = [1, 2, 3, 5, 8];
const BATCH_SIZE = 50;
const MAX_ROUNDS = 8;
/** In the scorer's steps. A pass stops at its limit, and the next one goes on from there. */
const MAX_EFFORT = { least: 20_000_000, perPod: 1500 };

export interface Move {
  readonly reason: Reason;
  /** Node names. */
  readonly remove: readonly string[];
  readonly launch: readonly PlannedNode[];
  readonly existingNodes: readonly ExistingNode[];
  readonly savingPerHour: number;
  /** For a consolidation. */
  readonly payback?: Payback;
  readonly evictions: number;
  /** How many of the nodes the budgets let go now. The rest follow. At 0 the move waits. */
  readonly atOnce: number;
  readonly paces: readonly Pace[];
  /** Preferences that its pods do not enjoy now, and that would cost too much to meet. */
  readonly pricedOut: readonly Relaxation[];
}

export interface Disruptions {
  /** None puts a pod on a node that another removes, so each can go ahead without the rest. */
  readonly moves: readonly Move[];
  /** By name, for each node that is in no move. */
  readonly blockers: ReadonlyMap<string, readonly Blocker[]>;
  /** For a pass that ran out of effort, the nodes that the next can leave out. */
  readonly searched: ReadonlySet<string> | undefined;
}

export function planDisruptions(
  snapshot: Snapshot,
  fleet: Fleet,
  searched: ReadonlySet<string> = new Set(),
): Disruptions {
  const known = new Map<string, readonly Blocker[]>();
  for (const { name, blockers } of fleet.nodes) if (blockers.length > 0) known.set(name, blockers);
  const free = fleet.nodes.filter(isUnblocked);
  if (free.every(({ name, reason }) => reason === "Underutilized" && searched.has(name))) {
    for (const { name } of free) known.set(name, [{ code: "NotSearchedYet" }]);
    return { moves: [], blockers: known, searched: undefined };
  }

  // Which nodes to keep matters more than any one move. So the whole pass is made again, each time
  // giving up on the nodes that the last one kept and could not fill.
  const appraisal = new Appraisal(
    { ...snapshot, pending: mergePodSets(free.flatMap(({ pods }) => pods)) },
    inFixedOrder(fleet),
  );
  const doomed = new Set<string>();
  let best: Pass | undefined;
  for (let round = 0, effort = 0; round < MAX_ROUNDS; round++) {
    const pass = new Pass(appraisal, new Map(known), searched, doomed);
    if (best === undefined || pass.gain > best.gain * (1 + 1e-9)) best = pass;
    const unfilled = pass.unfilled();
    for (const name of unfilled) doomed.add(name);
    effort += pass.effort;
    if (unfilled.length === 0 || effort + pass.effort > MAX_EFFORT.least) break;
  }
  return { moves: best!.moves, blockers: best!.blockers, searched: best!.searched };
}

/** Sums of prices depend on their order in the last digit, and a tie can turn on that. */
function inFixedOrder(fleet: Fleet): Fleet {
  const nodes = fleet.nodes.map((node) => ({ ...node, pods: node.pods.toSorted(comparePodSets) }));
  return { ...fleet, nodes: nodes.toSorted((a, b) => compareText(a.name, b.name)) };
}

class Pass implements Disruptions {
  readonly moves: Move[] = [];
  readonly blockers: Map<string, readonly Blocker[]>;
  readonly searched: ReadonlySet<string> | undefined;
  /** What its consolidations save, less the cost of their evictions. */
  gain = 0;
  readonly #fleet: Fleet;
  readonly #binding: boolean;
  readonly #maxEffort: number;
  readonly #trials: Trials;
  /** By pool, how many nodes the moves so far take of its budgets. */
  readonly #leaving = new Map<string | undefined, number>();
  readonly #nameOf = nodeNamer("replacement");
  readonly #immovable = new Set<Candidate>();
  /** Surplus nodes that could not be repacked. If they use up a pass's effort, the next pass must get past them. */
  readonly #tried = new Set<Candidate>();

  constructor(
    appraisal: Appraisal,
    known: Map<string, readonly Blocker[]>,
    before: ReadonlySet<string>,
    doomed: ReadonlySet<string>,
  ) {
    this.#fleet = appraisal.fleet;
    this.#binding = appraisal.problem.snapshot.binding;
    this.#maxEffort =
      Math.max(MAX_EFFORT.least, MAX_EFFORT.perPod * appraisal.problem.podCount) *
      (this.#fleet.effort ?? 1);
    this.#trials = new Trials(appraisal);
    this.blockers = known;

    const free = this.#trials.candidates.filter(({ node }) => isUnblocked(node));
    const byReason = groupBy(free, ({ node }) => budgetReasonOf(node.reason));
    const empty = (byReason.get("Empty") ?? []).toSorted((a, b) => b.node.price - a.node.price);
    const kept = this.#keepForArrivals(empty);
    const unwanted = empty.filter((each) => !kept.has(each));
    for (const candidate of unwanted.filter(({ node }) => node.pods.length === 0))
      this.#removeOutright(candidate);
    // Pods that count for nothing would still buy a node, so removing theirs must save money.
    for (const candidate of unwanted) if (isUndecided(candidate)) this.#removeIfPlaced(candidate);
    for (const candidate of interleavePools(byReason.get("Drifted") ?? []))
      this.#replace(candidate);
    const others = byReason.get("Underutilized") ?? [];
    for (const candidate of others.toSorted((a, b) => a.disruptionCost - b.disruptionCost))
      this.#raiseToFloor(candidate);
    const unsearched = others.filter(({ node }) => !before.has(node.name));
    this.#removeSurplus(unsearched, doomed);
    this.searched = this.#consolidate(others, before);
  }

  get effort(): number {
    return this.#trials.effort;
  }

  get #isSpent(): boolean {
    return this.effort > this.#maxEffort;
  }

  /** Names of the worst of the nodes that take moved pods and would still pay to replace. */
  unfilled(): string[] {
    const wasteOf = ({ waste, received, disruptionCost }: Candidate) =>
      waste - received - disruptionCost;
    const unfilled = this.#trials.candidates
      .filter((each) => each.state === "receiving" && isUnblocked(each.node) && wasteOf(each) > 0)
      .toSorted((a, b) => wasteOf(b) - wasteOf(a));
    return unfilled.slice(0, Math.ceil(unfilled.length / 10)).map(({ node }) => node.name);
  }

  /** The empty nodes that new pods are expected to want before another node could boot. */
  #keepForArrivals(empty: readonly Candidate[]): Set<Candidate> {
    const [kept, room] = [new Set<Candidate>(), new Map<string, number>()];
    for (const candidate of empty.toReversed()) {
      const { name, pool = "", bootHours, spareSize, idleUntilMs } = candidate.node;
      const own = this.#fleet.pools.get(pool)!;
      const spare = own.spareSize + (room.get(pool) ?? 0);
      if (idleUntilMs === undefined || own.arrivingPerHour * bootHours <= spare) continue;
      increment(room, pool, spareSize);
      kept.add(candidate);
      this.blockers.set(name, [{ code: "WantedAgain", pool, untilMs: idleUntilMs }]);
    }
    return kept;
  }

  /** Empties the nodes that the others have room for, and repacks what is then left of them. */
  #removeSurplus(candidates: readonly Candidate[], doomed: ReadonlySet<string>): void {
    const undecided = candidates.filter(isUndecided);
    const chosen = undecided.filter(({ node }) => doomed.has(node.name));
    // A pool at a time, since the room in another is often of no use to its pods.
    const byPool = groupBy(this.#trials.candidates, ({ node }) => node.pool);
    const chosenByPool = groupBy(chosen, ({ node }) => node.pool);
    const spare = new Set(
      [...byPool].flatMap(([pool, own]) => surplusOf(own, chosenByPool.get(pool) ?? [])),
    );
    const surplus = new Set([...chosen, ...undecided.filter((each) => spare.has(each))]);
    for (const candidate of surplus) candidate.state = "surplus";

    let overflow: Candidate[] = [];
    for (const candidate of surplus) {
      if (this.#isSpent) break;
      const outcome = this.#trials.attemptWithoutLaunch(candidate);
      if (outcome === undefined) overflow.push(candidate);
      else if (!("code" in outcome)) this.#adopt(outcome, "Underutilized");
    }
    while (overflow[0] !== undefined && !this.#isSpent) {
      const best = minBy(this.#groupsAround(overflow[0], overflow), ({ gain }) => -gain);
      if (best !== undefined) this.#adopt(this.#sparing(overflow[0], best), "Underutilized");
      this.#tried.add(overflow[0]);
      overflow = overflow.slice(1).filter(isUndecided);
    }
    for (const candidate of surplus) if (candidate.state === "surplus") candidate.state = "free";
  }

  /** The proposals that there are for the candidate with more and more of its nearest `others`. */
  #groupsAround(candidate: Candidate, others: readonly Candidate[]): Proposal[] {
    let partners = partnersOf(candidate, others).filter((each) => !this.#immovable.has(each));
    const proposals: Proposal[] = [];
    for (let step = 0, tried = 0; step < GROUP_SIZES.length;) {
      const group = [candidate, ...partners.slice(0, GROUP_SIZES[step]! - 1)];
      if (group.length <= tried) break;
      const outcome = this.#attempt(group);
      if (!("code" in outcome)) proposals.push(outcome);
      else if (step === 0) this.blockers.set(candidate.node.name, [outcome]);

      if (step === 0 && proposals[0]?.launches.length === 0) break;

      // A node with a pod that has nowhere to go would spoil every group that it is in.
      const stuck =
        "pod" in outcome &&
        group.find(({ node }) => node.pods.some(({ pods }) => pods.includes(outcome.pod)));
      if (stuck && stuck !== candidate) {
        this.#immovable.add(stuck);
        partners = partners.filter((each) => each !== stuck);
      } else [step, tried] = [step + 1, group.length];
    }
    return proposals;
  }

  /** A node that gains nothing alone is left out of a group whose other nodes gain as much without it. */
  #sparing(candidate: Candidate, proposal: Proposal): Proposal {
    const others = proposal.candidates.filter((each) => each !== candidate);
    if (others.length === 0 || !this.blockers.has(candidate.node.name)) return proposal;
    const outcome = this.#attempt(others);
    return "code" in outcome || outcome.gain < proposal.gain ? proposal : outcome;
  }

  #attempt(group: readonly Candidate[]) {
    const leaveAtOnce = [...countBy(group, ({ node }) => node.pool)].every(
      ([pool, count]) => count <= this.#allowed(pool, "Underutilized"),
    );
    return this.#trials.attempt(group, "Underutilized", leaveAtOnce);
  }

  /** For a node whose pods need no planning. */
  #removeOutright(candidate: Candidate): void {
    const { name, reason, pods } = candidate.node;
    candidate.state = "removed";
    this.moves.push({
      reason,
      remove: [name],
      launch: [],
      existingNodes: [],
      savingPerHour: reason === "Empty" ? this.#trials.release(candidate) : 0,
      evictions: evictionsOf(pods),
      atOnce: this.#takeBudget([candidate.node], reason),
      paces: candidate.node.paces,
      pricedOut: [],
    });
  }

  #removeIfPlaced(candidate: Candidate): void {
    const outcome = this.#trials.attempt([candidate], candidate.node.reason);
    if ("code" in outcome) this.blockers.set(candidate.node.name, [outcome]);
    else this.#adopt(outcome, candidate.node.reason);
  }

  #replace(candidate: Candidate): void {
    const { name, pool = "", reason } = candidate.node;
    const { spareNodes } = this.#fleet.pools.get(pool)!;
    if (this.#allowed(pool, reason) === 0) this.blockers.set(name, [{ code: "BudgetInUse", pool }]);
    else if (spareNodes === undefined) this.#removeIfPlaced(candidate);
    // A pool with a fixed size makes the replacement itself.
    else if (spareNodes > (this.#leaving.get(pool) ?? 0)) this.#removeOutright(candidate);
    else this.blockers.set(name, [{ code: "NoSpareNode", pool }]);
  }

  #raiseToFloor(candidate: Candidate): void {
    const { pool, capacityType } = candidate.node;
    const isWanted =
      capacityType === "spot" && isUndecided(candidate) && this.#trials.isBelowFloor(pool);
    if (!isWanted || this.#allowed(pool, "OnDemandFloor") === 0 || this.#isSpent) return;
    const outcome = this.#trials.attempt([candidate], "OnDemandFloor");
    if (!("code" in outcome)) this.#adopt(outcome, "OnDemandFloor");
  }

  /** Tries each node that is left, alone and with others, the most wasteful first. Returns `searched`. */
  #consolidate(
    candidates: readonly Candidate[],
    before: ReadonlySet<string>,
  ): Set<string> | undefined {
    const searched = new Set<string>();
    let wasteful = candidates.filter(({ waste, disruptionCost }) => waste > disruptionCost);
    let isCutShort = false;
    for (const candidate of wastefulFirst(candidates)) {
      const { name } = candidate.node;
      if (!isUndecided(candidate)) continue;
      isCutShort ||= this.#isSpent;
      if (before.has(name) || !isCutShort || this.#tried.has(candidate)) searched.add(name);
      if (isCutShort && this.#tried.has(candidate) && this.blockers.has(name)) continue;
      if (before.has(name) || isCutShort) {
        this.blockers.set(name, [{ code: "NotSearchedYet" }]);
        continue;
      }
      const proposals = this.#groupsAround(candidate, wasteful.includes(candidate) ? wasteful : []);
      // By the share of the price that is gained, or the largest group would always win.
      const best = minBy(proposals, ({ gain, price }) => -gain / price);
      if (best !== undefined) this.#adopt(this.#sparing(candidate, best), "Underutilized");
      wasteful = wasteful.filter((each) => each !== candidate && isUndecided(each));
    }
    for (const { node, state } of this.#trials.candidates) {
      if (state === "receiving" && isUnblocked(node))
        this.blockers.set(node.name, [{ code: "TakesMovedPods" }]);
      if (state === "removed") searched.delete(node.name);
    }
    return isCutShort ? searched : undefined;
  }

  #adopt(found: Proposal, reason: Reason): void {
    const { placement: proposal, pricedOut } = found.improved();
    this.#trials.commit(proposal);
    if (reason === "Underutilized") this.gain += proposal.gain;
    const { candidates, podSets, nominations, launches, payback } = proposal;
    const nodes = candidates.map(({ node }) => node);
    for (const { name } of nodes) this.blockers.delete(name);
    const assignments = new Assignments(podSets, this.#binding);
    this.moves.push({
      reason,
      remove: nodes.map(({ name }) => name),
      existingNodes: assignments.nominated(nominations),
      launch: launches.map(({ claim, options }) =>
        assignments.launched(this.#nameOf(claim), claim, options),
      ),
      savingPerHour: payback.savingPerHour,
      payback: reason === "Underutilized" ? payback : undefined,
      evictions: evictionsOf(podSets),
      atOnce: this.#takeBudget(nodes, reason),
      paces: nodes.flatMap(({ paces }) => paces),
      pricedOut,
    });
  }

  #allowed(pool: string | undefined, reason: Reason): number {
    const { allowed } = this.#fleet.pools.get(pool ?? "")!;
    return Math.max(0, allowed[budgetReasonOf(reason)] - (this.#leaving.get(pool) ?? 0));
  }

  /** Returns how many of the nodes may start to leave. */
  #takeBudget(nodes: readonly FleetNode[], reason: Reason): number {
    if (nodes.some(({ pool }) => this.#allowed(pool, reason) === 0)) return 0;
    let taken = 0;
    for (const { pool } of nodes) {
      if (this.#allowed(pool, reason) === 0) continue;
      increment(this.#leaving, pool);
      taken++;
    }
    return taken;
  }
}

function evictionsOf(podSets: readonly PodSet[]): number {
  return sumOf(podSets, ({ podClass, pods }) => (isStandby(podClass) ? 0 : pods.length));
}

function isUndecided({ state }: Candidate): boolean {
  return state === "free" || state === "surplus";
}

/** A pass may not reach every node, so waste decides the batch. Within one, their rank gives the lower bill. */
function wastefulFirst(ranked: readonly Candidate[]): Candidate[] {
  const excessOf = ({ waste, disruptionCost }: Candidate) => waste - disruptionCost;
  const byWaste = ranked.toSorted((a, b) => excessOf(b) - excessOf(a));
  const batchOf = new Map(byWaste.map((each, at) => [each, Math.floor(at / BATCH_SIZE)]));
  return ranked.toSorted((a, b) => batchOf.get(a)! - batchOf.get(b)!);
}

/** The nearest first: pods that are tied to a pool or a zone can only be merged within it. */
function partnersOf(candidate: Candidate, wasteful: readonly Candidate[]): Candidate[] {
  const { pool, zone } = candidate.node;
  const distance = ({ node }: Candidate) =>
    2 * Number(node.pool !== pool) + Number(node.zone !== zone);
  return wasteful
    .filter((each) => each !== candidate && isUndecided(each))
    .toSorted((a, b) => distance(a) - distance(b));
}

/** Pools take turns. First go nodes without pods, then with failing pods, then the longest due. */
function interleavePools(candidates: readonly Candidate[]): Candidate[] {
  const sorted = candidates.toSorted(
    ({ node: a }, { node: b }) =>
      Number(a.pods.length > 0) - Number(b.pods.length > 0) ||
      Number(b.hasUnreadyPods) - Number(a.hasUnreadyPods) ||
      a.due!.sinceMs - b.due!.sinceMs ||
      compareText(a.name, b.name),
  );
  return [...groupBy(sorted, ({ node }) => node.pool).values()]
    .flatMap((own) => own.map((candidate, turn) => ({ candidate, turn })))
    .toSorted((a, b) => a.turn - b.turn)
    .map(({ candidate }) => candidate);
}
