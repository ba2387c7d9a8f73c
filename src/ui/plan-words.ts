/** What the terminal, the JSON and the report all say of a plan. */
import type { ClusterCost } from "../insight/cluster-cost.ts";
import {
  explainRelaxation,
  explainSuspectQuantity,
  type Plan,
  type Relaxation,
} from "../planner/index.ts";
import { counted, dollars } from "./format.ts";

/** What the user should know about pods, whether or not they were placed. */
export function notesOf({ relaxed, suspectQuantities, roomToGrow }: Plan) {
  return [
    ...suspectQuantities.map(({ pods, suspect }) => ({
      code: "SuspectQuantity",
      pods,
      message: explainSuspectQuantity(suspect),
    })),
    ...relaxed.map(noteOf),
    ...roomToGrow.map(({ pods, extraPerHour }) => ({
      code: "RoomToGrow",
      pods,
      message: `The NodePool's workloads have kept growing, so the new node has room for more of them. That adds ${dollars(extraPerHour, 4)} an hour.`,
      extraPerHour: toMicrodollars(extraPerHour),
    })),
  ];
}

export function noteOf(relaxation: Relaxation) {
  const { pods, price } = relaxation;
  return {
    code: "PreferenceRelaxed",
    pods,
    message: explainRelaxation(relaxation),
    ...(price && {
      extraPerHour: toMicrodollars(price.extraPerHour),
      allowedPerHour: toMicrodollars(price.allowedPerHour),
    }),
  };
}

export const toMicrodollars = (dollars: number, round = Math.round) => round(dollars * 1e6) / 1e6;

export const isUnpriced = ({ nodes, unpricedNodes }: ClusterCost) =>
  nodes > 0 && unpricedNodes === nodes;

export function clusterCostInWords(cost: ClusterCost): string {
  const { unpricedNodes, nowPerHour, afterPerHour, afterLaterPerHour } = cost;
  if (isUnpriced(cost))
    return `No node of the cluster has a known price. This plan adds ${dollars(afterPerHour - nowPerHour, 4)} an hour.`;
  return [
    `The cluster costs ${dollars(nowPerHour, 4)} an hour now, and ${dollars(afterPerHour, 4)} after this plan.`,
    afterLaterPerHour !== afterPerHour &&
      `Once the budgets allow the later moves, it costs ${dollars(afterLaterPerHour, 4)}.`,
    unpricedNodes > 0 && `That leaves out ${counted(unpricedNodes, "node")} with no known price.`,
  ]
    .filter(Boolean)
    .join(" ");
}
