import { sumOf } from "../../src/model/collections.ts";
import { CommitmentsCard } from "../../src/ui/bill.tsx";
import {
  counted,
  dollars,
  HOURS_PER_MONTH,
  percent,
  smallDollars,
  whole,
} from "../../src/ui/format.ts";
import { Share, TableCard } from "../../src/ui/parts.tsx";
import type { Props } from "./common.tsx";

export function Cost({ view: { costs, totals } }: Props) {
  const bill = totals.commitments;
  const listCost = bill?.listCost ?? totals.costPerHour;
  const requested = sumOf(costs.namespaces, ({ costPerHour }) => costPerHour);
  const unrequested = listCost - requested;
  const breakdown = (title: string, own: typeof costs.teams) => {
    const pods = sumOf(own, (each) => each.pods);
    const rows = [
      ...own.map((each) => ({ ...each, name: each.name || <small>No label</small> })),
      { name: <small>Not requested</small>, pods: 0, costPerHour: unrequested },
    ];
    return (
      <TableCard
        title={title}
        rows={
          totals.nodes > 0
            ? [{ name: <strong>Total</strong>, pods, costPerHour: listCost }, ...rows]
            : []
        }
        empty="The cluster has no nodes."
        columns={{
          Name: ({ name }) => name,
          "#Share": ({ costPerHour }) => (
            <>
              {percent(costPerHour / (listCost || 1))} <Share of={costPerHour / (listCost || 1)} />
            </>
          ),
          "#Pods": (row) => whole(row.pods),
          "#Per hour": ({ costPerHour }) => smallDollars(costPerHour),
          "#Per month": ({ costPerHour }) => dollars(costPerHour * HOURS_PER_MONTH, 2),
        }}
      />
    );
  };
  return (
    <>
      <p>
        A pod pays for the share of its node's CPU and memory that it requests, or on a GPU node for
        its share of the GPUs. Room that no pod requests costs {dollars(unrequested)} of the{" "}
        {dollars(listCost)} an hour.
        {totals.unpriced > 0 &&
          ` That leaves out ${counted(totals.unpriced, "node")} with no known price.`}
        {bill && " These are list prices, as are those by namespace and label."}
      </p>
      {bill && (
        <div class="pair">
          <TableCard
            title="From list cost to real cost"
            rows={
              [
                ["Requested by pods", requested],
                ["Not requested", unrequested],
                ["Discount from commitments in use", bill.realCost - bill.unusedCost - listCost],
                ["Commitments left unused", bill.unusedCost],
                ["Real cost", bill.realCost],
              ] as const
            }
            columns={{
              Part: ([title]) => title,
              "#Per hour": ([, perHour]) => dollars(perHour),
              "#Per month": ([, perHour]) => dollars(perHour * HOURS_PER_MONTH, 0),
            }}
          />
          <CommitmentsCard title="Commitments" bill={bill} />
        </div>
      )}
      <div class="pair">
        {breakdown("By namespace", costs.namespaces)}
        {breakdown(`By the label ${costs.teamLabel}`, costs.teams)}
      </div>
    </>
  );
}
