/** PodDisruptionBudgets, judged by the pods as they are at this very moment. */
import { DisruptionBudgets, Pods, ReplicaSets, StatefulSets } from "../api/kinds.ts";
import type { DisruptionBudget } from "../api/kubernetes/core.ts";
import { readAs } from "../kube/read.ts";
import { minBy, sumOf } from "../model/collections.ts";
import { budgetStatus, goesByScale, PodBudgets } from "../model/disruption/pod-budgets.ts";
import { ownerOf } from "../model/pods/pods.ts";
import type { ObjectStore, Stored } from "./object-store.ts";

export function statusOf(store: ObjectStore, budget: DisruptionBudget) {
  const own = new PodBudgets([budget]);
  // Every change of a pod comes here, so only the pods with the selector's rarest label are read.
  const labelled = Object.entries(budget.spec.selector?.matchLabels ?? {}).map(([label, value]) =>
    store.withLabel(Pods.plural, label, value),
  );
  const pods = (minBy(labelled, ({ length }) => length) ?? store.list(Pods.plural))
    .map((pod) => readAs(Pods, pod))
    .filter((pod) => own.covering(pod).length > 0);
  // A share is taken of the replicas that are wanted, not of the pods that happen to exist.
  const owners = new Set(
    pods.flatMap((pod) =>
      [ReplicaSets, StatefulSets].flatMap(
        (kind) =>
          store.find(kind.plural, `${pod.metadata.namespace}/${ownerOf(pod, kind.kind)?.name}`) ??
          [],
      ),
    ),
  );
  const wanted = sumOf(owners, ({ spec }) => Number(spec?.replicas ?? 1));
  return budgetStatus(budget, pods, goesByScale(budget.spec) ? wanted : pods.length);
}

export function refusalOf(store: ObjectStore, object: Stored) {
  const pod = readAs(Pods, object);
  const covering = new PodBudgets(
    store.list(DisruptionBudgets.plural).map((each) => readAs(DisruptionBudgets, each)),
  ).covering(pod);
  return new PodBudgets(
    covering.map((budget) => ({ ...budget, status: statusOf(store, budget) })),
  ).refusal(pod);
}
