/** Stands in for kube-controller-manager: workloads, budgets and garbage. */
import { areAlike } from "../api/alike.ts";
import * as kinds from "../api/kinds.ts";
import { isDeleting, keyOf } from "../api/kinds.ts";
import type { Node } from "../api/kubernetes/core.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import type { KubeObject } from "../api/schema.ts";
import type { Informer } from "../kube/informer.ts";
import type { WorkQueue } from "../kube/work-queue.ts";
import { memo } from "../model/collections.ts";
import { PodBudgets } from "../model/disruption/pod-budgets.ts";
import { NODE_NAME } from "../model/labels.ts";
import { runsOn, toDaemon, type Daemon } from "../model/pods/daemons.ts";
import { isTerminal, podClassOf } from "../model/pods/pods.ts";
import { deployments, replicaSets } from "./deployments.ts";
import { jobs } from "./jobs.ts";
import { createPod, reconciling, REVISION, revisionOf } from "./owners.ts";
import { statusOf } from "./pod-budgets.ts";
import { statefulSets } from "./stateful-sets.ts";
import { provisionVolumes } from "./volumes.ts";
import type { World } from "./world.ts";

const NO_POLICIES = { limitRanges: [], runtimeClasses: [], priorityClasses: [] };

export function workloadControllers(world: World): WorkQueue[] {
  collectGarbage(world);
  provisionVolumes(world.server.store);
  return [deployments, replicaSets, statefulSets, jobs, daemonSets, disruptionBudgets].map((each) =>
    each(world),
  );
}

const daemons = memo<KubeObject, Daemon>();

function daemonSets(world: World): WorkQueue {
  const queue = reconciling(world, world.daemonSets, async (daemonSet) => {
    const daemon = daemons(daemonSet, [], () => toDaemon(daemonSet, NO_POLICIES));
    const { metadata, spec } = daemonSet.spec.template;
    const labels = {
      ...metadata?.labels,
      [REVISION]: revisionOf(daemonSet.spec.template),
    };
    const nodeOf = (pod: Pod) =>
      pod.spec.nodeName ??
      podClassOf(pod).ownTerms[0]?.find(({ key }) => key === NODE_NAME)?.values?.[0];
    const own = world.podsOwnedBy(daemonSet.metadata.uid);
    for (const pod of own.filter((each) => !isDeleting(each))) {
      const isCurrent = pod.metadata.labels?.[REVISION] === labels[REVISION];
      if (!isCurrent || isTerminal(pod) || !world.nodes.get(nodeOf(pod) ?? ""))
        await world.pods.delete(pod);
    }
    const served = new Set(own.map(nodeOf));
    for (const node of world.nodes.all()) {
      const { name, labels: ofNode = {} } = node.metadata;
      if (served.has(name) || !runsOn(daemon, ofNode, node.spec.taints ?? [])) continue;
      const nodeSelectorTerms = [
        { matchFields: [{ key: "metadata.name", operator: "In" as const, values: [name] }] },
      ];
      const affinity = {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      };
      const pinned = { ...spec, affinity, tolerations: [...daemon.podClass.tolerations] };
      await createPod(world, kinds.DaemonSets, daemonSet, {
        metadata: { ...metadata, labels },
        spec: pinned,
      });
    }
  });
  world.nodes.onChange((previous, next) => {
    const traitsOf = (node: Node | undefined) => node && [node.metadata.labels, node.spec.taints];
    if (!areAlike(traitsOf(previous), traitsOf(next)))
      for (const each of world.daemonSets.all()) queue.add(keyOf(each));
  });
  return queue;
}

export function disruptionBudgets(world: World): WorkQueue {
  const { disruptionBudgets: budgets, server } = world;
  const queue = reconciling(world, budgets, (budget) =>
    budgets.patch(budget, { status: statusOf(server.store, budget) }),
  );
  let index = new PodBudgets([]);
  budgets.onChange(() => (index = new PodBudgets(budgets.all(), index)));
  world.pods.onChange((previous, next) =>
    index.covering((next ?? previous)!).forEach((each) => queue.add(keyOf(each))),
  );
  return queue;
}

/** Deletes what a deleted object owned, and the pods of a deleted node. */
export function collectGarbage({ client, podsOn, podsOwnedBy, ...world }: World): void {
  const owners: Pick<Informer<KubeObject>, "onChange">[] = [
    world.deployments,
    world.replicaSets,
    world.statefulSets,
    world.jobs,
    world.daemonSets,
    world.pools,
  ];
  for (const informer of owners) {
    informer.onChange((previous, next) => {
      if (previous === undefined || next !== undefined) return;
      const isOwned = ({ metadata }: KubeObject) =>
        metadata.ownerReferences?.[0]?.uid === previous.metadata.uid;
      for (const each of world.replicaSets.all().filter(isOwned))
        void client.delete(kinds.ReplicaSets, each);
      for (const each of world.claims.all().filter(isOwned))
        void client.delete(kinds.NodeClaims, each);
      for (const each of podsOwnedBy(previous.metadata.uid)) void client.delete(kinds.Pods, each);
    });
  }
  world.nodes.onChange((previous, next) => {
    if (previous === undefined || next !== undefined) return;
    for (const pod of podsOn(previous.metadata.name))
      void client.delete(kinds.Pods, pod, { gracePeriodSeconds: 0 });
  });
}
