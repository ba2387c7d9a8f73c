/** How a pool's demand can be expected to move, judged by how it has moved. */
import { areAlike } from "../../api/alike.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { memo, sumOf } from "../collections.ts";
import { changesOf, MINUTE_MS, startOf, WINDOW_MINUTES, WINDOWS, type Change } from "./history.ts";

/** A change counts once this many windows have had it. One step can straddle two, and is no trend. */
const REPEATS = 3;
/** Growth is expected to go on for this many of the longest windows in which it was seen. */
const GROWING_WINDOWS = 3;

/** Amounts are sizes, as `sizeOf` gives them. */
export interface Trend {
  /** How fast services' replicas come and go. */
  readonly addedPerHour: number;
  readonly removedPerHour: number;
  /** How fast pods of any kind have come in the last few minutes. */
  readonly arrivingPerHour: number;
  /** How many pods consolidation has moved in all of the windows. */
  readonly evictions: number;
  /** By how much services have kept growing, for each length of window in which they have. The shortest is first. */
  readonly growth: readonly { readonly hours: number; readonly size: number }[];
}

const trends = memo<NodePool, Trend | undefined>();

/** Undefined while demand is steady. */
export function trendOf(pool: NodePool, nowMs: number): Trend | undefined {
  const minute = Math.floor(nowMs / MINUTE_MS);
  return trends(pool, [minute], () => trendIn(changesOf(pool), minute));
}

/** A trend fades with no event. This is the first of the coming reviews at which it will differ. */
export function trendChangesAtMs(pool: NodePool, nowMs: number, reviewMs: number): number {
  const trend = trendOf(pool, nowMs);
  if (trend === undefined) return Infinity;
  let atMs = nowMs + reviewMs;
  while (areAlike(trend, trendIn(changesOf(pool), Math.floor(atMs / MINUTE_MS)))) atMs += reviewMs;
  return atMs;
}

function trendIn(changes: readonly Change[], minute: number): Trend | undefined {
  /** What the last windows have repeatedly had. Something that the very last few lack has ended. */
  const repeated = (length: number, amountOf: (change: Change) => number, last = WINDOWS) => {
    const start = startOf(length, minute);
    const amounts = Array.from({ length: WINDOWS }, (_, index) =>
      sumOf(changes, (each) =>
        Math.floor((each[0] - start) / length) === index ? amountOf(each) : 0,
      ),
    );
    const often = amounts.toSorted((a, b) => b - a)[REPEATS - 1]!;
    return Math.max(0, Math.min(often, Math.max(...amounts.slice(-last))));
  };
  const perHour = (lengths: readonly number[], amountOf: (change: Change) => number) =>
    Math.max(...lengths.map((length) => (repeated(length, amountOf) * 60) / length));
  const recent = changes.filter(([at]) => at >= startOf(WINDOW_MINUTES.at(-1)!, minute));
  const trend = {
    addedPerHour: perHour(WINDOW_MINUTES, ([, added]) => added),
    // A burst of scale-downs is over within minutes, and says little about the next quarter of an hour.
    removedPerHour: perHour(WINDOW_MINUTES.slice(1), ([, , removed]) => removed),
    arrivingPerHour: perHour([1], ([, added, , ofJobs]) => added + ofJobs),
    evictions: sumOf(recent, ([, , , , evictions]) => evictions),
    growth: WINDOW_MINUTES.flatMap((length) => {
      const size = repeated(length, ([, added, removed]) => added - removed, REPEATS);
      return size > 0 ? { hours: length / 60, size } : [];
    }),
  };
  return trend.addedPerHour + trend.removedPerHour + trend.arrivingPerHour > 0 ? trend : undefined;
}

export function growingHoursOf({ growth }: Trend): number {
  return GROWING_WINDOWS * (growth.at(-1)?.hours ?? 0);
}

/** Beyond the length of its window, growth may be mere noise, which adds up with the root of time. */
export function growthWithin({ growth }: Trend, hours: number): number {
  const sizes = growth.map(
    (each) => each.size * Math.min(hours / each.hours, Math.sqrt(hours / each.hours)),
  );
  return Math.max(0, ...sizes);
}
