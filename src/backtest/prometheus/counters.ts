/** When Karpenter counted something. Its counters appear at their first count, and start again with each of its pods. */
import { getOrCreate } from "../../model/collections.ts";
import type { Counts, Period } from "../../simulation/replay/history.ts";
import { holds, union } from "../periods.ts";
import { STEP_MS, type Prometheus } from "./client.ts";

/** A counter that appears this soon after Karpenter was last scraped is new, and not just newly seen. */
const RECENT_MS = 10 * 60_000;
const BY = ["instance", "pod", "reason", "code", "nodepool", "capacity_type"];

export class CounterReader {
  readonly #prometheus: Prometheus;
  readonly #selectors: readonly string[];
  /** By the labels of a series. */
  readonly #last = new Map<string, { atMs: number; value: number }>();
  readonly #increases: (Counts[number] & { isFirst: boolean })[] = [];
  #seen: Period[] = [];

  /** The selectors are the counter's names in Karpenter's versions. In each period the first that has data counts. */
  constructor(prometheus: Prometheus, selectors: readonly string[]) {
    [this.#prometheus, this.#selectors] = [prometheus, selectors];
  }

  /** Those in which the counter had samples. */
  get periods(): readonly Period[] {
    return this.#seen;
  }

  async read(period: Period): Promise<void> {
    for (const selector of this.#selectors) {
      const found = await this.#prometheus.steps(period, selector, BY);
      for (const { labels, points } of found) {
        const last = getOrCreate(this.#last, selector + JSON.stringify(labels), () => ({
          atMs: NaN,
          value: 0,
        }));
        for (const [atMs, value] of points) {
          const isFirst = Number.isNaN(last.atMs);
          // One of an HA pair can be a scrape behind the other, which is no new start.
          const count = value < last.value / 2 ? value : value - last.value;
          const fromMs = isFirst ? atMs - STEP_MS : last.atMs;
          if (count > 0) this.#increases.push({ fromMs, untilMs: atMs, count, isFirst });
          if (count >= 0) last.value = value;
          last.atMs = atMs;
        }
        const seen = points.map(([atMs]) => ({ fromMs: atMs - STEP_MS, untilMs: atMs }));
        this.#seen = union([...this.#seen, ...seen]);
      }
      if (found.length > 0) return;
    }
  }

  /** `scraped` has the periods in which Karpenter had any samples. */
  counts(scraped: readonly Period[]): Counts {
    const wasScraped = (atMs: number) =>
      scraped.some(({ fromMs, untilMs }) =>
        holds({ fromMs: fromMs + STEP_MS, untilMs: untilMs + RECENT_MS }, atMs),
      );
    return this.#increases.flatMap(({ isFirst, ...each }) =>
      !isFirst || wasScraped(each.fromMs) ? each : [],
    );
  }
}
