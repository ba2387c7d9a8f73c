/** Lets nodes empty by themselves: scale-downs take their pods first, and new pods prefer other nodes. */
import { isDeepStrictEqual } from "node:util";
import { areAlike } from "../../api/alike.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { SURPLUS_TAINT } from "../../api/names.ts";
import { ignoring } from "../../kube/transport.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { groupBy, memo, onceEach } from "../../model/collections.ts";
import { deletionCostPatch, isSteered } from "../../model/pods/deletion-cost.ts";
import { isTerminal, ownerOf, workloadKeyOf } from "../../model/pods/pods.ts";
import { deletionCostsOf } from "../../model/steering/deletion-costs.ts";
import { NO_RANKING, rankNodes, type Ranking } from "../../model/steering/ranking.ts";
import { SURPLUS } from "../../model/taints.ts";
import { allFinished, inBatches, inTurns } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Controller, PortsOf } from "../context.ts";
import { isPodEvent } from "../state/pod-events.ts";
import { addTaint, hasTaint, removeTaint } from "../writes.ts";
import { isOnlySampled, isOnlySteered, isOnlyStirred } from "./own-writes.ts";
import { steeredNodesOf, type NodePorts } from "./steered-nodes.ts";

type Ports = NodePorts & PortsOf<"settings" | "nominations" | "metrics">;
type Tiers = ReadonlyMap<string, number>;
type Write = { readonly kind: "pod" | "node"; send(): Promise<unknown> };

const [PASS, DESTINATIONS] = ["pass", "destinations"];
const GATHER_MS = 5000;
/** With a pass every `GATHER_MS` at most, this is ten a second. */
const WRITES_PER_PASS = 50;
/** What the time that a pod gets to stop allows. */
const WRITES_AT_SHUTDOWN = 1000;

const setOf = (pod: Pod) => ownerOf(pod, "ReplicaSet")?.uid;
const workloadsAmong = onceEach(
  (pods: readonly Pod[]) => new Set(pods.filter(setOf).map((pod) => workloadKeyOf(pod)!)),
);

export function steering(ports: Ports): Controller {
  const { cluster, settings, board, nominations, metrics, clock, log } = ports;
  const steeredPods = cluster.pods.subset((pod) => isSteered(pod) && !isDeleting(pod));
  const taintedNodes = cluster.nodes.subset((node) => hasTaint(node, SURPLUS_TAINT));
  let rankings = new Map<string, Ranking>();
  /** The same object for as long as the nodes' tiers and labels are. */
  let lastTiers: Tiers | undefined;
  const knownCosts = memo<readonly Pod[], Map<Pod, number>[]>();

  async function reconcile(key: string): Promise<Next> {
    if (key === DESTINATIONS) {
      const tainted = taintedNodes().map(({ metadata }) => metadata.name);
      if (tainted.length > 0) await allFinished(nodeWrites(tainted).map(send));
      return undefined;
    }
    await cluster.catchUp();
    const last = rankings;
    rankings = new Map();
    for (const pool of settings.steering ? cluster.pools.all() : []) {
      const { name } = pool.metadata;
      const nodes = await steeredNodesOf(ports, pool);
      await clock.ownTurn();
      rankings.set(name, rankNodes(nodes, last.get(name) ?? NO_RANKING));
      await clock.ownTurn();
    }
    const all = [...rankings.values()];
    const surplus = all.flatMap((ranking) => [...ranking.surplus]);
    const ranked = new Map(all.flatMap(({ tiers }) => [...tiers]));
    if (!isDeepStrictEqual(ranked, lastTiers)) lastTiers = ranked;
    const costs = await costsFor(lastTiers!);
    const writes = [...nodeWrites(surplus), ...podWrites(costs)];
    await allFinished(writes.slice(0, WRITES_PER_PASS).map(send));
    return writes.length > WRITES_PER_PASS ? { afterMs: GATHER_MS } : undefined;
  }

  async function costsFor(tiers: Tiers): Promise<Map<Pod, number>> {
    const workloads = new Set<string>();
    await inTurns(tiers.keys(), clock, (name) => {
      for (const workload of workloadsAmong(cluster.boundTo(name))) workloads.add(workload);
    });
    const costs = new Map<Pod, number>();
    await inTurns(workloads, clock, (workload) => {
      const pods = cluster.podsOfWorkload(workload);
      for (const own of knownCosts(pods, [tiers], () => costsAmong(pods, tiers)))
        own.forEach((cost, pod) => costs.set(pod, cost));
    });
    return costs;
  }

  function costsAmong(ofWorkload: readonly Pod[], tiers: Tiers): Map<Pod, number>[] {
    const running = ofWorkload.filter(
      (pod) => pod.spec.nodeName && !isDeleting(pod) && !isTerminal(pod) && setOf(pod),
    );
    return Array.from(groupBy(running, setOf).values(), (pods) =>
      deletionCostsOf(
        pods.map((pod) => ({
          pod,
          nodeLabels: cluster.nodes.get(pod.spec.nodeName!)?.metadata.labels ?? {},
          tier: tiers.get(pod.spec.nodeName!) ?? 0,
        })),
      ),
    );
  }

  /** Marks come off before others go on, since a stale one could gather a workload. */
  function podWrites(costs: ReadonlyMap<Pod, number>): Write[] {
    const wanted = [
      ...steeredPods().flatMap((pod) => (costs.has(pod) ? [] : { pod, cost: undefined })),
      ...Array.from(costs, ([pod, cost]) => ({ pod, cost })).toSorted((a, b) => a.cost - b.cost),
    ];
    return wanted.flatMap(({ pod, cost }) => {
      const annotations = deletionCostPatch(pod, cost);
      // The write names the pod's version, so it fails if a user has just set a cost.
      const update = () => cluster.pods.update(pod, { metadata: { annotations } });
      return annotations ? { kind: "pod", send: update } : [];
    });
  }

  /** A node that moved pods are meant for must not turn them away. */
  function nodeWrites(names: readonly string[]): Write[] {
    const [{ nodes }, isDestination] = [cluster, nominations.isDestination()];
    const surplus = new Set(
      names.filter((name) => !isDestination(cluster.claimOfNodeNamed(name)?.metadata.name ?? "")),
    );
    const toLift = taintedNodes().filter(({ metadata }) => !surplus.has(metadata.name));
    const toTaint = [...surplus]
      .flatMap((name) => nodes.get(name) ?? [])
      .filter((node) => !hasTaint(node, SURPLUS_TAINT));
    return [
      ...toLift.map((node) => () => removeTaint(nodes, node, SURPLUS_TAINT)),
      ...toTaint.map((node) => () => addTaint(nodes, node, SURPLUS)),
    ].map((write) => ({ kind: "node", send: write }));
  }

  async function send(write: Write): Promise<void> {
    metrics.steeringWrites.inc({ kind: write.kind });
    await write.send().catch(ignoring(404));
  }

  const queue = new WorkQueue({ ...ports, name: "steering", concurrency: 1, reconcile });
  const soon = () => queue.addAfter(PASS, GATHER_MS);

  async function run(signal: AbortSignal): Promise<void> {
    if (settings.steering) {
      cluster.namespaces.onNews(soon);
      cluster.nodes.onNews((previous, next) => {
        if (!areAlike(previous?.metadata.labels, next?.metadata.labels)) lastTiers = undefined;
        soon();
      });
      cluster.claims.onNews((previous, next) => isOnlyStirred(previous, next) || soon());
      cluster.pools.onNews((previous, next) => isOnlySampled(previous, next) || soon());
      board.onChange(() => queue.add(DESTINATIONS));
      cluster.pods.onNews((previous, next) => {
        const isEdited = !areAlike(previous?.metadata.annotations, next?.metadata.annotations);
        if (isPodEvent(previous, next) || (isEdited && !isOnlySteered(previous, next))) soon();
      });
    }
    soon();
    await queue.run(signal);
    const writes = [...nodeWrites([]), ...podWrites(new Map())].slice(0, WRITES_AT_SHUTDOWN);
    await inBatches(writes.map((write) => () => send(write))).catch((error: unknown) =>
      log.error({ error: messageOf(error) }, "cannot remove every mark of steering"),
    );
  }

  return { run };
}
