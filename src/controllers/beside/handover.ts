/** Replaces the nodes of a pool that has moved from Karpenter to Joiner, or back, within the pool's budget for drift. */
import { isTrue } from "../../api/conditions.ts";
import { isDeleting, Nodes } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import { HANDOVER_TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { guardsOn } from "../../model/disruption/blockers.ts";
import { Budgets } from "../../model/disruption/budgets.ts";
import type { NodeBlocker } from "../../model/disruption/fleet.ts";
import { isHandedOver, isLeaving, isLeftOver } from "../../model/nodes/pools.ts";
import { isWorkload } from "../../model/pods/pods.ts";
import { explainBlocker } from "../../planner/index.ts";
import { allFinished } from "../../runtime/async.ts";
import { isOurs } from "../claims/ownership.ts";
import type { Controller, PortsOf } from "../context.ts";
import { evict, type EvictPorts } from "../nodeclaim/termination/evict.ts";
import { hasRoom } from "../nodeclaim/termination/pace.ts";
import { rereadNode, rereadWorkloads } from "../nodeclaim/termination/reread.ts";
import { startSurge } from "../nodeclaim/termination/surge.ts";
import { addTaint, removeTaint, taintedAtMs } from "../writes.ts";

type Ports = EvictPorts & PortsOf<"cloud" | "settings" | "live" | "nominations" | "claims">;

interface LeftOver {
  readonly pool: NodePool;
  readonly claim: NodeClaim;
  readonly node: Node;
}

const PASS = "pass";
const POLL_MS = 2000;
/** Lets a binding that kube-scheduler chose before the taint arrive. */
const TAINT_SETTLE_MS = 3000;

/** These hold a drain up, and are no reason to undo it. */
const passes = (blocker: NodeBlocker) =>
  blocker.code === "ImpliedBudget" ||
  (blocker.code === "BudgetClosed" && blocker.untilMs < Infinity) ||
  (blocker.code === "PodDisruptionBudget" && !blocker.lasting);

export function handover(ports: Ports): Controller {
  const { cluster, cloud, settings, evictions, events, clock, log } = ports;

  /** With no other controller, such nodes simply drift. */
  function leftOverIn(pool: NodePool): LeftOver[] {
    if (!settings.besideKarpenter || isDeleting(pool)) return [];
    const isJoiners = cloud.serves(pool.spec.template.spec.nodeClassRef);
    return cluster
      .membersOf(pool.metadata.name)
      .flatMap(({ claim, node }) =>
        node && !isDeleting(claim) && isLeftOver(claim, pool) && isOurs(cloud, claim) !== isJoiners
          ? { pool, claim, node }
          : [],
      );
  }

  function blockersOf(each: LeftOver): NodeBlocker[] {
    const { pool, node } = each;
    const { name } = pool.metadata;
    if (!isTrue(pool, "Ready"))
      return [{ code: "PoolUnusable", pool: name, cause: "it is not Ready" }];
    const [pods, { total }] = [cluster.podsOn(node.metadata.name), cluster.nodeCountsOf(name)];
    return guardsOn({ ...each, pods, total }, "Drifted", ports.live.circumstances());
  }

  async function reconcile(): Promise<Next> {
    await cluster.catchUp();
    const all = cluster.pools.all().flatMap(leftOverIn);
    for (const node of cluster.handedOverNodes()) {
      const own = all.find((each) => each.node === node);
      const claim = cluster.claimOf(node);
      if (own && blockersOf(own).every(passes)) await drain(own);
      else if (!claim || !isDeleting(claim)) await removeTaint(cluster.nodes, node, HANDOVER_TAINT);
    }
    for (const each of all)
      if (!isLeaving(each) && isTrue(each.claim, "Initialized")) await begin(each);
    return all.length > 0 ? { afterMs: POLL_MS } : undefined;
  }

  async function begin(each: LeftOver): Promise<void> {
    const { pool, claim, node } = each;
    const { total, unavailable } = cluster.nodeCountsOf(pool.metadata.name);
    const [blocker] = blockersOf(each);
    if (blocker) return events.note(Nodes, node, "DisruptionBlocked", explainBlocker(blocker));
    if (unavailable >= Budgets.of(pool).cap("Drifted", total, clock.nowMs())) return;
    log.info({ Node: { name: node.metadata.name } }, "replacing a node of a pool that has moved");
    // Karpenter launches for the pods of a Node that is being deleted, and the drain waits for that.
    if (isOurs(cloud, claim)) return cluster.nodes.delete(node);
    const timeAdded = formatTimestamp(clock.nowMs());
    await addTaint(cluster.nodes, node, { key: HANDOVER_TAINT, effect: "NoSchedule", timeAdded });
  }

  /** Karpenter would evict every pod at once, so it gets the claim's deletion only when they have left. */
  async function drain({ pool, claim, node }: LeftOver): Promise<void> {
    const sinceMs = taintedAtMs(node, HANDOVER_TAINT);
    if (Math.abs(clock.nowMs() - sinceMs) < TAINT_SETTLE_MS) return;
    const pods = () => cluster.podsOn(node.metadata.name);
    const turns = () =>
      evictions.budgets().turnsOf(pods(), { poolOf: () => pool, isForSaving: false, sinceMs });
    await rereadNode(ports, node);
    const read = turns().map(({ pod }) => pod);
    const startMsOf = await rereadWorkloads(ports, read);
    const due = turns().filter(({ pod }) => read.includes(pod));
    const podsTo = (wanted: string) =>
      due.flatMap(({ pod, action }) => (action === wanted ? pod : []));

    const staying = podsTo("leave");
    if (pods().every((pod) => !isWorkload(pod) || isDeleting(pod) || staying.includes(pod))) {
      evictions.begin(staying, startMsOf);
      return ports.claims.delete(claim, "handed_over");
    }
    const evictees = podsTo("evict").filter((pod) => hasRoom(ports, pod));
    evictions.begin(evictees, startMsOf);
    await allFinished([
      ...evictees.map((pod) => evict(ports, pod)),
      ...podsTo("surge")
        .filter((pod) => hasRoom(ports, pod))
        .map((pod) => startSurge(ports, pod)),
    ]);
  }

  const queue = new WorkQueue({ ...ports, name: "handover", concurrency: 1, reconcile });
  const soon = () => queue.addAfter(PASS, POLL_MS);
  cluster.pools.onChange(
    (previous, next) => previous?.metadata.generation !== next?.metadata.generation && soon(),
  );
  cluster.nodes.onChange((previous, next) => {
    if (next && (isHandedOver(next) || (settings.besideKarpenter && !previous))) soon();
  });
  return queue;
}
