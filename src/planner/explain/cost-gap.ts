/** What a running fleet costs, against the least that its pods could run for. */
import { mergePodSets } from "../../model/build-snapshot.ts";
import { sumOf } from "../../model/collections.ts";
import { Ledger } from "../../model/commitments/ledger.ts";
import { priceOfNodes, type Fleet, type FleetNode } from "../../model/disruption/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { plan, type Plan } from "../plan.ts";

export interface CostGap {
  /** Of the nodes that Joiner sizes: those of its pools with no fixed number. Commitments count here and in the bound. */
  readonly costPerHour: number;
  /** No valid placement of their pods costs less, whatever protects them. */
  readonly lowerBoundPerHour: number;
  /** Of the other nodes whose price is known. */
  readonly otherCostPerHour: number;
}

export const isManaged = ({ blockers }: FleetNode) =>
  !blockers.some(({ code }) => code === "NotManaged");

export function measure(snapshot: Snapshot, fleet: Fleet): CostGap {
  const nodes = fleet.nodes.filter(
    (node) => isManaged(node) && fleet.pools.get(node.pool ?? "")?.spareNodes === undefined,
  );
  const pools = snapshot.pools.map((pool) => ({
    ...pool,
    usage: {},
    mix: { total: 0, steady: 0 },
    backingOff: new Set<string>(),
  }));
  const hosts = snapshot.hosts.filter(({ state }) => state === "running");
  // The bound ignores preferences, so weighing their price would be time lost.
  const afresh = { ...snapshot, pools, hosts, clusterUsage: {}, preferenceCost: Infinity };
  const { lowerBoundPerHour } = planWithout(afresh, nodes);
  const coveredOf = ({ committed }: Snapshot) =>
    committed ? new Ledger(committed.commitments, committed.usages).covered : 0;
  const ofOthers = coveredOf(withoutUsage(snapshot, nodes));
  const paid = sumOf(snapshot.committed?.commitments ?? [], (each) =>
    each.isStale ? 0 : each.costPerHour,
  );
  const costPerHour = priceOfNodes(nodes) - coveredOf(snapshot) + ofOthers + paid;
  return {
    costPerHour,
    // The nodes as they are hold the pods too, and may be cheaper than any that is on sale now.
    lowerBoundPerHour: Math.min(costPerHour, lowerBoundPerHour + paid),
    otherCostPerHour: priceOfNodes(fleet.nodes) - priceOfNodes(nodes) - ofOthers,
  };
}

/** The plan for the pods of these nodes, if the nodes were gone. */
export function planWithout(snapshot: Snapshot, nodes: readonly FleetNode[]): Plan {
  const gone = new Set(nodes.map(({ name }) => name));
  const hosts = snapshot.hosts.filter(({ name }) => !gone.has(name));
  return plan({
    ...withoutUsage(snapshot, nodes),
    hosts,
    pending: mergePodSets(nodes.flatMap(({ pods }) => pods)),
  });
}

function withoutUsage(snapshot: Snapshot, nodes: readonly FleetNode[]): Snapshot {
  const { committed } = snapshot;
  if (committed === undefined) return snapshot;
  // A leaving node has been taken off already.
  const remaining = nodes.filter(
    ({ blockers }) => !blockers.some(({ code }) => code === "Leaving"),
  );
  const gone = remaining.flatMap(({ usage }) => (usage ? [[usage, -1] as const] : []));
  return { ...snapshot, committed: { ...committed, usages: [...committed.usages, ...gone] } };
}
