/** Turns pending pods into NodeClaims. */
import { isTrue } from "../../api/conditions.ts";
import { isDeleting, keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { Listener } from "../../kube/store.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { buildSnapshot } from "../../model/build-snapshot.ts";
import { sumOf } from "../../model/collections.ts";
import { hostId } from "../../model/nodes/nominations.ts";
import { isDeletionDeferred, isHandedOver } from "../../model/nodes/pools.ts";
import { hasFailedScheduling, needsNode, ownerOf, podClassOf } from "../../model/pods/pods.ts";
import type { Host } from "../../model/snapshot.ts";
import type { ExistingNode, PlannedNode, WhyNot } from "../../planner/index.ts";
import { allFinished } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import { karpentersPods } from "../beside/karpenters-pods.ts";
import { isOurs } from "../claims/ownership.ts";
import type { Controller, PortsOf } from "../context.ts";
import { refreshGpusFor } from "../gpu/setup-watch.ts";
import { displacedPods } from "../planning/demand.ts";
import type { Planner } from "../planning/planner-thread.ts";
import { Batch, isFull } from "./batch.ts";
import { abandonedHosts, gangKeys, giveBack } from "./gangs.ts";
import { Reporter } from "./reporter.ts";
import type { RoomPorts } from "./room.ts";

type Ports = RoomPorts &
  PortsOf<"settings" | "catalogs" | "journal" | "history" | "events" | "metrics">;

const ROUND = "round";
/** Backoffs and grace periods end without an event, so pending pods are looked at this often. */
const RECHECK_MS = 5000;
/** For pods that only an edit or a node's removal can help. Those bring on a round by themselves. */
const HOPELESS_RECHECK_MS = 120_000;
const LASTING: ReadonlySet<WhyNot["code"]> = new Set([
  "NoNodePool",
  "PoolHasNoOffering",
  "UntoleratedTaint",
  "NoMatchingOffering",
  "PodTooLarge",
  "NoTypeFitsAllRequests",
  "HostPortTaken",
  "PoolLimitReached",
  "ClusterLimitReached",
] as const);
const NOT_LAUNCHED = {
  outdated: "its NodePool changed meanwhile",
  overLimit: "it could have exceeded a limit",
  refused: "the API server refused its NodeClaim. See the NodePool's events",
};
/** Lets a run of changes, such as many claims failing together, share one round. */
const SETTLE_MS = 50;

export function provisioner(ports: Ports, planner: Planner): Controller {
  const { cluster, cloud, board, nominations, history, journal, metrics, clock } = ports;
  const reporter = new Reporter(ports);
  const batch = new Batch(ports.settings);
  /** Keys of the pods in the open batch and in the last plan. That they are then judged is no news. */
  const gathered = new Set<string>();
  let lastPlanned = new Set<string>();
  let poolsChanged = true;

  async function reconcile(): Promise<Next> {
    const { action, afterMs } = batch.next(clock.monotonicMs());
    if (action === "wait") return { afterMs };
    await clock.ownTurn();
    await cluster.catchUp();
    await ports.live.warmUp();
    await refreshGpusFor(
      ports,
      [...cluster.pending.unschedulable(), ...displacedPods(ports)].map(podClassOf),
    );
    const displaced = displacedPods(ports);
    const { podSets: pending, podClaims } = cluster.pending.list(displaced);
    if (action === "plan") {
      gathered.clear();
      lastPlanned = new Set(pending.flatMap(({ pods }) => pods));
    }
    const next = (hopeless = 0): Next => {
      if (action === "peek") return { afterMs: 0 };
      const others = cluster.pending.unschedulable().length - hopeless;
      if (others > 0 || cluster.deletingClaims().length > 0 || displaced.length > 0)
        return { afterMs: RECHECK_MS };
      return hopeless > 0 ? { afterMs: HOPELESS_RECHECK_MS } : undefined;
    };
    // Planning for no pods has the planner index a new catalog before a pod has to wait for that.
    if (pending.length === 0 && !poolsChanged) {
      metrics.podsUnplaceable.set(0);
      journal.plan = undefined;
      nominations.assign({ existingNodes: [], unschedulable: [] });
      return next();
    }
    poolsChanged = false;

    const startedAtMs = clock.monotonicMs();
    const pools = new Map(cluster.pools.all().map((pool) => [pool.metadata.name, pool]));
    const karpenters = karpentersPods(ports, pending);
    const snapshot = buildSnapshot(
      ports.live.cluster({
        pending,
        // They may have room that is there, and nothing is launched for them.
        backingOff: ({ metadata }: NodePool) =>
          new Set([
            ...history.backingOff(metadata.name),
            ...karpenters.map(({ podClass }) => podClass.key),
          ]),
        podClaims,
        departing: new Set(displaced),
        arrangements: { ...nominations.forPendingPods(), taken: nominations.booked() },
      }),
    );
    const inMoves = new Set([...nominations.destinations(), ...board.sources()]);
    const queued = metrics.podsQueued.labels({ controller: "provisioner" });
    queued.set(sumOf(pending, ({ pods }) => pods.length));
    const planned = await planner.plan(snapshot).finally(() => queued.set(0));
    const left = new Set(karpenters.flatMap(({ pods }) => pods));
    const unschedulable = planned.unschedulable.filter(({ pods }) => !left.has(pods[0]!));
    const plan = { ...planned, unschedulable };
    metrics.planning.observe(
      { controller: "provisioner" },
      (clock.monotonicMs() - startedAtMs) / 1000,
    );
    if (action === "plan") reporter.report(plan);

    // More of a training job's pods may be about to come.
    const ofGangs = gangKeys(snapshot);
    const isSettled = (node: PlannedNode) =>
      isFull(node) && ![...node.podClasses.keys()].some((key) => ofGangs.has(key));
    const nodes = action === "peek" ? plan.nodes.filter(isSettled) : plan.nodes;
    const abandoned = abandonedHosts(snapshot, plan).filter((host) => !inMoves.has(hostId(host)));
    journal.plan = plan;
    nominations.assign(plan);
    if (nodes.length > 0) batch.served();
    const existing = new Map(plan.existingNodes.map((node) => [node.name, node]));
    await allFinished([
      ...launchAll(nodes, pools, plan.costPerHour / (plan.listCostPerHour || 1)),
      ...abandoned.map((host) => giveBack(ports, host, snapshot)),
      // A move looks after its own nodes.
      ...snapshot.hosts
        .filter((host) => !abandoned.includes(host))
        .filter((host) => host.reserved.size > 0 || existing.has(host.name))
        .filter((host) => !inMoves.has(hostId(host)))
        .map((host) => reserve(host, existing.get(host.name))),
    ]);
    return next(
      sumOf(plan.unschedulable, ({ pods, reasons }) =>
        reasons.every(({ code }) => LASTING.has(code)) ? pods.length : 0,
      ),
    );
  }

  /** `realShare` is the part of their list price that the nodes add to the bill. */
  function launchAll(
    nodes: readonly PlannedNode[],
    pools: ReadonlyMap<string, NodePool>,
    realShare: number,
  ) {
    if (nodes.length === 0) return [];
    const hear = journal.recordLaunch({
      atMs: clock.nowMs(),
      reason: "Provisioned",
      removed: [],
      launched: nodes.map(({ instanceType }) => instanceType),
      pods: sumOf(nodes, ({ pods }) => pods.length),
      predictedPerHour: -realShare * sumOf(nodes, ({ pricePerHour }) => pricePerHour),
    });
    return nodes.map(async (node) => {
      const tell = (failure?: string) => hear(realShare * node.pricePerHour, failure);
      const claim = await launch(pools.get(node.nodePool)!, node).catch((error: unknown) => {
        tell(messageOf(error));
        throw error;
      });
      if (typeof claim === "string") tell(NOT_LAUNCHED[claim]);
      else journal.awaitStart(claim.metadata.name, tell);
    });
  }

  async function launch(pool: NodePool, node: PlannedNode) {
    const triedAtMs = clock.nowMs() - 1;
    const current = cluster.pools.get(node.nodePool)?.metadata;
    // The pool changed while we planned, and the round that this brings will use the new rules.
    if (current?.uid !== pool.metadata.uid || current.generation !== pool.metadata.generation)
      return "outdated" as const;

    const claim = await ports.claims.create(pool, node, "provisioned");
    // Failing the round for one pool's bad claims would slow every other pool down.
    if (claim === "refused") history.claimRefused(node.nodePool, node.podClasses.keys(), triedAtMs);
    if (typeof claim !== "string")
      nominate(node.pods, claim.metadata.name, `nodeclaim/${claim.metadata.name}`);
    return claim;
  }

  async function reserve(host: Host, planned: ExistingNode | undefined): Promise<void> {
    const claim = cluster.claims.get(host.claim ?? "");
    const isStarting = claim !== undefined && !isTrue(claim, "Registered");
    const target = isStarting ? `nodeclaim/${host.claim}` : `node/${host.name}`;
    if (planned !== undefined) nominate(planned.pods, host.claim, target);
    if (claim && isOurs(cloud, claim))
      await nominations.store(claim, host, planned?.podClasses ?? []);
  }

  function nominate(pods: readonly string[], claim: string | undefined, target: string): void {
    if (claim !== undefined) nominations.want(claim);
    reporter.nominate(pods, target);
  }

  const queue = new WorkQueue({ ...ports, name: "provisioner", concurrency: 1, reconcile });

  function run(signal: AbortSignal): Promise<void> {
    const soon = () => queue.addAfter(ROUND, SETTLE_MS);
    const isWaiting = (pod: Pod | undefined) => pod && needsNode(pod) && hasFailedScheduling(pod);
    const onPod: Listener<Pod> = (previous, next) => {
      // A pod that kube-scheduler has not judged yet is a sign that the burst is not over.
      const isNew = previous === undefined && next !== undefined && needsNode(next);
      const isNewlyWaiting = isWaiting(next) && !isWaiting(previous);
      if (isNewlyWaiting && lastPlanned.delete(keyOf(next!))) queue.addAfter(ROUND, RECHECK_MS);
      else if (isNewlyWaiting && gathered.has(keyOf(next!))) return;
      else if (isNewlyWaiting || (isNew && batch.isOpen)) {
        gathered.add(keyOf(next!));
        batch.arrive(clock.monotonicMs(), { ofJob: ownerOf(next!, "Job") !== undefined });
        queue.add(ROUND);
      } else if (isWaiting(previous)) queue.addAfter(ROUND, RECHECK_MS);
    };
    for (const pod of cluster.pending.unschedulable()) onPod(undefined, pod);
    cluster.pods.onNews(onPod);
    cluster.daemonSets.onNews(() => queue.addAfter(ROUND, RECHECK_MS));
    cluster.claims.onChange((previous, next) => {
      if (previous === undefined) return;
      if (next === undefined || isDeleting(next) !== isDeleting(previous)) soon();
      if (isDeletionDeferred(next) !== isDeletionDeferred(previous)) soon();
    });
    cluster.nodes.onNews((_, next) => next && isHandedOver(next) && soon());
    board.onChange((claim) => board.moveOf(claim)?.stranded.length && soon());
    const onPoolOrClass = () => {
      poolsChanged = true;
      soon();
    };
    cluster.onClassChange(onPoolOrClass);
    cluster.overlays.onChange(onPoolOrClass);
    cluster.pools.onChange((previous, next) => {
      if (previous?.metadata.generation !== next?.metadata.generation) onPoolOrClass();
    });
    return queue.run(signal);
  }

  return { run };
}
