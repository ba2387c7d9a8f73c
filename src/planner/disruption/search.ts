/** Decides which nodes to remove or replace. Pure and deterministic. */
import { groupBy, increment, minBy, sumOf } from "../../model/collections.ts";
import { budgetReasonOf, type Fleet, type FleetNode, type Reason } from "../../model/fleet.ts";
import { compareText } from "../../model/labels.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { Roster, type ExistingNode, type PlannedNode } from "../roster.ts";
import type { Site } from "./sites.ts";
import type { Stay } from "./stay.ts";
import { Trials, type Proposal } from "./trials.ts";

/** Besides each node alone, these many are tried together. */
const GROUP_SIZES = [2, 3, 5, 8];
/** In the usher's steps. A pass that reaches it stops, and the next one goes on from there. */
const MAX_EFFORT = 25_000_000;

export interface Move {
  readonly reason: Reason;
  /** Node names. */
  readonly remove: readonly string[];
  readonly launch: readonly PlannedNode[];
  readonly existingNodes: readonly ExistingNode[];
  readonly savingPerHour: number;
  readonly evictions: number;
  /** How many of the nodes the budgets let go now. The others follow in turn. At 0 the move waits. */
  readonly atOnce: number;
}

export interface Disruptions {
  /** None puts a pod on a node that another removes, so any of them can go ahead without the rest. */
  readonly moves: readonly Move[];
  /** By name, for each node that is in no move. */
  readonly stays: ReadonlyMap<string, readonly Stay[]>;
  /** For a pass that ran out of effort, the nodes that the next can leave out. */
  readonly searched: ReadonlySet<string> | undefined;
}

export function planDisruptions(
  snapshot: Snapshot,
  fleet: Fleet,
  searched: ReadonlySet<string> = new Set(),
): Disruptions {
  const stays = new Map<string, readonly Stay[]>();
  for (const { name, holds } of fleet.nodes) if (holds.length > 0) stays.set(name, holds);
  if (stays.size === fleet.nodes.length) return { moves: [], stays, searched: undefined };
  return new Search(snapshot, fleet, stays).run(searched);
}

class Search {
  readonly #fleet: Fleet;
  readonly #binding: boolean;
  readonly #trials: Trials;
  readonly #stays: Map<string, readonly Stay[]>;
  readonly #moves: Move[] = [];
  /** By pool, how many nodes the moves so far take of its budgets, and how many they launch. */
  readonly #leaving = new Map<string | undefined, number>();
  readonly #launched = new Map<string, number>();

  constructor(snapshot: Snapshot, fleet: Fleet, stays: Map<string, readonly Stay[]>) {
    this.#fleet = fleet;
    this.#binding = snapshot.binding;
    this.#trials = new Trials(snapshot, fleet);
    this.#stays = stays;
  }

  run(before: ReadonlySet<string>): Disruptions {
    const free = this.#trials.sites.filter(({ node }) => node.holds.length === 0);
    const byReason = groupBy(free, ({ node }) => budgetReasonOf(node.reason));
    const empty = (byReason.get("Empty") ?? []).toSorted((a, b) => b.node.price - a.node.price);
    for (const site of empty) this.#removeOutright(site);
    for (const site of inTurns(byReason.get("Drifted") ?? [])) this.#replace(site);
    const searched = this.#consolidate(byReason.get("Underutilized") ?? [], before);
    return { moves: this.#moves, stays: this.#stays, searched };
  }

  /** For a node whose pods need no planning. */
  #removeOutright(site: Site): void {
    const { name, reason, pods, price } = site.node;
    site.state = "removed";
    this.#moves.push({
      reason,
      remove: [name],
      launch: [],
      existingNodes: [],
      savingPerHour: reason === "Empty" ? price : 0,
      evictions: sumOf(pods, (each) => each.pods.length),
      atOnce: this.#takeBudget([site.node], reason),
    });
  }

  #replace(site: Site): void {
    const { name, pool = "", reason } = site.node;
    const { spareNodes } = this.#fleet.pools.get(pool)!;
    if (this.#allowed(pool, reason) === 0) this.#stays.set(name, [{ code: "BudgetInUse", pool }]);
    else if (spareNodes === undefined) {
      const outcome = this.#trials.attempt([site], reason, true);
      if ("code" in outcome) this.#stays.set(name, [outcome]);
      else this.#adopt(outcome, reason);
    }
    // A pool with a fixed size makes the replacement itself.
    else if (spareNodes > (this.#leaving.get(pool) ?? 0)) this.#removeOutright(site);
    else this.#stays.set(name, [{ code: "NoSpareNode", pool }]);
  }

  #consolidate(sites: readonly Site[], before: ReadonlySet<string>): Set<string> | undefined {
    const searched = new Set<string>();
    /** Those that have been in the largest group that is tried, to no avail. */
    const grouped = new Set<Site>();
    const wasteful = sites.filter(({ node, worth, toll }) => node.price - worth > toll);
    const attempt = (group: readonly Site[]) => {
      const atOnce = [...groupBy(group, ({ node }) => node.pool)].every(
        ([pool, own]) => own.length <= this.#allowed(pool, "Underutilized"),
      );
      return this.#trials.attempt(group, "Underutilized", atOnce);
    };
    let isCutShort = false;
    for (const site of sites) {
      const { name } = site.node;
      if (!isUndecided(site)) continue;
      isCutShort ||= this.#trials.effort > MAX_EFFORT;
      if (before.has(name) || !isCutShort) searched.add(name);
      if (before.has(name) || isCutShort) {
        this.#stays.set(name, [{ code: "NotSearchedYet" }]);
        continue;
      }

      const alone = attempt([site]);
      const proposals = "code" in alone ? [] : [alone];
      const isStuck =
        "code" in alone && alone.code === "PodHasNoPlace" && !alone.reasons.some(isLimit);
      if (
        proposals[0]?.launches.length !== 0 &&
        !isStuck &&
        !grouped.has(site) &&
        wasteful.includes(site)
      ) {
        const partners = partnersOf(site, wasteful);
        const sizes = new Set(GROUP_SIZES.map((size) => Math.min(size, partners.length + 1)));
        for (const size of sizes) {
          const outcome = size === 1 ? alone : attempt([site, ...partners.slice(0, size - 1)]);
          if (!("code" in outcome)) proposals.push(outcome);
        }
        if (proposals.length === 0 && partners.length >= GROUP_SIZES.at(-1)!)
          for (const partner of partners.slice(0, GROUP_SIZES.at(-1)! >> 1)) grouped.add(partner);
      }
      // By the share of the price that is gained, or the largest group would always win.
      const best = minBy(
        proposals,
        ({ gain, sites: own }) => -gain / sumOf(own, ({ node }) => node.price),
      );
      if (best !== undefined) this.#adopt(best, "Underutilized");
      else if ("code" in alone) this.#stays.set(name, [alone]);
      if (isStuck) wasteful.splice(0, wasteful.length, ...wasteful.filter((each) => each !== site));
    }
    for (const { node, state } of sites) {
      if (state === "receiving") this.#stays.set(node.name, [{ code: "TakesMovedPods" }]);
      if (state === "removed") searched.delete(node.name);
    }
    return isCutShort ? searched : undefined;
  }

  #adopt(proposal: Proposal, reason: Reason): void {
    this.#trials.commit(proposal);
    const { sites, classes, seats, launches, saving } = proposal;
    const nodes = sites.map(({ node }) => node);
    for (const { name } of nodes) this.#stays.delete(name);
    const roster = new Roster(classes);
    this.#moves.push({
      reason,
      remove: nodes.map(({ name }) => name),
      existingNodes: roster.seated(seats),
      launch: launches.map(({ draft, options }) => {
        const pool = draft.machine.niche.pool.name;
        increment(this.#launched, pool);
        return roster.launched(
          `${pool}-replacement-${this.#launched.get(pool)}`,
          draft,
          options,
          this.#binding,
        );
      }),
      savingPerHour: saving,
      evictions: sumOf(classes, ({ pods }) => pods.length),
      atOnce: this.#takeBudget(nodes, reason),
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

function isUndecided({ state }: Site): boolean {
  return state === "free" || state === "surplus";
}

/** A limit that one node's removal does not make room under may yield to several. */
function isLimit({ code }: { code: string }): boolean {
  return code === "PoolLimitReached";
}

/** The nearest first: pods that are tied to a pool or a zone can only be merged within it. */
function partnersOf(site: Site, wasteful: readonly Site[]): Site[] {
  const { pool, zone } = site.node;
  const distance = ({ node }: Site) => 2 * Number(node.pool !== pool) + Number(node.zone !== zone);
  return wasteful
    .filter((each) => each !== site && isUndecided(each))
    .toSorted((a, b) => distance(a) - distance(b));
}

/** One from each pool at a time: nodes without pods first, then those that have been due longest. */
function inTurns(sites: readonly Site[]): Site[] {
  const sorted = sites.toSorted(
    ({ node: a }, { node: b }) =>
      Number(a.pods.length > 0) - Number(b.pods.length > 0) ||
      a.due!.sinceMs - b.due!.sinceMs ||
      compareText(a.name, b.name),
  );
  return [...groupBy(sorted, ({ node }) => node.pool).values()]
    .flatMap((own) => own.map((site, turn) => ({ site, turn })))
    .toSorted((a, b) => a.turn - b.turn)
    .map(({ site }) => site);
}
