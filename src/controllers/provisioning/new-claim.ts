import { NodePools, ownedBy } from "../../api/kinds.ts";
import {
  CAPACITY_TYPE,
  INSTANCE_TYPE,
  MIN_VALUES_RELAXED,
  NODE_POOL,
  TERMINATION_FINALIZER,
  ZONE,
} from "../../api/names.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { NewObject } from "../../kube/client.ts";
import { planAnnotation } from "../../model/claim-plan.ts";
import { canonicalKey } from "../../model/labels.ts";
import { toResourceList } from "../../model/resources.ts";
import type { PlannedNode } from "../../planner/plan.ts";

const MAX_REQUIREMENTS = 100;

export function newClaim(pool: NodePool, node: PlannedNode, suffix: string): NewObject {
  const { metadata, spec } = pool.spec.template;
  const { instanceType, zone, capacityType, options, bind } = node;
  const decided = new Map([
    [INSTANCE_TYPE, options.instanceTypes],
    [ZONE, options.zones],
    [CAPACITY_TYPE, [capacityType]],
    [NODE_POOL, [pool.metadata.name]],
  ]);
  const kept = (requirement?: { minValues?: number }) =>
    options.meetsMinValues ? requirement?.minValues : undefined;
  const ofTypes = spec.requirements.find(
    ({ key, minValues }) => minValues && canonicalKey(key) === INSTANCE_TYPE,
  );
  const requirements = [
    ...Array.from(decided, ([key, values]) => ({
      key,
      operator: "In",
      values,
      minValues: key === INSTANCE_TYPE ? kept(ofTypes) : undefined,
    })),
    ...spec.requirements
      .map((each) => ({ ...each, key: canonicalKey(each.key), minValues: kept(each) }))
      .filter(({ key }) => !decided.has(key)),
  ].slice(0, MAX_REQUIREMENTS);
  const offering = { instanceType, zone, capacityType };
  const plan = planAnnotation({ offering, bind, pods: Object.fromEntries(node.shapes) });
  return {
    metadata: {
      name: `${pool.metadata.name}-${suffix}`,
      labels: node.labels,
      annotations: {
        ...metadata?.annotations,
        ...plan,
        [MIN_VALUES_RELAXED]: String(!options.meetsMinValues),
      },
      finalizers: [TERMINATION_FINALIZER],
      ownerReferences: [ownedBy(NodePools, pool)],
    },
    spec: { ...spec, requirements, resources: { requests: toResourceList(node.requests) } },
  };
}
