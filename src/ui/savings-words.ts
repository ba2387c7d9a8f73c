/** What `joiner savings` says, in the terminal and in its report. */
import type { Savings } from "../insight/savings.ts";
import type { BillSummary } from "../model/commitments/bill.ts";
import { counted, dollars, HOURS_PER_MONTH, percent } from "./format.ts";

const MESSAGES_SHOWN = 3;

export function verdictOf({ savingPerHour, costPerHour, steps }: Savings): string {
  if (steps.length === 0) return "No node can be removed or replaced.";
  const [amount, share] = [Math.abs(savingPerHour), Math.abs(savingPerHour) / costPerHour || 0];
  const change = `${dollars(amount * HOURS_PER_MONTH, 2)} a month (${percent(share)})`;
  return `If demand stayed as it is, Joiner would ${savingPerHour < 0 ? "add" : "save"} ${change}.`;
}

/** The first row names the columns. */
export function totalsOf(savings: Savings): string[][] {
  const { commitments, pendingCostPerHour } = savings;
  const row = (title: string, perHour: number) => [
    title,
    dollars(perHour, 4),
    dollars(perHour * HOURS_PER_MONTH, 2),
  ];
  return [
    [commitments ? "Real cost" : "", "An hour", "A month"],
    row(`Now, with ${counted(savings.nodes, "node")}`, savings.costPerHour),
    row("Saved by the steps below", savings.savingPerHour),
    ...(pendingCostPerHour > 0 ? [row("Added for pending pods", pendingCostPerHour)] : []),
    row("Under Joiner", savings.costWithJoinerPerHour),
    row("The running pods' proven least", savings.lowerBoundPerHour),
  ];
}

export function billsOf({ commitments: now, commitmentsWithJoiner: later }: Savings) {
  if (!now || !later) return undefined;
  const row = (title: string, cell: (bill: BillSummary) => string) => [
    title,
    cell(now),
    cell(later),
  ];
  return [
    ["", "Now", "Under Joiner"],
    row("List cost an hour", ({ listCost }) => dollars(listCost, 4)),
    row("Coverage of on-demand use", ({ coverage }) => percent(coverage)),
    row("Commitments unused an hour", ({ unusedCost }) => dollars(unusedCost, 4)),
  ];
}

export const STEP_COLUMNS: Record<string, (step: Savings["steps"][number]) => string | number> = {
  Reason: ({ reason }) => reason,
  Remove: ({ remove }) => remove.join(", "),
  Launch: ({ launch }) => launch.map(({ instanceType }) => instanceType).join(", ") || "-",
  "#Evictions": ({ evictions }) => evictions,
  "#Saves an hour": ({ savingPerHour, launch }) =>
    `${launch.some((node) => node.priceIsEstimate) ? "~" : ""}${dollars(savingPerHour, 4)}`,
};

export function blockersOf({ blockers, commitments }: Savings) {
  return blockers.map(({ code, nodes, costPerHour, messages }) => ({
    title: `${code}: ${counted(nodes.length, "node")}, ${dollars(costPerHour, 4)} an hour${commitments ? " at list prices" : ""}`,
    messages: [
      ...messages.slice(0, MESSAGES_SHOWN),
      ...(messages.length > MESSAGES_SHOWN
        ? [`${messages.length - MESSAGES_SHOWN} more are in -o json.`]
        : []),
    ],
  }));
}

export function remarksOf({ outsidePools: outside, unpricedNodes, hasEstimates }: Savings) {
  const ofOutside =
    outside.podsWithNoPool > 0
      ? `${counted(outside.podsWithNoPool, "pod")} there would fit no pool. joiner migrate --node-groups makes pools, which -f can add.`
      : `On the pools their pods would cost ${dollars(outside.costOnPoolsPerHour, 4)} an hour, if you drained them.`;
  return [
    outside.nodes.length > 0 &&
      `Joiner never removes the ${counted(outside.nodes.length, "node")} outside its pools, at ${dollars(outside.costPerHour, 4)} an hour. ${ofOutside}`,
    unpricedNodes.length > 0 &&
      `No price is known for ${counted(unpricedNodes.length, "node")}, such as ${unpricedNodes[0]}. Give --catalog.`,
    hasEstimates &&
      "Some prices are estimates. For your own: joiner catalog --live -o json > prices.json, and --catalog prices.json.",
    "The steps would come as timers and budgets allow. If your demand changes over the day, joiner backtest gives a truer figure.",
  ].filter((line) => line !== false);
}
