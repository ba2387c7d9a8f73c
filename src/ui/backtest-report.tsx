import type { Backtest } from "../backtest/result.ts";
import {
  adviceOf,
  basisOf,
  comparisonOf,
  differencesOf,
  unplaceableOf,
  verdictOf,
  wasteOf,
} from "./backtest-words.ts";
import { Chart } from "./chart.tsx";
import { dollars, whole } from "./format.ts";
import { Card, Cells, paragraphs } from "./parts.tsx";
import { writeReport } from "./report.tsx";

const ROWS_SHOWN = 15;
const TONES = { Cheaper: "good", Level: "", Dearer: "bad", NotComparable: "warn" };
const CHARTS = [
  ["Cost per hour, at list prices", "costPerHour", (amount: number) => dollars(amount, 2)],
  ["Nodes", "nodes", whole],
] as const;

export function writeBacktestReport(path: string, result: Backtest): Promise<void> {
  const [headline, detail] = verdictOf(result);
  const [{ settings, closing }, unplaceable] = [adviceOf(result), unplaceableOf(result)];
  const sides = [
    ["With Joiner", result.joiner],
    ["What happened", result.actual],
  ] as const;
  const [cost, nodes] = CHARTS.map(([title, field, yLabel]) => (
    <Card title={title}>
      <Chart
        title={title}
        xLabel={(ms) => new Date(ms).toISOString().slice(5, 16).replace("T", " ")}
        yLabel={yLabel}
        series={sides.map(([name, { samples }]) => ({
          name,
          points: samples.map((each) => [Date.parse(each.time), each[field]]),
        }))}
      />
      <small>
        Times are UTC.{result.gaps.length > 0 && " A break in the lines is a gap in the data."}
      </small>
    </Card>
  ));
  return writeReport(
    path,
    "What Joiner would have done",
    <>
      <section class="card verdict">
        <h2 class={TONES[result.verdict]}>{headline}</h2>
        <p>{detail}</p>
      </section>
      {unplaceable.length > 0 && (
        <Card title="Pods that found no node">{paragraphs(unplaceable)}</Card>
      )}
      <div class="pair">
        <Cells cells={comparisonOf(result)} />
        {cost}
        <Card title="Settings that would help most">
          <ol>
            {settings.map(({ change, effect }) => (
              <li>
                <strong>{change}.</strong> {effect}
              </li>
            ))}
          </ol>
          <small>{closing}</small>
        </Card>
        {nodes}
        <Cells
          title="By NodePool, at list prices"
          cells={differencesOf("NodePool", result.byNodePool, ROWS_SHOWN)}
        />
        <Cells
          title="By namespace, at list prices"
          cells={differencesOf("Namespace", result.byNamespace, ROWS_SHOWN)}
        />
      </div>
      <Cells title="Where the remaining waste is" cells={wasteOf(result)} />
      <Card title="What this rests on">{paragraphs(basisOf(result))}</Card>
    </>,
  );
}
