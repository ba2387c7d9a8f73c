/**
 * In a tightly packed fleet, a rollout or a scale-up can find room on only one node, and all of a
 * workload's replicas then land there. Once another node has room, one of them is evicted.
 */
import { isTrue } from "../../api/conditions.ts";
import { createdAtMs, isDeleting, Pods } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { buildHosts, podSetsOf } from "../../model/build-snapshot.ts";
import { minBy } from "../../model/collections.ts";
import { blockersOn } from "../../model/disruption/blockers.ts";
import { hostId } from "../../model/nodes/nominations.ts";
import { isPodReady, isTerminal, podClassOf } from "../../model/pods/pods.ts";
import { hasVolumes } from "../../model/pods/volumes.ts";
import { renominate } from "../../planner/index.ts";
import { inTurns } from "../../runtime/async.ts";
import { backoffMs } from "../../runtime/clock.ts";
import { isOurs } from "../claims/ownership.ts";
import type { Controller, PortsOf } from "../context.ts";
import { evict, type EvictPorts } from "../nodeclaim/termination/evict.ts";
import { rereadWorkloads } from "../nodeclaim/termination/reread.ts";

type Ports = EvictPorts & PortsOf<"cloud" | "live" | "board" | "nominations">;

/** Lets a rollout end and its old pods give up their room. */
const SETTLE_MS = 5000;
/** Looking for room takes a look at every node. */
const LONGEST_GAP_MS = 30 * 60_000;

export function respread(ports: Ports): Controller {
  const { cluster, cloud, board, nominations, evictions, events, clock, log } = ports;
  /** By workload key, until it has a pod on another node. One whose pod came back there is left alone. */
  const looks = new Map<string, { node: string; count: number; hasEvicted: boolean }>();

  function nodeOfAll(workload: string): string | undefined {
    const pods = cluster
      .podsOfWorkload(workload)
      .filter((pod) => !isTerminal(pod) && !isDeleting(pod));
    const nodes = new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []));
    return pods.length > 1 && nodes.size === 1 ? [...nodes][0] : undefined;
  }

  /** The pod to evict, if one may go now. Whatever keeps consolidation from its node and pods keeps this from them too. */
  function candidateOf(workload: string, nodeName: string): Pod | undefined {
    const node = cluster.nodes.get(nodeName);
    const claim = node && cluster.claimOf(node);
    const pool = cluster.poolOf(claim);
    const pods = cluster.podsOfWorkload(workload).filter((pod) => !isTerminal(pod));
    if (!node || !claim || !pool || !isOurs(cloud, claim) || board.markOf(claim.metadata.name))
      return undefined;
    if (isTrue(claim, "Drifted") || !pods.every((pod) => isPodReady(pod) && !isDeleting(pod)))
      return undefined;
    const [now, pod] = [ports.live.circumstances(), minBy(pods, (each) => -createdAtMs(each))!];
    // These may be together on purpose, or have to be.
    if (hasVolumes(pod) || podClassOf(pod).preferences.some(({ kind }) => kind === "podAffinity"))
      return undefined;
    const { total } = cluster.nodeCountsOf(pool.metadata.name);
    const standing = {
      node,
      claim,
      pool,
      pods: [pod],
      total,
      price: Infinity,
      unusable: undefined,
    };
    const [turn] = now.impliedBudgets.turnsOf([pod], { poolOf: () => pool, isForSaving: true });
    const isFree = blockersOn(standing, "Underutilized", now).every(
      ({ code }) => code === "Nominated",
    );
    return isFree && turn?.action === "evict" ? pod : undefined;
  }

  function hasRoomElsewhere(pod: Pod): boolean {
    const podClaims = cluster.podClaims();
    const pending = podSetsOf([pod], podClaims);
    const live = ports.live.cluster({
      podClaims,
      pending,
      departing: new Set([pod]),
      arrangements: nominations.forSearch(),
    });
    const hosts = buildHosts(live);
    const spare = hosts.filter(
      (host) =>
        host.state === "running" && host.name !== pod.spec.nodeName && !board.markOf(hostId(host)),
    );
    return renominate({ ...live, hosts }, [], spare).isComplete;
  }

  async function reconcile(workload: string): Promise<Next> {
    const [node, last] = [nodeOfAll(workload), looks.get(workload)];
    if (node === undefined) {
      // A StatefulSet has no successor until its pod is gone, and that must not count as a fresh start.
      const pods = cluster.podsOfWorkload(workload);
      const isOver =
        pods.length === 0 || pods.some(({ spec }) => spec.nodeName && spec.nodeName !== last?.node);
      if (isOver) looks.delete(workload);
      return undefined;
    }
    const look = last?.node === node ? last : { node, count: 0, hasEvicted: false };
    looks.set(workload, look);
    if (look.hasEvicted) return undefined;
    const later = { afterMs: backoffMs(++look.count, SETTLE_MS, LONGEST_GAP_MS) };
    const first = candidateOf(workload, node);
    if (first === undefined) return later;
    await ports.live.study();
    if (!hasRoomElsewhere(first)) return later;

    const startMsOf = await rereadWorkloads(ports, [first]);
    await cluster.catchUp();
    const pod = nodeOfAll(workload) === node ? candidateOf(workload, node) : undefined;
    if (pod === undefined) return later;
    const message = `All of its replicas are on node ${node}, and another has room for this one`;
    events.note(Pods, pod, "SpreadingReplicas", message);
    evictions.begin([pod], startMsOf);
    look.hasEvicted = (await evict(ports, pod, "its replicas were all on one node")) === undefined;
    if (look.hasEvicted)
      log.info({ workload, Node: { name: node } }, "evicted a replica to spread its workload");
    return later;
  }

  const queue = new WorkQueue({
    ...ports,
    name: "disruption.respread",
    concurrency: 1,
    reconcile,
  });
  const hear = (pod: Pod) => {
    const { workload } = podClassOf(pod);
    if (workload !== undefined) queue.addAfter(workload, SETTLE_MS);
  };
  cluster.pods.onNews((previous, next) => {
    if (!previous || !next || isPodReady(previous) !== isPodReady(next)) hear(next ?? previous!);
  });
  return {
    async run(signal) {
      await inTurns(cluster.pods.all(), clock, hear);
      return queue.run(signal);
    },
  };
}
