import type { Sample } from "../../src/insight/cost-history.ts";
import { sumOf } from "../../src/model/collections.ts";
import { CoverageFigures } from "../../src/ui/bill.tsx";
import { Chart } from "../../src/ui/chart.tsx";
import { counted, dollars, HOURS_PER_MONTH, percent, span, whole } from "../../src/ui/format.ts";
import { Card, Empty, Figure, Share, TableCard } from "../../src/ui/parts.tsx";
import { linkTo } from "../route.ts";
import { clockTime, NodeLink, type Props } from "./common.tsx";
import { DecisionCard } from "./decisions.tsx";

const GAP_NOTES = {
  known: "at most, above the least that these pods could cost",
  changing: "Nodes are starting or leaving",
  unknown: "No bound is known",
};

export function Overview({ view: { totals, decisions, pending, together }, page }: Props) {
  const { history, mode } = page;
  const { costPerHour, unpriced, commitments: bill } = totals;
  const stuck = sumOf(pending, ({ state, pods }) => (state === "stuck" ? pods : 0));
  const line = (name: string, of: (sample: Sample) => number | undefined) => ({
    name,
    points: history.flatMap((each, at) => [
      ...(each.followsGap && at > 0 ? [[history[at - 1]!.atMs, null] as const] : []),
      [each.atMs, of(each) ?? null] as const,
    ]),
  });
  const series = [
    line(bill ? "Real cost" : "Cost", (each) => each.costPerHour),
    line("Proven least", (each) => each.lowerBoundPerHour),
    ...(bill ? [line("List cost", (each) => each.listCostPerHour ?? each.costPerHour)] : []),
  ];
  const [first, last] = [history[0], history.at(-1)];
  const rise = (name: "evictions" | "waitedSeconds" | "waitedPods") =>
    (last?.[name] ?? 0) - (first?.[name] ?? 0);
  const onOneNode = together.filter(({ node }) => node).length;
  return (
    <>
      <div class="figures">
        <Figure
          label={bill ? "Real cost per hour" : "Cost per hour"}
          value={dollars(costPerHour)}
          note={`${dollars(costPerHour * HOURS_PER_MONTH)} a month${totals.hasEstimates ? ", with estimates" : ""}${unpriced > 0 ? `. No price for ${counted(unpriced, "node")}` : ""}`}
        />
        <Figure
          label="Gap to the best"
          value={totals.gap === undefined ? "–" : percent(totals.gap)}
          note={GAP_NOTES[totals.gapState]}
        />
        <Figure
          label="CPU requested"
          value={percent(totals.cpu)}
          note={<Share of={totals.cpu} />}
        />
        <Figure
          label="Memory requested"
          value={percent(totals.memory)}
          note={<Share of={totals.memory} />}
        />
        <Figure
          label="Nodes"
          value={<a href={linkTo("fleet")}>{whole(totals.nodes)}</a>}
          note={`${percent(totals.spotShare)} spot, ${counted(totals.pods, "pod")}`}
        />
        <Figure
          label="Pending pods"
          value={<a href={linkTo("pending")}>{whole(totals.pending)}</a>}
          note={stuck > 0 && <span class="bad">{whole(stuck)} cannot be placed</span>}
        />
      </div>
      <div class="figures">
        {last?.evictions !== undefined && (
          <>
            <Figure
              label="Evictions"
              value={whole(rise("evictions"))}
              note={`since ${clockTime(first!.atMs)}`}
            />
            <Figure
              label="Mean wait for a node"
              value={
                rise("waitedPods") > 0
                  ? span((1000 * rise("waitedSeconds")) / rise("waitedPods"))
                  : "–"
              }
              note={`${counted(rise("waitedPods"), "pod")} had to wait since ${clockTime(first!.atMs)}`}
            />
          </>
        )}
        <Figure
          label="Workloads on one node"
          value={<span class={onOneNode > 0 ? "warn" : undefined}>{whole(onOneNode)}</span>}
          note={`with several replicas; ${together.length - onOneNode} more are in one zone`}
        />
      </div>
      {bill && (
        <div class="figures">
          <Figure
            label="List cost per hour"
            value={dollars(bill.listCost)}
            note="with no commitments"
          />
          <CoverageFigures bill={bill} />
        </div>
      )}
      {mode !== "snapshot" && (
        <Card title="Cost per hour">
          {history.length > 1 ? (
            <Chart
              title="Cost per hour"
              series={series}
              xLabel={clockTime}
              yLabel={(y) => dollars(y, costPerHour < 100 ? 2 : 0)}
            />
          ) : (
            <Empty>The first readings are on their way.</Empty>
          )}
        </Card>
      )}
      <DecisionCard title="Recent decisions" rows={decisions.slice(0, 6)} page={page} />
      {together.length > 0 && (
        <TableCard
          title="Workloads that one failure would take down"
          rows={together}
          columns={{
            Workload: ({ workload }) => workload,
            "#Replicas": ({ pods }) => whole(pods),
            "All are": ({ node, zone }) =>
              node ? (
                <>
                  on <NodeLink name={node} />
                </>
              ) : (
                `in ${zone}`
              ),
          }}
        />
      )}
      <small>
        These counts can differ from kubectl's. Nodes include those that are still launching. Pods
        are those on a node that have not ended, DaemonSets' too. Pending pods are those that
        kube-scheduler has no node for, and not those that are pulling an image.
      </small>
    </>
  );
}
