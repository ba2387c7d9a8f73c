/** A cluster's history, from what kube-state-metrics and Karpenter have recorded. */
import { formatTimestamp } from "../../api/values/duration.ts";
import { getOrCreate, groupBy, sumOf } from "../../model/collections.ts";
import { UserError } from "../../runtime/errors.ts";
import {
  idOf,
  type History,
  type PastNode,
  type PastPod,
  type PastWorkload,
  type Period,
} from "../../simulation/replay/history.ts";
import { common, cut, holds, lengthOf, middleOf, timeIn, union, without } from "../periods.ts";
import type { Prometheus } from "./client.ts";
import { CounterReader } from "./counters.ts";
import { LABELS_FIX, NodeReader } from "./nodes.ts";
import { PodReader } from "./pods.ts";
import { ReplicaReader } from "./replicas.ts";
import { REQUESTS } from "./requests.ts";
import { silenceOf } from "./samples.ts";

const WINDOW_MS = 6 * 3_600_000;
const MOST_PODS = 2_000_000;

export async function readHistory(
  prometheus: Prometheus,
  asked: Period,
  onProgress: (share: number) => void,
): Promise<History> {
  const counter = (...selectors: [string, ...string[]][]) =>
    new CounterReader(
      prometheus,
      selectors.map((each) => prometheus.selector(...each)),
    );
  const readers = {
    nodes: new NodeReader(prometheus),
    pods: new PodReader(prometheus),
    replicas: new ReplicaReader(prometheus),
    karpenter: counter(["karpenter_build_info"]),
    evictions: counter(
      ["karpenter_pods_drained_total"],
      ["karpenter_pods_pods_drained_total"],
      ["karpenter_pods_eviction_requests_total", 'code=~"2.."'],
      ["karpenter_nodes_eviction_requests_total", 'code=~"2.."'],
    ),
    interruptions: counter(["karpenter_nodeclaims_disrupted_total", 'reason="spot_interrupted"']),
  };
  const windows = cut(asked, WINDOW_MS);
  for (const [done, window] of windows.entries()) {
    onProgress(done / windows.length);
    // One query at a time, as the server has dashboards and alerts to serve.
    for (const reader of Object.values(readers)) await reader.read(window);
    if (readers.pods.count > MOST_PODS)
      throw new UserError(
        `The period has more than ${MOST_PODS.toLocaleString("en-US")} pods.`,
        "Give a shorter --since.",
      );
  }

  const { intervalMs } = readers.nodes.samples;
  const byId = new Map(
    readers.replicas.workloads(silenceOf(intervalMs)).map((each) => [idOf(each), each]),
  );
  for (const [named, pod] of readers.pods.pods(intervalMs))
    if (lengthOf(common(pod, asked)) > 0)
      getOrCreate(byId, idOf(named), () => ({ ...named, pods: [] })).pods.push(pod);
  const workloads = [...byId.values()];
  const bound = workloads.flatMap(({ pods }) => pods).filter(({ node }) => node);
  const nodes = joined(readers.nodes.nodes(intervalMs), bound);
  const seen = {
    nodes: readers.nodes.samples.periods(intervalMs),
    pods: readers.pods.samples.periods(intervalMs),
    replicas: readers.replicas.periods,
  };
  const missing = whatIsMissing(nodes, bound, seen.pods);
  if (missing) {
    const scope = prometheus.matchers.length > 0 ? ` with {${prometheus.matchers.join()}}` : "";
    const when = `from ${formatTimestamp(asked.fromMs)} to ${formatTimestamp(asked.untilMs)}`;
    throw new UserError(`${prometheus.address} has ${missing.what}${scope}, ${when}.`, missing.fix);
  }

  const known = without(asked, gapsIn(asked, seen, workloads, bound, silenceOf(intervalMs)));
  if (known.length === 0)
    throw new UserError(
      `${prometheus.address} has no time for which it has both nodes and pods.`,
      "Check that it keeps all of kube-state-metrics' series.",
    );
  const period = { fromMs: known[0]!.fromMs, untilMs: known.at(-1)!.untilMs };
  const scraped = union([...readers.karpenter.periods, ...readers.evictions.periods]);
  const unscrapedMs = sumOf(known, (each) => lengthOf(each) - timeIn(each, scraped));
  const { hasWaits, unknownResources } = readers.pods;
  const hasEvictions = readers.evictions.periods.length > 0;
  const notes = [
    lengthOf(period) < lengthOf(asked) &&
      `The server has data only from ${formatTimestamp(period.fromMs)} to ${formatTimestamp(period.untilMs)}.`,
    !hasEvictions &&
      "The real evictions are unknown, as the server has no karpenter_pods_drained_total or karpenter_pods_eviction_requests_total.",
    hasEvictions &&
      unscrapedMs > lengthOf(period) / 20 &&
      `The real evictions may be more, as Karpenter has no metrics for ${Math.round(unscrapedMs / 3_600_000)} hours.`,
    !hasWaits &&
      "The real waiting is unknown, as the server has no kube_pod_created or kube_pod_status_phase.",
    unknownResources.size > 0 &&
      `Requests for these resources are not replayed: ${[...unknownResources].join(", ")}.`,
  ];
  return {
    ...period,
    gaps: without(period, known),
    nodes,
    workloads,
    evictions: hasEvictions ? readers.evictions.counts(scraped) : undefined,
    spotInterruptions: readers.interruptions.counts(scraped),
    hasWaits,
    notes: notes.filter((note) => note !== false),
  };
}

function whatIsMissing(
  nodes: readonly PastNode[],
  bound: readonly PastPod[],
  ofPods: readonly Period[],
) {
  const fix =
    "Check --selector, --since and --until, and that kube-state-metrics is scraped and these series are kept.";
  if (nodes.length === 0)
    return { what: "no kube_node_info, kube_node_labels or karpenter_nodes_allocatable", fix };
  if (ofPods.length === 0) return { what: `no ${REQUESTS}`, fix };
  if (bound.length === 0) return { what: "no kube_pod_info that names a pod's node", fix };
  for (const [field, words] of [
    ["instanceType", "instance type"],
    ["nodePool", "NodePool"],
    ["capacityType", "capacity type"],
  ] as const)
    if (!nodes.some((node) => node[field]))
      return {
        what: `no node's ${words} in kube_node_labels or karpenter_nodes_allocatable`,
        fix: LABELS_FIX,
      };
  return undefined;
}

/** A node that has no samples for a while was there all along if a pod was on it before and after. */
function joined(nodes: readonly PastNode[], bound: readonly PastPod[]): PastNode[] {
  const podsOn = groupBy(bound, ({ node }) => node);
  return [...groupBy(nodes, ({ name }) => name)].flatMap(([name, own]) => {
    const lives: PastNode[] = [];
    for (const node of own.toSorted((a, b) => a.fromMs - b.fromMs)) {
      const last = lives.at(-1);
      const spans = (pod: PastPod) => pod.boundAtMs! < last!.untilMs && pod.untilMs > node.fromMs;
      const isSame =
        last !== undefined &&
        (last.instanceType ?? node.instanceType) === (node.instanceType ?? last.instanceType) &&
        (node.fromMs <= last.untilMs || podsOn.get(name)?.some(spans));
      if (!isSame) lives.push(node);
      else
        lives[lives.length - 1] = {
          ...(last.instanceType ? last : node),
          fromMs: last.fromMs,
          untilMs: Math.max(last.untilMs, node.untilMs),
        };
    }
    return lives;
  });
}

/** No samples of nodes, or of pods, can mean that there were none. It is a gap if the other metrics say otherwise, or are silent too. */
function gapsIn(
  asked: Period,
  seen: Record<"nodes" | "pods" | "replicas", readonly Period[]>,
  workloads: readonly PastWorkload[],
  bound: readonly PastPod[],
  shortestMs: number,
): Period[] {
  const hadPods = (atMs: number) =>
    bound.some((pod) => holds({ fromMs: pod.boundAtMs!, untilMs: pod.untilMs }, atMs)) ||
    workloads.some(({ replicas }) => replicas?.findLast(([fromMs]) => fromMs <= atMs)?.[1]);
  const contradicted = [seen.nodes, seen.pods]
    .flatMap((periods) => without(asked, periods))
    .filter((silence) => hadPods(middleOf(silence)));
  const total = without(asked, union(Object.values(seen).flat()));
  // Replica counts are repeated for five minutes into a gap, so its edges are those of the nodes' silence.
  const widest = without(asked, union([...seen.nodes, ...seen.pods])).filter(
    (silence) => timeIn(silence, total) > 0,
  );
  return union([...contradicted, ...widest]).filter((gap) => lengthOf(gap) > shortestMs / 2);
}
