/** The fields that Joiner reads of Kubernetes' own kinds, Pods aside. */
import { z } from "zod";
import { taint } from "./node-template.ts";
import { labelSelector, podTemplate, statusConditions } from "./pod.ts";
import { volumeClaimSchema } from "./storage.ts";
import { metadata, resourceList, stringMap } from "./schema.ts";

export const nodeSchema = z.object({
  metadata,
  spec: z
    .object({
      providerID: z.string().optional(),
      unschedulable: z.boolean().optional(),
      taints: z.array(taint.extend({ value: z.string().optional() })).optional(),
    })
    .default({}),
  status: z
    .object({
      capacity: resourceList.optional(),
      allocatable: resourceList.optional(),
      conditions: statusConditions,
    })
    .default({}),
});
export type Node = z.output<typeof nodeSchema>;

export const daemonSetSchema = z.object({ metadata, spec: z.object({ template: podTemplate }) });
export type DaemonSet = z.output<typeof daemonSetSchema>;

const count = z.int().min(0).optional();

/** A Deployment, ReplicaSet or StatefulSet. */
export const replicatedSchema = z.object({
  metadata,
  spec: z.object({
    replicas: count,
    selector: labelSelector.optional(),
    template: podTemplate,
    volumeClaimTemplates: z.array(volumeClaimSchema).optional(),
    strategy: z.object({ type: z.string().optional() }).optional(),
  }),
});

export const jobSchema = z.object({
  metadata,
  spec: z.object({
    parallelism: count,
    completions: count,
    suspend: z.boolean().optional(),
    template: podTemplate,
  }),
  status: z.object({ conditions: statusConditions }).optional(),
});

const countOrPercent = z.union([z.int().min(0), z.string().regex(/^\d+%$/)], {
  error: "must be a whole number or a percentage",
});

export const disruptionBudgetSchema = z.object({
  metadata,
  spec: z.object({
    selector: labelSelector.nullish(),
    minAvailable: countOrPercent.optional(),
    maxUnavailable: countOrPercent.optional(),
    unhealthyPodEvictionPolicy: z.string().optional(),
  }),
  status: z
    .object({
      observedGeneration: z.int().optional(),
      disruptionsAllowed: z.int().default(0),
      currentHealthy: z.int().default(0),
      desiredHealthy: z.int().default(0),
      expectedPods: z.int().default(0),
    })
    .optional(),
});
export type DisruptionBudget = z.output<typeof disruptionBudgetSchema>;

export const namedSchema = z.object({ metadata });

export const serviceSchema = z.object({
  metadata,
  spec: z.object({ clusterIP: z.string().optional() }),
});

export const configMapSchema = z.object({ metadata, data: stringMap.optional() });
export type ConfigMap = z.output<typeof configMapSchema>;

export const leaseSchema = z.object({
  metadata,
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().optional(),
      acquireTime: z.string().optional(),
      renewTime: z.string().optional(),
      leaseTransitions: z.number().optional(),
    })
    .default({}),
});
export type Lease = z.output<typeof leaseSchema>;

export const limitRangeSchema = z.object({
  metadata,
  spec: z.object({
    limits: z
      .array(
        z.object({
          type: z.string(),
          default: resourceList.optional(),
          defaultRequest: resourceList.optional(),
          max: resourceList.optional(),
          min: resourceList.optional(),
        }),
      )
      .nullish(),
  }),
});
export type LimitRange = z.output<typeof limitRangeSchema>;

export const runtimeClassSchema = z.object({
  metadata,
  overhead: z.object({ podFixed: resourceList.optional() }).optional(),
  scheduling: podTemplate.shape.spec.pick({ nodeSelector: true, tolerations: true }).optional(),
});
export type RuntimeClass = z.output<typeof runtimeClassSchema>;

export const priorityClassSchema = z.object({
  metadata,
  value: z.int(),
  globalDefault: z.boolean().optional(),
});
export type PriorityClass = z.output<typeof priorityClassSchema>;
