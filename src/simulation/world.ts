import * as kinds from "../api/kinds.ts";
import { Informer, type InformerPorts } from "../kube/informer.ts";
import type { ApiServer } from "./api-server.ts";
import type { Chance } from "./chance.ts";

export type World = ReturnType<typeof watchWorld>;

/** The caches that the stand-ins for Kubernetes' own controllers share. They are never behind. */
export function watchWorld(ports: InformerPorts & { server: ApiServer; chance: Chance }) {
  const informers = {
    pods: new Informer(kinds.Pods, ports),
    nodes: new Informer(kinds.Nodes, ports),
    claims: new Informer(kinds.NodeClaims, ports),
    pools: new Informer(kinds.NodePools, ports),
    deployments: new Informer(kinds.Deployments, ports),
    replicaSets: new Informer(kinds.ReplicaSets, ports),
    statefulSets: new Informer(kinds.StatefulSets, ports),
    jobs: new Informer(kinds.Jobs, ports),
    daemonSets: new Informer(kinds.DaemonSets, ports),
    disruptionBudgets: new Informer(kinds.DisruptionBudgets, ports),
  };
  return {
    ...ports,
    ...informers,
    /** By the key of a workload, the nodes that its next pods go to if they can. */
    nominationHints: new Map<string, string[]>(),
    informers: Object.values(informers),
    podsOn: informers.pods.index(({ spec }) => spec.nodeName),
    /** By the owner's UID. */
    podsOwnedBy: informers.pods.index(({ metadata }) => metadata.ownerReferences?.[0]?.uid),
  };
}
