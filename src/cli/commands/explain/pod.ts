import { keyOf, Pods } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { explain, type Plan } from "../../../planner/index.ts";
import { counted } from "../../../ui/format.ts";
import { noteOf, notesOf } from "../../../ui/plan-words.ts";
import { offeringAsJson } from "../../output/plan-output.ts";
import { reasonsAsJson } from "../../output/reasons.ts";
import type { Planned } from "../../wiring/input.ts";
import { keyAmong, type Answer, type Target } from "./answer.ts";

export function explainPod(target: Target, planned: Planned): Answer {
  const { manifests, result } = planned;
  const placed = [...result.nodes, ...result.existingNodes, ...result.unschedulable].flatMap(
    ({ pods }) => pods,
  );
  const pod = keyAmong(target, [...placed, ...manifests.objects(Pods).map(keyOf)]);
  const notes = notesOn(new Set([pod]), planned);
  const { summary, reasons = [], ...fields } = fateOf(pod, result, manifests.find(Pods, pod));
  return {
    json: { pod, ...fields, reasons, notes },
    summary: `${pod} ${summary}`,
    lines: [...reasons, ...notes].map(({ message }) => message),
  };
}

/** `object` brings in the notes on a workload that has no pods. */
export function notesOn(
  own: ReadonlySet<string>,
  { manifests, result, disruptions }: Planned,
  object?: string,
) {
  const inMoves = disruptions.moves.flatMap(({ pricedOut }) => pricedOut.map(noteOf));
  return [...notesOf(result), ...inMoves, ...manifests.notes].flatMap(({ pods, ...note }) =>
    pods.some((pod) => own.has(pod)) || (object && "object" in note && note.object === object)
      ? note
      : [],
  );
}

function fateOf(key: string, plan: Plan, given: Pod | undefined) {
  const has = ({ pods }: { pods: readonly string[] }) => pods.includes(key);
  const stuck = plan.unschedulable.find(has);
  if (stuck !== undefined) {
    const others =
      stuck.pods.length > 1
        ? `, nor can ${counted(stuck.pods.length - 1, "other pod")} like it`
        : "";
    return {
      status: "Unschedulable",
      reasons: reasonsAsJson(stuck.reasons, explain),
      summary: `cannot be placed${others}. Nearest first:`,
    };
  }
  const fresh = plan.nodes.find(has);
  if (fresh !== undefined) {
    const node = offeringAsJson(fresh);
    const { nodePool, instanceType, zone, capacityType, pricePerHour, priceIsEstimate } = node;
    const price = `${priceIsEstimate ? "an estimated " : ""}$${pricePerHour} an hour`;

    const summary = `gets a new node of NodePool ${nodePool}: ${instanceType}, ${capacityType}, in ${zone}, at ${price}, for ${counted(fresh.pods.length, "pod")}.`;
    return { status: "NewNode", node, summary };
  }
  const existing = plan.existingNodes.find(has);
  const name = existing?.name ?? given?.spec.nodeName;
  if (existing !== undefined)
    return { status: "ExistingNode", node: { name }, summary: `fits on ${name}.` };
  if (name) return { status: "Bound", node: { name }, summary: `is already on ${name}.` };
  return {
    status: "NotPlanned",
    summary: "needs no new node: it has finished, is being deleted or replaced, or is a daemon's.",
  };
}
