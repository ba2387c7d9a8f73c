import type { NodeView } from "../../src/insight/node-view.ts";
import { cores, bytes, percent, span } from "../../src/ui/format.ts";
import {
  Card,
  colourOf,
  Empty,
  EmptyCard,
  Figure,
  paragraphs,
  Table,
  TableCard,
} from "../../src/ui/parts.tsx";
import { absenceOf, useApi } from "../api.ts";
import { clockTime, priced, type Props } from "./common.tsx";

export function NodePage({ view, query }: Props) {
  const answer = useApi<NodeView>(`node?name=${encodeURIComponent(query.get("name") ?? "")}`);
  const { data: node, problem, atMs } = answer;
  if (problem === "missing")
    return <EmptyCard>There is no such node now. It may have been removed.</EmptyCard>;
  if (node === undefined) return <EmptyCard>{absenceOf(answer)}</EmptyCard>;
  const { requested, allocatable, price } = node;
  const used = (measure: "cpu" | "memory", inWords: (amount: number) => string) => ({
    value: allocatable[measure] ? percent(requested[measure] / allocatable[measure]) : "Unknown",
    note: `${inWords(requested[measure])} of ${inWords(allocatable[measure])}`,
  });
  return (
    <>
      {problem && <p class="warn">This node is shown as it was at {clockTime(atMs!)}.</p>}
      <div class="figures">
        <Figure
          label="Machine"
          value={node.type || "–"}
          note={`${node.capacityType}, ${node.zone}`}
        />
        <Figure
          label={view.totals.commitments ? "List price per hour" : "Price per hour"}
          value={priced(price)}
          note={node.isEstimate && "An estimate"}
        />
        <Figure
          label="Age"
          value={node.createdAtMs ? span(view.nowMs - node.createdAtMs) : "Unknown"}
          note={`${node.state}, in ${node.pool ? `pool ${node.pool}` : "no pool"}`}
        />
        <Figure label="CPU requested" {...used("cpu", cores)} />
        <Figure label="Memory requested" {...used("memory", bytes)} />
        {allocatable.gpus > 0 && (
          <Figure
            label="GPUs held"
            value={`${requested.gpus} of ${allocatable.gpus}`}
            note={node.idleGpus > 0 && <span class="warn">{node.idleGpus} idle</span>}
          />
        )}
      </div>
      <Card title="Why it is still here">
        {paragraphs(node.reasons)}
        {node.reasons.length === 0 && (
          <Empty>Not known yet. No search for savings has seen it since it started.</Empty>
        )}
      </Card>
      <TableCard
        title="Pods"
        rows={node.podList.toSorted((a, b) => b.costPerHour - a.costPerHour)}
        empty="It has none."
        columns={{
          Pod: ({ name, hue }) => (
            <>
              <span class="dot" style={{ background: colourOf(hue) }} />
              {name}
            </>
          ),
          Owner: ({ workload }) => workload,
          Phase: ({ phase }) => phase,
          "#CPU": ({ cpu }) => cores(cpu),
          "#Memory": ({ memory }) => bytes(memory),
          "#GPUs": ({ gpus, gpuIdleMs }) =>
            gpuIdleMs === undefined ? (
              gpus || ""
            ) : (
              <span class="warn">
                {gpus}, idle for {span(gpuIdleMs)}
              </span>
            ),
          "#Per hour": ({ costPerHour }) => priced(price, costPerHour),
        }}
      />
      <details class="card">
        <summary>Labels</summary>
        <Table rows={node.labels} columns={{ Key: ([key]) => key, Value: ([, value]) => value }} />
      </details>
    </>
  );
}
