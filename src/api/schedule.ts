import { Cron } from "croner";

/** Whether the schedule fired in the window (fromMs, toMs]. */
export type Schedule = (fromMs: number, toMs: number) => boolean;

/** Reads a budget's cron schedule, which is in UTC. Returns undefined if it is not one. */
export function parseSchedule(text: string): Schedule | undefined {
  const pattern = text.trim().replace("@midnight", "@daily");
  // Croner would take text with a colon for the date of a one-off job.
  if (pattern.includes(":")) return undefined;
  try {
    const cron = new Cron(pattern, { timezone: "UTC", mode: "5-part", sloppyRanges: true });
    return (fromMs, toMs) => (cron.nextRun(new Date(fromMs))?.getTime() ?? Infinity) <= toMs;
  } catch {
    return undefined;
  }
}
