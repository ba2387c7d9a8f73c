/** What nodes count for against commitments. */
import { CAPACITY_TYPE, INSTANCE_TYPE, OS, TENANCY, ZONE } from "../../api/names.ts";
import {
  offeringAt,
  typeNamed,
  type Catalog,
  type InstanceType,
  type Offering,
  type OfferingPlace,
} from "../catalog/catalog.ts";
import { memo } from "../collections.ts";
import { planOf } from "../nodes/claim-plan.ts";
import type { Arrangements } from "../nodes/nominations.ts";
import { isInstanceGone, labelsOn, poolNameOf, type Member } from "../nodes/pools.ts";
import type { Usage } from "./commitment.ts";
import { countUsages, type Usages } from "./ledger.ts";

/** Undefined if no commitment could apply. HyperPod's instances are SageMaker's, and not EC2's. */
export function usageOfOffering(
  { name, labels, capacity }: InstanceType,
  offering: Offering,
): Usage | undefined {
  const { zone, capacityType, price, listPrice = price, nodeCost = 0 } = offering;
  if (capacityType !== "on-demand" || name.startsWith("ml.")) return undefined;
  return {
    instanceType: name,
    zone,
    os: labels[OS] ?? "linux",
    tenancy: labels[TENANCY] ?? "default",
    cpus: (capacity.cpu ?? 0) / 1000,
    listPrice,
    price: price - nodeCost,
  };
}

/** Undefined too if the type is not on sale there. */
export function usageAt(type: InstanceType | undefined, place: OfferingPlace): Usage | undefined {
  const offering = offeringAt(type, place);
  return type && offering && usageOfOffering(type, offering);
}

const usages = memo<object, Usage | undefined>();

/** `catalogs` is by pool name. A claim counts as what was planned until the cloud has chosen. */
export function usageOfMember(
  member: Member,
  catalogs: ReadonlyMap<string, Catalog>,
): Usage | undefined {
  const { claim, node } = member;
  return usages(claim ?? node!, [node, catalogs], () => {
    const labels = labelsOn(member);
    const planned = claim && planOf(claim)?.offering;
    const isSpot = labels["eks.amazonaws.com/capacityType"] === "SPOT";
    const {
      [INSTANCE_TYPE]: name = planned?.instanceType,
      [ZONE]: zone = planned?.zone ?? "",
      [CAPACITY_TYPE]: capacityType = planned?.capacityType ?? (isSpot ? "spot" : "on-demand"),
    } = labels;
    // A node outside the pools uses commitments up too.
    const own = catalogs.get(poolNameOf(member) ?? "");
    const type = [...(own ? [own] : catalogs.values())]
      .map((catalog) => typeNamed(catalog, name, labels))
      .find(Boolean);
    const offering = type?.offerings.find((each) => each.capacityType === capacityType);
    if (!type || !offering || isInstanceGone(claim)) return undefined;
    return usageOfOffering(
      { ...type, labels: { ...type.labels, ...labels } },
      offeringAt(type, { zone, capacityType }) ?? { ...offering, zone },
    );
  });
}

export function usagesOf(
  members: readonly Member[],
  catalogs: ReadonlyMap<string, Catalog>,
  launches: Arrangements["launches"] = [],
): Usages {
  const planned = launches.flatMap(
    (each) => usageAt(typeNamed(catalogs.get(each.nodePool) ?? [], each.instanceType), each) ?? [],
  );
  return countUsages([
    ...members.flatMap((member) => usageOfMember(member, catalogs) ?? []),
    ...planned,
  ]);
}
