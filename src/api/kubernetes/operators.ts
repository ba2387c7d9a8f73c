/** The fields that a plan reads of other projects' kinds that make pods, or decide how many there are. */
import { z } from "zod";
import { nodeTaints } from "../node-template.ts";
import { metadata, nonEmpty, quantity, stringMap } from "../schema.ts";
import { jobSchema } from "./core.ts";
import { podSpec, podTemplate, resources, statusConditions } from "./pod.ts";
import { volumeClaimSchema } from "./storage.ts";

const count = z.int().min(0).optional();
/** Each of these is gone through one by one. */
const groupCount = z.int().min(0).max(100_000).optional();
const suspend = z.boolean().optional();
const status = z.object({ conditions: statusConditions }).optional();
const jobTemplate = z.object({ metadata: podTemplate.shape.metadata, spec: jobSchema.shape.spec });
const targetRef = z.object({ kind: z.string().optional(), name: nonEmpty });

export const autoscalerSchema = z.object({
  metadata,
  spec: z
    .object({ scaleTargetRef: targetRef, minReplicas: count, maxReplicas: count })
    .refine(({ minReplicas = 0, maxReplicas = Infinity }) => minReplicas <= maxReplicas, {
      path: ["minReplicas"],
      message: "must not be more than maxReplicas",
    }),
});

export const scaledObjectSchema = z.object({
  metadata,
  spec: z.object({ scaleTargetRef: targetRef, minReplicaCount: count, maxReplicaCount: count }),
});

export const scaledJobSchema = z.object({
  metadata,
  spec: z.object({ jobTargetRef: jobSchema.shape.spec, minReplicaCount: groupCount }),
});

export const cronJobSchema = z.object({
  metadata,
  spec: z.object({
    schedule: z.string().optional(),
    timeZone: z.string().nullish(),
    concurrencyPolicy: z.string().optional(),
    suspend,
    jobTemplate,
  }),
});

export const rolloutSchema = z.object({
  metadata,
  spec: z.object({
    replicas: count,
    // With a workloadRef, the controller leaves an empty one.
    template: podTemplate
      .extend({
        spec: podSpec.partial().extend({ containers: podSpec.shape.initContainers.nullable() }),
      })
      .partial()
      .optional(),
    workloadRef: targetRef.extend({ scaleDown: z.string().optional() }).optional(),
  }),
});

const replicaSpec = z.object({ replicas: count, template: podTemplate });
const replicaSpecs = z.record(z.string(), replicaSpec).optional();

/** Each of Kubeflow's kinds has its own name for the same field. */
export const trainingJobSchema = z.object({
  metadata,
  spec: z.object({
    runPolicy: z.object({ suspend }).optional(),
    pytorchReplicaSpecs: replicaSpecs,
    tfReplicaSpecs: replicaSpecs,
    mpiReplicaSpecs: replicaSpecs,
    xgbReplicaSpecs: replicaSpecs,
    jaxReplicaSpecs: replicaSpecs,
    paddleReplicaSpecs: replicaSpecs,
    mxReplicaSpecs: replicaSpecs,
  }),
  status,
});

const jobSetSpec = z.object({
  suspend,
  replicatedJobs: z.array(
    z.object({
      name: nonEmpty,
      replicas: groupCount,
      dependsOn: z.array(z.object({ name: nonEmpty, status: z.string() })).optional(),
      template: jobTemplate,
    }),
  ),
});
export type JobSetSpec = z.output<typeof jobSetSpec>;

export const jobSetSchema = z.object({ metadata, spec: jobSetSpec, status });

const podPatch = z.object({
  metadata: podTemplate.shape.metadata,
  spec: podSpec
    .pick({ nodeSelector: true, affinity: true, tolerations: true, volumes: true })
    .optional(),
});
export type PodPatch = z.output<typeof podPatch>;

const jobPatch = z.object({
  name: nonEmpty,
  template: z.object({ spec: z.object({ template: podPatch.optional() }).optional() }).optional(),
});
const jobSetPatch = z.object({
  spec: z.object({ replicatedJobs: z.array(jobPatch).optional() }).optional(),
});

export const trainJobSchema = z.object({
  metadata,
  spec: z.object({
    suspend,
    runtimeRef: targetRef,
    trainer: z.object({ numNodes: count, resourcesPerNode: resources }).optional(),
    // Trainer 2.2 replaced the first of these with the second.
    podTemplateOverrides: z
      .array(podPatch.extend({ targetJobs: z.array(z.object({ name: nonEmpty })) }))
      .optional(),
    runtimePatches: z
      .array(
        z.object({
          trainingRuntimeSpec: z.object({ template: jobSetPatch.optional() }).optional(),
        }),
      )
      .optional(),
  }),
  status,
});

export const trainingRuntimeSchema = z.object({
  metadata,
  spec: z.object({
    mlPolicy: z
      .object({
        numNodes: count,
        mpi: z.object({ runLauncherAsNode: z.boolean().optional() }).optional(),
      })
      .optional(),
    template: z.object({ metadata: podTemplate.shape.metadata, spec: jobSetSpec }),
  }),
});

const tasks = z.array(replicaSpec.extend({ name: z.string().optional(), spares: count }));

export const volcanoJobSchema = z.object({
  metadata,
  spec: z.object({
    schedulerName: z.string().optional(),
    priorityClassName: z.string().optional(),
    tasks,
  }),
  status: z.object({ state: z.object({ phase: z.string().optional() }).optional() }).optional(),
});

export const hyperpodJobSchema = z.object({
  metadata,
  spec: z.object({ replicaSpecs: tasks }),
  status,
});

export const leaderWorkerSetSchema = z.object({
  metadata,
  spec: z.object({
    replicas: groupCount,
    leaderWorkerTemplate: z.object({
      size: count,
      leaderTemplate: podTemplate.optional(),
      workerTemplate: podTemplate,
      volumeClaimTemplates: z.array(volumeClaimSchema).optional(),
    }),
  }),
});

const rayClusterSpec = z.object({
  suspend,
  enableInTreeAutoscaling: z.boolean().optional(),
  autoscalerOptions: z.object({ resources }).optional(),
  headGroupSpec: z.object({ template: podTemplate }),
  workerGroupSpecs: z
    .array(
      replicaSpec.extend({
        groupName: nonEmpty,
        minReplicas: count,
        maxReplicas: count,
        numOfHosts: count,
        suspend,
      }),
    )
    .optional(),
});
export type RayClusterSpec = z.output<typeof rayClusterSpec>;

export const rayClusterSchema = z.object({ metadata, spec: rayClusterSpec });
export const rayServiceSchema = z.object({
  metadata,
  spec: z.object({ rayClusterConfig: rayClusterSpec }),
});
export const rayJobSchema = z.object({
  metadata,
  spec: z.object({
    suspend,
    rayClusterSpec: rayClusterSpec.optional(),
    submissionMode: z.string().optional(),
    submitterPodTemplate: podTemplate.optional(),
  }),
  status: z.object({ jobDeploymentStatus: z.string().optional() }).optional(),
});

export const localQueueSchema = z.object({
  metadata,
  spec: z.object({ clusterQueue: z.string().optional() }),
});

const flavorQuota = z.object({
  name: nonEmpty,
  resources: z.array(z.object({ name: nonEmpty, nominalQuota: quantity })),
});

export const clusterQueueSchema = z.object({
  metadata,
  spec: z.object({
    resourceGroups: z
      .array(z.object({ coveredResources: z.array(z.string()), flavors: z.array(flavorQuota) }))
      .optional(),
  }),
});

export const resourceFlavorSchema = z.object({
  metadata,
  spec: z
    .object({
      nodeLabels: stringMap.optional(),
      nodeTaints: nodeTaints.optional(),
      tolerations: podSpec.shape.tolerations,
    })
    .prefault({}),
});
