import { conditionOf } from "../../api/conditions.ts";
import { createdAtMs, isDeleting, keyOf } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import * as names from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { buildSnapshot, podSetsOf, type Cluster } from "../build-snapshot.ts";
import { firstAfter, groupBy, memo, sumOf } from "../collections.ts";
import { usageOfMember } from "../commitments/usage.ts";
import { Outlooks, type Outlook } from "../demand/outlooks.ts";
import { kindFor } from "../nodes/class-kind.ts";
import { hostAsItIs, claimsFor } from "../nodes/hosts.ts";
import { expiresAtMs, quietSinceMs, rotatesAtMs } from "../nodes/lifetime.ts";
import type { MemberWithPods } from "../nodes/members.ts";
import { nodeCountsOf } from "../nodes/node-counts.ts";
import type { HostNominations } from "../nodes/nominations.ts";
import {
  charge,
  isInstanceGone,
  isLeaving,
  isLeftOver,
  poolNameOf,
  type Member,
} from "../nodes/pools.ts";
import type { PodClass } from "../pods/pod-class.ts";
import { ownerOf } from "../pods/pods.ts";
import { standbyPodSet } from "../pods/standby.ts";
import type { PodClaims } from "../pods/pod-claims.ts";
import { toResources } from "../resources.ts";
import type { Snapshot } from "../snapshot.ts";
import { blockersOn, settlesAtMs, type Circumstances, type Standing } from "./blockers.ts";
import { BUDGET_REASONS, Budgets } from "./budgets.ts";
import { evictionWeight, isEvictee } from "./eviction.ts";
import {
  isForSaving,
  type DisruptionPolicy,
  type Due,
  type Fleet,
  type FleetNode,
  type FleetPool,
  type NodeBlocker,
  type Reason,
} from "./fleet.ts";
import { workHoursOf } from "./jobs.ts";
import { sharedOnNode } from "./shared-claims.ts";
import { countsAsHealthy } from "./pod-budgets.ts";

export interface FleetSources extends Circumstances {
  readonly policy: DisruptionPolicy;
  /** The nominations that CapacityBuffers have. They move as pods do, and at no cost. */
  readonly spare?: readonly HostNominations[];
  /** Whether the node is one that this controller removes. */
  manages(member: Member): boolean;
  driftOf(claim: NodeClaim): string | undefined;
  /** A DaemonSet whose pod has found no room on the node. */
  crowdedOut(node: Node, pods: readonly Pod[]): { daemonSet: string; sinceMs: number } | undefined;
}

const loads = memo<readonly Pod[], ReturnType<typeof loadOf>>();

function loadOf(pods: readonly Pod[], podClaims: PodClaims) {
  const evictees = pods.filter(isEvictee);
  return {
    weight: sumOf(evictees, evictionWeight),
    podsSinceMs: sumOf(evictees, createdAtMs) / (evictees.length || 1),
    podSets: podSetsOf(evictees, podClaims),
    shared: sharedOnNode(evictees, podClaims),
    ofJobs: evictees.filter((pod) => ownerOf(pod, "Job")),
    hasUnreadyPods: !evictees.every(countsAsHealthy),
  };
}

/** The snapshot has no pending pods: those that could be moved are the fleet's. */
export function buildFleet(cluster: Omit<Cluster, "pending">, sources: FleetSources) {
  const builder = fleetBuilder(cluster, sources);
  for (const member of cluster.members) builder.add(member);
  return { snapshot: builder.snapshot(), fleet: builder.fleet() };
}

/** For a caller that takes the members a few at a time, and then asks for the snapshot and the fleet. */
export function fleetBuilder(cluster: Omit<Cluster, "pending">, sources: FleetSources) {
  const { members, daemons, classKinds, podClaims } = cluster;
  const { nowMs } = sources;
  const byPool = groupBy(members, poolNameOf);
  const pools = new Map(
    cluster.nodePools
      .filter(({ spec }) => kindFor(classKinds, spec.template.spec.nodeClassRef))
      .map((pool) => {
        const own = byPool.get(pool.metadata.name) ?? [];
        return [pool.metadata.name, { pool, own, ...nodeCountsOf(own) }];
      }),
  );
  const changes = [...pools.values()].flatMap(({ pool, total }) =>
    BUDGET_REASONS.map((reason) => Budgets.of(pool).nextChangeMs(reason, total, nowMs)),
  );

  const outlooks = new Outlooks(nowMs);

  const spareOn = groupBy(sources.spare ?? [], ({ host }) => host);
  const [nodes, podClasses] = [[] as Omit<FleetNode, keyof Outlook>[], new Set<PodClass>()];

  function add(member: MemberWithPods): void {
    const { claim, node, pods } = member;
    if (node === undefined) return;
    const { name, labels = {} } = node.metadata;
    const hostId = (claim ?? node).metadata.name;
    const { pool, total = 0 } = pools.get(poolNameOf(member) ?? "") ?? {};
    const isManaged = pool !== undefined && sources.manages(member);
    const catalog = cluster.catalogs.get(pool?.metadata.name ?? "") ?? [];
    const { price, capacity } = charge(member, catalog);
    const load = loads(pods, [claimsFor(pods, podClaims)], () => loadOf(pods, podClaims));
    const { weight, podsSinceMs, ofJobs, hasUnreadyPods } = load;
    const spare = (spareOn.get(hostId) ?? []).map(({ podClass, count }) =>
      standbyPodSet(podClass, `${podClass.namespace}/buffer-on-${name}`, count),
    );
    const podSets = spare.length > 0 ? [...load.podSets, ...spare] : load.podSets;
    const isEmpty = podSets.length === 0;
    // A static pool would only launch the same machine again.
    const wouldHelp = ({ reason }: Due) =>
      reason !== "DaemonRoom" || pool?.spec.replicas === undefined;
    const dues = isManaged ? duesOf(node, member, sources).filter(wouldHelp) : [];
    const due = dues.find(({ sinceMs }) => sinceMs <= nowMs);

    const standing = pool && {
      node,
      claim,
      pool,
      pods,
      shared: load.shared,
      total,
      price,
      unusable: cluster.whyUnusable(pool),
    };
    const isSource = cluster.arrangements?.leaving?.has(claim?.metadata.name ?? "");
    const reasons: Reason[] = isEmpty ? ["Empty"] : [];
    if (due) reasons.push(due.reason);
    reasons.push(weight > 0 ? "Underutilized" : "Empty");
    const { reason, blockers }: Verdict =
      isManaged && standing && !isSource
        ? verdictOn(standing, reasons, sources)
        : { reason: "Underutilized", blockers: [{ code: isSource ? "Leaving" : "NotManaged" }] };
    const settledAtMs = standing ? settlesAtMs(standing, sources) : -Infinity;
    changes.push(settledAtMs, ...dues.map(({ sinceMs }) => sinceMs));
    for (const blocker of blockers) if ("untilMs" in blocker) changes.push(blocker.untilMs);

    const isBrief = (blocker: NodeBlocker) => "untilMs" in blocker && blocker.untilMs < Infinity;
    const isAboutToGo =
      due !== undefined ||
      (claim && pool && isLeftOver(claim, pool)) ||
      (reason === "Empty" && isEmpty && blockers.every(isBrief)) ||
      // Its room would tempt back the very pods that have just left it.
      blockers.some((each) => each.code === "BackingOff" && each.wasCalledOff);
    for (const { podClass } of podSets) podClasses.add(podClass);
    const { surged, paces } = sources.impliedBudgets.pacesOf(
      blockers.every(({ code }) => code === "Leaving") ? pods : [],
      { poolOf: () => pool, isForSaving: isForSaving(reason) },
    );
    const lostWork = ofJobs.map((pod) => ({
      classKey: podClaims.podClassOf(pod).key,
      hours: workHoursOf(pod, nowMs),
    }));
    // The host is remembered for the snapshot.
    const host = hostAsItIs({ claim, node, pods, daemons, classKinds, podClaims });
    const rotation = dues.find((each) => each.reason === "Expiring");
    outlooks.add({
      host,
      pool,
      claim,
      isEmpty,
      isFree: blockers.length === 0,
      podsSinceMs,
      hasJobs: ofJobs.length > 0,
      endsAtMs: rotation && claim ? Math.min(rotation.sinceMs, expiresAtMs(claim)) : Infinity,
      quietSinceMs: quietSinceMs(claim, sources.lastPodEventMs(node)),
    });
    nodes.push({
      name,
      pool: pool?.metadata.name,
      zone: labels[names.ZONE],
      capacityType: labels[names.CAPACITY_TYPE],
      capacity,
      price,
      usage:
        cluster.commitments.active.length > 0 ? usageOfMember(member, cluster.catalogs) : undefined,
      pods: podSets,
      weight,
      lostWork,
      surged: surged.map(keyOf),
      paces,
      hasUnreadyPods,
      due,
      reason,
      blockers,
      takesPods:
        !sources.impairedZones?.has(labels[names.ZONE] ?? "") &&
        !isAboutToGo &&
        !sources.isWanted(member) &&
        settledAtMs <= nowMs,
    });
  }

  function fleet(): Fleet {
    const fleetPools = Array.from(pools, ([name, { pool, own }]): [string, FleetPool] => [
      name,
      { ...fleetPool(pool, own, nowMs), ...outlooks.ofPool(pool) },
    ]);
    return {
      ...sources.policy,
      nodes: nodes.map((node) => Object.assign(node, outlooks.ofNode(node.name))),
      pools: new Map(fleetPools),
      nextChangeMs: Math.min(
        firstAfter(nowMs, changes),
        outlooks.nextChangeMs,
        cluster.commitments.nextChangeMs,
      ),
    };
  }
  const snapshot = (): Snapshot => buildSnapshot({ ...cluster, pending: [] }, [...podClasses]);
  return { add, snapshot, fleet };
}

type Verdict = Pick<FleetNode, "reason" | "blockers">;

/** The first of the reasons that nothing stands against, or else the first that applies. */
function verdictOn(standing: Standing, reasons: readonly Reason[], now: Circumstances): Verdict {
  const verdicts = reasons.map((reason) => ({
    reason,
    blockers: blockersOn(standing, reason, now),
  }));
  return verdicts.find(({ blockers }) => blockers.length === 0) ?? verdicts[0]!;
}

/** Those that lie ahead too. */
function duesOf(node: Node, { claim, pods }: MemberWithPods, sources: FleetSources): Due[] {
  const dues: Due[] = [];
  const drift = claim && sources.driftOf(claim);
  if (claim && drift) {
    const markedAtMs = Date.parse(conditionOf(claim, "Drifted")?.lastTransitionTime ?? "");
    const sinceMs = Math.min(markedAtMs || Infinity, sources.nowMs);
    dues.push({ reason: "Drifted", detail: drift, sinceMs });
  }
  if (claim && expiresAtMs(claim) < Infinity) {
    const sinceMs = rotatesAtMs(claim, sources.policy.rotateAhead);
    dues.push({ reason: "Expiring", detail: formatTimestamp(expiresAtMs(claim)), sinceMs });
  }
  const crowded = sources.crowdedOut(node, pods);
  if (crowded)
    dues.push({ reason: "DaemonRoom", detail: crowded.daemonSet, sinceMs: crowded.sinceMs });
  return dues;
}

function fleetPool(pool: NodePool, members: readonly Member[], nowMs: number) {
  const { replicas, limits, disruption } = pool.spec;
  const { total, unavailable } = nodeCountsOf(members);
  const [Empty = 0, Drifted = 0, Underutilized = 0] = BUDGET_REASONS.map((reason) =>
    Math.max(0, Budgets.of(pool).cap(reason, total, nowMs) - unavailable),
  );
  const remaining = members.filter((each) => !isLeaving(each)).length;
  const all = members.filter(({ claim }) => !isInstanceGone(claim)).length;
  // Replacements that are owed but not made yet will take their share of the limit.
  const expected = all + Math.max(0, (replicas ?? 0) - remaining);
  const spare =
    remaining > (replicas ?? 0) || isDeleting(pool)
      ? 0
      : (toResources(limits).nodes ?? Infinity) - expected;
  return {
    isBalanced: disruption.consolidationPolicy === "Balanced",
    spareNodes: replicas === undefined ? undefined : Math.max(0, spare),
    allowed: { Empty, Drifted, Underutilized },
  };
}
