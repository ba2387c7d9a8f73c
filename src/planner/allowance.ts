import { plus, type Resources } from "../model/resources.ts";
import type { Pool } from "../model/snapshot.ts";
import type { Machine } from "./market.ts";

/** What a machine counts for against its pool's limits. */
export function chargeOf({ type }: Machine): Resources {
  return { ...type.capacity, nodes: 1 };
}

/** How much of each pool's limits is still unspent. */
export class Allowance {
  readonly #left: Map<Pool, Record<string, number>>;

  private constructor(left: Iterable<readonly [Pool, Resources]>) {
    this.#left = new Map(Array.from(left, ([pool, amounts]) => [pool, { ...amounts }]));
  }

  static of(pools: readonly Pool[]): Allowance {
    const limited = pools.filter(({ limits }) => Object.keys(limits).length > 0);
    return new Allowance(
      limited.map((pool) => {
        const left = Object.entries(plus(pool.limits, pool.usage, -1));
        return [pool, Object.fromEntries(left.filter(([name]) => name in pool.limits))];
      }),
    );
  }

  copy(): Allowance {
    return new Allowance(this.#left);
  }

  /** The limit that one more such machine would break. */
  exceededBy(machine: Machine): string | undefined {
    const left = this.#left.get(machine.niche.pool);
    return left && exceeded(left, chargeOf(machine));
  }

  covers(pool: Pool, charge: Resources): boolean {
    return exceeded(this.#left.get(pool) ?? {}, charge) === undefined;
  }

  /** The largest fraction of any remaining limit that the machine would take. */
  shareOf(machine: Machine): number {
    const charge = chargeOf(machine);
    const left = Object.entries(this.#left.get(machine.niche.pool) ?? {});
    return Math.max(0, ...left.map(([name, amount]) => (charge[name] ?? 0) / (amount || 1)));
  }

  /** A negative count gives machines back. */
  spend(machine: Machine, count: number): void {
    if (this.#left.has(machine.niche.pool))
      this.charge(machine.niche.pool, chargeOf(machine), count);
  }

  charge(pool: Pool, charge: Resources, times: number): void {
    const left = this.#left.get(pool) ?? {};
    for (const name in left) left[name]! -= (charge[name] ?? 0) * times;
  }
}

function exceeded(left: Resources, charge: Resources): string | undefined {
  for (const name in left) if ((charge[name] ?? 0) > left[name]!) return name;
  return undefined;
}
