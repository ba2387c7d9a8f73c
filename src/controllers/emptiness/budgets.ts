import { parseDurationMs } from "../../api/duration.ts";
import type { Budget } from "../../api/node-pool.ts";
import { parseSchedule } from "../../api/schedule.ts";

export interface Fleet {
  /** The pool's initialized nodes. */
  readonly total: number;
  /** Those of them that are not Ready or are on their way out, for whatever cause. */
  readonly unavailable: number;
}

/** How many more of the pool's nodes may be removed for `reason` right now. */
export function allowedDisruptions(
  budgets: readonly Budget[],
  reason: NonNullable<Budget["reasons"]>[number],
  { total, unavailable }: Fleet,
  nowMs: number,
): number {
  const caps = budgets.map(({ nodes, reasons, schedule, duration = "0" }) => {
    if (schedule !== undefined) {
      const firedBetween = parseSchedule(schedule);
      // It may have been meant to forbid this very moment.
      if (firedBetween === undefined) return 0;
      if (!firedBetween(nowMs - (parseDurationMs(duration) ?? 0), nowMs)) return Infinity;
    }
    if (reasons !== undefined && !reasons.includes(reason)) return Infinity;
    return nodes.endsWith("%") ? Math.ceil((parseInt(nodes, 10) * total) / 100) : Number(nodes);
  });
  return Math.max(0, Math.min(...caps) - unavailable);
}
