/** The last day of the cluster's cost, in a bounded number of samples. */
import { z } from "zod";

const MOST_SAMPLES = 720;
const DAY_MS = 86_400_000;

/** All of its figures are of one moment. */
export const sampleSchema = z.object({
  atMs: z.number(),
  /** It is the real cost, as the bound is. */
  costPerHour: z.number(),
  /** Only while there are commitments. */
  listCostPerHour: z.number().optional(),
  lowerBoundPerHour: z.number().optional(),
  /** Nothing is known of the time since the sample before. */
  followsGap: z.boolean().optional(),
  /** Running totals, which only a controller has. */
  evictions: z.number().optional(),
  waitedSeconds: z.number().optional(),
  waitedPods: z.number().optional(),
});
export type Sample = z.output<typeof sampleSchema>;

export function withSample(history: readonly Sample[], sample: Sample): readonly Sample[] {
  const all = [
    ...history.filter(({ atMs }) => atMs > sample.atMs - DAY_MS && atMs < sample.atMs),
    sample,
  ];
  if (all.length <= MOST_SAMPLES) return all;
  // The one whose neighbours are closest says the least.
  let [least, leastMs] = [0, Infinity];
  for (let at = 1; at < all.length - 1; at++) {
    const apartMs = all[at + 1]!.atMs - all[at - 1]!.atMs;
    if (apartMs < leastMs && !all[at]!.followsGap) [least, leastMs] = [at, apartMs];
  }
  return all.toSpliced(least, 1);
}
