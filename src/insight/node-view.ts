/** One node with the reason why it is there, and the search for pods. */
import { createdAtMs, isDeleting, keyOf } from "../api/kinds.ts";
import { workloadOf } from "../model/pods/pods.ts";
import { describeReason, explainBlocker, explainPace } from "../planner/index.ts";
import { inTurns } from "../runtime/async.ts";
import { systemClock } from "../runtime/clock.ts";
import { nameOf, type Findings } from "./findings.ts";
import { describe, hueOf, ownerKeyOf, type Tile } from "./fleet-view.ts";
import { searchOf } from "./node-search.ts";
import { pendingPodsOf } from "./pending-view.ts";

/** Undefined if there is no such node. A claim's name finds its node, so that a link made while it started still works. */
export async function nodeView(findings: Findings, name: string) {
  const { cluster, gpus } = findings;
  const member = cluster.members.find(
    (each) => nameOf(each) === name || each.claim?.metadata.name === name,
  );
  if (member === undefined) return undefined;
  const { tile, pods } = describe(member, findings);
  return {
    ...tile,
    createdAtMs: createdAtMs(member.claim ?? member.node!),
    reasons: await reasonsFor(tile, findings),
    labels: Object.entries((member.node ?? member.claim!).metadata.labels ?? {}),
    podList: pods.map(({ pod, load, costPerHour }) => ({
      name: keyOf(pod),
      workload: workloadOf(pod) ?? "",
      hue: hueOf(ownerKeyOf(pod)),
      phase: isDeleting(pod) ? "Stopping" : (pod.status?.phase ?? ""),
      gpuIdleMs: gpus?.idle.find((each) => keyOf(each.pod) === keyOf(pod))?.idleMs,
      ...load,
      costPerHour,
    })),
  };
}

export type NodeView = NonNullable<Awaited<ReturnType<typeof nodeView>>>;

/** Empty for a node that no search has seen yet. */
async function reasonsFor({ name, state }: Tile, findings: Findings): Promise<string[]> {
  const { due, paces = [] } = findings.search?.fleet.nodes.find((each) => each.name === name) ?? {};
  const ofDue = due ? [`It should be replaced, as ${describeReason(due.reason, due)}.`] : [];
  if (state === "starting") return [explainBlocker({ code: "Starting" })];
  if (state === "leaving")
    return [...ofDue, explainBlocker({ code: "Leaving" }), ...paces.map(explainPace)];
  const found = await searchOf(findings, name);
  const move = found?.moves.find(({ remove }) => remove.includes(name));
  if (move)
    return [
      `It can go, as ${describeReason(move.reason, due)}${move.atOnce === 0 ? ", once the budgets allow" : ""}.`,
      ...move.paces.map(explainPace),
    ];
  // The search can be older than the node's state.
  const blockers = found?.blockers
    .get(name)
    ?.filter(({ code }) => code !== "Starting" && code !== "Leaving");
  return [...ofDue, ...(blockers ?? []).map(explainBlocker)];
}

/** The nodes that have a pod with the text in its name, and such pods that have no node. */
export async function podsMatching(findings: Findings, text: string) {
  const { cluster } = findings;
  const nodes: string[] = [];
  await inTurns(cluster.members, systemClock, ({ node, pods }) => {
    if (node && pods.some((pod) => keyOf(pod).toLowerCase().includes(text)))
      nodes.push(node.metadata.name);
  });
  const pending = pendingPodsOf(findings).filter(({ key }) => key.toLowerCase().includes(text));
  return { nodes, pending: pending.length, example: pending[0]?.key };
}

export type Matches = Awaited<ReturnType<typeof podsMatching>>;
