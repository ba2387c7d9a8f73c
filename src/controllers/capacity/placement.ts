/**
 * Binds planned pods to new nodes while those are closed, and then opens them. kube-scheduler knows
 * nothing of a plan, and left alone it strands enough pods to eat the saving.
 */
import { isTrue } from "../../api/conditions.ts";
import { isDeleting, Nodes, Pods } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { PLACING_TAINT } from "../../api/names.ts";
import { hasStatus } from "../../kube/transport.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { hostAsItIs } from "../../model/nodes/hosts.ts";
import { arranged } from "../../model/nodes/nominations.ts";
import { runsOn, type Daemon } from "../../model/pods/daemons.ts";
import { daemonSetOf, isWorkload } from "../../model/pods/pods.ts";
import type { Host } from "../../model/snapshot.ts";
import { PLACING } from "../../model/taints.ts";
import { legalBindings } from "../../planner/index.ts";
import { allFinished } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import { isOurs } from "../claims/ownership.ts";
import type { Controller, PortsOf } from "../context.ts";
import { whyUnusable } from "../nodeclaim/lifecycle/decide.ts";
import { hasTaint, removeTaint, taintedAtMs } from "../writes.ts";

type Ports = PortsOf<
  "settings" | "client" | "cloud" | "history" | "board" | "nominations" | "events" | "metrics"
>;

/** Whatever goes wrong, a node is opened this long after it was closed. */
const LONGEST_CLOSED_MS = 90_000;
/**
 * kube-scheduler watches nodes and pods separately. If it saw a node open before it saw our
 * bindings, it would fill the node a second time, and the kubelet would fail the surplus.
 */
const SCHEDULER_LAG_MS = { quiet: 500, busy: 5000 };
/**
 * While pods wait, kube-scheduler would give them the room of a daemon whose pod is late, and would
 * gather replicas here whose other node is late.
 */
const OTHERS_AWAITED_MS = 45_000;
/** Keeps a pass short, so that nodes are opened on time however many pods there are to bind. */
const BINDINGS_PER_PASS = 250;
const PASS = "pass";
const RECHECK_MS = 500;
/** A pass looks at every node. */
const gatherMs = (nodes: number) => Math.min(RECHECK_MS, 25 + nodes / 2);

export function placement(ports: Ports): Controller & { openAll(): Promise<void> } {
  const { settings, cluster, client, cloud, history, board, events, metrics, clock, log } = ports;
  const closedNodes = cluster.nodes.subset((node) => hasTaint(node, PLACING_TAINT));
  /** Nodes for which a binding was refused, as by an admission webhook. By name. */
  const refused = new Set<string>();
  /** When our own watch last saw a pod arrive on each closed node, on the monotonic clock. */
  const lastArrivalMs = new Map<string, number>();
  /** Names of the nodes that the last leader closed, until their pods have been read. */
  let inherited: Set<string> | undefined;

  /** For shutdown: nobody may be left to open them. */
  async function openAll(): Promise<void> {
    const open = async (node: Node | undefined, triesLeft: number): Promise<void> => {
      if (node === undefined) return;
      await removeTaint(cluster.nodes, node, PLACING_TAINT).catch(async (error: unknown) => {
        if (!hasStatus(error, 409) || triesLeft === 0) throw error;
        await open(await client.get(Nodes, node.metadata), triesLeft - 1);
      });
    };
    await allFinished(closedNodes().map((node) => open(node, 3))).catch((error: unknown) => {
      log.error({ error: messageOf(error) }, "cannot open every node");
    });
  }

  async function reconcile(): Promise<Next> {
    const closed = closedNodes().filter((node) => {
      const claim = cluster.claimOf(node);
      return claim ? isOurs(cloud, claim) : cloud.owns(node.spec.providerID ?? "");
    });
    if (closed.length === 0) return undefined;
    // A node must be opened on time even if nothing can be read.
    const isCurrent = await catchUp().then(
      () => true,
      () => false,
    );

    const toOpen: string[] = [];
    const usable = new Set<string>();
    for (const node of closed) {
      const { name } = node.metadata;
      const claim = cluster.claimOf(node);
      // A move has a time limit of its own, and it alone keeps a node closed once that has initialized.
      const move = board.launcherOf(claim?.metadata.name ?? "");
      const isNew = move
        ? move.state.phase === "Launching"
        : claim && !isTrue(claim, "Initialized");
      const isInTime = move?.closesReplacements || (isNew && closedForMs(node) < LONGEST_CLOSED_MS);
      const mayRemainClosed = settings.policy.binding && isInTime && !refused.delete(name);
      if (!mayRemainClosed || claim === undefined || isDeleting(claim)) toOpen.push(name);
      else if (isCurrent && whyUnusable(claim, node) === undefined) usable.add(name);
    }
    await allFinished([openNamed(toOpen), fill(usable).then(openNamed)]);
    return { afterMs: RECHECK_MS };
  }

  /** A binding that the cache lacks would have its nomination used a second time. */
  async function catchUp(): Promise<void> {
    await cluster.catchUp();
    inherited ??= new Set(closedNodes().map(({ metadata }) => metadata.name));
    for (const name of inherited) {
      await cluster.pods.refreshPart({ fieldSelector: `spec.nodeName=${name}` }, []);
      inherited.delete(name);
    }
  }

  function openNamed(names: readonly string[]): Promise<void> {
    const { nodes } = cluster;
    const found = names.flatMap((name) => nodes.get(name) ?? []);
    return allFinished(found.map((node) => removeTaint(nodes, node, PLACING_TAINT)));
  }

  /** Returns the nodes that have nothing more to wait for. */
  async function fill(usable: ReadonlySet<string>): Promise<string[]> {
    const pending = usable.size === 0 ? [] : cluster.pending.list().podSets;
    if (pending.length === 0)
      return [...usable].filter((name) => isDone(name, SCHEDULER_LAG_MS.quiet));
    const daemons = cluster.daemons();
    const { classKinds } = cluster;
    const asTheyAre = cluster.nodes.all().map((node) => {
      const [claim, pods] = [cluster.claimOf(node), cluster.podsOn(node.metadata.name)];
      return hostAsItIs({ node, claim, pods, daemons, classKinds });
    });
    const hosts = arranged(asTheyAre, { reserved: ports.nominations.arriving() });
    const ready = hosts.filter(({ name }) => usable.has(name));
    const world = { hosts, pending, namespaces: cluster.namespaceLabels() };
    const { chains, unfinished, gathering } = legalBindings(world, ready);

    const missed = new Set(unfinished);
    const now = [];
    let left = BINDINGS_PER_PASS;
    for (const chain of chains) {
      now.push(chain.slice(0, left));
      for (const { host } of chain.slice(left)) missed.add(host);
      left = Math.max(0, left - chain.length);
    }
    // All are assumed before the first is sent, so that a round of planning sees the whole pass.
    const planned = now.map((chain) =>
      chain.map(({ pod, host }) => ({ pod: cluster.pods.get(pod)!, host })),
    );
    for (const { pod, host } of planned.flat()) cluster.assumed.add(pod, host.name);
    await allFinished(
      planned.map(async (chain) => {
        let isIntact = true;
        for (const { pod, host } of chain) {
          isIntact &&= await bind(pod, host);
          if (isIntact) continue;
          cluster.assumed.forget(pod);
          missed.add(host);
        }
      }),
    );
    if (left === 0) queue.addAfter(PASS, 0);
    const isBusy = cluster.pending.list().podSets.length > 0;
    return ready
      .filter((host) => !missed.has(host) && !(isBusy && awaitsDaemon(host, daemons)))
      .filter((host) => !gathering.has(host) || !mayWait(host.name))
      .map(({ name }) => name)
      .filter((name) => isDone(name, SCHEDULER_LAG_MS[isBusy ? "busy" : "quiet"]));
  }

  function closedForMs(node: Node): number {
    return Math.abs(clock.nowMs() - taintedAtMs(node, PLACING_TAINT));
  }

  function mayWait(nodeName: string): boolean {
    const node = cluster.nodes.get(nodeName);
    return node !== undefined && closedForMs(node) < OTHERS_AWAITED_MS;
  }

  /** Only for daemons that can come while the node is closed. */
  function awaitsDaemon({ name, labels, taints }: Host, daemons: readonly Daemon[]): boolean {
    if (!mayWait(name)) return false;
    const arrived = new Set(cluster.podsOn(name).map(daemonSetOf));
    return daemons.some(
      (daemon) => !arrived.has(daemon.name) && runsOn(daemon, labels, [...taints, PLACING]),
    );
  }

  function isDone(nodeName: string, lagMs: number): boolean {
    if (board.launcherOf(cluster.claimOfNodeNamed(nodeName)?.metadata.name ?? "")) return false;
    const quietForMs = clock.monotonicMs() - (lastArrivalMs.get(nodeName) ?? -Infinity);
    return quietForMs >= lagMs && cluster.podsOn(nodeName).every(({ spec }) => spec.nodeName);
  }

  async function bind(pod: Pod, host: Host): Promise<boolean> {
    const nodeName = host.name;
    try {
      await client.bind(pod, nodeName);
      history.bindingSucceeded();
      metrics.podsBound.inc();
      return true;
    } catch (error) {
      cluster.pods.doubt(pod);
      // kube-scheduler got there first, or the pod is gone. Another of its kind may use the nomination.
      if (hasStatus(error, 404, 409)) return false;
      // An admission policy chooses among these.
      if (hasStatus(error, 400, 401, 403, 413, 422)) {
        refused.add(nodeName);
        history.bindingRefused();
      }
      const message = `Cannot bind the pod to ${nodeName}: ${messageOf(error)}`;
      events.warn(Pods, pod, "FailedBinding", message);
      log.error({ Node: { name: nodeName }, error: messageOf(error) }, "cannot bind pod");
      return false;
    }
  }

  const queue = new WorkQueue({ ...ports, name: "placement", concurrency: 1, reconcile });

  async function run(signal: AbortSignal): Promise<void> {
    cluster.nodes.onChange((previous, next) => {
      if (next && hasTaint(next, PLACING_TAINT)) queue.addAfter(PASS, gatherMs(cluster.nodes.size));
      else if (previous) lastArrivalMs.delete(previous.metadata.name);
    });
    cluster.pods.onNews((previous, next) => {
      const node = previous?.spec.nodeName
        ? undefined
        : cluster.nodes.get(next?.spec.nodeName ?? "");
      if (next && node && isWorkload(next) && hasTaint(node, PLACING_TAINT)) {
        lastArrivalMs.set(node.metadata.name, clock.monotonicMs());
      }
    });
    await queue.run(signal);
    await openAll();
  }

  return { run, openAll };
}
