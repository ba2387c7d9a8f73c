import { hash } from "node:crypto";
import { REGION, ZONE } from "../api/names.ts";
import type { LabelSelector, PodAffinityTerm, PodSpec, PodTemplate } from "../api/pod.ts";
import {
  labelValue,
  NODE_NAME,
  requireLabels,
  selectorRequirements,
  sortedEntries,
  type Labels,
  type NodeTerms,
  type Requirement,
} from "./labels.ts";
import { isSidecar, podRequests } from "./pod-requests.ts";
import type { Resources } from "./resources.ts";
import type { Toleration } from "./taints.ts";

export interface PodSelector {
  /** Undefined selects no pod; an empty list selects all. */
  readonly labels: readonly Requirement[] | undefined;
  readonly namespaces: readonly string[];
  /** Namespaces with these labels are selected as well. */
  readonly namespaceLabels?: readonly Requirement[];
}

export interface PodTerm {
  readonly topologyKey: string;
  readonly selector: PodSelector;
}

export interface Spread extends PodTerm {
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly honorsNodeAffinity: boolean;
  readonly honorsTaints: boolean;
}

export interface HostPort {
  /** Such as `80/TCP`. */
  readonly port: string;
  /** Undefined for every address. */
  readonly ip: string | undefined;
}

export type UnsupportedRule = "volumes" | "resourceClaims" | "schedulingGates";

/** All that matters about a pod for placing it. Pods with the same key are interchangeable. */
export interface PodShape {
  readonly key: string;
  readonly namespace: string;
  readonly labels: Labels;
  readonly priority: number;
  readonly requests: Resources;
  readonly nodeTerms: NodeTerms;
  readonly tolerations: readonly Toleration[];
  readonly spreads: readonly Spread[];
  readonly affinity: readonly PodTerm[];
  readonly antiAffinity: readonly PodTerm[];
  readonly hostPorts: readonly HostPort[];
  /** A hard rule that the planner does not model. Such a pod is reported and never placed. */
  readonly unsupported: UnsupportedRule | undefined;
  /** False when a preference, another scheduler, a gang or a queue has a say in where it goes. */
  readonly bindable: boolean;
}

export function podShape(namespace: string, { metadata, spec }: PodTemplate): PodShape {
  const labels = metadata?.labels ?? {};
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const toTerms = (terms: PodAffinityTerm[] = []) =>
    terms.map((term) => podTerm(namespace, labels, term));
  const unsupported = unsupportedRule(spec);
  const rules = {
    namespace,
    priority: spec.priority ?? 0,
    nodeTerms: nodeTerms(spec),
    tolerations: spec.tolerations ?? [],
    spreads: spreads(namespace, labels, spec),
    affinity: toTerms(podAffinity?.requiredDuringSchedulingIgnoredDuringExecution),
    antiAffinity: toTerms(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution),
    hostPorts: hostPorts(spec),
    unsupported,
    bindable: !unsupported && !hasPreferences(spec) && !isPlacedByOthers({ metadata, spec }),
  };
  const requests = podRequests(spec);
  // The API server may copy these two from the node on binding, and the key must survive that.
  const ownLabels = sortedEntries(labels).filter(([name]) => name !== ZONE && name !== REGION);
  const identity = JSON.stringify([rules, sortedEntries(requests), ownLabels]);
  return { key: hash("sha256", identity).slice(0, 16), labels, requests, ...rules };
}

function nodeTerms({ nodeSelector, affinity }: PodSpec): NodeTerms {
  const selected = requireLabels(nodeSelector);
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  if (required === undefined) return [selected];
  return required.nodeSelectorTerms
    .map(({ matchExpressions = [], matchFields = [] }) => [
      ...matchExpressions,
      ...matchFields.map((field) => ({ ...field, key: NODE_NAME })),
    ])
    .filter((term) => term.length > 0) // an empty term matches no node
    .map((term) => [...selected, ...term]);
}

function selectedLabels(
  own: Labels,
  rule: { labelSelector?: LabelSelector; matchLabelKeys?: string[]; mismatchLabelKeys?: string[] },
): Requirement[] | undefined {
  if (rule.labelSelector === undefined) return undefined;
  const compare = (operator: "In" | "NotIn", keys: string[] = []) =>
    keys.flatMap((key) => {
      const value = labelValue(own, key);
      return value === undefined ? [] : { key, operator, values: [value] };
    });
  return [
    ...selectorRequirements(rule.labelSelector),
    ...compare("In", rule.matchLabelKeys),
    ...compare("NotIn", rule.mismatchLabelKeys),
  ];
}

function podTerm(namespace: string, own: Labels, term: PodAffinityTerm): PodTerm {
  const { topologyKey, namespaces = [], namespaceSelector } = term;
  return {
    topologyKey,
    selector: {
      labels: selectedLabels(own, term),
      namespaces: namespaces.length === 0 && !namespaceSelector ? [namespace] : namespaces,
      namespaceLabels: namespaceSelector && selectorRequirements(namespaceSelector),
    },
  };
}

function spreads(namespace: string, own: Labels, spec: PodSpec): Spread[] {
  return (spec.topologySpreadConstraints ?? [])
    .filter((rule) => rule.whenUnsatisfiable === "DoNotSchedule")
    .map((rule) => ({
      topologyKey: rule.topologyKey,
      selector: { labels: selectedLabels(own, rule), namespaces: [namespace] },
      maxSkew: rule.maxSkew,
      minDomains: rule.minDomains ?? 1,
      honorsNodeAffinity: rule.nodeAffinityPolicy !== "Ignore",
      honorsTaints: rule.nodeTaintsPolicy === "Honor",
    }));
}

function hostPorts({ containers, initContainers = [], hostNetwork }: PodSpec): HostPort[] {
  return [...containers, ...initContainers.filter(isSidecar)]
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ hostPort, containerPort, hostIP, protocol }) => {
      const number = hostPort || (hostNetwork && containerPort);
      if (!number) return [];
      const ip = hostIP === "0.0.0.0" ? undefined : hostIP || undefined;
      return { port: `${number}/${protocol || "TCP"}`, ip };
    });
}

function unsupportedRule(spec: PodSpec): UnsupportedRule | undefined {
  if (spec.schedulingGates?.length) return "schedulingGates";
  if (spec.resourceClaims?.length) return "resourceClaims";
  const attaches = spec.volumes?.some(
    (volume) => volume.persistentVolumeClaim ?? volume.ephemeral ?? volume.awsElasticBlockStore,
  );
  return attaches ? "volumes" : undefined;
}

function hasPreferences({ affinity = {}, topologySpreadConstraints = [] }: PodSpec): boolean {
  return (
    Object.values(affinity).some(
      (kind) => kind?.preferredDuringSchedulingIgnoredDuringExecution?.length,
    ) || topologySpreadConstraints.some((rule) => rule.whenUnsatisfiable === "ScheduleAnyway")
  );
}

const GANG_OR_QUEUE =
  /^(kueue\.x-k8s\.io|[^/]*scheduling\.(x-k8s\.io|sigs\.k8s\.io|k8s\.io)|[^/]*volcano\.sh|yunikorn\.apache\.org|[^/]*koordinator\.sh)\//;

function isPlacedByOthers({ metadata, spec }: PodTemplate): boolean {
  return (
    (spec.schedulerName || "default-scheduler") !== "default-scheduler" ||
    spec.workloadRef !== undefined ||
    Object.keys({ ...metadata?.labels, ...metadata?.annotations }).some((key) =>
      GANG_OR_QUEUE.test(key),
    )
  );
}
