/** Turns the times of samples into the periods for which something existed. */
import { getOrCreate } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import type { Period } from "../../simulation/replay/history.ts";
import { union } from "../periods.ts";
import { STEP_MS, type Prometheus, type Series } from "./client.ts";

/**
 * The samples' own times are asked for, since Prometheus repeats a series' last value for five minutes
 * unless it was marked as stale. Each series is kept as runs of samples that are evenly spaced.
 */
export class Samples {
  readonly #runs: (Period & { everyMs: number })[] = [];
  /** How often each distance between two samples was seen, to the nearest step. */
  readonly #distances = new Map<number, number>();

  /** The values of `points` are the times of samples, in seconds. */
  add(points: Series["points"]): void {
    for (const [, seconds] of points) {
      const [atMs, run] = [Math.round(seconds * 1000), this.#runs.at(-1)];
      if (run && atMs >= run.fromMs && atMs <= run.untilMs) continue;
      const everyMs = run ? STEP_MS * Math.max(1, Math.round((atMs - run.untilMs) / STEP_MS)) : 0;
      if (run && atMs > run.untilMs)
        this.#distances.set(everyMs, (this.#distances.get(everyMs) ?? 0) + 1);
      if (run && atMs > run.untilMs && everyMs === run.everyMs) run.untilMs = atMs;
      else this.#runs.push({ fromMs: atMs, untilMs: atMs, everyMs });
    }
  }

  /** The usual distance between two samples. */
  get intervalMs(): number {
    return [...this.#distances].toSorted((a, b) => b[1] - a[1])[0]?.[0] ?? STEP_MS;
  }

  periods(intervalMs: number): Period[] {
    const parts = this.#runs.flatMap((run) =>
      run.everyMs <= silenceOf(intervalMs)
        ? run
        : Array.from(
            { length: Math.round((run.untilMs - run.fromMs) / run.everyMs) + 1 },
            (_, at) => {
              const atMs = run.fromMs + at * run.everyMs;
              return { fromMs: atMs, untilMs: atMs };
            },
          ),
    );
    return union(parts, silenceOf(intervalMs)).map((each) => widened(each, intervalMs));
  }
}

/** A scrape or two can fail without anything being lost. */
export const silenceOf = (intervalMs: number) => Math.max(2.5 * intervalMs, 120_000);

/** On average a thing began half an interval before its first sample, and ended as long after its last. */
export const widened = ({ fromMs, untilMs }: Period, intervalMs: number): Period => ({
  fromMs: fromMs - intervalMs / 2,
  untilMs: untilMs + intervalMs / 2,
});

export interface Sighting extends Period {
  readonly labels: Labels;
}

/** The first and last sample within `period` of each series. `times` is an expression for its samples' times. */
export async function sightingsOf(
  prometheus: Prometheus,
  period: Period,
  times: string,
  by: readonly string[],
): Promise<Sighting[]> {
  const found = new Map<string, Sighting>();
  for (const which of ["min", "max"] as const) {
    for (const { labels, points } of await prometheus.extreme(which, period, times, by, true)) {
      const atMs = Math.round(points[0]![1] * 1000);
      const key = by.map((name) => labels[name]).join("\n");
      const seen = getOrCreate(found, key, () => ({ labels, fromMs: atMs, untilMs: atMs }));
      [seen.fromMs, seen.untilMs] = [Math.min(seen.fromMs, atMs), Math.max(seen.untilMs, atMs)];
    }
    if (found.size === 0) break;
  }
  return [...found.values()];
}
