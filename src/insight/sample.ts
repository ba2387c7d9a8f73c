import { sumOf } from "../model/collections.ts";
import type { Fleet } from "../model/disruption/fleet.ts";
import { isManaged } from "../planner/index.ts";
import { billingOf } from "./billing.ts";
import type { Sample } from "./cost-history.ts";
import { machineOf, nameOf, type Findings } from "./findings.ts";

/** `fleet` is the one for which the findings' bound was found. The bound is left out if one of its nodes has gone since. */
export function sampleOf(findings: Findings, fleet: Fleet): Sample {
  const { cluster, nowMs: atMs } = findings;
  const [members, billing] = [cluster.members, billingOf(findings)];
  const present = new Set(members.map(nameOf));
  const costGap = fleet.nodes.every(({ name }) => present.has(name)) ? findings.costGap : undefined;
  if (billing === undefined)
    return {
      atMs,
      costPerHour: sumOf(members, (member) => machineOf(member, findings).price),
      lowerBoundPerHour: costGap && costGap.lowerBoundPerHour + costGap.otherCostPerHour,
    };
  // The nodes that Joiner does not size count as they are billed. The bound has the commitments' own cost already.
  const others = fleet.nodes.filter(
    (node) => !isManaged(node) || fleet.pools.get(node.pool ?? "")?.spareNodes !== undefined,
  );
  const ofOthers = billing.withOnly(others.map(({ name }) => name));
  const { realCost, listCost } = billing.now();
  return {
    atMs,
    costPerHour: realCost,
    listCostPerHour: listCost,
    lowerBoundPerHour:
      costGap && costGap.lowerBoundPerHour + ofOthers.realCost - ofOthers.committedCost,
  };
}
