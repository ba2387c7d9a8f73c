/** A backtest in words and rows, for the terminal and the report alike. */
import type { Backtest, Side } from "../backtest/result.ts";
import { sumOf } from "../model/collections.ts";
import { counted, dollars, HOURS_PER_MONTH, percent, span, whole } from "./format.ts";

const money = (amount: number) => dollars(amount, Math.abs(amount) < 1000 ? 2 : 0);
const signed = (amount: number, inWords: (amount: number) => string) =>
  inWords(Math.abs(amount)) === inWords(0)
    ? inWords(0)
    : `${amount > 0 ? "+" : "-"}${inWords(Math.abs(amount))}`;
const lasting = (seconds: number) => span(1000 * seconds);
const hours = (count: number) => counted(Number(count.toFixed(count < 100 ? 1 : 0)), "hour");
const some = (names: readonly string[]) =>
  names.length > 5
    ? `${names.slice(0, 5).join(", ")} and ${names.length - 5} more`
    : names.join(", ");

export function verdictOf(result: Backtest): [headline: string, detail: string] {
  const { verdict, saving, savingShare, simulatorError, actual, joiner, hoursCompared } = result;
  const difference = `${money(Math.abs(saving))} (${percent(Math.abs(savingShare))})`;
  const bills = `Over ${hours(hoursCompared)}, the nodes cost ${money(actual.cost)}. With Joiner they would have cost ${money(joiner.cost)}.`;
  const monthly = `At that rate, the difference is ${money((Math.abs(saving) / hoursCompared) * HOURS_PER_MONTH)} a month.`;
  const isClose = Math.abs(savingShare) <= simulatorError;
  const detail = `${bills} ${isClose ? `The difference is within the simulator's error of ${percent(simulatorError)}.` : monthly}`;
  switch (verdict) {
    case "Cheaper":
      return [`Joiner would have saved ${difference}.`, detail];
    case "Dearer":
      return [`Joiner would have cost ${difference} more.`, detail];
    case "Level":
      return ["Joiner would have cost about the same.", detail];
    case "NotComparable":
      return [
        "No verdict: the replay did not run all the pods that really ran.",
        `${bills} But the replay ran only ${percent(result.demandShare)} of what the real pods requested. Check that the NodePools and workloads of the input are those of the time.`,
      ];
  }
}

type Measure = readonly [
  title: string,
  of: (side: Side) => number | null | undefined,
  inWords: (amount: number) => string,
];

/** The first row names the columns. */
export function comparisonOf({ actual, joiner }: Backtest): string[][] {
  const count = (amount: number) => whole(Math.round(amount));
  const measures: Measure[] = [
    ["Bill", (side) => side.cost, money],
    ...(actual.commitments
      ? [["Bill at list prices", (side) => side.listCost, money] satisfies Measure]
      : []),
    ["Evictions", (side) => side.evictions, count],
    ["Time that pods waited for a node", (side) => side.waitSeconds?.total, lasting],
    ["Longest wait", (side) => side.waitSeconds?.max, lasting],
    ["Pods started", (side) => side.newPods, count],
    ["Nodes launched", (side) => side.nodesLaunched, count],
  ];
  const rows = measures.map(([title, of, inWords]) => {
    const [before, after] = [of(actual) ?? undefined, of(joiner) ?? 0];
    if (before === undefined) return [title, "unknown", inWords(after), "unknown"];
    return [title, inWords(before), inWords(after), signed(after - before, inWords)];
  });
  return [["", "What happened", "With Joiner", "Change"], ...rows];
}

export function differencesOf(
  title: string,
  rows: Backtest["byNodePool"],
  most: number,
): string[][] {
  const rest = rows.slice(most);
  const others = {
    name: `${whole(rest.length)} more`,
    actual: sumOf(rest, (row) => row.actual),
    joiner: sumOf(rest, (row) => row.joiner),
  };
  return [
    [title, "What happened", "With Joiner", "Change"],
    ...[...rows.slice(0, most), ...(rest.length > 0 ? [others] : [])].map(
      ({ name, actual, joiner }) => [
        name,
        money(actual),
        money(joiner),
        signed(joiner - actual, money),
      ],
    ),
  ];
}

export function wasteOf({ waste }: Backtest): string[][] {
  return [
    ["Left under Joiner, by NodePool", "Room beside pods", "Nodes with no pods", "Daemons"],
    ...waste.map(({ nodePool, cost, fragments, idle, daemons }) => [
      nodePool,
      ...[fragments, idle, daemons].map((part) => `${money(part)} (${percent(part / cost || 0)})`),
    ]),
  ];
}

/** `closing` says what became of the other settings. */
export function adviceOf({ whatIfs, joiner }: Backtest) {
  const advised = (whatIfs ?? []).filter(({ isAdvised }) => isAdvised);
  const settings = advised.map(({ change, caution, saving, moreEvictions, moreWaitSeconds }) => ({
    change,
    effect: `It saves a further ${money(saving)} (${percent(saving / joiner.cost)}). Evictions change by ${signed(moreEvictions, whole)}, and waiting by ${signed(moreWaitSeconds, lasting)}. ${caution}`,
  }));
  const closing =
    whatIfs === null
      ? "No other settings were tried. Add --what-if to measure them."
      : `Joiner replayed the history with ${counted(whatIfs.length, "other setting")}, one at a time. ${advised.length === 0 ? "None lowered the bill." : "Their savings do not add up."}`;
  return { settings, closing };
}

export function unplaceableOf({ unplaceable }: Pick<Backtest, "unplaceable">): string[] {
  return unplaceable.map(
    ({ workload, pods, reason }) => `${workload}, ${counted(pods, "pod")}: ${reason}`,
  );
}

/** How far the result can be trusted. */
export function basisOf(result: Backtest): string[] {
  const { start, end, gaps, leftOut, actual, joiner, jobsFailed } = result;
  const unknownHours = (Date.parse(end) - Date.parse(start)) / 3_600_000 - result.hoursCompared;
  const isUnpriced = leftOut.some(({ cost }) => cost === null);
  const ofNodes = leftOut.map(({ code, nodes, nodeHours, cost, names }) => {
    const which = names.length > 0 ? ` (${some(names)})` : "";
    const why = {
      OutsideNodePools: `outside any NodePool${which}`,
      UnknownNodePool: `of NodePools that the input does not have${which}`,
      NoPrice: `whose type or capacity type is unknown, or has no price in the catalog${which}`,
    }[code];
    return `Left out with their pods: ${counted(nodes, "node")} ${why}, for ${cost === null ? hours(nodeHours) : money(cost)}.`;
  });
  return [
    `The history runs from ${start} to ${end}. Both sides have the same prices and the same hours.`,
    gaps.length > 0 &&
      `The data has ${counted(gaps.length, "gap")} of ${hours(unknownHours)} in all, which neither side is billed for. The first begins at ${gaps[0]!.start}.`,
    `The comparison covers ${percent(result.modelledShare)} of the real bill for ${isUnpriced ? "the nodes that have a price" : "nodes"}. Disks and traffic are not counted.`,
    ...ofNodes,
    `The replay ran ${percent(result.demandShare)} of what the real pods requested, counted in the resource with the lowest share.`,
    `Joiner's side is simulated. Where the simulator was checked against a real control plane, its bill was up to ${percent(result.simulatorError)} too low. No instance type is ever sold out in it.`,
    jobsFailed > 0 && `${counted(jobsFailed, "Job")} failed in the replay.`,
    (actual.hasEstimates || joiner.hasEstimates) &&
      "Some prices are estimates. For your own, run joiner catalog --live -o json > prices.json, and add --catalog prices.json.",
    ...result.notes,
  ].filter((line) => line !== false);
}
