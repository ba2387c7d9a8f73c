/** The fields of a timeline in YAML or JSON. */
import { z } from "zod";
import { podSpec } from "../../api/kubernetes/pod.ts";
import { nonEmpty, resourceList, stringMap } from "../../api/schema.ts";
import { parseDurationMs } from "../../api/values/duration.ts";
import { MOST_REPLICAS } from "./replica-csv.ts";

const MINUTE_MS = 60_000;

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
        nodeSelector: stringMap.optional(),
        tolerations: podSpec.shape.tolerations,
        backoffLimit: z
          .int32()
          .min(0)
          .default(2 ** 31 - 1),
      }),
    )
    .default([]),
  rollouts: z.array(z.object({ workload: nonEmpty, ...when })).default([]),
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
