/** The fields that Joiner reads of Kubernetes' own kinds, Pods aside. */
import { z } from "zod";
import { nodeTaints } from "../node-template.ts";
import { metadata, resourceList, stringMap } from "../schema.ts";
import * as pod from "./pod.ts";
import { volumeClaimSchema } from "./storage.ts";

export const nodeSchema = z.object({
  metadata,
  spec: z
    .object({
      providerID: z.string().optional(),
      unschedulable: z.boolean().optional(),
      taints: nodeTaints.optional(),
    })
    .default({}),
  status: z
    .object({
      capacity: resourceList.optional(),
      allocatable: resourceList.optional(),
      conditions: pod.statusConditions,
    })
    .default({}),
});
export type Node = z.output<typeof nodeSchema>;

/** The settings of the device plugin, the DRA driver and the network plugin. No other variable of any container is kept. */
const PLUGIN_VARIABLES = new Set([
  "DEFAULT_CONFIG",
  "FALLBACK_STRATEGIES",
  "MIG_STRATEGY",
  "FEATURE_GATES",
  "CONSUMABLE_SHARES",
  "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG",
  "ENABLE_IPv6",
  "ENABLE_PREFIX_DELEGATION",
  "MINIMUM_IP_TARGET",
  "WARM_ENI_TARGET",
  "WARM_IP_TARGET",
  "WARM_PREFIX_TARGET",
]);
const pluginVariables = z
  .array(z.object({ name: z.string().catch(""), value: z.string().optional().catch(undefined) }))
  .transform((all) => all.filter(({ name }) => PLUGIN_VARIABLES.has(name)))
  .optional()
  .catch(undefined);
const reference = z.object({ name: z.string().optional() });
const daemonPod = pod.podSpec.extend({
  containers: z.array(pod.podSpec.shape.containers.element.extend({ env: pluginVariables })).min(1),
  volumes: z
    .array(pod.podSpec.shape.volumes.unwrap().element.extend({ configMap: reference.optional() }))
    .optional(),
});

export const daemonSetSchema = z.object({
  metadata,
  spec: z.object({ template: pod.podTemplate.extend({ spec: daemonPod }) }),
});
export type DaemonSet = z.output<typeof daemonSetSchema>;

const count = z.int().min(0).optional();

const countOrPercent = z.union([z.int().min(0), z.string().regex(/^\d+%$/)], {
  error: "must be a whole number or a percentage",
});

const strategy = z
  .object({
    type: z.string().optional(),
    rollingUpdate: z
      .object({ maxUnavailable: countOrPercent.optional(), maxSurge: countOrPercent.optional() })
      .nullish(),
  })
  .nullish();

/** How many replicas a Deployment or StatefulSet wants, and how it rolls them. */
export const scaledSchema = z.object({
  metadata,
  spec: z.object({ replicas: count, strategy, updateStrategy: strategy }),
});
export type Scaled = z.output<typeof scaledSchema>;

/** A Deployment, ReplicaSet or StatefulSet. */
export const replicatedSchema = z.object({
  metadata,
  spec: scaledSchema.shape.spec.extend({
    selector: pod.labelSelector.optional(),
    template: pod.podTemplate,
    volumeClaimTemplates: z.array(volumeClaimSchema).optional(),
    podManagementPolicy: z.string().optional(),
    ordinals: z.object({ start: count }).nullish(),
  }),
});
export type Replicated = z.output<typeof replicatedSchema>;

const failureRule = z.object({
  action: z.string(),
  onExitCodes: z.object({ operator: z.string(), values: z.array(z.int()) }).nullish(),
  onPodConditions: z.array(z.object({ type: z.string(), status: z.string().optional() })).nullish(),
});

/** What a Job makes of a pod that fails. */
export const jobRetriesSchema = z.object({
  metadata,
  spec: z.object({
    backoffLimit: count,
    backoffLimitPerIndex: count,
    activeDeadlineSeconds: count,
    podFailurePolicy: z.object({ rules: z.array(failureRule) }).optional(),
  }),
  status: z
    .object({
      conditions: pod.statusConditions,
      failed: count,
      uncountedTerminatedPods: z.object({ failed: z.array(z.string()).optional() }).optional(),
    })
    .optional(),
});
export type JobRetries = z.output<typeof jobRetriesSchema>;

export const jobSchema = jobRetriesSchema.extend({
  spec: jobRetriesSchema.shape.spec.extend({
    parallelism: count,
    completions: count,
    suspend: z.boolean().optional(),
    template: pod.podTemplate,
  }),
});

export const disruptionBudgetSchema = z.object({
  metadata,
  spec: z.object({
    selector: pod.labelSelector.nullish(),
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

export const eventSchema = z.object({
  metadata,
  reason: z.string().optional(),
  message: z.string().optional(),
});

export const serviceSchema = z.object({
  metadata,
  spec: z.object({ clusterIP: z.string().optional() }),
});

export const configMapSchema = z.object({ metadata, data: stringMap.optional() });
export type ConfigMap = z.output<typeof configMapSchema>;

export const podTemplateSchema = z.object({ metadata, template: pod.podTemplate });

/** The GPU Operator's settings. */
export const clusterPolicySchema = z.object({
  metadata,
  spec: z.object({
    devicePlugin: z
      .object({ config: reference.extend({ default: z.string().optional() }).optional() })
      .optional(),
    mig: z.object({ strategy: z.string().optional() }).optional(),
    migManager: z.object({ config: reference.optional() }).optional(),
  }),
  status: z.object({ namespace: z.string().optional() }).optional(),
});
export type ClusterPolicy = z.output<typeof clusterPolicySchema>;

/** What SageMaker Spaces and other Jupyter workspaces are made from. */
export const workspaceTemplateSchema = z.object({
  metadata,
  spec: z.object({
    defaultImage: z.string(),
    defaultResources: pod.resources,
    defaultNodeSelector: stringMap.optional(),
    defaultAffinity: pod.affinity.optional(),
    defaultTolerations: pod.podSpec.shape.tolerations,
    defaultInitContainers: pod.podSpec.shape.initContainers,
  }),
});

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
  scheduling: pod.podSpec.pick({ nodeSelector: true, tolerations: true }).optional(),
});
export type RuntimeClass = z.output<typeof runtimeClassSchema>;

export const priorityClassSchema = z.object({
  metadata,
  value: z.int(),
  globalDefault: z.boolean().optional(),
});
export type PriorityClass = z.output<typeof priorityClassSchema>;
