/** A pool's nodes, as steering sees them. */
import { isTrue } from "../../api/conditions.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { ZONE } from "../../api/names.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { getOrCreate, onceEach } from "../../model/collections.ts";
import { Ledger, type Line } from "../../model/commitments/ledger.ts";
import { usageOfMember, usagesOf } from "../../model/commitments/usage.ts";
import { PAUSE_NAMESPACE, pausedBy } from "../../model/disruption/blockers.ts";
import { nodeProtectorOf } from "../../model/disruption/eviction.ts";
import { isNodeReady } from "../../model/nodes/hosts.ts";
import { consolidateAfterMs } from "../../model/nodes/lifetime.ts";
import { charge, isLeaving, type Member } from "../../model/nodes/pools.ts";
import { isTerminal, isWorkload, ownerOf, requestsOfAll } from "../../model/pods/pods.ts";
import { plus, toResources } from "../../model/resources.ts";
import type { SteeredNode } from "../../model/steering/ranking.ts";
import { inTurns } from "../../runtime/async.ts";
import { isOurs } from "../claims/ownership.ts";
import type { PortsOf } from "../context.ts";

export type NodePorts = PortsOf<"cloud" | "catalogs" | "board" | "settings">;

const loadOf = onceEach((pods: readonly Pod[]) => {
  const present = pods.filter((pod) => !isTerminal(pod) && !isDeleting(pod));
  const workloads = present.filter(isWorkload);
  return {
    used: requestsOfAll(present),
    requests: requestsOfAll(workloads),
    areAllPassing: workloads.every((pod) => ownerOf(pod, "ReplicaSet") ?? ownerOf(pod, "Job")),
  };
});

/** None for a pool that would keep a node that has emptied. */
export async function steeredNodesOf(ports: NodePorts, pool: NodePool): Promise<SteeredNode[]> {
  const { cluster, cloud, catalogs, board, clock } = ports;
  const isPaused = pausedBy(pool, cluster.namespaces.get(PAUSE_NAMESPACE)) !== undefined;
  if (isPaused || pool.spec.replicas !== undefined || consolidateAfterMs(pool) === Infinity)
    return [];
  const catalog = catalogs.overlaid().catalogs.get(pool.metadata.name) ?? [];
  const lostWith = coverLostWith(ports);
  const nodes: SteeredNode[] = [];
  await inTurns(cluster.membersOf(pool.metadata.name), clock, (member) => {
    const { claim, node } = member;
    const isRunning = node && isTrue(claim, "Initialized") && isNodeReady(node);
    if (!isRunning || node.spec.unschedulable || !isOurs(cloud, claim)) return;
    if (isLeaving(member) || board.markOf(claim.metadata.name)) return;
    const pods = cluster.boundTo(node.metadata.name);
    const { used, requests, areAllPassing } = loadOf(pods);
    const allocatable = toResources(node.status.allocatable);
    nodes.push({
      name: node.metadata.name,
      zone: node.metadata.labels?.[ZONE],
      price: charge(member, catalog).price - lostWith(member),
      allocatable,
      room: plus(allocatable, used, -1),
      requests,
      canEmpty: areAllPassing && nodeProtectorOf(node, true) === undefined,
    });
  });
  return nodes;
}

/** Emptying a node saves nothing of the commitments that would then go unused. */
function coverLostWith({
  cluster,
  catalogs,
  settings,
  clock,
}: NodePorts): (member: Member) => number {
  const { active } = catalogs.commitments(clock.nowMs());
  if (active.length === 0 || settings.policy.ignoresCommitments) return () => 0;
  const byPool = catalogs.overlaid().catalogs;
  const remaining = cluster.members().filter((each) => !isLeaving(each));
  const ledger = new Ledger(active, usagesOf(remaining, byPool));
  const lost = new Map<Line, number>();
  return (member) => {
    const usage = usageOfMember(member, byPool);
    if (usage === undefined) return 0;
    const line = ledger.lineOf(usage);
    return getOrCreate(lost, line, () => {
      const after = ledger.copy();
      after.add(line, -1);
      return Number((ledger.covered - after.covered).toFixed(9));
    });
  };
}
