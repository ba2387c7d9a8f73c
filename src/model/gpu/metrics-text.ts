import { ACTIVITY_METRICS, type Reading } from "./activity.ts";

/** The readings in Prometheus's text format. A line that is cut short or garbled gives none. */
export function readingsIn(text: string): Reading[] {
  // The last line is whole only if it has its end. Half of 0.9 would be idleness.
  return text
    .split("\n")
    .slice(0, -1)
    .flatMap((line) => {
      const [, metric = "", pairs = "", value = ""] = /^(\w+)\{(.*)\} (\S+)/.exec(line) ?? [];
      const full = ACTIVITY_METRICS.get(metric);
      if (full === undefined || !/^[+-]?\d+(\.\d*)?(e[+-]?\d+)?$/i.test(value)) return [];
      const labels = Array.from(
        pairs.matchAll(/ ?(\w+)="((?:[^"\\]|\\.)*)"(?:,|$)/gy),
        ([, key, given]) => [key!, given!] as const,
      );
      return { labels: Object.fromEntries(labels), use: Number(value) / full };
    });
}
