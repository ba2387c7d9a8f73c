/** The objects that a simulation starts with. */
import * as kinds from "../../api/kinds.ts";
import { keyOf, type Kind } from "../../api/kinds.ts";
import { NODE_POOL } from "../../api/names.ts";
import type { KubeObject } from "../../api/schema.ts";
import { EC2NodeClasses, EC2_KINDS } from "../../cloud/ec2/class-kind.ts";
import { HyperpodNodeClasses } from "../../cloud/hyperpod/class-kind.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { workloadChanges } from "../../manifests/workloads/changes.ts";
import { hookOf } from "../../manifests/workloads/hooks.ts";
import { groupBy } from "../../model/collections.ts";
import { isWorkload, ownerOf } from "../../model/pods/pods.ts";
import { isPlaceholder } from "../../model/warm/placeholder.ts";
import { InputError } from "../../runtime/errors.ts";
import { appsOf } from "./apps.ts";
import { batchOf, isBatch } from "./batch.ts";
import { storageOf } from "./storage.ts";

const COPIED_KINDS: readonly Kind[] = [
  kinds.Namespaces,
  ...EC2_KINDS,
  kinds.NodeOverlays,
  kinds.NodePools,
  kinds.ConfigMaps,
  kinds.ClusterPolicies,
  kinds.DaemonSets,
  kinds.DisruptionBudgets,
  kinds.PodTemplates,
  kinds.WorkspaceTemplates,
];

type Named = {
  metadata: Pick<KubeObject["metadata"], "name" | "namespace" | "labels" | "annotations">;
};

export type InitialState = ReturnType<typeof initialStateOf>;

export function initialStateOf(manifests: Manifests) {
  const warnings: string[] = [];
  const fresh = (kind: Kind, objects: readonly Named[] = manifests.objects(kind)) =>
    objects.map(({ metadata: { name, namespace, labels, annotations }, ...rest }) => ({
      ...rest,
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { name, namespace, labels, annotations },
    }));
  const pools = new Map(
    manifests.objects(kinds.NodePools).map((pool) => [pool.metadata.name, pool]),
  );
  if (pools.size === 0)
    throw new InputError(
      "-f",
      "the input has no NodePool.",
      "Add one. joiner migrate makes them from node groups.",
    );
  const all = manifests.objects(kinds.Nodes);
  const nodes = all.filter(
    (node) => pools.has(node.metadata.labels?.[NODE_POOL] ?? "") && !kinds.isDeleting(node),
  );
  if (nodes.length < all.length)
    warnings.push(`Nodes that are in no NodePool are left out: ${all.length - nodes.length}.`);
  if (manifests.objects(HyperpodNodeClasses).length > 0)
    warnings.push("HyperPod's pools launch nothing in a simulation.");

  const own = new Set(nodes.map(keyOf));
  // With nodes of both sorts, what runs wholly on the others stays there.
  const isHere = (nodeNames: readonly string[]) =>
    own.size === 0 || nodeNames.length === 0 || nodeNames.some((name) => own.has(name));
  const pods = manifests
    .objects(kinds.Pods)
    .filter(
      (pod) =>
        isWorkload(pod) &&
        !isPlaceholder(pod) &&
        !kinds.isDeleting(pod) &&
        hookOf(pod) === undefined,
    );
  const ofJobs = groupBy(pods, (pod) => ownerOf(pod, kinds.Jobs.kind) !== undefined);
  const { workloads, added } = workloadChanges(manifests);
  const apps = appsOf(manifests, workloads, ofJobs.get(false) ?? []).filter(({ nodeNames }) =>
    isHere(nodeNames),
  );
  const batch = workloads.filter(
    (each) =>
      each.kind === "CronJob" ||
      (isBatch(each, manifests) && added.some(({ id }) => id === each.id)),
  );
  const jobs = batchOf(manifests, batch, ofJobs.get(true) ?? [], warnings).filter(({ nodeName }) =>
    isHere(nodeName ? [nodeName] : []),
  );
  for (const each of added)
    if (!each.isService && each.roles.length > 0 && !isBatch(each, manifests))
      warnings.push(
        `${each.kind} ${keyOf(each.entry.object)} is left out, as a simulation starts no pods for its kind.`,
      );
  if ([...apps, ...jobs].some(({ template }) => template.spec.resourceClaims?.length))
    warnings.push("Resource claims are not simulated, so their pods get no devices.");
  const storage = storageOf(manifests, [...apps, ...jobs]);
  const known = new Set(manifests.objects(EC2NodeClasses).map(keyOf));
  const missing = new Set(
    [...pools.values()]
      .map(({ spec }) => spec.template.spec.nodeClassRef.name)
      .filter((name) => !known.has(name)),
  );
  return {
    warnings,
    nodes,
    objects: [
      ...fresh(EC2NodeClasses, Array.from(missing, defaultClass)),
      ...COPIED_KINDS.flatMap((kind) => fresh(kind)),
      ...fresh(kinds.StorageClasses, storage.classes),
      ...fresh(kinds.Volumes, storage.volumes),
      ...fresh(kinds.VolumeClaims, storage.claims),
    ].filter(
      ({ kind, metadata }) =>
        kind !== "Namespace" || !["default", "kube-system"].includes(metadata.name),
    ),
    commitments: manifests.objects(kinds.Commitments),
    spare: [kinds.WarmPools, kinds.CapacityBuffers].flatMap((kind) => fresh(kind)),
    policies: manifests.policies(),
    apps,
    jobs,
  };
}

function defaultClass(name: string) {
  const terms = [{ tags: { simulated: "true" } }];
  const spec = {
    role: "simulated",
    amiSelectorTerms: [{ alias: "al2023@latest" }],
    subnetSelectorTerms: terms,
    securityGroupSelectorTerms: terms,
  };
  return { metadata: { name }, spec };
}
