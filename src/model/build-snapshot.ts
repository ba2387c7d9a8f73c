import type { Node } from "../api/core.ts";
import { keyOf } from "../api/kinds.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { NodePool } from "../api/node-pool.ts";
import type { Pod } from "../api/pod.ts";
import { offeringLabels, type Catalog } from "./catalog.ts";
import { planOf } from "./claim-plan.ts";
import { getOrCreate } from "./collections.ts";
import { hostAsExpected, hostAsItIs, type Expectation } from "./hosts.ts";
import type { PodShape } from "./pod-shape.ts";
import { shapeOf } from "./pods.ts";
import { toPool, usageByPool, type Member } from "./pools.ts";
import type { Host, PodClass, Snapshot } from "./snapshot.ts";

/** A cluster's resources, whether they came from watches or from files. */
export interface Cluster
  extends
    Pick<Snapshot, "catalogs" | "soldOut" | "daemons" | "pending" | "namespaces" | "binding">,
    Omit<Expectation, "planned"> {
  readonly nodePools: readonly NodePool[];
  readonly claims: readonly NodeClaim[];
  readonly nodes: readonly Node[];
  podsOn(nodeName: string): readonly Pod[];
  whyUnusable(pool: NodePool): string | undefined;
  backingOff(pool: NodePool): ReadonlySet<string>;
}

export function buildSnapshot(cluster: Cluster): Snapshot {
  const { catalogs, soldOut, daemons, pending, namespaces, binding } = cluster;
  const members = pairUp(cluster.claims, cluster.nodes);
  const usage = usageByPool(members, catalogs);
  const pools = cluster.nodePools.map((pool) =>
    toPool(pool, {
      unusable: cluster.whyUnusable(pool),
      usage: usage.get(pool.metadata.name) ?? {},
      backingOff: cluster.backingOff(pool),
    }),
  );
  const hosts = members.flatMap(({ claim, node }): Host | [] => {
    const pods = node === undefined ? [] : cluster.podsOn(node.metadata.name);
    if (claim === undefined) return node === undefined ? [] : hostAsItIs({ node, pods, daemons });
    const planned = plannedMachine(claim, catalogs);
    return hostAsExpected({ claim, node, pods, daemons }, { ...cluster, planned });
  });
  return { pools, catalogs, soldOut, daemons, hosts, pending, namespaces, binding };
}

/** Matches by provider ID, never by name: a new instance can reuse a dead node's name. */
function pairUp(claims: readonly NodeClaim[], nodes: readonly Node[]): Member[] {
  const byProviderId = new Map(nodes.map((node) => [node.spec.providerID, node]));
  const claimed = claims.map((claim) => {
    const providerId = claim.status?.providerID;
    return { claim, node: providerId ? byProviderId.get(providerId) : undefined };
  });
  const paired = new Set(claimed.map(({ node }) => node));
  return [...claimed, ...nodes.filter((node) => !paired.has(node)).map((node) => ({ node }))];
}

function plannedMachine(claim: NodeClaim, catalogs: ReadonlyMap<string, Catalog>) {
  const offering = claim.status?.providerID ? undefined : planOf(claim)?.offering;
  if (offering === undefined) return undefined;
  const catalog = catalogs.get(claim.spec.nodeClassRef.name);
  const type = catalog?.find(({ name }) => name === offering.instanceType);
  return type && { labels: offeringLabels(type, offering), allocatable: type.allocatable };
}

export function classesOfPods(pods: Iterable<Pod>): PodClass[] {
  return mergeClasses(Array.from(pods, (pod) => ({ shape: shapeOf(pod), pods: [keyOf(pod)] })));
}

export function mergeClasses(classes: Iterable<PodClass>): PodClass[] {
  const byKey = new Map<string, { shape: PodShape; pods: string[] }>();
  for (const { shape, pods } of classes) {
    const merged = getOrCreate(byKey, shape.key, () => ({ shape, pods: [] }));
    for (const pod of pods) merged.pods.push(pod);
  }
  return [...byKey.values()];
}
