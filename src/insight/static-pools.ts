/** The nodes that pools with `replicas` are short of. They are launched whether or not a pod needs them. */
import { isDeleting } from "../api/kinds.ts";
import type { Planner } from "../controllers/planning/planner-thread.ts";
import type { Note } from "../model/notes.ts";
import { buildSnapshot, type Cluster } from "../model/build-snapshot.ts";
import { sumOf } from "../model/collections.ts";
import { planAnnotation } from "../model/nodes/claim-plan.ts";
import { isLeaving, poolNameOf } from "../model/nodes/pools.ts";
import { toPodClass } from "../model/pods/pod-class.ts";
import { plus, toResources } from "../model/resources.ts";
import { explain, type Plan, type PlannedNode } from "../planner/index.ts";

/** A plan lists each node. */
const MOST_NODES = 10_000;

const ANY_NODE = toPodClass("", {
  spec: { containers: [{}], tolerations: [{ operator: "Exists" }] },
});

export async function staticLaunches(
  cluster: Cluster,
  planner: Planner,
  notes: Note[],
): Promise<PlannedNode[]> {
  const launches: PlannedNode[] = [];
  for (const pool of cluster.nodePools) {
    const { replicas, ...spec } = pool.spec;
    if (replicas === undefined || isDeleting(pool)) continue;
    const { name } = pool.metadata;
    const note = (code: Note["code"], message: string) =>
      notes.push({ code, object: `NodePool ${name}`, pods: [], message });
    const own = cluster.members.filter((each) => poolNameOf(each) === name);
    const remaining = own.filter((each) => !isLeaving(each)).length;
    const missing = Math.min(
      replicas - remaining,
      (toResources(spec.limits).nodes ?? Infinity) - own.length,
    );
    if (remaining > replicas)
      note(
        "NotPlanned",
        `It has ${remaining} nodes and wants ${replicas}. The plan does not show which would go.`,
      );
    if (missing <= 0) continue;

    const asDynamic = { ...pool, spec: { ...spec, limits: undefined } };
    const pending = [{ podClass: ANY_NODE, pods: [name] }];
    const {
      nodes: [node],
      unschedulable: [refused],
    } = await planner.plan(
      buildSnapshot({
        ...cluster,
        policy: { ...cluster.policy, ignoresCommitments: true },
        nodePools: [asDynamic],
        members: [],
        pending,
      }),
    );
    if (node === undefined || missing > MOST_NODES) {
      note(
        "NotPlanned",
        refused?.reasons.map(explain).join(" ") ??
          `It lacks more than ${MOST_NODES} nodes. Check spec.replicas.`,
      );
      continue;
    }
    const { zones } = node.options;
    for (let index = 0; index < missing; index++) {
      const zone = zones[index % zones.length] ?? node.zone;
      launches.push({
        ...node,
        name: `${name}-new-${index + 1}`,
        zone,
        pods: [],
        podClasses: new Map(),
        requests: plus(node.requests, { pods: -1 }),
      });
    }
    note(
      "Assumed",
      `For its ${replicas} replicas, the cheapest type that it allows is planned. The cloud makes the choice, and it takes the feature gate StaticCapacity.`,
    );
  }
  return launches;
}

/** The cluster with claims for those nodes, so that pending pods can be planned for them. */
export function withLaunches<T extends Cluster>(cluster: T, launches: readonly PlannedNode[]): T {
  const claims = launches.map(({ name, nodePool, labels, instanceType, zone, capacityType }) => ({
    metadata: {
      name,
      uid: "",
      labels,
      annotations: planAnnotation({
        offering: { instanceType, zone, capacityType },
        bind: false,
        pods: {},
      }),
    },
    spec: cluster.nodePools.find(({ metadata }) => metadata.name === nodePool)!.spec.template.spec,
  }));
  return {
    ...cluster,
    members: [...cluster.members, ...claims.map((claim) => ({ claim, pods: [] }))],
  };
}

/** Turns those nodes from existing ones into launches. */
export function withStaticNodes(
  plan: Plan,
  launches: readonly PlannedNode[],
  { pending }: Cluster,
): Plan {
  if (launches.length === 0) return plan;
  const requestsOf = new Map(pending.map(({ podClass }) => [podClass.key, podClass.requests]));
  const placed = new Map(plan.existingNodes.map((node) => [node.name, node]));
  const nodes = launches.map((node) => {
    const { pods, podClasses } = placed.get(node.name) ?? node;
    placed.delete(node.name);
    const requests = [...podClasses].reduce(
      (sum, [key, count]) => plus(sum, requestsOf.get(key) ?? {}, count),
      node.requests,
    );
    return { ...node, pods, podClasses, requests };
  });
  const cost = sumOf(nodes, ({ pricePerHour }) => pricePerHour);
  return {
    ...plan,
    nodes: [...nodes, ...plan.nodes],
    existingNodes: [...placed.values()],
    listCostPerHour: plan.listCostPerHour + cost,
    costPerHour: plan.costPerHour + cost,
    lowerBoundPerHour: plan.lowerBoundPerHour + cost,
  };
}
