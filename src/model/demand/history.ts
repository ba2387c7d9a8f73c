/** How a pool's pods have come and gone lately. It is stored on the pool, so that all who plan agree. */
import { z } from "zod";
import { DEMAND_ANNOTATION } from "../../api/names.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { groupBy, onceEach, sumOf } from "../collections.ts";
import { readAnnotation } from "../stored.ts";

export const MINUTE_MS = 60_000;
/** Demand is compared over the last few windows of each of these lengths. Each divides the next. */
export const WINDOW_MINUTES = [1, 4, 16, 64];
export const WINDOWS = 8;

const size = z.number().min(0);
const change = z.tuple([z.int(), size, size, size, size]);
const stored = z.object({ version: z.literal(1), changes: z.array(change).max(200) });

/** From a minute of Unix time on: the sizes by which services grew and shrank, that of new Job pods, and how many pods consolidation moved. */
export type Change = readonly [
  minute: number,
  added: number,
  removed: number,
  ofJobs: number,
  evictions: number,
];

/** The oldest is first. */
export const changesOf = onceEach(
  (pool: NodePool): readonly Change[] =>
    readAnnotation(pool, DEMAND_ANNOTATION, stored)?.changes ?? [],
);

/** The minute at which the oldest of the last windows of this length began. */
export function startOf(windowMinutes: number, minute: number): number {
  return minute - (minute % windowMinutes) - WINDOWS * windowMinutes;
}

/** Older changes are added up by the shortest window that still needs them, so the record stays short. */
export function demandAnnotation(changes: readonly Change[], minute: number) {
  const byStart = groupBy(changes, ([at]) => {
    const length = WINDOW_MINUTES.find((each) => at >= startOf(each, minute));
    // One that lies ahead is from a clock that was wrong.
    return length === undefined || at > minute ? undefined : at - (at % length);
  });
  const merged = [...byStart].flatMap(([at, own]) => {
    const sums = [1, 2, 3, 4].map((column) =>
      Number(sumOf(own, (each) => each[column]!).toFixed(2)),
    );
    return at === undefined ? [] : [[at, ...sums]];
  });
  merged.sort((a, b) => a[0]! - b[0]!);
  return { [DEMAND_ANNOTATION]: JSON.stringify({ version: 1, changes: merged }) };
}
