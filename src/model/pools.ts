import type { Node } from "../api/core.ts";
import { isDeleting } from "../api/kinds.ts";
import { INSTANCE_TYPE, NODE_CLASS, NODE_POOL } from "../api/names.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { NodePool } from "../api/node-pool.ts";
import type { Catalog } from "./catalog.ts";
import { canonicalKey, meetsAll } from "./labels.ts";
import { largest, plus, toResources, type Resources } from "./resources.ts";
import type { Pool } from "./snapshot.ts";

export function toPool(
  nodePool: NodePool,
  state: Pick<Pool, "unusable" | "usage" | "backingOff">,
): Pool {
  const { name } = nodePool.metadata;
  const { template, weight = 0, limits, replicas } = nodePool.spec;
  const { nodeClassRef, requirements, taints = [], startupTaints = [] } = template.spec;
  let { unusable } = state;
  if (replicas !== undefined) unusable = "it has a fixed number of replicas";
  if (isDeleting(nodePool)) unusable = "it is being deleted";
  return {
    ...state,
    name,
    unusable,
    weight,
    catalog: nodeClassRef.name,
    labels: { ...template.metadata?.labels, [NODE_POOL]: name, [NODE_CLASS]: nodeClassRef.name },
    requirements: requirements.map((each) => ({ ...each, key: canonicalKey(each.key) })),
    taints,
    startupTaints,
    limits: toResources(limits),
  };
}

/** A claim with its Node, or either one alone. */
export interface Member {
  readonly claim?: NodeClaim;
  readonly node?: Node;
}

/** What counts against each pool's limits, by pool name. Nodes on their way out do not. */
export function usageByPool(
  members: Iterable<Member>,
  catalogs: ReadonlyMap<string, Catalog>,
): Map<string, Resources> {
  const usage = new Map<string, Resources>();
  for (const { claim, node } of members) {
    const object = claim ?? node;
    const pool = object?.metadata.labels?.[NODE_POOL];
    if (object === undefined || pool === undefined || isDeleting(object)) continue;
    const capacity = largest(
      toResources(node?.status.capacity),
      claim ? charge(claim, catalogs) : {},
    );
    usage.set(pool, plus(usage.get(pool) ?? {}, { ...capacity, nodes: 1 }));
  }
  return usage;
}

/** Until the cloud has chosen, a claim counts as the largest type that it may become. */
function charge({ spec, status }: NodeClaim, catalogs: ReadonlyMap<string, Catalog>): Resources {
  if (status?.capacity !== undefined) return toResources(status.capacity);
  const byName = spec.requirements.filter(({ key }) => key === INSTANCE_TYPE);
  return (catalogs.get(spec.nodeClassRef.name) ?? [])
    .filter((type) => meetsAll(type.labels, byName))
    .reduce((most: Resources, type) => largest(most, type.capacity), {});
}
