/** Stands in for kube-controller-manager: workloads, budgets and garbage. */
import * as kinds from "../api/kinds.ts";
import { keyOf } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";
import type { Informer } from "../kube/informer.ts";
import type { WorkQueue } from "../kube/work-queue.ts";
import { PodBudgets } from "../model/disruption/pod-budgets.ts";
import { daemonSets } from "./daemon-sets.ts";
import { deployments, replicaSets } from "./deployments.ts";
import { jobs } from "./jobs.ts";
import { reconciling } from "./owners.ts";
import { statusOf } from "./pod-budgets.ts";
import { statefulSets } from "./stateful-sets.ts";
import { provisionVolumes } from "./volumes.ts";
import type { World } from "./world.ts";

export function workloadControllers(world: World): WorkQueue[] {
  collectGarbage(world);
  provisionVolumes(world.server.store);
  return [deployments, replicaSets, statefulSets, jobs, daemonSets, disruptionBudgets].map((each) =>
    each(world),
  );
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
