/** Stands in for the DaemonSet controller. It goes by node, so that a large fleet's start takes linear time. */
import { areAlike } from "../api/alike.ts";
import { DaemonSets, isDeleting, keyOf } from "../api/kinds.ts";
import type { DaemonSet, Node } from "../api/kubernetes/core.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import { onceEach } from "../model/collections.ts";
import { NODE_NAME } from "../model/labels.ts";
import { runsOn, toDaemon } from "../model/pods/daemons.ts";
import type { PodClass } from "../model/pods/pod-class.ts";
import { isTerminal, ownerOf, podClassOf } from "../model/pods/pods.ts";
import { createPod, REVISION, revisionOf } from "./owners.ts";
import type { World } from "./world.ts";

const NO_POLICIES = { limitRanges: [], runtimeClasses: [], priorityClasses: [] };
const daemonFor = onceEach((daemonSet: DaemonSet) => toDaemon(daemonSet, NO_POLICIES));

/** The one node that the pod can go to by name, as a daemon's can. */
export function pinnedNodeOf({ ownTerms }: PodClass): string | undefined {
  const rule =
    ownTerms.length === 1 ? ownTerms[0]!.find(({ key }) => key === NODE_NAME) : undefined;
  return rule?.operator === "In" && rule.values?.length === 1 ? rule.values[0] : undefined;
}

const nodeOf = (pod: Pod) =>
  ownerOf(pod, DaemonSets.kind) && (pod.spec.nodeName ?? pinnedNodeOf(podClassOf(pod)));

export function daemonSets(world: World): WorkQueue {
  const podsFor = world.pods.index(nodeOf);

  async function reconcile(name: string): Promise<undefined> {
    for (const daemonSet of world.daemonSets.all()) {
      const { template } = daemonSet.spec;
      const node = world.nodes.get(name);
      const own = podsFor(name).filter(
        (pod) => ownerOf(pod, DaemonSets.kind)!.uid === daemonSet.metadata.uid,
      );
      for (const pod of own.filter((each) => !isDeleting(each)))
        if (!node || isTerminal(pod) || pod.metadata.labels?.[REVISION] !== revisionOf(template))
          await world.pods.delete(pod);

      const daemon = daemonFor(daemonSet);
      if (
        !node ||
        own.length > 0 ||
        !runsOn(daemon, node.metadata.labels ?? {}, node.spec.taints ?? [])
      )
        continue;
      const nodeSelectorTerms = [
        { matchFields: [{ key: "metadata.name", operator: "In" as const, values: [name] }] },
      ];
      const affinity = {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      };
      const labels = { ...template.metadata?.labels, [REVISION]: revisionOf(template) };
      await createPod(world, DaemonSets, daemonSet, {
        metadata: { ...template.metadata, labels },
        spec: { ...template.spec, affinity, tolerations: [...daemon.podClass.tolerations] },
      });
    }
  }

  const queue = new WorkQueue({ ...world, name: DaemonSets.plural, concurrency: 1, reconcile });
  world.daemonSets.onChange(() => world.nodes.all().forEach((node) => queue.add(keyOf(node))));
  world.pods.onChange((previous, next) => {
    if (next === undefined || isTerminal(next)) queue.add(nodeOf(next ?? previous!));
  });
  world.nodes.onChange((previous, next) => {
    const traitsOf = (node: Node | undefined) => node && [node.metadata.labels, node.spec.taints];
    if (!areAlike(traitsOf(previous), traitsOf(next))) queue.add(keyOf(next ?? previous!));
  });
  return queue;
}
