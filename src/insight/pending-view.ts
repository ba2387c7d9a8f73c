/** Pods that have no node, by workload, with the fix that is nearest to hand. */
import { groupBy, sumOf } from "../model/collections.ts";
import { podClassOf } from "../model/pods/pods.ts";
import { formatAmount } from "../model/resources.ts";
import { explain, type WhyNot } from "../planner/index.ts";
import type { Findings } from "./findings.ts";
import { ownerKeyOf } from "./fleet-view.ts";

const STATES = ["stuck", "unplanned", "planned"] as const;

interface Entry {
  readonly key: string;
  readonly state: (typeof STATES)[number];
  readonly text: string;
  readonly reasons?: readonly WhyNot[];
}

export function pendingPodsOf(findings: Findings): Entry[] {
  const { unschedulable = [], nodes = [], existingNodes = [] } = findings.plan ?? {};
  const entries = new Map<string, Entry>();
  function add(pods: readonly string[], entry: Omit<Entry, "key">): void {
    for (const key of pods) entries.set(key, { key, ...entry });
  }
  add(findings.unschedulable(), { state: "unplanned", text: "Joiner has no plan for it yet." });
  for (const { pods, reasons } of unschedulable)
    add(pods, { state: "stuck", text: reasons[0] ? explain(reasons[0]) : "", reasons });
  for (const { pods, nodePool } of nodes)
    add(pods, { state: "planned", text: `A new node of NodePool ${nodePool} is planned.` });
  for (const { pods } of existingNodes)
    add(pods, { state: "planned", text: "A node that is starting or running has room." });
  // The plan can be a few seconds old, and also has the pods of nodes that are being drained.
  return [...entries.values()].filter(({ key }) => !findings.podNamed(key)?.spec.nodeName);
}

export function pendingOf(findings: Findings) {
  const workloadOf = ({ key }: Entry) => {
    const pod = findings.podNamed(key);
    return pod ? ownerKeyOf(pod) : key.replace(/-\d+$/, "");
  };
  const groups = groupBy(pendingPodsOf(findings), (each) => `${workloadOf(each)} ${each.text}`);
  return Array.from(groups.values(), (own) => {
    const { key, state, text, reasons: [nearest, ...others] = [] } = own[0]!;
    return {
      workload: workloadOf(own[0]!),
      pods: own.length,
      example: key,
      state,
      reason: [text, nearest && sizedFor(own, nearest, findings)].filter(Boolean).join(" "),
      otherReasons: others.map(explain),
    };
  }).toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || b.pods - a.pods);
}

/** A reason tells what one more node would take, and a workload may need many. */
function sizedFor(own: readonly Entry[], why: WhyNot, { podNamed, requestsOf }: Findings) {
  if (own.length < 2 || (why.code !== "PoolLimitReached" && why.code !== "ClusterLimitReached"))
    return undefined;
  const amount = sumOf(own, ({ key }) => {
    const pod = podNamed(key);
    return (pod ? podClassOf(pod).requests : requestsOf?.(key))?.[why.resource] ?? 0;
  });
  return amount > why.shortBy
    ? `All ${own.length} pods request ${formatAmount(why.resource, amount)}, so to place them all, raise it by about that much.`
    : undefined;
}
