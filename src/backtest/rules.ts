/** The scheduling rules of a workload that ran: from the input if it is there, or else from where it ran. */
import { z } from "zod";
import * as kinds from "../api/kinds.ts";
import { jobRetriesSchema } from "../api/kubernetes/core.ts";
import type { PodTemplate, Toleration } from "../api/kubernetes/pod.ts";
import { ARCH, CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, POD_TEMPLATE_HASH } from "../api/names.ts";
import type { NodePool } from "../api/node-pool.ts";
import { withUsedAnnotations } from "../api/annotations.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { workloadsIn } from "../manifests/workloads/workloads.ts";
import {
  guessedWorkload,
  idOf,
  type History,
  type PastNode,
  type PastWorkload,
} from "../simulation/replay/history.ts";
import type { Prices } from "./prices.ts";

const cronJob = z.object({
  spec: z.object({ jobTemplate: z.object({ spec: jobRetriesSchema.shape.spec }) }),
});

/** Gives each workload the template that the input has for it, or for one of its Jobs or pods. */
export function withTemplates(history: History, manifests: Manifests): History {
  const found = new Map<string, Pick<PastWorkload, "template" | "backoffLimit">>();
  function add(
    namespace = "default",
    kind: string,
    name: string,
    { metadata, spec }: PodTemplate,
    backoffLimit?: number,
  ) {
    const { [POD_TEMPLATE_HASH]: _hash, ...labels } = metadata?.labels ?? {};
    const template = withUsedAnnotations({
      metadata: { labels, annotations: metadata?.annotations },
      spec: { ...spec, nodeName: undefined },
    });
    for (const named of [{ kind, name }, guessedWorkload(kind, name)])
      found.set(idOf({ ...named, namespace }), { template, backoffLimit });
  }
  for (const pod of manifests.objects(kinds.Pods)) {
    const { namespace, name, ownerReferences: [owner] = [] } = pod.metadata;
    // A daemon's pod is pinned to its node.
    if (owner?.kind !== kinds.DaemonSets.kind)
      add(namespace, owner?.kind ?? kinds.Pods.kind, owner?.name ?? name, pod);
  }
  for (const { metadata, spec } of manifests.objects(kinds.Jobs))
    add(metadata.namespace, kinds.Jobs.kind, metadata.name, spec.template, spec.backoffLimit);
  for (const {
    kind,
    entry,
    roles: [role, other],
  } of workloadsIn(manifests)) {
    const { namespace, name } = entry.object.metadata;
    const { spec } = cronJob.safeParse(entry.object).data?.spec.jobTemplate ?? {};
    if (role && !other && kind !== kinds.Jobs.kind)
      add(namespace, kind, name, role.template, spec?.backoffLimit);
  }
  const workloads = history.workloads.map((each) => ({ ...each, ...found.get(idOf(each)) }));
  return { ...history, workloads };
}

/** It keeps to the pools, architectures and capacity types that it ran on, so that no saving rests on a guess. */
export function templateFromNodes(
  name: string,
  nodes: readonly PastNode[],
  pools: readonly NodePool[],
  prices: Prices,
): PodTemplate {
  const tolerations = pools
    .filter(({ metadata }) => nodes.some(({ nodePool }) => nodePool === metadata.name))
    .flatMap(({ spec }) => spec.template.spec.taints ?? [])
    .map(({ key }) => ({ key, operator: "Exists" as const }));
  return templateWith(name, tolerations, {
    [NODE_POOL]: nodes.map(({ nodePool }) => nodePool),
    [ARCH]: nodes.map((node) => prices(node)?.type.labels[ARCH]),
    [CAPACITY_TYPE]: nodes.some(({ capacityType }) => capacityType === "spot") ? [] : ["on-demand"],
  });
}

/** One that ran on only some nodes of its pools is taken to have chosen them by their type. */
export function daemonTemplate(name: string, nodes: readonly PastNode[], isOnAll: boolean) {
  return templateWith(name, [{ operator: "Exists" }], {
    [NODE_POOL]: nodes.map(({ nodePool }) => nodePool),
    [INSTANCE_TYPE]: isOnAll ? [] : nodes.map(({ instanceType }) => instanceType),
  });
}

function templateWith(
  name: string,
  tolerations: Toleration[],
  allowed: Record<string, (string | undefined)[]>,
): PodTemplate {
  const matchExpressions = Object.entries(allowed).flatMap(([key, given]) => {
    const values = [...new Set(given)].filter((each) => each !== undefined);
    return values.length > 0 ? { key, operator: "In" as const, values } : [];
  });
  const required = { nodeSelectorTerms: [{ matchExpressions }] };
  return {
    metadata: { labels: { app: name } },
    spec: {
      containers: [{ name: "main", image: name }],
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
      tolerations,
    },
  };
}
