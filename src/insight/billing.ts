/** What a cluster really costs under its commitments, now and after changes. The planner can be blind to them, and this is not. */
import { OS, TENANCY } from "../api/names.ts";
import { typeNamed } from "../model/catalog/catalog.ts";
import { sumOf } from "../model/collections.ts";
import { billOf, type Bill } from "../model/commitments/bill.ts";
import type { Commitment, Usage } from "../model/commitments/commitment.ts";
import { countUsages, Ledger } from "../model/commitments/ledger.ts";
import { usageAt, usageOfMember } from "../model/commitments/usage.ts";
import { isLeaving, labelOf, poolNameOf, type Member } from "../model/nodes/pools.ts";
import type { PlannedNode } from "../planner/index.ts";
import { machineOf, nameOf, type Findings } from "./findings.ts";

type Priced = Pick<Findings, "cluster" | "catalog">;

export interface Change {
  readonly remove?: readonly string[];
  readonly launch?: readonly PlannedNode[];
}

interface Item {
  readonly price: number;
  readonly usage: Usage | undefined;
}

const usagesIn = (items: readonly Item[]) => countUsages(items.flatMap(({ usage }) => usage ?? []));
const priceOf = (items: readonly Item[]) => sumOf(items, ({ price }) => price);

export const billedIn = ({ commitments }: Findings["cluster"]) =>
  commitments.active.filter(({ isStale }) => !isStale);

/** Undefined if no commitment is in force, and every cost is a list price. */
export const billingOf = (findings: Priced) =>
  billedIn(findings.cluster).length > 0 ? new Billing(findings) : undefined;

export class Billing {
  readonly #findings: Priced;
  readonly #commitments: readonly Commitment[];
  /** By the name of the node. */
  readonly #remaining = new Map<string, Item>();
  /** They are on the bill now, but a change can count on their commitments, as it does in the planner. */
  readonly #leaving: Item[] = [];

  constructor(findings: Priced) {
    const { cluster } = findings;
    [this.#findings, this.#commitments] = [findings, billedIn(cluster)];
    for (const member of cluster.members) {
      if (isLeaving(member)) this.#leaving.push(this.#running(member));
      else this.#remaining.set(nameOf(member), this.#running(member));
    }
  }

  now(): Bill {
    return this.#billFor([...this.#remaining.values(), ...this.#leaving]);
  }

  /** Once the nodes that are leaving have gone too. */
  after(changes: readonly Change[]): Bill {
    const gone = new Set(changes.flatMap(({ remove = [] }) => remove));
    return this.#billFor([
      ...[...this.#remaining].flatMap(([name, item]) => (gone.has(name) ? [] : item)),
      ...changes.flatMap(({ launch = [] }) => launch.map((node) => this.#planned(node))),
    ]);
  }

  /** If these nodes were the only ones. */
  withOnly(names: readonly string[]): Bill {
    return this.#billFor(names.flatMap((name) => this.#remaining.get(name) ?? []));
  }

  /** What each adds to the real cost, after those before it. */
  costsOf(changes: readonly Change[]): number[] {
    const ledger = new Ledger(this.#commitments, usagesIn([...this.#remaining.values()]));
    return changes.map(({ remove = [], launch = [] }) => {
      const before = ledger.covered;
      const gone = remove.flatMap((name) => this.#remaining.get(name) ?? []);
      const added = launch.map((node) => this.#planned(node));
      for (const [usage, count] of usagesIn(gone)) ledger.add(ledger.lineOf(usage), -count);
      for (const [usage, count] of usagesIn(added)) ledger.add(ledger.lineOf(usage), count);
      ledger.settle(true);
      return Number((priceOf(added) - priceOf(gone) - ledger.covered + before).toFixed(9)) + 0;
    });
  }

  /** What would come off the real cost without these nodes. */
  costOfNodes(remove: readonly string[]): number {
    return 0 - this.costsOf([{ remove }])[0]!;
  }

  #billFor(items: readonly Item[]): Bill {
    return billOf(this.#commitments, usagesIn(items), priceOf(items));
  }

  #running(member: Member): Item {
    const { cluster, catalog } = this.#findings;
    const { type: name, zone, capacityType, price } = machineOf(member, this.#findings);
    if (cluster.catalogs.has(poolNameOf(member) ?? ""))
      return { price, usage: usageOfMember(member, cluster.catalogs) };
    // No pool's overlays apply to it, and no pool need offer its type.
    const usage = usageAt(typeNamed(catalog, name), { zone, capacityType });
    return {
      price,
      usage: usage && {
        ...usage,
        os: labelOf(member, OS) ?? usage.os,
        tenancy: labelOf(member, TENANCY) ?? usage.tenancy,
      },
    };
  }

  #planned(node: PlannedNode): Item {
    const catalog = this.#findings.cluster.catalogs.get(node.nodePool) ?? [];
    const type = typeNamed(catalog, node.instanceType, node.labels);
    return { price: node.pricePerHour, usage: usageAt(type, node) };
  }
}
