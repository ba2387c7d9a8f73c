/** Arithmetic on periods of time. Lists are sorted and do not overlap, unless a function says so. */
import { sumOf } from "../model/collections.ts";
import type { Period } from "../simulation/replay/history.ts";

export const lengthOf = ({ fromMs, untilMs }: Period) => Math.max(0, untilMs - fromMs);
export const middleOf = ({ fromMs, untilMs }: Period) => (fromMs + untilMs) / 2;
export const holds = ({ fromMs, untilMs }: Period, atMs: number) =>
  fromMs <= atMs && atMs < untilMs;

export const common = (a: Period, b: Period): Period => ({
  fromMs: Math.max(a.fromMs, b.fromMs),
  untilMs: Math.min(a.untilMs, b.untilMs),
});

/** How much of the period lies within the others. */
export const timeIn = (period: Period, others: readonly Period[]) =>
  sumOf(others, (other) => lengthOf(common(period, other)));

/** Takes any list. Periods that are at most `slackMs` apart become one. */
export function union(periods: readonly Period[], slackMs = 0): Period[] {
  const joined: Period[] = [];
  for (const { fromMs, untilMs } of periods.toSorted((a, b) => a.fromMs - b.fromMs)) {
    const last = joined.at(-1);
    if (last && fromMs <= last.untilMs + slackMs) last.untilMs = Math.max(last.untilMs, untilMs);
    else joined.push({ fromMs, untilMs });
  }
  return joined;
}

/** What is left of `whole` beside the periods. */
export function without(whole: Period, periods: readonly Period[]): Period[] {
  const starts = [whole.fromMs, ...periods.map(({ untilMs }) => untilMs)];
  return starts
    .map((fromMs, at) => common(whole, { fromMs, untilMs: periods[at]?.fromMs ?? Infinity }))
    .filter((each) => lengthOf(each) > 0);
}

export function cut({ fromMs, untilMs }: Period, lengthMs: number): Period[] {
  return Array.from({ length: Math.ceil((untilMs - fromMs) / lengthMs) }, (_, at) => ({
    fromMs: fromMs + at * lengthMs,
    untilMs: Math.min(untilMs, fromMs + (at + 1) * lengthMs),
  }));
}
