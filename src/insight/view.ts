/** Findings as plain data, for the dashboard and `joiner top`. */
import { conditionOf } from "../api/conditions.ts";
import { keyOf } from "../api/kinds.ts";
import type { WarmPool } from "../api/warm-pool.ts";
import { disruptionStatus } from "../controllers/nodepool/disruption-status.ts";
import { DECISIONS_KEPT } from "../controllers/state/journal.ts";
import { groupBy, sumOf } from "../model/collections.ts";
import { summaryOf } from "../model/commitments/bill.ts";
import { pausedBy } from "../model/disruption/blockers.ts";
import { Budgets } from "../model/disruption/budgets.ts";
import { nodeCountsOf } from "../model/nodes/node-counts.ts";
import { poolNameOf } from "../model/nodes/pools.ts";
import { ownerOf } from "../model/pods/pods.ts";
import { billingOf } from "./billing.ts";
import { isChanging, type Findings } from "./findings.ts";
import { fleetView, type Tile } from "./fleet-view.ts";
import { gpuUseOf } from "./gpu-view.ts";
import { pendingOf, pendingPodsOf } from "./pending-view.ts";

export type View = Awaited<ReturnType<typeof viewOf>>;

export async function viewOf(findings: Findings, teamLabel: string) {
  const { tiles, gpuNodes, together, costs } = await fleetView(findings, teamLabel);
  const { costGap, warmPools, decisions, nowMs } = findings;
  const pending = pendingOf(findings);
  const bill = billingOf(findings)?.now();
  const used = (measure: "cpu" | "memory") =>
    sumOf(tiles, ({ requested }) => requested[measure]) /
    (sumOf(tiles, ({ allocatable }) => allocatable[measure]) || 1);
  return {
    nowMs,
    totals: {
      costPerHour: bill?.realCost ?? sumOf(tiles, ({ price }) => price),
      commitments: bill && summaryOf(bill),
      hasEstimates: tiles.some(({ isEstimate }) => isEstimate),
      unpriced: tiles.filter(({ price, state }) => price === 0 && state !== "starting").length,
      lowerBoundPerHour: costGap?.lowerBoundPerHour,
      ...gapOf(findings, tiles),
      nodes: tiles.length,
      pods: sumOf(tiles, ({ pods }) => pods),
      pending: sumOf(pending, ({ pods }) => pods),
      cpu: used("cpu"),
      memory: used("memory"),
      spotShare:
        tiles.filter(({ capacityType }) => capacityType === "spot").length / (tiles.length || 1),
    },
    nodes: tiles,
    pending,
    decisions,
    areDecisionsCut: decisions.length >= DECISIONS_KEPT,
    budgets: budgetsOf(findings),
    gpus: { nodes: gpuNodes, use: gpuUseOf(findings) },
    warmPools: warmPools.map((each) => warmPoolOf(each, findings)),
    together,
    costs,
  };
}

function warmPoolOf(each: WarmPool, findings: Findings) {
  const { wanted, warming = 0, warm, costPerHour } = each.status ?? {};
  const stuck = pendingPodsOf(findings).filter(({ key, state }) => {
    const pod = findings.podNamed(key);
    return state === "stuck" && pod && ownerOf(pod, "WarmPool")?.name === each.metadata.name;
  });
  const problem = each.status
    ? conditionOf(each, "Resolved")?.message
    : "No controller has looked at it.";
  return {
    name: keyOf(each),
    nodePool: each.spec.nodePool,
    wanted,
    warm,
    warming: each.status && Math.max(0, warming - stuck.length),
    stuck: stuck.length,
    costPerHour: costPerHour === undefined ? undefined : Number(costPerHour),
    note: problem || stuck[0]?.text,
  };
}

/** The bound says how dear a fleet is only if it was found for this very fleet, at rest. */
function gapOf(findings: Findings, tiles: readonly Tile[]) {
  const { costGap, history } = findings;
  const [listed, last] = [sumOf(tiles, ({ price }) => price), history.at(-1)];
  const isSame = !last || Math.abs((last.listCostPerHour ?? last.costPerHour) - listed) < 1e-6;
  if (isChanging(findings) || findings.isGapOld || !isSame)
    return { gapState: "changing" as const, gap: undefined };
  if (!costGap?.lowerBoundPerHour) return { gapState: "unknown" as const, gap: undefined };
  const { costPerHour, lowerBoundPerHour } = costGap;
  return { gapState: "known" as const, gap: costPerHour / lowerBoundPerHour - 1 };
}

function budgetsOf({ cluster, pauseNamespace, nowMs }: Findings) {
  const byPool = groupBy(cluster.members, poolNameOf);
  // JSON has no infinity.
  const finite = (amount: number) => (amount < Infinity ? amount : null);
  return cluster.nodePools.map((pool) => {
    const [members, budgets] = [byPool.get(keyOf(pool)) ?? [], Budgets.of(pool)];
    const { allowedByReason } = disruptionStatus(pool, {
      members,
      pauseNamespace,
      halt: undefined,
      nowMs,
    });
    const { total, unavailable } = nodeCountsOf(members);
    const by = pausedBy(pool, pauseNamespace);
    return {
      pool: keyOf(pool),
      nodes: total,
      unavailable,
      pausedBy: by,
      problems: budgets.problems,
      allowedByReason: allowedByReason.map(({ reason, allowed, changesAtMs: atMs }) => ({
        reason,
        allowed: finite(allowed),
        next:
          atMs < Infinity && !by && budgets.problems.length === 0
            ? { atMs, allowed: finite(budgets.cap(reason, total, atMs)) }
            : undefined,
      })),
    };
  });
}
