import { NOTE_TITLES, type Note } from "../../model/notes.ts";
import { groupBy, sumOf } from "../../model/collections.ts";
import type { BillSummary } from "../../model/commitments/bill.ts";
import { stemOf } from "../../model/pods/pods.ts";
import { oneOffCostOf, type Payback } from "../../model/demand/payback.ts";
import {
  explain,
  explainBlocker,
  explainPace,
  explainPayback,
  type Blocker,
  type Disruptions,
  type Move,
  type Plan,
  type PlannedNode,
} from "../../planner/index.ts";
import { counted, dollars, HOURS_PER_MONTH } from "../../ui/format.ts";
import { noteOf, notesOf, toMicrodollars } from "../../ui/plan-words.ts";
import { billInWords, commitmentTable, coverageInWords } from "./bill-output.ts";
import { reasonsAsJson } from "./reasons.ts";
import { priceCell, tableOf } from "./table.ts";

const WORKLOADS_SHOWN = 3;
const LINES_SHOWN = 10;
const FOR_WORKLOADS: ReadonlySet<Blocker["code"]> = new Set([
  "ImpliedBudget",
  "SingleReplica",
  "JobWouldFail",
  "PodNotRecreated",
  "PodCouldReturn",
  "SharedClaim",
  "RolloutHalted",
]);

/** Where a planned node is bought, and for how much. */
export function offeringAsJson(node: PlannedNode) {
  const { nodePool, instanceType, zone, capacityType, pricePerHour, priceIsEstimate } = node;
  return { nodePool, instanceType, zone, capacityType, pricePerHour, priceIsEstimate };
}

function nodeAsJson(node: PlannedNode) {
  const { name, options, labels, pods } = node;
  const fallbackInstanceTypes = options.instanceTypes.slice(1);
  return { name, ...offeringAsJson(node), fallbackInstanceTypes, labels, pods };
}

function paybackAsJson(payback: Payback) {
  const oneOffCost = oneOffCostOf(payback);
  return {
    oneOffCost: toMicrodollars(oneOffCost),
    paybackHours: Number((oneOffCost / payback.savingPerHour).toFixed(4)),
    horizonHours: Number(payback.horizon.hours.toFixed(4)),
    message: explainPayback(payback),
  };
}

export function moveAsJson(move: Move) {
  const { reason, remove, launch, existingNodes, savingPerHour, evictions, atOnce, paces } = move;
  return {
    reason,
    remove,
    launch: launch.map(nodeAsJson),
    existingNodes: existingNodes.map(({ name, pods }) => ({ name, pods })),
    savingPerHour: toMicrodollars(savingPerHour),
    payback: move.payback && paybackAsJson(move.payback),
    evictions,
    atOnce,
    notes: [
      ...paces.map((pace) => ({
        code: "ImpliedBudget",
        workload: pace.workload,
        message: explainPace(pace),
      })),
      ...move.pricedOut.map(noteOf),
    ],
  };
}

/** The nodes that stay for a workload's sake. No object of the user's says so, so nothing else would show it. */
function blockedOf({ blockers }: Disruptions) {
  return [...blockers].flatMap(([node, own]) => {
    const reasons = own
      .filter(({ code }) => FOR_WORKLOADS.has(code))
      .map((blocker) => ({ code: blocker.code, message: explainBlocker(blocker) }));
    return reasons.length > 0 ? { node, reasons } : [];
  });
}

export function planAsJson(
  plan: Plan,
  found: Disruptions,
  ofInput: readonly Note[],
  bill: BillSummary | undefined,
  solveSeconds: number,
) {
  const { moves } = found;
  return {
    nodes: plan.nodes.map(nodeAsJson),
    existingNodes: plan.existingNodes.map(({ name, pods }) => ({ name, pods })),
    unschedulable: plan.unschedulable.flatMap(({ pods, reasons }) => {
      const worded = reasonsAsJson(reasons, explain);
      return pods.map((pod) => ({ pod, reasons: worded }));
    }),
    notes: [...notesOf(plan), ...ofInput],
    disruptions: moves.filter(({ atOnce }) => atOnce > 0).map(moveAsJson),
    laterDisruptions: moves.filter(({ atOnce }) => atOnce === 0).map(moveAsJson),
    blockedNodes: blockedOf(found),
    costPerHour: toMicrodollars(plan.costPerHour),
    lowerBoundPerHour: toMicrodollars(plan.lowerBoundPerHour + 1e-12, Math.floor),
    ...(bill && { listCostPerHour: toMicrodollars(plan.listCostPerHour), commitments: bill }),
    solveSeconds: Number(solveSeconds.toFixed(4)),
  };
}

export function planAsText(
  plan: Plan,
  found: Disruptions,
  ofInput: readonly Note[],
  bill: BillSummary | undefined,
): string {
  const { moves } = found;
  const sections: string[] = [];
  if (plan.nodes.length > 0)
    sections.push(
      nodeTable(plan.nodes, bill ? "LIST $/HOUR" : "$/HOUR"),
      costSummary(plan, bill !== undefined),
    );
  if (plan.existingNodes.length > 0)
    sections.push(
      tableOf(plan.existingNodes, {
        "EXISTING NODE": ({ name }) => name,
        "#PODS": ({ pods }) => pods.length,
        WORKLOADS: ({ pods }) => workloads(pods),
      }),
    );
  if (plan.unschedulable.length > 0) {
    const count = sumOf(plan.unschedulable, ({ pods }) => pods.length);
    const alike = groupBy(plan.unschedulable, ({ reasons }) => reasons.map(explain).join("\n    "));
    const entries = Array.from(
      alike,
      ([reasons, groups]) => `  ${workloads(groups.flatMap(({ pods }) => pods))}\n    ${reasons}`,
    );
    sections.push([`${counted(count, "pod")} cannot be placed:`, ...entries].join("\n"));
  }
  const notes = noteLines(notesOf(plan));
  if (notes.length > 0) sections.push(["Notes:", ...notes].join("\n"));
  if (sections.length === 0) sections.push("No pod is pending, so there is nothing to launch.");
  else if (plan.nodes.length === 0) sections.unshift("No node needs to be launched.");
  if (bill) {
    const when = plan.nodes.length > 0 ? "With the new nodes" : "Now";
    sections.push(commitmentTable(bill), `${billInWords(when, bill)}\n${coverageInWords(bill)}`);
  }
  for (const [code, title] of Object.entries(NOTE_TITLES)) {
    const lines = inputLines(ofInput.filter((note) => note.code === code));
    if (lines.length > 0) sections.push([`${title}:`, ...abridged(lines)].join("\n"));
  }
  if (moves.length > 0) sections.push(moveTable(moves), moveSummary(moves));
  const paces = new Set(moves.flatMap((move) => move.paces.map(explainPace)));
  if (paces.size > 0) sections.push(abridged([...paces]).join("\n"));
  const pricedOut = noteLines(moves.flatMap((move) => move.pricedOut.map(noteOf)));
  if (pricedOut.length > 0) sections.push(["In these moves:", ...abridged(pricedOut)].join("\n"));
  const blocked = blockedOf(found).map(({ node, reasons }) => `  ${node}: ${reasons[0]!.message}`);
  if (blocked.length > 0)
    sections.push(["Kept for their workloads:", ...abridged(blocked)].join("\n"));
  return sections.join("\n\n");
}

function noteLines(notes: readonly { pods: readonly string[]; message: string }[]): string[] {
  return Array.from(
    groupBy(notes, ({ message }) => message),
    ([message, alike]) =>
      `  ${workloads([...new Set(alike.flatMap(({ pods }) => pods))])}: ${message}`,
  );
}

function inputLines(notes: readonly Note[]): string[] {
  return Array.from(
    groupBy(notes, ({ message }) => message),
    ([message, alike]) => {
      const objects = alike.flatMap(({ object }) => object ?? []);
      return `  ${objects.length > 0 ? `${objects.join(", ")}: ` : ""}${message}`;
    },
  );
}

function abridged(lines: readonly string[]): readonly string[] {
  const more = lines.length - LINES_SHOWN;
  return more > 0 ? [...lines.slice(0, LINES_SHOWN), `  ${more} more are in -o json.`] : lines;
}

function nodeTable(nodes: readonly PlannedNode[], priceTitle: string): string {
  const used = (name: string) => (node: PlannedNode) =>
    `${Math.round((100 * (node.requests[name] ?? 0)) / (node.allocatable[name] || 1))}%`;
  return tableOf(nodes, {
    POOL: (node) => node.nodePool,
    TYPE: (node) => node.instanceType,
    ZONE: (node) => node.zone,
    CAPACITY: (node) => node.capacityType,
    [`#${priceTitle}`]: (node) => priceCell(node.pricePerHour, node.priceIsEstimate),
    "#PODS": (node) => node.pods.length,
    "#CPU": used("cpu"),
    "#MEMORY": used("memory"),
    WORKLOADS: (node) => workloads(node.pods),
  });
}

function moveTable(moves: readonly Move[]): string {
  const hasEstimates = ({ launch }: Move) => launch.some((node) => node.priceIsEstimate);
  return tableOf(moves, {
    WHEN: ({ atOnce }) => (atOnce > 0 ? "now" : "later"),
    REASON: ({ reason }) => reason,
    REMOVE: ({ remove }) => remove.join(", "),
    LAUNCH: ({ launch }) => launch.map(({ instanceType }) => instanceType).join(", ") || "-",
    "#EVICTIONS": ({ evictions }) => evictions,
    "#SAVES $/HOUR": (move) => priceCell(move.savingPerHour, hasEstimates(move)),
  });
}

function moveSummary(moves: readonly Move[]): string {
  const removed = sumOf(moves, ({ remove }) => remove.length);
  const evictions = sumOf(moves, (move) => move.evictions);
  const saving = sumOf(moves, ({ savingPerHour }) => savingPerHour);
  const amount = `${dollars(Math.abs(saving), 4)} an hour, ${dollars(Math.abs(saving) * HOURS_PER_MONTH, 2)} a month`;
  const waits = moves.some(({ atOnce }) => atOnce === 0)
    ? " The later moves wait for the budgets."
    : "";
  return `Remove ${counted(removed, "node")} with ${counted(evictions, "eviction")}: ${saving < 0 ? "costs" : "saves"} ${amount}.${waits}`;
}

function costSummary(plan: Plan, hasCommitments: boolean): string {
  const { nodes, costPerHour, listCostPerHour, lowerBoundPerHour } = plan;
  const basis = hasCommitments
    ? ` on top of the commitments. Their list price is ${dollars(listCostPerHour, 4)} an hour`
    : "";
  const pods = sumOf(nodes, (node) => node.pods.length);
  const lines = [
    `Launch ${counted(nodes.length, "node")} for ${counted(pods, "pod")}: ${dollars(costPerHour, 4)} an hour, ${dollars(costPerHour * HOURS_PER_MONTH, 2)} a month${basis}.`,
  ];
  if (lowerBoundPerHour >= costPerHour * (1 - 1e-9)) lines.push("That is the best possible.");
  else if (lowerBoundPerHour > 0) {
    const gap = (100 * Math.max(0, costPerHour / lowerBoundPerHour - 1)).toFixed(1);
    lines.push(
      `That is within ${gap}% of the best possible: no plan costs less than ${dollars(lowerBoundPerHour, 4)} an hour.`,
    );
  }
  if (nodes.some((node) => node.priceIsEstimate)) lines.push("Prices marked ~ are estimates.");
  return lines.join("\n");
}

/** Such as `web ×12, shop/api ×3, 2 more`. Pods are grouped by name, less any generated suffix. */
function workloads(pods: readonly string[]): string {
  const names = pods.map((pod) => pod.replace(/^default\//, ""));
  const groups = [...groupBy(names, stemOf)];
  const shown = groups
    .toSorted(([, a], [, b]) => b.length - a.length)
    .slice(0, WORKLOADS_SHOWN)
    .map(([stem, own]) => (own.length === 1 ? own[0] : `${stem} ×${own.length}`));
  if (groups.length > shown.length) shown.push(`${groups.length - shown.length} more`);
  return shown.join(", ");
}
