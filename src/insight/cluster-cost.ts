import { sumOf } from "../model/collections.ts";
import type { Disruptions, Plan } from "../planner/index.ts";
import { billingOf } from "./billing.ts";
import { machineOf, type Findings } from "./findings.ts";

/** What the whole cluster costs before and after a plan, in dollars an hour. Nodes with no price count for nothing. */
export function clusterCostOf(
  priced: Pick<Findings, "cluster" | "catalog">,
  plan: Plan,
  { moves }: Disruptions,
) {
  const prices = priced.cluster.members.map((each) => machineOf(each, priced).price);
  const now = billingOf(priced)?.now().realCost ?? sumOf(prices, (price) => price);
  const savingOf = (isNow: boolean) =>
    sumOf(moves, ({ atOnce, savingPerHour }) => (atOnce > 0 === isNow ? savingPerHour : 0));
  const after = now + plan.costPerHour - savingOf(true);
  return {
    nodes: prices.length,
    unpricedNodes: prices.filter((price) => price === 0).length,
    nowPerHour: now,
    afterPerHour: after,
    afterLaterPerHour: after - savingOf(false),
  };
}

export type ClusterCost = ReturnType<typeof clusterCostOf>;
