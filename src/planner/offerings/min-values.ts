import type { InstanceType } from "../../model/catalog/catalog.ts";
import { allows, CAPACITY_TYPE, labelValue, ZONE } from "../../model/labels.ts";
import type { Pool } from "../../model/snapshot.ts";

export function hasMinValues(pool: Pool): boolean {
  return pool.requirements.some(({ minValues = 0 }) => minValues > 0);
}

/** Counts how many values of each key with `minValues` a set of instance types spans. */
export class Variety {
  readonly #pool: Pool;
  readonly #keys: { key: string; wanted: number; seen: Set<string> }[];

  constructor(pool: Pool) {
    this.#pool = pool;
    this.#keys = pool.requirements.flatMap(({ key, minValues }) =>
      minValues === undefined ? [] : { key, wanted: minValues, seen: new Set<string>() },
    );
  }

  /** The first key that is still short. */
  get unmet(): { key: string; wanted: number; found: number } | undefined {
    const short = this.#keys.find(({ wanted, seen }) => seen.size < wanted);
    return short && { key: short.key, wanted: short.wanted, found: short.seen.size };
  }

  /** How many more types it could take to meet them all. */
  get deficit(): number {
    return this.#keys.reduce((sum, { wanted, seen }) => sum + Math.max(0, wanted - seen.size), 0);
  }

  wants(type: InstanceType): boolean {
    return this.#keys.some(
      ({ key, wanted, seen }) =>
        seen.size < wanted && this.#valuesOf(type, key).some((each) => !seen.has(each)),
    );
  }

  add(type: InstanceType): void {
    for (const { key, seen } of this.#keys)
      for (const value of this.#valuesOf(type, key)) seen.add(value);
  }

  #valuesOf({ labels, offerings }: InstanceType, key: string): string[] {
    const own = this.#pool.requirements.filter((each) => each.key === key);
    const ofOfferings = key === ZONE || key === CAPACITY_TYPE;
    const values = ofOfferings
      ? offerings.map(({ zone, capacityType }) => (key === ZONE ? zone : capacityType))
      : // A label that is the pool's to choose can take any of its values on any type.
        [
          labelValue(labels, key) ??
            own.flatMap(({ operator, values: listed = [] }) => (operator === "In" ? listed : [])),
        ].flat();
    return values.filter((value) => own.every((each) => allows(each, value)));
  }
}
