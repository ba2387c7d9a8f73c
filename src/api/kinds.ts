import type { z } from "zod";
import { commitmentSchema } from "./commitment.ts";
import { capacityBufferSchema, provisioningRequestSchema } from "./kubernetes/autoscaling.ts";
import * as core from "./kubernetes/core.ts";
import * as devices from "./kubernetes/devices.ts";
import { autoscalerSchema } from "./kubernetes/operators.ts";
import { podSchema } from "./kubernetes/pod.ts";
import * as storage from "./kubernetes/storage.ts";
import { nodeClaimSchema } from "./node-claim.ts";
import { nodeOverlaySchema } from "./node-overlay.ts";
import { nodePoolSchema } from "./node-pool.ts";
import type { KubeObject, OwnerReference } from "./schema.ts";
import { warmPoolSchema } from "./warm-pool.ts";

export interface Kind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly schema: z.ZodType<T>;
}

export const groupOf = ({ apiVersion }: Kind) => apiVersion.split("/")[0]!;

export function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/s$/, "se").replace(/cy$/, "cie")}s`;
}

export function defineKind<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  schema: z.ZodType<T>,
): Kind<T> {
  return { apiVersion, kind, plural: pluralOf(kind), schema };
}

export const Pods = defineKind("v1", "Pod", podSchema);
export const Nodes = defineKind("v1", "Node", core.nodeSchema);
export const Namespaces = defineKind("v1", "Namespace", core.namedSchema);
export const ConfigMaps = defineKind("v1", "ConfigMap", core.configMapSchema);
export const PodTemplates = defineKind("v1", "PodTemplate", core.podTemplateSchema);
export const Services = defineKind("v1", "Service", core.serviceSchema);
export const Events = defineKind("v1", "Event", core.eventSchema);
export const DaemonSets = defineKind("apps/v1", "DaemonSet", core.daemonSetSchema);
export const Deployments = defineKind("apps/v1", "Deployment", core.replicatedSchema);
export const ReplicaSets = defineKind("apps/v1", "ReplicaSet", core.replicatedSchema);
export const StatefulSets = defineKind("apps/v1", "StatefulSet", core.replicatedSchema);
export const Jobs = defineKind("batch/v1", "Job", core.jobSchema);
/** The same kinds without their pod templates, for the controller's cache. */
export const DeploymentScales = defineKind("apps/v1", "Deployment", core.scaledSchema);
export const StatefulSetScales = defineKind("apps/v1", "StatefulSet", core.scaledSchema);
export const JobsRetries = defineKind("batch/v1", "Job", core.jobRetriesSchema);
export const Autoscalers = defineKind(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
  autoscalerSchema,
);
export const LimitRanges = defineKind("v1", "LimitRange", core.limitRangeSchema);
export const RuntimeClasses = defineKind("node.k8s.io/v1", "RuntimeClass", core.runtimeClassSchema);
export const PriorityClasses = defineKind(
  "scheduling.k8s.io/v1",
  "PriorityClass",
  core.priorityClassSchema,
);
export const VolumeClaims = defineKind("v1", "PersistentVolumeClaim", storage.volumeClaimSchema);
export const Volumes = defineKind("v1", "PersistentVolume", storage.volumeSchema);
export const StorageClasses = defineKind(
  "storage.k8s.io/v1",
  "StorageClass",
  storage.storageClassSchema,
);
export const CsiNodes = defineKind("storage.k8s.io/v1", "CSINode", storage.csiNodeSchema);
export const VolumeAttachments = defineKind(
  "storage.k8s.io/v1",
  "VolumeAttachment",
  storage.volumeAttachmentSchema,
);
export const DisruptionBudgets = defineKind(
  "policy/v1",
  "PodDisruptionBudget",
  core.disruptionBudgetSchema,
);
const DRA = "resource.k8s.io/v1";
export const DeviceClasses = defineKind(DRA, "DeviceClass", devices.deviceClassSchema);
export const ResourceClaims = defineKind(DRA, "ResourceClaim", devices.resourceClaimSchema);
export const ResourceClaimTemplates = defineKind(
  DRA,
  "ResourceClaimTemplate",
  devices.resourceClaimTemplateSchema,
);
export const ResourceSlices = defineKind(DRA, "ResourceSlice", devices.resourceSliceSchema);
export const NodeOverlays = defineKind("karpenter.sh/v1alpha1", "NodeOverlay", nodeOverlaySchema);
export const Leases = defineKind("coordination.k8s.io/v1", "Lease", core.leaseSchema);
export const NodePools = defineKind("karpenter.sh/v1", "NodePool", nodePoolSchema);
export const NodeClaims = defineKind("karpenter.sh/v1", "NodeClaim", nodeClaimSchema);

export const WarmPools = defineKind("joiner.sh/v1alpha1", "WarmPool", warmPoolSchema);
export const Commitments = defineKind("joiner.sh/v1alpha1", "Commitment", commitmentSchema);
export const CapacityBuffers = defineKind(
  "autoscaling.x-k8s.io/v1beta1",
  "CapacityBuffer",
  capacityBufferSchema,
);
export const ProvisioningRequests = defineKind(
  "autoscaling.x-k8s.io/v1",
  "ProvisioningRequest",
  provisioningRequestSchema,
);
export const ClusterPolicies = defineKind(
  "nvidia.com/v1",
  "ClusterPolicy",
  core.clusterPolicySchema,
);
export const WorkspaceTemplates = defineKind(
  "workspace.jupyter.org/v1alpha1",
  "WorkspaceTemplate",
  core.workspaceTemplateSchema,
);

export function ownedBy({ apiVersion, kind }: Kind, { metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, blockOwnerDeletion: true };
}

/** `namespace/name`, or just the name of an object that has no namespace. */
export function keyOf({ metadata }: { metadata: { name: string; namespace?: string } }): string {
  // V8 keeps a concatenation as two objects, and there is a key for every pod.
  return metadata.namespace ? [metadata.namespace, metadata.name].join("/") : metadata.name;
}

export function isDeleting({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

export function createdAtMs({ metadata }: KubeObject): number {
  return metadata.creationTimestamp === undefined ? 0 : Date.parse(metadata.creationTimestamp);
}
