/** What happens during a simulation, and how that is written in YAML or JSON. */
import { z } from "zod";
import { podSpec, type PodTemplate } from "../../api/kubernetes/pod.ts";
import { nonEmpty, resourceList, stringMap, type ResourceList } from "../../api/schema.ts";
import { parseDurationMs } from "../../api/values/duration.ts";

const MINUTE_MS = 60_000;
export const LONGEST_MS = 31 * 86_400_000;
export const MOST_REPLICAS = 100_000;

/** `atMs` is since the start. */
interface Change {
  readonly atMs: number;
  /** As `name` or `namespace/name`. */
  readonly workload: string;
  readonly where: string;
}

export interface Scaling extends Change {
  readonly replicas: number;
}

export interface JobRun {
  readonly name: string;
  readonly namespace: string;
  /** Below zero for one that is running at the start, on the input's node `nodeName`. */
  readonly atMs: number;
  readonly nodeName?: string;
  readonly duration: number;
  readonly template: PodTemplate;
  readonly pods: number;
  readonly completions?: number;
  readonly backoffLimit: number;
  /** What becomes of it if a Job of the same name is still running. */
  readonly concurrencyPolicy?: string;
}

export interface Timeline {
  readonly startMs: number;
  readonly durationMs: number;
  readonly imagePullMs: number;
  readonly podStartupMs: number;
  readonly scalings: readonly Scaling[];
  readonly rollouts: readonly (Change & { requests?: ResourceList })[];
  readonly jobs: readonly JobRun[];
  readonly spotInterruptions: readonly { atMs: number; nodes: number; zone?: string }[];
  readonly soldOut: readonly ({ atMs: number; duration: number } & Partial<
    Record<"zone" | "capacityType" | "instanceType", string>
  >)[];
}

const lasting = (leastMs: number, problem: string) =>
  z
    .string()
    .refine((text) => (parseDurationMs(text) ?? -1) >= leastMs, problem)
    .transform((text) => parseDurationMs(text)!);
const duration = lasting(0, "must be a duration, such as 1h30m");
const period = lasting(MINUTE_MS, "must be a duration of a minute or more");
const count = z.int().min(0).max(MOST_REPLICAS);
const when = { at: duration.default(0), every: period.optional() };

export const timelineSchema = z.object({
  version: z.literal(1).optional(),
  start: z.iso
    .datetime({ offset: true, error: "must be a time such as 2026-01-05T00:00:00Z" })
    .optional(),
  duration: duration.optional(),
  imagePull: duration.default(0),
  podStartup: duration.default(0),
  csv: nonEmpty.optional(),
  curves: z
    .array(
      z.object({
        workload: nonEmpty,
        min: count,
        max: count,
        peakAt: z
          .string()
          .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, "must be a time of day, such as 14:00")
          .default("14:00"),
        every: period.default(15 * MINUTE_MS),
      }),
    )
    .default([]),
  jobs: z
    .array(
      z.object({
        name: nonEmpty,
        namespace: nonEmpty.default("default"),
        ...when,
        pods: count.default(1),
        duration,
        requests: resourceList,
        labels: stringMap.optional(),
        annotations: stringMap.optional(),
        nodeSelector: stringMap.optional(),
        tolerations: podSpec.shape.tolerations,
        backoffLimit: z
          .int32()
          .min(0)
          .default(2 ** 31 - 1),
      }),
    )
    .default([]),
  rollouts: z
    .array(z.object({ workload: nonEmpty, ...when, requests: resourceList.optional() }))
    .default([]),
  spotInterruptions: z
    .array(z.object({ ...when, nodes: count.default(1), zone: nonEmpty.optional() }))
    .default([]),
  soldOut: z
    .array(
      z.object({
        ...when,
        duration,
        zone: nonEmpty.optional(),
        capacityType: nonEmpty.optional(),
        instanceType: nonEmpty.optional(),
      }),
    )
    .default([]),
});
