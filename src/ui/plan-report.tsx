import type { ClusterCost } from "../insight/cluster-cost.ts";
import { hueOf } from "../insight/fleet-view.ts";
import { NOTE_TITLES, type Note } from "../model/notes.ts";
import { groupBy, sumOf } from "../model/collections.ts";
import type { BillSummary } from "../model/commitments/bill.ts";
import { stemOf } from "../model/pods/pods.ts";
import {
  explain,
  explainBlocker,
  type Disruptions,
  type Plan,
  type PlannedNode,
} from "../planner/index.ts";
import { CommitmentsCard, CoverageFigures } from "./bill.tsx";
import { counted, dollars, HOURS_PER_MONTH, percent, tally } from "./format.ts";
import { Bar, Figure, Card, Names, paragraphs, Share, TableCard } from "./parts.tsx";
import { clusterCostInWords, isUnpriced, noteOf, notesOf } from "./plan-words.ts";
import { writeReport } from "./report.tsx";

function usage(node: PlannedNode, resource: string) {
  const share = (node.requests[resource] ?? 0) / (node.allocatable[resource] || 1);
  return (
    <>
      <Share of={share} /> {percent(share)}
    </>
  );
}

const workloadsOf = (pods: readonly string[]) => tally(pods.map(stemOf), Infinity);

interface Reported {
  readonly plan: Plan;
  readonly found: Disruptions;
  readonly notes: readonly Note[];
  readonly warnings: readonly string[];
  readonly bill: BillSummary | undefined;
  readonly cost: ClusterCost;
  readonly origin: string;
}

export function writePlanReport(path: string, reported: Reported): Promise<void> {
  const {
    plan,
    found: { moves, blockers },
    notes,
    warnings,
    bill,
    cost,
    origin,
  } = reported;
  const { nodes, existingNodes, unschedulable, costPerHour, lowerBoundPerHour: bound } = plan;
  const podsIn = (groups: readonly { pods: readonly string[] }[]) =>
    sumOf(groups, ({ pods }) => pods.length);
  const launches = [...nodes, ...moves.flatMap(({ launch }) => launch)];
  const removed = sumOf(moves, ({ remove }) => remove.length);
  const ofPods = [...notesOf(plan), ...moves.flatMap(({ pricedOut }) => pricedOut.map(noteOf))];
  const staying = groupBy([...blockers], ([, own]) => own.map(explainBlocker).join(" "));
  const isPaidFor = bill !== undefined && nodes.length > 0 && costPerHour === 0;
  const monthly = (perHour: number) => `${dollars(perHour * HOURS_PER_MONTH)} a month`;
  return writeReport(
    path,
    "Joiner's plan",
    <>
      <div>{paragraphs([origin, clusterCostInWords(cost)])}</div>
      {warnings.length > 0 && <Card title="Warnings">{paragraphs(warnings)}</Card>}
      <div class="figures">
        {!isUnpriced(cost) && (
          <>
            <Figure
              label="Cost per hour now"
              value={dollars(cost.nowPerHour)}
              note={`for ${counted(cost.nodes, "node")}, ${monthly(cost.nowPerHour)}`}
            />
            <Figure
              label="After this plan"
              value={dollars(cost.afterPerHour)}
              note={monthly(cost.afterPerHour)}
            />
          </>
        )}
        {moves.some(({ atOnce }) => atOnce === 0) && (
          <Figure
            label="Once the budgets allow"
            value={dollars(cost.afterLaterPerHour)}
            note={monthly(cost.afterLaterPerHour)}
          />
        )}
        <Figure
          label="To launch"
          value={counted(launches.length, "node")}
          note={`${nodes.length} for ${counted(podsIn(nodes), "pending pod")}, and ${launches.length - nodes.length} in place of others. ${podsIn(existingNodes)} more fit as it is`}
        />
        <Figure
          label="To remove"
          value={counted(removed, "node")}
          note={`with ${counted(
            sumOf(moves, ({ evictions }) => evictions),
            "eviction",
          )}`}
        />
        {nodes.length > 0 && (
          <Figure
            label="Gap to the best"
            value={
              bound > 0
                ? percent(Math.max(0, costPerHour / bound - 1))
                : isPaidFor
                  ? percent(0)
                  : "Unknown"
            }
            note={
              isPaidFor
                ? "commitments pay for every new node"
                : `the pending pods add ${dollars(costPerHour)} an hour, and no plan adds less than ${dollars(bound)}`
            }
          />
        )}
        <Figure label="Cannot be placed" value={counted(podsIn(unschedulable), "pod")} />
      </div>
      {bill && (
        <>
          <div class="figures">
            <Figure
              label="Real cost per hour"
              value={dollars(bill.realCost)}
              note="of the cluster, with the new nodes"
            />
            <Figure
              label="List cost per hour"
              value={dollars(bill.listCost)}
              note="with no commitments"
            />
            <CoverageFigures bill={bill} />
          </div>
          <CommitmentsCard title="Commitments, with the new nodes" bill={bill} />
        </>
      )}
      {unschedulable.length > 0 && (
        <TableCard
          title="Pods that cannot be placed"
          rows={unschedulable}
          columns={{
            Pods: ({ pods }) => workloadsOf(pods),
            "Why, and the fix": ({ reasons }) => paragraphs(reasons.map(explain)),
          }}
        />
      )}
      {ofPods.length > 0 && (
        <TableCard
          title="Notes on pods"
          rows={ofPods}
          columns={{ Pods: ({ pods }) => workloadsOf(pods), Note: ({ message }) => message }}
        />
      )}
      {Array.from(
        groupBy(notes, ({ code }) => code),
        ([code, own]) => (
          <TableCard
            title={NOTE_TITLES[code]}
            rows={own}
            columns={{
              Object: ({ object }) => object ?? "All",
              Note: ({ message }) => paragraphs([message]),
            }}
          />
        ),
      )}
      <TableCard
        title="Nodes to launch"
        rows={launches}
        empty="None."
        columns={{
          Pool: (node) => node.nodePool,
          For: (node) => (nodes.includes(node) ? "Pending pods" : "A replacement"),
          Machine: (node) => (
            <>
              {node.instanceType}
              <br />
              <small style={{ whiteSpace: "nowrap" }}>
                {node.capacityType}, {node.zone}
              </small>
            </>
          ),
          [bill ? "#List price" : "#Per hour"]: (node) =>
            `${node.priceIsEstimate ? "about " : ""}${dollars(node.pricePerHour)}`,
          CPU: (node) => usage(node, "cpu"),
          Memory: (node) => usage(node, "memory"),
          Pods: ({ pods }) => (
            <>
              <Bar
                slices={Array.from(groupBy(pods, stemOf), ([stem, own]) => [
                  hueOf(stem),
                  (100 * own.length) / pods.length,
                ])}
              />{" "}
              {workloadsOf(pods)}
            </>
          ),
        }}
      />
      {moves.length > 0 && (
        <TableCard
          title="Nodes to remove"
          rows={moves}
          columns={{
            When: ({ atOnce }) => (atOnce > 0 ? "Now" : "Once the budgets allow"),
            Reason: ({ reason }) => reason,
            Remove: ({ remove }) => remove.join(", "),
            Launch: ({ launch }) =>
              tally(
                launch.map(({ instanceType }) => instanceType),
                Infinity,
              ),
            "#Evictions": ({ evictions }) => evictions,
            "#Saves per hour": ({ savingPerHour }) => dollars(savingPerHour),
          }}
        />
      )}
      {staying.size > 0 && (
        <TableCard
          title="Nodes that stay"
          rows={[...staying]}
          columns={{
            Nodes: ([, own]) => <Names all={own.map(([name]) => name)} />,
            Why: ([text]) => text,
          }}
        />
      )}
    </>,
  );
}
