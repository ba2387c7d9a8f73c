/** What a fleet and its pods did over a period. It is read from Prometheus, or recorded in a simulation. */
import { z } from "zod";
import { podTemplate } from "../../api/kubernetes/pod.ts";
import { nonEmpty } from "../../api/schema.ts";

const time = z.number().min(0).max(8e15);
const amount = z.number().min(0);
const period = z.object({ fromMs: time, untilMs: time });
const counts = z.array(period.extend({ count: amount }));

const node = period.extend({
  name: nonEmpty,
  nodePool: z.string().optional(),
  instanceType: z.string().optional(),
  zone: z.string().optional(),
  capacityType: z.string().optional(),
});

/** From its creation until it had ended or was gone. */
const pod = period.extend({
  node: z.string().optional(),
  boundAtMs: time.optional(),
  requests: z.record(z.string(), amount),
  /** Its ReplicaSet, or a CronJob's Job. */
  owner: z.string().optional(),
  hasSucceeded: z.boolean().optional(),
});

const workload = z.object({
  /** `Pod` for a pod that has no owner. */
  kind: nonEmpty,
  namespace: nonEmpty,
  name: nonEmpty,
  /** Each count holds until the next. It is null while the workload does not exist, or is not seen. */
  replicas: z.array(z.tuple([time, amount.int().nullable()])).optional(),
  template: podTemplate.optional(),
  backoffLimit: amount.int().optional(),
  pods: z.array(pod),
});

export const historySchema = period.extend({
  /** Periods of which nothing is known. */
  gaps: z.array(period),
  nodes: z.array(node),
  workloads: z.array(workload),
  /** Undefined if they were not recorded. */
  evictions: counts.optional(),
  spotInterruptions: counts,
  /** Whether pods' times of creation and binding were recorded. */
  hasWaits: z.boolean(),
  notes: z.array(z.string()),
});

export type History = z.output<typeof historySchema>;
export type Period = z.output<typeof period>;
export type Counts = z.output<typeof counts>;
export type PastNode = z.output<typeof node>;
export type PastPod = z.output<typeof pod>;
export type PastWorkload = z.output<typeof workload>;

export const idOf = ({ kind, namespace, name }: Omit<PastWorkload, "pods">) =>
  `${kind}/${namespace}/${name}`;

/** The workload above a ReplicaSet or Job, where only its name tells. */
export function guessedWorkload(kind: string, name: string): { kind: string; name: string } {
  const deployment = kind === "ReplicaSet" && /^(.+)-[a-z0-9]{6,10}$/.exec(name)?.[1];
  const cronJob = kind === "Job" && /^(.+)-\d{8,}$/.exec(name)?.[1];
  if (deployment) return { kind: "Deployment", name: deployment };
  return cronJob ? { kind: "CronJob", name: cronJob } : { kind, name };
}
