import type { Catalog, InstanceType, Offering } from "../model/catalog.ts";
import { getOrCreate } from "../model/collections.ts";
import { allows, CAPACITY_TYPE, compareText, labelValue } from "../model/labels.ts";
import { MACHINE_LABELS, ZONE, type Requirement } from "../model/labels.ts";
import { emptySet, insert, union, type Bitset } from "./bitset.ts";

export interface Listing {
  readonly type: InstanceType;
  readonly offering: Offering;
}

const indexes = new WeakMap<Catalog, OfferingIndex>();

/** A catalog's offerings, numbered so that a requirement becomes a set of numbers. */
export class OfferingIndex {
  readonly listings: Listing[] = [];
  readonly all: Bitset;
  readonly #catalog: Catalog;
  readonly #described = new Map<string, boolean>();
  readonly #byLabel = new Map<string, Map<string | undefined, Bitset>>();

  static of(catalog: Catalog): OfferingIndex {
    return getOrCreate(indexes, catalog, () => new OfferingIndex(catalog));
  }

  private constructor(catalog: Catalog) {
    this.#catalog = catalog;
    for (const type of catalog) {
      for (const offering of type.offerings) this.listings.push({ type, offering });
    }
    this.all = emptySet(this.listings.length);
    for (let number = 0; number < this.listings.length; number++) insert(this.all, number);
  }

  /** Whether the label comes with the machine, as opposed to being the pool's to choose. */
  describes(key: string): boolean {
    return getOrCreate(
      this.#described,
      key,
      () =>
        MACHINE_LABELS.has(key) || this.#catalog.some(({ labels }) => Object.hasOwn(labels, key)),
    );
  }

  meeting(requirement: Requirement): Bitset {
    let meeting = emptySet(this.listings.length);
    for (const [value, offerings] of this.byValue(requirement.key)) {
      if (allows(requirement, value)) meeting = union(meeting, offerings);
    }
    return meeting;
  }

  byValue(key: string): ReadonlyMap<string | undefined, Bitset> {
    return getOrCreate(this.#byLabel, key, () => {
      const byValue = new Map<string | undefined, Bitset>();
      let number = 0;
      for (const { labels, offerings } of this.#catalog) {
        const ofType = labelValue(labels, key);
        for (const { zone, capacityType } of offerings) {
          const value = key === ZONE ? zone : key === CAPACITY_TYPE ? capacityType : ofType;
          let set = byValue.get(value);
          if (set === undefined) byValue.set(value, (set = emptySet(this.listings.length)));
          insert(set, number++);
        }
      }
      return byValue;
    });
  }
}

/** Cheapest first. Bare metal loses ties, since it takes many minutes to boot. */
export function compareListings(a: Listing, b: Listing): number {
  return (
    a.offering.price - b.offering.price ||
    Number(a.type.name.includes(".metal")) - Number(b.type.name.includes(".metal")) ||
    compareText(a.type.name, b.type.name) ||
    compareText(a.offering.zone, b.offering.zone) ||
    compareText(a.offering.capacityType, b.offering.capacityType)
  );
}
