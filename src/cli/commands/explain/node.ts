import { conditionOf, isTrue } from "../../../api/conditions.ts";
import { isDeleting, keyOf } from "../../../api/kinds.ts";
import { NODE_POOL } from "../../../api/names.ts";
import { billingOf } from "../../../insight/billing.ts";
import {
  describeReason,
  explainBlocker,
  explainPace,
  explainPayback,
  explainRelaxation,
  type Blocker,
} from "../../../planner/index.ts";
import { counted, dollars } from "../../../ui/format.ts";
import { moveAsJson } from "../../output/plan-output.ts";
import { reasonsAsJson } from "../../output/reasons.ts";
import type { Planned } from "../../wiring/input.ts";
import { keyAmong, type Answer, type Target } from "./answer.ts";

const STAGES = ["Launched", "Registered", "Initialized"];

/** Once its node has started, a claim is explained as that. */
export function explainClaim(target: Target, planned: Planned): Answer {
  const { cluster, result } = planned;
  const claimed = new Map(
    cluster.members.flatMap(({ claim, node }) =>
      claim ? [[keyOf(claim), { claim, node: node?.metadata.name }]] : [],
    ),
  );
  const name = keyAmong(target, [...claimed.keys()]);
  const { claim, node } = claimed.get(name)!;
  const stage = STAGES.find((type) => !isTrue(claim, type));
  if (node !== undefined && (stage === undefined || isDeleting(claim))) {
    const { json, summary, lines } = explainNode({ ...target, kind: "Node", name: node }, planned);
    return {
      json: { nodeClaim: name, ...json },
      summary: `NodeClaim ${name} has started. Its node ${summary}`,
      lines,
    };
  }

  const { reason = "Pending", message } = conditionOf(claim, stage ?? "") ?? {};
  const [status, summary, why] = isDeleting(claim)
    ? ["Leaving", "is being deleted.", undefined]
    : stage === undefined
      ? ["NodeNotFound", "has started, but its node is gone or is not in the input.", undefined]
      : [
          "Starting",
          `is not ${stage} yet.`,
          { code: reason, message: message || `It waits to be ${stage}.` },
        ];
  const pods = result.existingNodes.find((each) => each.claim === name)?.pods ?? [];
  const reasons = why ? [why] : [];
  return {
    json: {
      nodeClaim: name,
      node,
      nodePool: claim.metadata.labels?.[NODE_POOL],
      status,
      pods,
      reasons,
    },
    summary: `NodeClaim ${name} ${summary}`,
    lines: [
      ...reasons.map((each) => each.message),
      ...(pods.length > 0
        ? [`The plan has ${counted(pods.length, "pending pod")} on it, such as ${pods[0]}.`]
        : []),
    ],
  };
}

export function explainNode(target: Target, planned: Planned): Answer {
  const { fleet, disruptions } = planned;
  const name = keyAmong(
    target,
    fleet.nodes.map((each) => each.name),
  );
  const node = fleet.nodes.find((each) => each.name === name)!;
  const move = disruptions.moves.find(({ remove }) => remove.includes(name));
  const waits: Blocker[] =
    move?.atOnce === 0 ? [{ code: "BudgetInUse", pool: node.pool ?? "" }] : [];
  const reasons = reasonsAsJson(disruptions.blockers.get(name) ?? waits, explainBlocker);
  const { due } = node;
  const realCostPerHour = billingOf(planned)?.costOfNodes([name]);
  const json = {
    node: name,
    nodePool: node.pool,
    pricePerHour: node.price,
    realCostPerHour,
    status: move ? "Removable" : "Stays",
    due: due && { reason: due.reason, detail: due.detail, sinceMs: due.sinceMs },
    disruption: move && moveAsJson(move),
    reasons,
  };

  const lines = reasons.map(({ message }) => message);
  if (move === undefined && node.blockers[0]?.code === "Leaving")
    lines.push(...node.paces.map(explainPace));
  let summary = due
    ? `should be replaced, as ${describeReason(due.reason, due)}, but stays:`
    : "stays:";
  if (move !== undefined) {
    const others = move.remove.filter((each) => each !== name);
    const types = move.launch.map(({ instanceType }) => instanceType);
    summary = `can go, as ${describeReason(move.reason, due)}:`;
    lines.unshift(
      ...(others.length > 0 ? [`It goes together with ${others.join(", ")}.`] : []),
      ...(types.length > 0 ? [`First to be launched: ${types.join(", ")}.`] : []),
      `That takes ${counted(move.evictions, "eviction")}, and ${move.savingPerHour < 0 ? "costs" : "saves"} $${Math.abs(move.savingPerHour).toFixed(4)} an hour.`,
      ...(move.payback ? [explainPayback(move.payback)] : []),
      ...move.paces.map(explainPace),
      ...move.pricedOut.map((each) => `${each.pods[0]}: ${explainRelaxation(each)}`),
    );
  }
  if (realCostPerHour !== undefined)
    lines.push(`Without it, the real cost would be ${dollars(realCostPerHour, 4)} an hour lower.`);
  return { json, summary: `${name} ${summary}`, lines };
}
