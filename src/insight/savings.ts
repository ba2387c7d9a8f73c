/** What a fleet costs, and what the controller's first search would take off that. Later ones can only add. */
import { groupBy, sumOf } from "../model/collections.ts";
import { summaryOf } from "../model/commitments/bill.ts";
import { explainBlocker, isManaged, planWithout } from "../planner/index.ts";
import type { Assessment } from "./assess.ts";
import { billingOf } from "./billing.ts";
import { machineOf, nameOf } from "./findings.ts";

/** These say that there is nothing to gain, and not that something stands in the way. */
const NO_BLOCKERS = new Set(["NothingCheaper", "TakesMovedPods", "NotManaged"]);

export type Savings = ReturnType<typeof savingsOf>;

export function savingsOf(findings: Assessment) {
  const { cluster, plan, costGap } = findings;
  const { snapshot, fleet, found } = findings.search;
  const members = cluster.members;
  const machines = new Map(members.map((member) => [nameOf(member), machineOf(member, findings)]));
  const costOf = (names: Iterable<string>) =>
    sumOf(names, (name) => machines.get(name)?.price ?? 0);
  const billing = billingOf(findings);
  const bill = billing?.now();
  const costPerHour = bill?.realCost ?? costOf(machines.keys());
  // The steps and the plan may each have counted on the same unused commitment.
  const changes = [...found.moves, { launch: plan.nodes }];
  const pendingCostPerHour = billing?.costsOf(changes).at(-1) ?? plan.costPerHour;
  const savingPerHour = sumOf(found.moves, (move) => move.savingPerHour);

  const blockers = [...found.blockers].flatMap(([node, own]) =>
    own.filter(({ code }) => !NO_BLOCKERS.has(code)).map((blocker) => ({ node, blocker })),
  );
  const byCode = Array.from(
    groupBy(blockers, ({ blocker }) => blocker.code),
    ([code, own]) => {
      const nodes = [...new Set(own.map(({ node }) => node))];
      return {
        code,
        nodes,
        costPerHour: costOf(nodes),
        messages: [...new Set(own.map(({ blocker }) => explainBlocker(blocker)))],
      };
    },
  );

  const outside = fleet.nodes.filter((node) => !isManaged(node));
  // The room on the other nodes is spoken for by the steps.
  const moved = planWithout({ ...snapshot, hosts: [] }, outside);
  const outsideNames = outside.map(({ name }) => name);
  return {
    nodes: machines.size,
    unpricedNodes: [...machines].flatMap(([name, { price }]) => (price > 0 ? [] : name)),
    hasEstimates:
      [...machines.values()].some(({ isEstimate }) => isEstimate) ||
      [plan.nodes, ...found.moves.map(({ launch }) => launch)]
        .flat()
        .some((node) => node.priceIsEstimate),
    costPerHour,
    savingPerHour,
    pendingCostPerHour,
    costWithJoinerPerHour: costPerHour - savingPerHour + pendingCostPerHour,
    lowerBoundPerHour: costPerHour - costGap!.costPerHour + costGap!.lowerBoundPerHour,
    commitments: bill && summaryOf(bill),
    commitmentsWithJoiner: billing && summaryOf(billing.after(changes)),
    steps: found.moves,
    blockers: byCode.toSorted((a, b) => b.costPerHour - a.costPerHour),
    outsidePools: {
      nodes: outsideNames,
      costPerHour: billing?.costOfNodes(outsideNames) ?? costOf(outsideNames),
      costOnPoolsPerHour:
        billing?.costsOf([{ remove: outsideNames }, { launch: moved.nodes }])[1] ??
        moved.listCostPerHour,
      podsWithNoPool: sumOf(moved.unschedulable, ({ pods }) => pods.length),
    },
  };
}
