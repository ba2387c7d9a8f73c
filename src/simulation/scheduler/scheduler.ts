/** Stands in for kube-scheduler: it filters, scores and preempts for room. */
import { isDeleting, Pods, ReplicaSets, StatefulSets } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { ignoring } from "../../kube/transport.ts";
import { WorkQueue } from "../../kube/work-queue.ts";
import { minBy, sumOf } from "../../model/collections.ts";
import { meetsSome } from "../../model/labels.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import {
  isUnschedulable,
  isWorkload,
  ownerOf,
  podClassOf,
  workloadOf,
} from "../../model/pods/pods.ts";
import { hasVolumes } from "../../model/pods/volumes.ts";
import { plus } from "../../model/resources.ts";
import { pinnedNodeOf } from "../daemon-sets.ts";
import { volumeTermsOf } from "../volumes.ts";
import type { World } from "../world.ts";
import { admits, hasRoom, lackingOn, topologyFilterFor } from "./filters.ts";
import { nodeInfoOf, withPods, type NodeInfo } from "./node-info.ts";
import { scoresOf } from "./scores.ts";

const CYCLE = "cycle";
const CYCLE_MS = 20;

interface Cycle {
  readonly all: readonly NodeInfo[];
  readonly named: (name: string | undefined) => NodeInfo | undefined;
  /** By UID, the bindings that the cache may not show yet. */
  readonly boundTo: Map<string, string>;
}

/** In a large cluster, kube-scheduler stops looking once it has found this many nodes. */
function enoughOf(nodes: number): number {
  return Math.max(100, Math.floor((nodes * Math.max(5, 50 - Math.floor(nodes / 125))) / 100));
}

export function scheduler(world: World): WorkQueue {
  const { client, pods, nodes, podsOn, chance } = world;
  const unbound = pods.subset((pod) => !pod.spec.nodeName && !isDeleting(pod));
  /** Each search goes on from where the last one stopped. */
  let cursor = 0;

  /** The nodes at the start of the last cycle, and the pod classes that none of them had room for. */
  let last = { infos: new Set<NodeInfo>(), roomless: new Set<PodClass>() };

  async function reconcile(): Promise<undefined> {
    const queue = unbound().toSorted((a, b) => podClassOf(b).priority - podClassOf(a).priority);
    if (queue.length === 0) return;
    const all = nodes.all().map((node) => nodeInfoOf(node, podsOn(node.metadata.name)));
    const positions = new Map(all.map(({ name }, position) => [name, position]));
    const cycle: Cycle = {
      all,
      named: (name = "") => all[positions.get(name) ?? -1],
      boundTo: new Map(),
    };
    const [before, changed] = [last, all.filter((info) => !last.infos.has(info))];
    const roomless = new Set<PodClass>();
    for (const podClass of new Set(queue.map(podClassOf))) {
      const pinned = pinnedNodeOf(podClass);
      const others = before.roomless.has(podClass) ? changed : all;
      const tried = pinned === undefined ? others : [cycle.named(pinned) ?? []].flat();
      if (!tried.some((info) => hasRoom(info, podClass) && admits(info, podClass)))
        roomless.add(podClass);
    }
    last = { infos: new Set(all), roomless };

    const [stuck, spokenFor] = [new Set(roomless), new Set<Pod>()];
    const lowestPriority = minBy(all, (info) => info.lowestPriority)?.lowestPriority ?? Infinity;
    for (const pod of queue) {
      const podClass = podClassOf(pod);
      const chosen = stuck.has(podClass) ? undefined : choose(pod, cycle);
      if (chosen === undefined) {
        // Replicas with volumes of their own can each go to other nodes.
        if (!hasVolumes(pod)) stuck.add(podClass);
        const nominated =
          podClass.priority > lowestPriority ? await preempt(podClass, all, spokenFor) : undefined;
        if (!isUnschedulable(pod)) await giveUpOn(pod, nominated);
        continue;
      }
      all[positions.get(chosen.name)!] = withPods(chosen, [pod]);
      cycle.boundTo.set(pod.metadata.uid, chosen.name);
      await client.bind(pod, chosen.name).catch(ignoring(404, 409));
    }
  }

  function choose(pod: Pod, { all, named, boundTo }: Cycle): NodeInfo | undefined {
    const podClass = podClassOf(pod);
    const [passes, reachable] = [
      topologyFilterFor(podClass, all),
      volumeTermsOf(world.server.store, pod),
    ];
    const fits = (info: NodeInfo | undefined) =>
      info !== undefined &&
      hasRoom(info, podClass) &&
      admits(info, podClass) &&
      meetsSome(info.labels, reachable) &&
      passes(info);
    const pinned = pinnedNodeOf(podClass);
    if (pinned !== undefined) return fits(named(pinned)) ? named(pinned) : undefined;
    const hints =
      world.nominationHints.get(`${pod.metadata.namespace}/${workloadOf(pod)?.split("/")[1]}`) ??
      [];
    const hinted = hints.findLastIndex((name) => fits(named(name)));
    if (hinted >= 0) return named(hints.splice(hinted, 1)[0]);

    const [feasible, enough] = [[] as NodeInfo[], enoughOf(all.length)];
    for (let left = all.length; left > 0 && feasible.length < enough; left--) {
      const info = all[cursor++ % all.length]!;
      if (fits(info)) feasible.push(info);
    }
    if (feasible.length < 2) return feasible[0];
    const owner = ownerOf(pod, ReplicaSets.kind) ?? ownerOf(pod, StatefulSets.kind);
    const siblings = world
      .podsOwnedBy(owner?.uid ?? "")
      .flatMap((each) =>
        isDeleting(each) ? [] : (named(each.spec.nodeName ?? boundTo.get(each.metadata.uid)) ?? []),
      );
    const scores = scoresOf({ pod, podClass, feasible, nodes: all, siblings });
    const highest = Math.max(...scores);
    const best = feasible.filter((_, index) => scores[index] === highest);
    return best[Math.floor(chance.roll() * best.length)];
  }

  /** Deletes the fewest pods of lower priority that make room, running ones first. Gives their node. */
  async function preempt(podClass: PodClass, all: readonly NodeInfo[], spokenFor: Set<Pod>) {
    const isLower = (pod: Pod) =>
      podClassOf(pod).priority < podClass.priority && !spokenFor.has(pod) && isWorkload(pod);
    const withLower = all.filter(
      (info) =>
        info.lowestPriority < podClass.priority &&
        admits(info, podClass) &&
        info.pods.some(isLower),
    );
    const options = withLower.filter(topologyFilterFor(podClass, all)).flatMap((info) => {
      const lower = info.pods
        .filter(isLower)
        .toSorted(
          (a, b) =>
            Number(isDeleting(b)) - Number(isDeleting(a)) ||
            podClassOf(a).priority - podClassOf(b).priority,
        );
      let lacking = lackingOn(info, podClass);
      const isEnough = () => Object.values(lacking).every((amount) => amount <= 0);
      const victims = [];
      for (const each of lower) {
        if (isEnough()) break;
        victims.push(each);
        lacking = plus(lacking, podClassOf(each).requests, -1);
      }
      return isEnough() ? { name: info.name, victims } : [];
    });
    const costOf = (pod: Pod) => (isDeleting(pod) ? 0 : pod.status?.phase === "Running" ? 1 : 1.5);
    const { name, victims = [] } = minBy(options, (each) => sumOf(each.victims, costOf)) ?? {};
    for (const each of victims)
      if (spokenFor.add(each) && !isDeleting(each)) await client.delete(Pods, each);
    return name;
  }

  async function giveUpOn(pod: Pod, nominatedNodeName: string | undefined): Promise<void> {
    const conditions = [
      {
        type: "PodScheduled",
        status: "False",
        reason: "Unschedulable",
        lastTransitionTime: formatTimestamp(world.clock.nowMs()),
      },
    ];
    await pods.update(pod, { status: { conditions, nominatedNodeName } }).catch(ignoring(404, 409));
  }

  const queue = new WorkQueue({ ...world, name: "kube-scheduler", concurrency: 1, reconcile });
  const soon = () => unbound().length > 0 && queue.addAfter(CYCLE, CYCLE_MS);
  nodes.onChange(soon);
  pods.onChange(
    (previous, next) =>
      (!previous || !next || previous.spec.nodeName !== next.spec.nodeName) && soon(),
  );
  return queue;
}
