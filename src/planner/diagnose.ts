import { minBy } from "../model/collections.ts";
import { requireLabels, type Labels, type Requirement } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Pool } from "../model/snapshot.ts";
import { untolerated } from "../model/taints.ts";
import type { Allowance } from "./allowance.ts";
import { isEmpty } from "./bitset.ts";
import { fitsIn } from "./dimensions.ts";
import { offeringsMeeting, type Niche } from "./market.ts";
import { OfferingIndex } from "./offering-index.ts";
import type { Problem } from "./problem.ts";
import type { Rule } from "./rule-book.ts";
import { openLabels } from "./variants.ts";
import type { WhyNot } from "./why-not.ts";

/** The further a pool got before it failed, the nearer it is to taking the pod. */
const NEAREST_FIRST: readonly WhyNot["code"][] = [
  "PoolLimitReached",
  "LaunchBackoff",
  "SoldOut",
  "SpreadUnsatisfiable",
  "AffinityUnsatisfiable",
  "AntiAffinityUnsatisfiable",
  "HostPortTaken",
  "NoTypeFitsAllRequests",
  "PodTooLarge",
  "NoMatchingOffering",
  "UntoleratedTaint",
  "PoolHasNoOffering",
  "PoolUnusable",
];

/** `blocker` is the rule between pods that stopped it, if one did. `unspent` is after the plan. */
export function diagnose(
  problem: Problem,
  shape: PodShape,
  blocker: Rule | undefined,
  unspent: Allowance,
): WhyNot[] {
  if (shape.unsupported !== undefined)
    return [{ code: "UnsupportedRule", rule: shape.unsupported }];
  if (problem.snapshot.pools.length === 0) return [{ code: "NoNodePool" }];
  const reasons = problem.snapshot.pools.flatMap(
    (pool) => whyNotPool(problem, shape, pool, unspent) ?? [],
  );
  if (blocker !== undefined && blocker.kind !== "hostPort") reasons.push(ofRule(blocker));
  return reasons.toSorted((a, b) => NEAREST_FIRST.indexOf(a.code) - NEAREST_FIRST.indexOf(b.code));
}

function ofRule(rule: Exclude<Rule, { kind: "hostPort" }>): WhyNot {
  const { topologyKey } = rule.group;
  if (rule.kind === "spread") {
    return { code: "SpreadUnsatisfiable", topologyKey, maxSkew: rule.spread.maxSkew };
  }
  const code = rule.kind === "affinity" ? "AffinityUnsatisfiable" : "AntiAffinityUnsatisfiable";
  return { code, topologyKey };
}

function whyNotPool(
  problem: Problem,
  shape: PodShape,
  nodePool: Pool,
  unspent: Allowance,
): WhyNot | undefined {
  const { market, dimensions } = problem;
  const pool = nodePool.name;
  if (nodePool.unusable !== undefined)
    return { code: "PoolUnusable", pool, cause: nodePool.unusable };
  const taint = untolerated(shape.tolerations, nodePool.taints);
  if (taint !== undefined) return { code: "UntoleratedTaint", pool, taint };
  const niches = market.selectedBy(shape).filter((niche) => niche.pool === nodePool);
  if (niches.length === 0) return whyNoOffering(problem, shape, nodePool);

  const demand = dimensions.vector(shape.requests);
  const machines = niches.flatMap(({ frontier }) => frontier);
  const fitting = machines.filter(({ room }) => fitsIn(demand, room));
  if (fitting.length === 0) {
    for (const [axis, resource] of dimensions.names.entries()) {
      const largest = machines.reduce((most, { room }) => Math.max(most, room[axis]!), 0);
      const requested = demand[axis]!;
      if (requested > largest) return { code: "PodTooLarge", pool, resource, requested, largest };
    }
    return { code: "NoTypeFitsAllRequests", pool };
  }

  const clashes = fitting.map(({ niche }) => portClash(problem, shape, niche));
  if (clashes.every((clash) => clash !== undefined)) {
    return { code: "HostPortTaken", pool, ...clashes[0]! };
  }
  if (nodePool.backingOff.has(shape.key)) return { code: "LaunchBackoff", pool };
  const onSale = fitting.filter(({ niche }) => !niche.soldOut);
  if (onSale.length === 0) return { code: "SoldOut", pool };

  // A pod tied to one zone can be over the limit while a smaller type elsewhere is not.
  const cheapestPerNiche = niches.flatMap((niche) => {
    const own = onSale.filter((machine) => machine.niche === niche);
    return own.length > 0 && own.every((machine) => unspent.exceededBy(machine)) ? own[0]! : [];
  });
  const blocked = minBy(cheapestPerNiche, ({ offering }) => offering.price);
  const resource = blocked && unspent.exceededBy(blocked);
  if (resource !== undefined) {
    return { code: "PoolLimitReached", pool, resource, limit: nodePool.limits[resource]! };
  }
  return shape.spreads.length > 0 && onSale.length < fitting.length
    ? { code: "SoldOut", pool }
    : undefined;
}

function portClash({ book }: Problem, shape: PodShape, { daemons }: Niche) {
  for (const rule of book.of(shape).rules) {
    if (rule.kind !== "hostPort") continue;
    const holder = daemons.find((daemon) => book.of(daemon.shape).memberOf.includes(rule.group));
    if (holder !== undefined) return { port: rule.port, daemonSet: holder.name };
  }
  return undefined;
}

function whyNoOffering({ snapshot, market }: Problem, shape: PodShape, nodePool: Pool): WhyNot {
  const pool = nodePool.name;
  const index = OfferingIndex.of(snapshot.catalogs.get(nodePool.catalog) ?? []);
  const ofPool = [...nodePool.requirements, ...requireLabels(nodePool.labels)];
  const variants = new Set<Labels>();
  for (const niche of market.niches) if (niche.pool === nodePool) variants.add(niche.variant);

  if (variants.size === 0) {
    const open = openLabels(nodePool, index);
    const fixed = ofPool.filter(({ key }) => !open.has(key));
    const leavesNothing = (_: Requirement, position: number) =>
      isEmpty(offeringsMeeting(index, nodePool.labels, [fixed.slice(0, position + 1)]));
    const culprit = fixed.find(leavesNothing) ?? ofPool.find(({ key }) => open.has(key));
    return {
      code: "PoolHasNoOffering",
      pool,
      requirement: isEmpty(index.all) ? undefined : culprit,
    };
  }

  // Drop each requirement that the conflict does not need.
  const conflicts = (requirements: readonly Requirement[]) =>
    [...variants].every((variant) =>
      isEmpty(offeringsMeeting(index, variant, [[...ofPool, ...requirements]])),
    );
  let requirements = shape.nodeTerms[0] ?? [];
  for (const requirement of requirements) {
    const without = requirements.filter((each) => each !== requirement);
    if (conflicts(without)) requirements = without;
  }
  return { code: "NoMatchingOffering", pool, requirements };
}
