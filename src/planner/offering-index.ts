import type { Catalog, InstanceType, Offering } from "../model/catalog.ts";
import { getOrCreate } from "../model/collections.ts";
import { allows, CAPACITY_TYPE, compareText, labelValue } from "../model/labels.ts";
import { MACHINE_LABELS, ZONE, type Requirement } from "../model/labels.ts";
import { emptySet, insert, insertAll, insertRange, type Bitset } from "./bitset.ts";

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
    catalog.forEach((type) =>
      type.offerings.forEach((offering) => this.listings.push({ type, offering })),
    );
    this.all = emptySet(this.listings.length);
    insertRange(this.all, 0, this.listings.length);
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
    const meeting = emptySet(this.listings.length);
    for (const [value, offerings] of this.byValue(requirement.key)) {
      if (allows(requirement, value)) insertAll(meeting, offerings);
    }
    return meeting;
  }

  byValue(key: string): ReadonlyMap<string | undefined, Bitset> {
    return getOrCreate(this.#byLabel, key, () => {
      const byValue = new Map<string | undefined, Bitset>();
      const setFor = (value: string | undefined) => {
        let set = byValue.get(value);
        if (set === undefined) byValue.set(value, (set = emptySet(this.listings.length)));
        return set;
      };
      if (key === ZONE || key === CAPACITY_TYPE) {
        const field = key === ZONE ? "zone" : "capacityType";
        this.listings.forEach(({ offering }, number) => insert(setFor(offering[field]), number));
        return byValue;
      }
      let first = 0;
      this.#catalog.forEach(({ labels, offerings }) => {
        insertRange(setFor(labelValue(labels, key)), first, (first += offerings.length));
      });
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
