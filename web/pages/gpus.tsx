import { sumOf } from "../../src/model/collections.ts";
import { dollars, span, whole } from "../../src/ui/format.ts";
import { EmptyCard, Figure, Share, TableCard } from "../../src/ui/parts.tsx";
import { NodeLink, priced, type Props } from "./common.tsx";

export function Gpus({ view }: Props) {
  const { nodes, use } = view.gpus;
  const { idle = [], counts, problem } = use ?? {};
  if (nodes.length === 0) return <EmptyCard>No node has a GPU.</EmptyCard>;
  const shared = nodes.filter(({ cards, allocatable }) => allocatable.gpus > cards);
  const offered = sumOf(nodes, ({ allocatable }) => allocatable.gpus);
  const requested = sumOf(nodes, ({ requested }) => requested.gpus);
  const others = counts && requested - counts.busy - counts.quiet - counts.idle - counts.unknown;
  const unheldCost = sumOf(
    nodes,
    ({ price, requested, allocatable }) => price * (1 - requested.gpus / allocatable.gpus),
  );
  return (
    <>
      <div class="figures">
        <Figure
          label="Cards"
          value={whole(sumOf(nodes, ({ cards }) => cards))}
          note={`${sumOf(shared, ({ cards }) => cards)} shared, ${dollars(sumOf(nodes, ({ price }) => price))} an hour`}
        />
        <Figure
          label="Held by no pod"
          value={whole(offered - requested)}
          note={`of ${whole(offered)} GPUs, ${dollars(unheldCost)} an hour`}
        />
        <Figure
          label="Busy"
          value={counts ? whole(counts.busy) : "Unknown"}
          note={counts && counts.unknown > 0 && `and ${counts.unknown} more with no metrics`}
        />
        <Figure
          label="Held and idle"
          value={counts ? whole(counts.idle) : "Unknown"}
          note={
            counts &&
            `${dollars(sumOf(idle, ({ dollarsPerHour }) => dollarsPerHour))} an hour${counts.quiet > 0 ? `. ${counts.quiet} more have been idle for a short time` : ""}`
          }
        />
        {others !== undefined && others > 0 && (
          <Figure
            label="Warm or starting"
            value={whole(others)}
            note="held by placeholders, or by pods that do not run yet"
          />
        )}
      </div>
      {problem && (
        <p class="bad" role="status">
          {problem}
          {idle.length > 0 && " The pods below were idle when they were last measured."}
        </p>
      )}
      <TableCard
        title="Pods that hold a GPU and do not use it"
        rows={idle}
        empty={
          use === undefined
            ? "No GPU metrics are read here. Give the controller --prometheus-url or --dcgm-exporters."
            : counts === undefined
              ? "This is not known."
              : counts.unknown > 0
                ? "None of those that have metrics."
                : "None."
        }
        columns={{
          Pod: ({ pod, node }) => (
            <>
              {pod}
              <br />
              <small>
                on <NodeLink name={node} />
              </small>
            </>
          ),
          Owner: ({ owner }) => owner ?? <small>None</small>,
          Team: ({ team }) => team ?? <small>No label</small>,
          "#Idle for": ({ idleMs }) => span(idleMs),
          "#Per hour": ({ dollarsPerHour }) => dollars(dollarsPerHour),
          "#Wasted": ({ dollarsWasted }) => dollars(dollarsWasted),
          "What to do": ({ remedy }) => remedy,
        }}
      />
      <TableCard
        title="Nodes"
        rows={nodes}
        columns={{
          Node: ({ name }) => <NodeLink name={name} />,
          Machine: ({ type, product }) => `${type} ${product}`,
          "#Cards": ({ cards }) => cards,
          Sharing: ({ cards, allocatable }) =>
            allocatable.gpus > cards ? `${allocatable.gpus / cards} ways` : "Exclusive",
          "#Idle": ({ idleGpus }) => (counts ? idleGpus : "Unknown"),
          Held: ({ requested, allocatable }) => (
            <>
              <Share of={requested.gpus / allocatable.gpus} /> {requested.gpus} of{" "}
              {allocatable.gpus}
            </>
          ),
          "#Per hour": ({ price }) => priced(price),
        }}
      />
    </>
  );
}
