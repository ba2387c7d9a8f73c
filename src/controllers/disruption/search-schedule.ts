/** When each pool is next searched for savings. A busy or a large pool never puts another off. */
import { getOrCreate } from "../../model/collections.ts";

/** While a pool's pods come and go, its search waits for a lull of this length, but no longer than the other. */
const LULL_MS = 5000;
const LONGEST_WAIT_MS = 20_000;
const leastGapMs = (nodes: number) => 1000 + 3 * nodes;
/** Searching may take up this share of the time. */
const SEARCH_SHARE = 0.2;
/** Pods that keep coming and going bring on this many fruitless searches at once, and then one in each gap. */
const CHURN_SEARCHES = 10;
/** The best gap between two looks grows as the root of what a look costs. */
const churnGapMs = (nodes: number) => Math.min(1_200_000, 30_000 * Math.sqrt(nodes));

interface Timing {
  /** The count of changes that its last search had seen. */
  seen: number;
  stirred: { firstAtMs: number; lastAtMs: number } | undefined;
  restedAtMs: number;
}

/** All times are on the monotonic clock. */
export class SearchSchedule {
  readonly #pools = new Map<string, Timing>();
  #changes = 0;
  /** The count of changes at the last one that was more than churn. */
  #pressing = 0;
  #isWatchful = false;
  #wasForChurn = false;
  #nextChurnAtMs = -Infinity;
  #restedAtMs = -Infinity;

  /** Room that appears in one pool can be a saving in any. */
  changed(): void {
    this.#pressing = ++this.#changes;
  }

  /** For a change to pods or workloads, or by the clock alone. */
  churned(): void {
    this.#changes++;
  }

  /** `isWatchful` if the search found a move, or a node that is to go as soon as it may. */
  found(isWatchful: boolean, nodes: number, nowMs: number): void {
    const gapMs = churnGapMs(nodes);
    if (!isWatchful && !this.#isWatchful && this.#wasForChurn)
      this.#nextChurnAtMs = Math.max(this.#nextChurnAtMs, nowMs - CHURN_SEARCHES * gapMs) + gapMs;
    this.#isWatchful = isWatchful;
  }

  stirred(pool: string, nowMs: number): void {
    const timing = this.#timingOf(pool);
    timing.stirred = { firstAtMs: timing.stirred?.firstAtMs ?? nowMs, lastAtMs: nowMs };
  }

  nextDueMs(pools: readonly string[]): number {
    return Math.min(...pools.map((pool) => this.#dueAtMs(pool)));
  }

  /** The pools that are due. What changes from here on is for their next search. */
  take(pools: readonly string[], nowMs: number): Set<string> {
    for (const pool of this.#pools.keys()) if (!pools.includes(pool)) this.#pools.delete(pool);
    const due = pools.filter((pool) => this.#dueAtMs(pool) <= nowMs);
    this.#wasForChurn = due.every((pool) => this.#timingOf(pool).seen >= this.#pressing);
    for (const pool of due)
      Object.assign(this.#timingOf(pool), { seen: this.#changes, stirred: undefined });
    return new Set(due);
  }

  /** Each pool rests for its own part of the search, by its number of nodes. Every search looks at the whole fleet first. */
  searched(
    pools: Iterable<string>,
    sizes: ReadonlyMap<string, number>,
    times: { startedAtMs: number; builtAtMs: number; endedAtMs: number },
  ): void {
    const { startedAtMs, builtAtMs, endedAtMs } = times;
    const [buildMs, largest] = [builtAtMs - startedAtMs, Math.max(1, ...sizes.values())];
    this.#restedAtMs = endedAtMs + buildMs / SEARCH_SHARE;
    for (const pool of pools) {
      const size = sizes.get(pool) ?? 0;
      const ownMs = buildMs + ((endedAtMs - builtAtMs) * size) / largest;
      this.#timingOf(pool).restedAtMs =
        endedAtMs + Math.max(leastGapMs(size), ownMs / SEARCH_SHARE);
    }
  }

  #dueAtMs(pool: string): number {
    const { seen, stirred, restedAtMs } = this.#timingOf(pool);
    if (seen === this.#changes) return Infinity;
    const calmAtMs =
      stirred && Math.min(stirred.lastAtMs + LULL_MS, stirred.firstAtMs + LONGEST_WAIT_MS);
    const isChurn = seen >= this.#pressing && !this.#isWatchful;
    const allowedAtMs = isChurn ? this.#nextChurnAtMs : -Infinity;
    return Math.max(calmAtMs ?? -Infinity, restedAtMs, this.#restedAtMs, allowedAtMs);
  }

  #timingOf(pool: string): Timing {
    return getOrCreate(this.#pools, pool, () => ({
      seen: -1,
      stirred: undefined,
      restedAtMs: -Infinity,
    }));
  }
}
