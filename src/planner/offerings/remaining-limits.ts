import { rankOf, RANKS } from "../../model/catalog/catalog.ts";
import type { Supply } from "../../model/catalog/supply.ts";
import { distinctBy, onceEach } from "../../model/collections.ts";
import { Ledger } from "../../model/commitments/ledger.ts";
import type { Committed } from "../../model/commitments/committed.ts";
import { DOLLARS, type Resources } from "../../model/resources.ts";
import type { Pool, Snapshot } from "../../model/snapshot.ts";
import type { Machine } from "./market.ts";
import { Draws } from "./supplies.ts";

/** Prices are sums of decimals, which floats do not add exactly. */
const ROUNDING = 1e-9;

/** What a machine counts for against limits. */
export function chargeOf({ type, offering }: Machine): Resources {
  return { ...type.capacity, nodes: 1, [DOLLARS]: offering.price };
}

export interface Limit {
  /** Undefined for a limit on the whole cluster. */
  readonly pool: Pool | undefined;
  readonly resource: string;
  readonly limit: number;
  left: number;
}

const ledgerOf = onceEach(({ commitments, usages }: Committed) => new Ledger(commitments, usages));

/** How much of each limit, of each of the cloud's supplies and of each commitment is still unspent. */
export class RemainingLimits {
  /** Undefined if there are no commitments. */
  readonly ledger: Ledger | undefined;
  readonly #limits: readonly Limit[];
  readonly #supplies: readonly (Supply & { left: number })[];
  readonly #draws: Draws | undefined;

  private constructor(
    limits: readonly Limit[],
    supplies: readonly Supply[],
    draws?: Draws,
    ledger?: Ledger,
  ) {
    this.ledger = ledger;
    this.#limits = limits.map((limit) => ({ ...limit }));
    this.#supplies = supplies.map((supply) => ({ ...supply }));
    this.#draws = draws;
  }

  static of(snapshot: Snapshot): RemainingLimits {
    const { pools, clusterLimits, clusterUsage, committed } = snapshot;
    const limitsOf = (pool: Pool | undefined, limits: Resources, usage: Resources) =>
      Object.entries(limits).map(([resource, limit]) => {
        return { pool, resource, limit, left: limit - (usage[resource] ?? 0) };
      });
    const limits = [
      ...pools.flatMap((pool) => limitsOf(pool, pool.limits, pool.usage)),
      ...limitsOf(undefined, clusterLimits, clusterUsage),
    ];
    const supplies = distinctBy(
      pools.flatMap((pool) => pool.supplies ?? []),
      ({ id }) => id,
    );
    const ledger = committed && ledgerOf(committed);
    return new RemainingLimits(
      limits,
      supplies,
      supplies[0] && new Draws(snapshot),
      ledger?.copy(),
    );
  }

  get isUnlimited(): boolean {
    return this.#limits.length + this.#supplies.length === 0;
  }

  toJSON() {
    return [
      this.#limits.map(({ pool, resource, left }) => [pool?.name, resource, left]),
      this.#supplies.map(({ id, left }) => [id, left]),
      this.#draws?.typicalPod,
      this.ledger,
    ];
  }

  copy(): RemainingLimits {
    if (this.isUnlimited && !this.ledger) return this;
    return new RemainingLimits(this.#limits, this.#supplies, this.#draws, this.ledger?.copy());
  }

  withoutCommitments(): RemainingLimits {
    return new RemainingLimits(this.#limits, this.#supplies, this.#draws);
  }

  /** The dollars an hour that commitments pay for, of the running nodes and those spent. */
  get covered(): number {
    return this.ledger?.covered ?? 0;
  }

  /** What one more such machine would add to the bill. With `rates`, the commitments that it takes count at those. */
  priceOf({ offering, line }: Machine, rates?: readonly number[]): number {
    const cover = line && this.ledger?.coverOf(line, rates);
    return cover ? Math.round((offering.price - cover) * 1e9) / 1e9 : offering.price;
  }

  /** The limit that one more such machine would break, or the supply that has too little for it. */
  exceededBy(machine: Machine): Limit | Supply | undefined {
    for (const limit of this.#limits) {
      if (!binds(limit, machine.offeringGroup.pool)) continue;
      if (amountOn(machine, limit) > limit.left + ROUNDING) return limit;
    }
    for (const supply of this.#supplies)
      if (this.#draws!.least(machine, supply) > Math.max(0, supply.left)) return supply;
    return undefined;
  }

  /** Its type's rank, or more if some of its pods would probably get no address. */
  rankOf(machine: Machine): number {
    for (const supply of this.#supplies)
      if (this.#draws!.needed(machine, supply) > Math.max(0, supply.left))
        return rankOf(machine) + RANKS.shortOfAddresses;
    return rankOf(machine);
  }

  /** Whether it would also get the addresses that it keeps ready for later pods. */
  hasPlentyFor(machine: Machine): boolean {
    return this.#supplies.every(
      (supply) => this.#draws!.taken(machine, supply) <= Math.max(0, supply.left),
    );
  }

  covers(pool: Pool, charge: Resources): boolean {
    return this.#limits.every(
      (each) => !binds(each, pool) || (charge[each.resource] ?? 0) <= each.left + ROUNDING,
    );
  }

  /** The largest fraction of any remaining limit or supply that the machine would take. */
  shareOf(machine: Machine): number {
    const own = this.#limits.filter((limit) => binds(limit, machine.offeringGroup.pool));
    return Math.max(
      0,
      ...own.map((limit) => amountOn(machine, limit) / (limit.left || 1)),
      ...this.#supplies.map((each) => this.#draws!.taken(machine, each) / Math.max(1, each.left)),
    );
  }

  /** A negative count gives machines back. */
  spend(machine: Machine, count: number): void {
    for (const limit of this.#limits) {
      if (binds(limit, machine.offeringGroup.pool)) limit.left -= amountOn(machine, limit) * count;
    }
    for (const supply of this.#supplies) supply.left -= this.#draws!.taken(machine, supply) * count;
    if (machine.line) this.ledger?.add(machine.line, count);
  }

  /** Gives a pool back what a leaving node took. The cluster pays for it until it is gone. */
  release(pool: string | undefined, charge: Resources): void {
    for (const limit of this.#limits) {
      if (limit.pool && limit.pool.name === pool) limit.left += charge[limit.resource] ?? 0;
    }
  }

  charge(pool: Pool, charge: Resources, times: number): void {
    for (const limit of this.#limits) {
      if (binds(limit, pool)) limit.left -= (charge[limit.resource] ?? 0) * times;
    }
  }
}

function binds(limit: Limit, pool: Pool): boolean {
  return limit.pool === undefined || limit.pool === pool;
}

function amountOn({ type, offering }: Machine, { resource }: Limit): number {
  if (resource === "nodes") return 1;
  return resource === DOLLARS ? offering.price : (type.capacity[resource] ?? 0);
}
