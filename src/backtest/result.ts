/** What happened beside what Joiner would have done. The terminal, the JSON and the report all show this. */
import { formatTimestamp } from "../api/values/duration.ts";
import { groupBy, sumOf } from "../model/collections.ts";
import type { Commitment } from "../model/commitments/commitment.ts";
import { HOUR_MS } from "../model/demand/horizon.ts";
import type { History, PastNode } from "../simulation/replay/history.ts";
import type { Outcome } from "../simulation/replay/meter.ts";
import { measure, totalOf, type Measured } from "./measure.ts";
import { lengthOf, timeIn } from "./periods.ts";
import type { Prices } from "./prices.ts";
import { Scope } from "./scope.ts";
import type { WhatIf } from "./what-ifs.ts";

/** By how much the simulator's bill was below that of a real control plane, at most. See docs/simulate.md. */
const SIMULATOR_ERROR = 0.04;
const ADVICE_SHOWN = 3;

export type Backtest = ReturnType<typeof resultOf>;
export type Side = Backtest["actual"];

export interface Basis {
  readonly history: History;
  readonly pools: ReadonlySet<string>;
  readonly prices: Prices;
  readonly commitments: readonly Commitment[];
  readonly notes: readonly string[];
}

/** `tried` is undefined if no settings were tried. */
export function resultOf(
  { history, pools, prices, commitments, notes }: Basis,
  outcome: Outcome,
  tried: readonly (readonly [WhatIf, Outcome])[] | undefined,
) {
  const scope = new Scope(history, pools, prices);
  const { known } = scope;
  const hoursOf = (node: PastNode) => timeIn(node, known) / HOUR_MS;
  const others = history.nodes.filter((node) => scope.whyLeftOut(node) && hoursOf(node) > 0);
  function measureReplay({ history: own }: Outcome): Measured {
    const nodes = [...own.nodes, ...others];
    return measure({ ...own, nodes }, new Scope(own, pools, prices, known), prices, commitments);
  }
  const [actual, joiner] = [measure(history, scope, prices, commitments), measureReplay(outcome)];

  const leftOut = Array.from(
    groupBy(others, (node) => scope.whyLeftOut(node)!),
    ([code, nodes]) => ({
      code,
      nodes: nodes.length,
      nodeHours: sumOf(nodes, hoursOf),
      cost:
        code === "NoPrice"
          ? null
          : sumOf(nodes, (node) => hoursOf(node) * prices(node)!.offering.price),
      names: [
        ...new Set(
          nodes.flatMap(
            (node) => (code === "UnknownNodePool" ? node.nodePool : node.instanceType) ?? [],
          ),
        ),
      ],
    }),
  );
  const saving = costOf(actual) - costOf(joiner);
  const demandShare = shareRun(joiner, actual);
  const savingShare = saving / costOf(actual) || 0;

  const compared = (of: (side: Measured) => ReadonlyMap<string, number>) =>
    [...new Set([...of(actual).keys(), ...of(joiner).keys()])]
      .map((name) => ({
        name,
        actual: of(actual).get(name) ?? 0,
        joiner: of(joiner).get(name) ?? 0,
      }))
      .filter((row) => row.actual + row.joiner >= 0.005)
      .toSorted((a, b) => Math.abs(b.actual - b.joiner) - Math.abs(a.actual - a.joiner));
  const whatIfs = tried
    ?.map(([{ code, change, caution }, own]) => {
      const run = measureReplay(own);
      return {
        code,
        change,
        caution,
        saving: costOf(joiner) - costOf(run),
        moreEvictions: (run.evictions ?? 0) - (joiner.evictions ?? 0),
        moreWaitSeconds: (run.waitSeconds?.total ?? 0) - (joiner.waitSeconds?.total ?? 0),
        leavesPodsOut: isShort(shareRun(run, joiner)),
      };
    })
    .toSorted((a, b) => b.saving - a.saving);
  const advised = whatIfs
    ?.filter((each) => each.saving >= 0.005 && !each.leavesPodsOut)
    .slice(0, ADVICE_SHOWN);

  return {
    start: formatTimestamp(history.fromMs),
    end: formatTimestamp(history.untilMs),
    hoursCompared: sumOf(known, lengthOf) / HOUR_MS,
    gaps: history.gaps.map((gap) => ({
      start: formatTimestamp(gap.fromMs),
      end: formatTimestamp(gap.untilMs),
    })),
    verdict: verdictOf(savingShare, isShort(demandShare)),
    saving,
    savingShare,
    simulatorError: SIMULATOR_ERROR,
    modelledShare:
      actual.listCost / (actual.listCost + sumOf(leftOut, ({ cost }) => cost ?? 0)) || 0,
    demandShare,
    actual: sideOf(actual),
    joiner: sideOf(joiner),
    unplaceable: outcome.unplaceable,
    jobsFailed: outcome.jobsFailed,
    byNodePool: compared(
      ({ byNodePool }) =>
        new Map(Array.from(byNodePool, ([name, parts]) => [name, totalOf(parts)])),
    ),
    byNamespace: compared(({ byNamespace }) => byNamespace),
    waste: Array.from(joiner.byNodePool, ([nodePool, parts]) => ({
      nodePool,
      cost: totalOf(parts),
      ...parts,
    })).toSorted((a, b) => b.fragments + b.idle - a.fragments - a.idle),
    whatIfs: whatIfs?.map((each) => ({ ...each, isAdvised: advised!.includes(each) })) ?? null,
    leftOut,
    notes: [...history.notes, ...notes],
  };
}

const costOf = ({ commitments, listCost }: Measured) => commitments?.realCost ?? listCost;

/** How much of the other's requests it ran, of the resource that is worst off. */
function shareRun({ requestedHours }: Measured, other: Measured): number {
  const shares = Object.entries(other.requestedHours)
    .filter(([, amount]) => amount > 0)
    .map(([name, amount]) => (requestedHours[name] ?? 0) / amount);
  return shares.length > 0 ? Math.min(...shares) : 1;
}

/** A fleet that leaves pods out is cheaper for no good reason. */
const isShort = (share: number) => share < 1 - SIMULATOR_ERROR;

function verdictOf(savingShare: number, leavesPodsOut: boolean) {
  if (savingShare < 0) return "Dearer" as const;
  if (leavesPodsOut) return "NotComparable" as const;
  return savingShare > SIMULATOR_ERROR ? ("Cheaper" as const) : ("Level" as const);
}

/** What is unknown is null, so that JSON keeps it. */
function sideOf(measured: Measured) {
  const { listCost, costParts, commitments, nodeHours, nodesLaunched, newPods } = measured;
  const { hasEstimates, evictions, waitSeconds, samples } = measured;
  return {
    cost: costOf(measured),
    listCost,
    costParts,
    commitments,
    hasEstimates,
    nodeHours,
    nodesLaunched,
    newPods,
    evictions: evictions ?? null,
    waitSeconds: waitSeconds ?? null,
    samples: samples.map(({ atMs, ...sample }) => ({ time: formatTimestamp(atMs), ...sample })),
  };
}
