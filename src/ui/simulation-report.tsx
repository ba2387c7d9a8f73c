import { sumOf } from "../model/collections.ts";
import type { Outcome } from "../simulation/replay/meter.ts";
import { Chart } from "./chart.tsx";
import { dollars, percent, span, whole } from "./format.ts";
import { Card, Cells, paragraphs } from "./parts.tsx";
import { writeReport } from "./report.tsx";

export interface Run extends Omit<Outcome, "history"> {
  readonly name: string;
}

/** `of` is undefined for a run that has no such thing. `inWords` is given no run for the change between two. */
type Measure = readonly [
  title: string,
  of: (run: Run) => number | undefined,
  inWords: (amount: number, run?: Run) => string,
];

/** Amounts have four decimals. Adding them as whole numbers makes equal sums round alike. */
const centsOf = (amounts: readonly number[]) =>
  Math.round(sumOf(amounts, (amount) => Math.round(amount * 10_000)) / 100);
const seconds = (amount: number) =>
  `${amount.toLocaleString("en-US", { maximumFractionDigits: 1 })} s`;
const inCents = (title: string, of: (run: Run) => number): Measure => [
  title,
  (run) => centsOf([of(run)]) / 100,
  (amount) => dollars(amount, 2),
];
const shareInWords = (share: number) => (share < 0 ? `-${percent(-share)}` : percent(share));
const hasCommitments = (runs: readonly Run[]) => runs.some((run) => run.commitments);
const waitOf = (group: "arrivals" | "successors", measure: "mean" | "p95" | "max") => (run: Run) =>
  run[group].pods > 0 ? run[group].waitSeconds[measure] : undefined;
const MEASURES: readonly Measure[] = [
  ["Time that all pods waited", (run) => run.waitSeconds.total, seconds],
  ["New pods", (run) => run.arrivals.pods, whole],
  ["Their wait, mean", waitOf("arrivals", "mean"), seconds],
  ["Their wait, 95th percentile", waitOf("arrivals", "p95"), seconds],
  ["Their wait, longest", waitOf("arrivals", "max"), seconds],
  ["Pods in place of evicted ones", (run) => run.successors.pods, whole],
  ["Their mean wait", waitOf("successors", "mean"), seconds],
  ["Pods still waiting", (run) => run.podsStillWaiting, whole],
  ["Pods that found no node", (run) => sumOf(run.unplaceable, ({ pods }) => pods), whole],
  ["Evictions", (run) => run.evictions, whole],
  ["Jobs failed", (run) => run.jobsFailed, whole],
  ["Nodes launched", (run) => run.nodesLaunched, whole],
  ["Nodes removed", (run) => run.nodesRemoved, whole],
];
const PARTS = [
  ["Pods", "pods"],
  ["Daemons", "daemons"],
  ["Fragments: room beside pods", "fragments"],
  ["Boot: nodes not yet usable", "boot"],
  ["Idle: nodes with no pods", "idle"],
  ["Overlap: nodes being drained", "overlap"],
  ["Lost work: Job pods cut short", "lostWork"],
] as const;
const CHARTS = [
  ["Nodes", "nodes", whole],
  ["Pods", "pods", whole],
  [
    "Time that pods have waited, added up",
    "waitedSeconds",
    (amount: number) => span(1000 * amount),
  ],
  ["Evictions, added up", "evictions", whole],
] as const;

/** The first row names the columns. */
function sideBySide(heading: string, runs: readonly Run[], measures: readonly Measure[]) {
  const rows = measures.map(([title, of, inWords]) => {
    const amounts = runs.map(of);
    const [first, second] = amounts;
    const change =
      first === undefined || second === undefined
        ? []
        : `${second > first ? "+" : ""}${inWords(second - first)}`;
    const cells = amounts.map((amount, at) =>
      amount === undefined ? "-" : inWords(amount, runs[at]),
    );
    return [title, ...cells].concat(change);
  });
  const titles = [heading, ...runs.map(({ name }) => name), ...(runs.length > 1 ? ["Change"] : [])];
  return [titles, ...rows];
}

export function comparisonOf(runs: readonly Run[]): string[][] {
  const cost = hasCommitments(runs) ? "List cost" : "Cost";
  const real = inCents("Real cost", (run) => run.commitments?.realCost ?? run.cost);
  return sideBySide("", runs, [
    ...(hasCommitments(runs) ? [real] : []),
    inCents(cost, (run) => run.cost),
    [`${cost} per hour at the end`, (run) => run.finalCostPerHour, (amount) => dollars(amount)],
    ...MEASURES,
  ]);
}

/** Empty if no run has any. */
export function commitmentsOf(runs: readonly Run[]): string[][] {
  if (!hasCommitments(runs)) return [];
  const names = new Set(runs.flatMap((run) => run.commitments?.each.map(({ name }) => name) ?? []));
  return sideBySide("Commitments", runs, [
    ["Coverage of on-demand use", (run) => run.commitments?.coverage ?? 0, shareInWords],
    inCents("Left unused", (run) => run.commitments?.unusedCost ?? 0),
    ["Used", (run) => run.commitments?.usedShare, shareInWords],
    ...Array.from(names, (name): Measure => [
      `Used of ${name}`,
      (run) => run.commitments?.each.find((each) => each.name === name)?.usedShare,
      shareInWords,
    ]),
  ]);
}

export function costPartsOf(runs: readonly Run[]): string[][] {
  // Rounding the running total keeps the cents adding up to the cost.
  const centsOfFirst = (count: number, { costParts }: Run) =>
    centsOf(PARTS.slice(0, count).map(([, part]) => costParts[part]));
  const measures = PARTS.map(([title, part], index): Measure => [
    title,
    (run) => (centsOfFirst(index + 1, run) - centsOfFirst(index, run)) / 100,
    (amount, run) =>
      run?.cost
        ? `${dollars(amount, 2)} (${percent(run.costParts[part] / run.cost)})`
        : dollars(amount, 2),
  ]);
  return sideBySide(
    hasCommitments(runs) ? "Where the list cost goes" : "Where the money goes",
    runs,
    measures,
  );
}

export function writeSimulationReport(
  path: string,
  runs: readonly Run[],
  {
    startMs,
    notes,
    advice,
  }: { startMs: number; notes: readonly string[]; advice: readonly string[] },
): Promise<void> {
  const isLong = runs[0]!.samples.at(-1)!.seconds > 86_400;
  const timeOf = (elapsed: number) =>
    new Date(startMs + 1000 * elapsed)
      .toISOString()
      .slice(isLong ? 5 : 11, 16)
      .replace("T", " ");
  const charts = [
    [
      hasCommitments(runs) ? "List cost per hour" : "Cost per hour",
      "costPerHour",
      (amount: number) => dollars(amount, 2),
    ] as const,
    ...CHARTS,
  ];
  return writeReport(
    path,
    "Joiner's simulation",
    <>
      <div>{paragraphs(notes)}</div>
      <div class="pair">
        <Cells cells={comparisonOf(runs)} />
        <Cells cells={costPartsOf(runs)} />
        {hasCommitments(runs) && <Cells cells={commitmentsOf(runs)} />}
        {advice.length > 0 && <Card title="Savings Plan">{paragraphs(advice)}</Card>}
        {charts.map(([title, field, yLabel]) => (
          <Card title={title}>
            <Chart
              title={title}
              xLabel={timeOf}
              yLabel={yLabel}
              series={runs.map(({ name, samples }) => ({
                name,
                points: samples.map((each) => [each.seconds, each[field]]),
              }))}
            />
          </Card>
        ))}
      </div>
    </>,
  );
}
