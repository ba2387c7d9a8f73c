import { conditionOf, isTrue } from "../../api/conditions.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import {
  CAPACITY_TYPE,
  INSTANCE_TYPE,
  NODE_POOL,
  HANDOVER_TAINT,
  ON_DEMAND_FLOOR_ANNOTATION,
  PROVISIONER_ANNOTATION,
  PROVISIONER_NAME,
  ZONE,
} from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { classLabelOf } from "../../api/node-class.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { typeNamed, type Catalog } from "../catalog/catalog.ts";
import { getOrCreate, memo } from "../collections.ts";
import { allows, withCanonicalKeys, type Labels } from "../labels.ts";
import { DOLLARS, largest, toResources, type Resources } from "../resources.ts";
import type { Pool } from "../snapshot.ts";
import { planOf } from "./claim-plan.ts";

/** Why a static pool launches nothing for a pod. Unlike the other causes, it is no fault. */
export const IS_STATIC = "it has a fixed number of replicas";

export function toPool(
  nodePool: NodePool,
  state: Pick<Pool, "unusable" | "usage" | "backingOff" | "catalog" | "mix" | "trend" | "supplies">,
): Pool {
  const { name } = nodePool.metadata;
  const { template, weight = 0, limits, replicas } = nodePool.spec;
  const { requirements, taints = [], startupTaints = [] } = template.spec;
  const floor = nodePool.metadata.annotations?.[ON_DEMAND_FLOOR_ANNOTATION] ?? "0";
  let { unusable } = state;
  if (replicas !== undefined) unusable = IS_STATIC;
  if (isDeleting(nodePool)) unusable = "it is being deleted";
  return {
    ...state,
    name,
    unusable,
    weight,

    onDemandFloor: floor.endsWith("%")
      ? { nodes: 0, share: parseInt(floor, 10) / 100 || 0 }
      : { nodes: Number(floor) || 0, share: 0 },
    labels: poolLabels(nodePool),
    requirements: withCanonicalKeys(requirements),
    taints,
    startupTaints,
    limits: toResources(limits),
  };
}

export function poolLabels({ metadata, spec: { template } }: NodePool) {
  const { nodeClassRef } = template.spec;
  // A pool's CRD refuses the alpha label in its template.
  const provisioner = metadata.annotations?.[PROVISIONER_ANNOTATION];
  const own = {
    [NODE_POOL]: metadata.name,
    ...(provisioner && { [PROVISIONER_NAME]: provisioner }),
    [classLabelOf(nodeClassRef)]: nodeClassRef.name,
  };
  return { ...template.metadata?.labels, ...own };
}

/** A claim with its Node, or either one alone. */
export interface Member {
  readonly claim?: NodeClaim;
  readonly node?: Node;
}

export function labelOf({ claim, node }: Member, key: string): string | undefined {
  return claim?.metadata.labels?.[key] ?? node?.metadata.labels?.[key];
}

export function labelsOn({ claim, node }: Member): Labels {
  return { ...node?.metadata.labels, ...claim?.metadata.labels };
}

export function poolNameOf({ claim, node }: Member): string | undefined {
  return (claim ?? node)?.metadata.labels?.[NODE_POOL];
}

/** The brake holds back its deletion. That must not keep another node from taking its place. */
export function isDeletionDeferred(claim: NodeClaim | undefined): boolean {
  return claim !== undefined && isTrue(claim, "DeletionHeld");
}

/** Only the claim is left, so nothing runs on it and nothing is paid for it. */
export function isInstanceGone(claim: NodeClaim | undefined): boolean {
  return claim !== undefined && conditionOf(claim, "DeletionHeld")?.reason === "InstanceGone";
}

/** It is being deleted, or has been chosen for removal. */
export function isLeaving({ claim, node }: Member): boolean {
  return (
    (claim !== undefined && (isDeleting(claim) || isTrue(claim, "DisruptionReason"))) ||
    isDeletionDeferred(claim) ||
    (node !== undefined && (isDeleting(node) || isHandedOver(node)))
  );
}

export function isHandedOver({ spec }: Node): boolean {
  return spec.taints?.some(({ key }) => key === HANDOVER_TAINT) ?? false;
}

/** It was launched before its pool was given another kind of class. */
export function isLeftOver({ spec }: NodeClaim, pool: NodePool): boolean {
  return spec.nodeClassRef.kind !== pool.spec.template.spec.nodeClassRef.kind;
}

export function mixOf(members: readonly Member[]): Pool["mix"] {
  const types = members.map(
    ({ claim, node }) =>
      (claim ?? node)?.metadata.labels?.[CAPACITY_TYPE] ??
      (claim && planOf(claim)?.offering.capacityType),
  );
  return { total: members.length, steady: types.filter((type) => type !== "spot").length };
}

export interface Usage {
  /** By pool name. Nodes on their way out are left out, so that they can be replaced. */
  readonly byPool: ReadonlyMap<string, Resources>;
  /** Everything that is being paid for, with its price. */
  readonly cluster: Resources;
}

/** What counts against limits. `catalogs` is by pool name. */
export function usageOf(members: Iterable<Member>, catalogs: ReadonlyMap<string, Catalog>): Usage {
  const byPool = new Map<string, Record<string, number>>();
  const cluster: Record<string, number> = {};
  const add = (sum: Record<string, number>, capacity: Resources) => {
    for (const name in capacity) sum[name] = (sum[name] ?? 0) + capacity[name]!;
    sum.nodes = (sum.nodes ?? 0) + 1;
  };
  for (const member of members) {
    const pool = poolNameOf(member);
    if ((pool === undefined && member.claim === undefined) || isInstanceGone(member.claim))
      continue;
    const { capacity, price } = charge(member, catalogs.get(pool ?? "") ?? []);
    add(cluster, capacity);
    cluster[DOLLARS] = (cluster[DOLLARS] ?? 0) + price;
    if (pool === undefined || isLeaving(member)) continue;
    const ofPool = getOrCreate(byPool, pool, () => ({}));
    add(ofPool, capacity);
  }
  return { byPool, cluster };
}

const charges = memo<object, ReturnType<typeof chargeFor>>(2);

/** Until the cloud has chosen, a claim counts as the largest and dearest that it may become. */
export function charge(member: Member, catalog: Catalog) {
  const { claim, node } = member;
  return charges(claim ?? node!, [node, catalog.length > 0 && catalog], () =>
    chargeFor(member, catalog),
  );
}

function chargeFor(member: Member, catalog: Catalog) {
  const { claim, node } = member;
  const isLaunched = claim === undefined || claim.status?.capacity !== undefined;
  const allowing = (key: string): ((value: string) => boolean) => {
    if (isLaunched) {
      const own = labelOf(member, key) || undefined;
      return (value) => value === own;
    }
    const rules = claim.spec.requirements.filter((rule) => rule.key === key);
    return (value) => rules.every((rule) => allows(rule, value));
  };
  const isType = allowing(INSTANCE_TYPE);
  const isZone = allowing(ZONE);
  const isCapacityType = allowing(CAPACITY_TYPE);
  const types = isLaunched
    ? [typeNamed(catalog, labelOf(member, INSTANCE_TYPE), labelsOn(member)) ?? []].flat()
    : catalog;

  let capacity = largest(toResources(node?.status.capacity), toResources(claim?.status?.capacity));
  let price = 0;
  for (const type of types) {
    if (!isType(type.name)) continue;
    if (!isLaunched) capacity = largest(capacity, type.capacity);
    for (const offering of type.offerings) {
      if (isZone(offering.zone) && isCapacityType(offering.capacityType))
        price = Math.max(price, offering.price);
    }
  }
  return { capacity, price };
}
