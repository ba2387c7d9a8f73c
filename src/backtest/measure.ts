/** Bills a history. What happened and what Joiner would have done both go through this, with the same prices and hours. */
import { getOrCreate, groupBy, increment, sumOf } from "../model/collections.ts";
import { summaryOf } from "../model/commitments/bill.ts";
import type { Commitment, Usage } from "../model/commitments/commitment.ts";
import { billOfPeriod } from "../model/commitments/period.ts";
import { usageOfOffering } from "../model/commitments/usage.ts";
import { HOUR_MS } from "../model/demand/horizon.ts";
import { plus, type Resources } from "../model/resources.ts";
import { shareOf, unitSharesOf } from "../simulation/replay/cost-split.ts";
import type { Counts, History, PastNode, PastPod, Period } from "../simulation/replay/history.ts";
import { clockHoursOf } from "../simulation/replay/usage-log.ts";
import { common, cut, holds, lengthOf, timeIn, union } from "./periods.ts";
import type { Prices } from "./prices.ts";
import type { Scope } from "./scope.ts";

const SAMPLES = 336;
/** What is first seen as the data begins may be much older. */
const EDGE_MS = 60_000;
const NO_PODS = "(nodes with no pods)";

export type Measured = ReturnType<typeof measure>;
type Parts = Record<"pods" | "daemons" | "fragments" | "idle", number>;

interface Tenant {
  readonly namespace: string;
  readonly isDaemon: boolean;
  readonly pod: PastPod;
}

export const isDaemonKind = (kind: string) => /DaemonSet|^Node$/.test(kind);

export function measure(
  history: History,
  scope: Scope,
  prices: Prices,
  commitments: readonly Commitment[],
) {
  const { known } = scope;
  const hoursOf = (period: Period) => timeIn(period, known) / HOUR_MS;
  const isSeen = (atMs: number) =>
    known.some(({ fromMs, untilMs }) => holds({ fromMs: fromMs + EDGE_MS, untilMs }, atMs));
  const nodes = history.nodes.filter((node) => scope.whyLeftOut(node) === undefined);
  // A placeholder only keeps room free.
  const workloads = history.workloads.filter(
    ({ kind, pods }) => kind !== "WarmPool" && pods.some((pod) => scope.homeOf(pod)),
  );
  const tenants = workloads.flatMap(({ kind, namespace, pods }) =>
    pods.map((pod): Tenant => ({ namespace, isDaemon: isDaemonKind(kind), pod })),
  );
  const tenantsOn = groupBy(tenants, ({ pod }) => scope.homeOf(pod));

  const byNodePool = new Map<string, Parts>();
  const byNamespace = new Map<string, number>();
  let requestedHours: Resources = {};
  for (const node of nodes) {
    const { type, offering } = prices(node)!;
    const unitShares = unitSharesOf(type.allocatable);
    const stays = (tenantsOn.get(node) ?? []).map(({ pod, ...tenant }) => ({
      ...tenant,
      requests: pod.requests,
      ...common(node, { fromMs: pod.boundAtMs ?? pod.fromMs, untilMs: pod.untilMs }),
    }));
    const used = union(stays.filter((each) => !each.isDaemon && lengthOf(each) > 0));
    const usedCost = offering.price * sumOf(used, hoursOf);
    const shares = stays.map((stay) => {
      const hours = sumOf(stay.isDaemon ? used : [stay], (each) => hoursOf(common(each, stay)));
      if (!stay.isDaemon) requestedHours = plus(requestedHours, stay.requests, hours);
      return { ...stay, cost: offering.price * hours * shareOf(stay.requests, unitShares) };
    });
    const requested = sumOf(shares, ({ cost }) => cost);
    // Samples are coarse, so a pod can seem to overlap with the one that took its place.
    const scale = Math.min(1, usedCost / (requested || 1));
    const parts = getOrCreate(byNodePool, node.nodePool!, noParts);
    for (const { isDaemon, namespace, cost } of shares) {
      parts[isDaemon ? "daemons" : "pods"] += scale * cost;
      increment(
        byNamespace,
        namespace,
        usedCost * (requested ? cost / requested : 1 / shares.length),
      );
    }
    const idle = offering.price * hoursOf(node) - usedCost;
    parts.fragments += usedCost - scale * requested;
    parts.idle += idle;
    increment(byNamespace, NO_PODS, idle);
  }

  const costParts = noParts();
  for (const parts of byNodePool.values())
    for (const part of ["pods", "daemons", "fragments", "idle"] as const)
      costParts[part] += parts[part];
  const listCost = totalOf(costParts);
  const bill =
    commitments.length > 0 ? billOfPeriod(commitments, hoursOfUse(), listCost) : undefined;
  const waits = tenants
    .filter(({ isDaemon, pod }) => !isDaemon && isSeen(pod.fromMs) && scope.homeOf(pod))
    .map(({ pod }) => ((pod.boundAtMs ?? pod.fromMs) - pod.fromMs) / 1000)
    .toSorted((a, b) => a - b);

  /** Nodes that are left out use commitments up too, so the caller gives them to both sides. */
  function hoursOfUse() {
    const usages = new Map<string, Usage>();
    const running = history.nodes.flatMap((node) => {
      const priced = prices(node);
      const usage = priced && usageOfOffering(priced.type, priced.offering);
      const key = `${node.nodePool} ${node.instanceType} ${usage?.zone}`;
      return usage ? { node, usage: getOrCreate(usages, key, () => usage) } : [];
    });
    return known.flatMap(({ fromMs, untilMs }) =>
      Array.from(clockHoursOf(fromMs, untilMs), ({ startMs, endMs }) => {
        const counts = new Map<Usage, number>();
        for (const { node, usage } of running) {
          const ms = lengthOf(common(node, { fromMs: startMs, untilMs: endMs }));
          if (ms > 0) increment(counts, usage, ms / HOUR_MS);
        }
        return { startMs, endMs, usages: [...counts] };
      }),
    );
  }

  return {
    listCost,
    costParts,
    commitments: bill && summaryOf(bill),
    nodeHours: sumOf(nodes, hoursOf),
    requestedHours,
    nodesLaunched: nodes.filter(({ fromMs }) => isSeen(fromMs)).length,
    evictions: history.evictions && countIn(history.evictions, known),
    newPods: waits.length,
    waitSeconds: history.hasWaits
      ? {
          total: sumOf(waits, (each) => each),
          p95: waits[Math.ceil(0.95 * waits.length) - 1] ?? 0,
          max: waits.at(-1) ?? 0,
        }
      : undefined,
    hasEstimates: nodes.some((node) => prices(node)!.offering.estimated),
    byNodePool,
    byNamespace,
    samples: samplesOf(nodes, known, prices),
  };
}

const noParts = (): Parts => ({ pods: 0, daemons: 0, fragments: 0, idle: 0 });
export const totalOf = (parts: Parts) => sumOf(Object.values(parts), (each) => each);

function countIn(counts: Counts, known: readonly Period[]): number {
  const shareKnown = (each: Period) =>
    lengthOf(each) > 0
      ? timeIn(each, known) / lengthOf(each)
      : Number(known.some((period) => holds(period, each.fromMs)));
  return Math.round(sumOf(counts, (each) => each.count * shareKnown(each)));
}

/** Means over equal parts of the period. They are null in a part of which nothing is known. */
function samplesOf(nodes: readonly PastNode[], known: readonly Period[], prices: Prices) {
  const whole = { fromMs: known[0]!.fromMs, untilMs: known.at(-1)!.untilMs };
  return cut(whole, Math.ceil(lengthOf(whole) / SAMPLES)).map((part) => {
    const seen = known.map((each) => common(each, part)).filter((each) => lengthOf(each) > 0);
    const mean = (of: (node: PastNode) => number) =>
      seen.length > 0
        ? sumOf(nodes, (node) => of(node) * timeIn(node, seen)) / sumOf(seen, lengthOf)
        : null;
    return {
      atMs: part.fromMs,
      costPerHour: mean((node) => prices(node)!.offering.price),
      nodes: mean(() => 1),
    };
  });
}
