import { CAPACITY_TYPE, ZONE } from "../../api/names.ts";
import { getOrCreate, groupBy } from "../collections.ts";
import type { Labels } from "../labels.ts";
import type { Resources } from "../resources.ts";
import type { Taint } from "../taints.ts";

/** An instance type on sale in one zone, one way. */
export interface Offering {
  readonly zone: string;
  readonly capacityType: string;
  /** Dollars per hour. */
  readonly price: number;
  /** Where overlays or a pool's fixed cost have changed the price: the cloud's own, and that fixed cost. */
  readonly listPrice?: number;
  readonly nodeCost?: number;
  readonly estimated?: boolean;
  /** Those that a node gets by being bought this way, such as its reservation's id. */
  readonly labels?: Labels;
  /** The cloud knows that a launch would fail. It is still listed, for the nodes that it has. */
  readonly soldOut?: boolean;
}

/** How a node's network plugin takes addresses from the subnet. */
export interface AddressUse {
  /** Pods get theirs in blocks of this many. */
  readonly block: number;
  /** How many more it keeps ready, and the fewest that it holds. */
  readonly warm: number;
  readonly least: number;
}

export interface InstanceType {
  readonly name: string;
  readonly labels: Labels;
  readonly capacity: Resources;
  readonly allocatable: Resources;
  /** The labels that tell it from other types of the same name. A claim asks for it by them. */
  readonly pin?: Labels;
  /** Its NVIDIA cards, where sharing or MIG makes its resources say otherwise. */
  readonly cards?: number;
  /** By the resource of a device demand, the DRA drivers that must be up for it. */
  readonly deviceDrivers?: Readonly<Record<string, readonly string[]>>;
  /** Those that the cloud puts on its nodes, beside the pool's. */
  readonly taints?: readonly Taint[];
  /** It is launched only for pods that fit no type of a lower rank. Ordinary types have none. */
  readonly rank?: number;
  /** Undefined if its pods take no addresses from its subnet. */
  readonly addressUse?: AddressUse;
  readonly offerings: readonly Offering[];
}

/** What each adds to a machine's rank. Any other trouble is better than a GPU that nobody needs. */
export const RANKS = { failedToJoin: 1, shortOfAddresses: 2, specialHardware: 4 };

export const rankOf = ({ type }: { type: InstanceType }) => type.rank ?? 0;

/** Treated as immutable: indexes are cached by its identity. */
export type Catalog = readonly InstanceType[];

const byName = new WeakMap<Catalog, Map<string | undefined, InstanceType[]>>();

/** Of several types with the name, the one that `labels` pin. */
export function typeNamed(catalog: Catalog, name: string | undefined, labels: Labels = {}) {
  const named = getOrCreate(byName, catalog, () => groupBy(catalog, (type) => type.name)).get(name);
  const isPinned = ({ pin = {} }: InstanceType) =>
    Object.entries(pin).every(([key, value]) => labels[key] === value);
  return named?.find(isPinned) ?? named?.[0];
}

export interface OfferingRef {
  readonly instanceType: string;
  readonly zone: string;
  readonly capacityType: string;
}

export function offeringId({ instanceType, zone, capacityType }: OfferingRef): string {
  return `${instanceType}/${zone}/${capacityType}`;
}

/** Stands among offering ids for all of a pool's spot offerings. */
export function spotIdOf(pool: string): string {
  return `${pool}/spot`;
}

export function offeringLabels(type: InstanceType, offering: Omit<Offering, "price">): Labels {
  return {
    ...type.labels,
    ...offering.labels,
    [ZONE]: offering.zone,
    [CAPACITY_TYPE]: offering.capacityType,
  };
}

export interface OfferingPlace {
  readonly zone?: string;
  readonly capacityType?: string;
}

export function offeringAt(
  type: InstanceType | undefined,
  { zone, capacityType }: OfferingPlace,
): Offering | undefined {
  return type?.offerings.find((each) => each.zone === zone && each.capacityType === capacityType);
}
