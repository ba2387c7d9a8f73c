import { hash } from "node:crypto";
import type {
  LabelSelector,
  PodAffinityTerm,
  PodSpec,
  PodTemplate,
} from "../../api/kubernetes/pod.ts";
import { EFA, PLACEMENT_GROUP_ID, REGION, WARMING, ZONE } from "../../api/names.ts";
import type { DeviceDemand } from "../devices/demand.ts";
import {
  bothOf,
  canonicalKey,
  labelValue,
  RATIONED,
  requireLabels,
  selectorRequirements,
  selectorTerms,
  sortedEntries,
  type Labels,
  type NodeTerms,
  type Requirement,
} from "../labels.ts";
import type { Resources } from "../resources.ts";
import type { Toleration } from "../taints.ts";
import { jobOf, type JobMetadata } from "./gangs.ts";
import { isSidecar, podRequests, takenInBulk } from "./pod-requests.ts";
import { findSuspectQuantity, type SuspectQuantity } from "./suspect-quantities.ts";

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
  /** A preference that is being tried as a rule. It binds its own pod and no other. */
  readonly soft?: boolean;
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

/** Why no node at all would help a pod. */
export type Obstacle =
  | { readonly code: "UnsupportedRule"; readonly rule: "resourceClaims" | "schedulingGates" }
  | {
      readonly code: "VolumeUnusable";
      readonly claim: string;
      readonly cause:
        "missing" | "lost" | "noVolume" | "noClass" | "immediate" | "noProvisioner" | "inUse";
    }
  | {
      readonly code: "ResourceClaimUnusable";
      readonly claim: string;
      readonly cause: "missing" | "noClass" | "selector";
      readonly detail?: string;
    };

/** A volume that several pods use. It takes one attachment of `resource` on each of their nodes. */
export interface SharedVolume {
  readonly id: string;
  readonly resource: string;
}

/** Pods with the same one must share a domain. kube-scheduler need not know of that. */
export interface Together {
  readonly cause: "volume" | "claim" | "job";
  /** The `namespace/name` of the claim or job. */
  readonly id: string;
  readonly topologyKey: string;
}

export type Preference =
  | { readonly kind: "podAffinity" | "podAntiAffinity"; readonly term: PodTerm }
  | { readonly kind: "nodeAffinity"; readonly terms: NodeTerms }
  | { readonly kind: "spread"; readonly spread: Spread }
  | { readonly kind: "taints" };

/** All that matters about a pod for placing it. Pods with the same key are interchangeable. */
export interface PodClass {
  readonly key: string;
  /** The key before preferences were turned into rules, if they were. */
  readonly originalKey?: string;
  /** Such as `shop/Deployment/web`, for a replica of a service. It is no part of the key. */
  readonly workload: string | undefined;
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
  /** Its own selector and node affinity, before volumes or preferences narrow `nodeTerms`. */
  readonly ownTerms: NodeTerms;
  readonly sharedVolumes: readonly SharedVolume[];
  readonly together: readonly Together[];
  /** The training job whose pods get nodes all together or not at all. */
  readonly gang: string | undefined;
  readonly devices: readonly DeviceDemand[];
  /** In the order in which they are given up. */
  readonly preferences: readonly Preference[];
  readonly avoidsPreferNoSchedule: boolean;
  readonly obstacle: Obstacle | undefined;
  readonly suspect: SuspectQuantity | undefined;
  /** False when a volume, another scheduler, a gang or a queue has a say in where it goes. */
  readonly bindable: boolean;
}

/** These come or go once a pod is bound, and its key must survive that. */
const PASSING_LABELS: ReadonlySet<string> = new Set([ZONE, REGION, WARMING]);

const NONE: readonly never[] = [];

export function toPodClass(
  namespace: string,
  { metadata, spec }: PodTemplate & { readonly metadata?: JobMetadata },
  workload?: string,
): PodClass {
  const labels = metadata?.labels ?? {};
  const { podAffinity, podAntiAffinity } = spec.affinity ?? {};
  const toTerms = (terms: PodAffinityTerm[] = []) =>
    terms.map((term) => podTerm(namespace, labels, term));
  const obstacle = unsupportedRule(spec);
  const ownTerms = nodeTermsOf(spec);
  const unrationed = takenInBulk(spec).map((name): Requirement => ({
    key: RATIONED + name,
    operator: "DoesNotExist",
  }));
  const nodeTerms = unrationed.length > 0 ? bothOf(ownTerms, [unrationed]) : ownTerms;
  const { priority = 0, tolerations = [] } = spec;
  const spreads = spreadsOf(namespace, labels, spec, "DoNotSchedule");
  const affinity = toTerms(podAffinity?.requiredDuringSchedulingIgnoredDuringExecution);
  const antiAffinity = toTerms(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution);
  const hostPorts = hostPortsOf(spec);
  const preferences = preferencesOf(namespace, labels, spec);
  const suspect = findSuspectQuantity(spec);
  const bindable = !obstacle && !isPlacedByOthers({ metadata, spec });
  const requests = podRequests(spec);
  // Whoever spreads a job over zones has another use for EFA.
  const isSpread = () =>
    [...spreads, ...antiAffinity].some(({ topologyKey }) => canonicalKey(topologyKey) === ZONE);
  const gang = requests[EFA] && !isSpread() ? jobOf(namespace, metadata ?? {}) : undefined;
  const ownLabels = sortedEntries(labels).filter(([name]) => !PASSING_LABELS.has(name));
  // NodeClaims store this key, so the names and the order of what goes into it are fixed.
  const key = digest([
    {
      namespace,
      priority,
      nodeTerms,
      tolerations,
      spreads,
      affinity,
      antiAffinity,
      hostPorts,
      preferences,
      obstacle,
      slip: suspect,
      bindable,
      gang,
    },
    sortedEntries(requests),
    ownLabels,
  ]);
  return {
    key,
    workload,
    labels,
    requests,
    ownTerms,
    sharedVolumes: NONE,
    // EFA traffic does not cross zones.
    together: gang
      ? [ZONE, PLACEMENT_GROUP_ID].map((topologyKey) => ({ cause: "job", id: gang, topologyKey }))
      : NONE,
    gang,
    devices: NONE,
    avoidsPreferNoSchedule: false,
    namespace,
    priority,
    nodeTerms,
    tolerations,
    spreads,
    affinity,
    antiAffinity,
    hostPorts,
    preferences,
    obstacle,
    suspect,
    bindable,
  };
}

/** A pod class with other demands, and a key of its own. kube-scheduler has the last word on it. */
export function derive(podClass: PodClass, changes: Partial<PodClass>): PodClass {
  return { ...podClass, bindable: false, ...changes, key: digest([podClass.key, changes]) };
}

export function digest(identity: unknown): string {
  return hash("sha256", JSON.stringify(identity)).slice(0, 16);
}

export function nodeTermsOf({ nodeSelector, affinity }: PodSpec): NodeTerms {
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const selected = [requireLabels(nodeSelector)];
  return required ? bothOf(selected, selectorTerms(required)) : selected;
}

function preferencesOf(namespace: string, own: Labels, spec: PodSpec): Preference[] {
  if (!spec.affinity && !spec.topologySpreadConstraints) return [];
  const { nodeAffinity, ...ofPods } = spec.affinity ?? {};
  const lightestFirst = <T extends { weight: number }>(terms: T[] = []) =>
    terms.toSorted((a, b) => a.weight - b.weight);
  const between = (["podAffinity", "podAntiAffinity"] as const).flatMap((kind) =>
    lightestFirst(ofPods[kind]?.preferredDuringSchedulingIgnoredDuringExecution).map(
      ({ podAffinityTerm }) => ({
        kind,
        term: { ...podTerm(namespace, own, podAffinityTerm), soft: true },
      }),
    ),
  );
  // Node preferences are alternatives, tried from the heaviest down.
  const nodes = lightestFirst(nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution)
    .toReversed()
    .map(({ preference }) => ({
      kind: "nodeAffinity" as const,
      terms: selectorTerms({ nodeSelectorTerms: [preference] }),
    }));
  const spread = spreadsOf(namespace, own, spec, "ScheduleAnyway").map((each) => ({
    kind: "spread" as const,
    spread: { ...each, soft: true },
  }));
  return [...between, ...nodes, ...spread];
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

function spreadsOf(namespace: string, own: Labels, spec: PodSpec, when: string): Spread[] {
  return (spec.topologySpreadConstraints ?? [])
    .filter((rule) => rule.whenUnsatisfiable === when)
    .map((rule) => ({
      topologyKey: rule.topologyKey,
      selector: { labels: selectedLabels(own, rule), namespaces: [namespace] },
      maxSkew: rule.maxSkew,
      minDomains: rule.minDomains ?? 1,
      honorsNodeAffinity: rule.nodeAffinityPolicy !== "Ignore",
      honorsTaints: rule.nodeTaintsPolicy === "Honor",
    }));
}

function hostPortsOf({ containers, initContainers = [], hostNetwork }: PodSpec): HostPort[] {
  return [...containers, ...initContainers.filter(isSidecar)]
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ hostPort, containerPort, hostIP, protocol }) => {
      const number = hostPort || (hostNetwork && containerPort);
      if (!number) return [];
      const ip = hostIP === "0.0.0.0" ? undefined : hostIP || undefined;
      return { port: `${number}/${protocol || "TCP"}`, ip };
    });
}

/** Resource claims are one until they have been looked up. */
function unsupportedRule(spec: PodSpec): Obstacle | undefined {
  if (spec.schedulingGates?.length) return { code: "UnsupportedRule", rule: "schedulingGates" };
  return spec.resourceClaims?.length
    ? { code: "UnsupportedRule", rule: "resourceClaims" }
    : undefined;
}

const GANG_OR_QUEUE =
  /^(kueue\.x-k8s\.io|[^/]*scheduling\.(x-k8s\.io|sigs\.k8s\.io|k8s\.io)|[^/]*volcano\.sh|yunikorn\.apache\.org|[^/]*koordinator\.sh)\//;

function isPlacedByOthers({ metadata, spec }: PodTemplate): boolean {
  return (
    (spec.schedulerName || "default-scheduler") !== "default-scheduler" ||
    (spec.workloadRef ?? spec.schedulingGroup) !== undefined ||
    Object.keys({ ...metadata?.labels, ...metadata?.annotations }).some((key) =>
      GANG_OR_QUEUE.test(key),
    )
  );
}
