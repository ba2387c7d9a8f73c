/** The objects and events that play a history's workloads. */
import * as kinds from "../api/kinds.ts";
import type { Replicated } from "../api/kubernetes/core.ts";
import type { PodTemplate } from "../api/kubernetes/pod.ts";
import { ZONE } from "../api/names.ts";
import type { KubeObject } from "../api/schema.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { getOrCreate, minBy } from "../model/collections.ts";
import { hasVolumes } from "../model/pods/volumes.ts";
import { toResourceList, type Resources } from "../model/resources.ts";
import { USUAL_BACKOFF_LIMIT } from "../simulation/replay/batch.ts";
import {
  idOf,
  type History,
  type PastNode,
  type PastWorkload,
} from "../simulation/replay/history.ts";
import { withRequests } from "../simulation/replay/templates.ts";
import type { Timeline } from "../simulation/replay/timeline-schema.ts";
import { replicasOf, revisionsOf, runsOf } from "./demand.ts";
import { holds } from "./periods.ts";
import type { Prices } from "./prices.ts";
import { daemonTemplate, templateFromNodes } from "./rules.ts";
import type { Scope } from "./scope.ts";

export interface Sources {
  readonly history: History;
  readonly manifests: Manifests;
  readonly scope: Scope;
  readonly prices: Prices;
}

function templateOf({ name, template, pods }: PastWorkload, { manifests, scope, prices }: Sources) {
  if (template) return template;
  const nodes = [...new Set(pods.flatMap((pod) => scope.homeOf(pod) ?? []))];
  return templateFromNodes(name, nodes, manifests.objects(kinds.NodePools), prices);
}

const listOf = ({ pods: _count, ...requests }: Resources) => toResourceList(requests);

export function servicesOf(workloads: readonly PastWorkload[], sources: Sources) {
  const { history, manifests } = sources;
  const names = new Set<string>();
  // A StatefulSet comes first, as it must keep its name to find its volumes.
  const isStateful = ({ kind }: PastWorkload) => Number(kind === kinds.StatefulSets.kind);
  return workloads
    .toSorted((a, b) => isStateful(b) - isStateful(a))
    .map((workload) => {
      const kind = isStateful(workload) ? kinds.StatefulSets : kinds.Deployments;
      const { namespace } = workload;
      const given =
        workload.kind === kind.kind
          ? manifests.find(kind, `${namespace}/${workload.name}`)
          : undefined;
      const isTaken = names.has(`${namespace}/${workload.name}`);
      const name = isTaken ? `${workload.name}-${workload.kind.toLowerCase()}` : workload.name;
      const named = { workload: `${namespace}/${name}`, where: idOf(workload) };
      names.add(named.workload);

      const counts = replicasOf(workload, history, sources.scope);
      const [current, ...revisions] = revisionsOf(workload, history);
      const template = withRequests(
        templateOf(workload, sources),
        listOf((current ?? workload.pods[0]!).requests),
      );
      const object: Replicated = {
        metadata: { name, namespace, uid: "", annotations: given?.metadata.annotations },
        spec: { ...given?.spec, replicas: counts[0]!.replicas, template },
      };
      return {
        kind,
        object,
        nodeNames: workload.pods.flatMap((pod) => (holds(pod, history.fromMs) && pod.node) || []),
        scalings: counts
          .slice(1)
          .map(({ atMs, replicas }) => ({ ...named, atMs: atMs - history.fromMs, replicas })),
        rollouts: revisions.map(({ atMs, requests }) => ({
          ...named,
          atMs: atMs - history.fromMs,
          requests: listOf(requests),
        })),
      };
    });
}

/** Each pod is a Job of its own. If no Job owned it, nothing is known to bring it back, so it has no retry. */
export function jobsOf(workload: PastWorkload, sources: Sources): Timeline["jobs"] {
  const { history, scope } = sources;
  const { kind, namespace, name } = workload;
  const { metadata, spec } = templateOf(workload, sources);
  const isJob = kind === "CronJob" || kind === kinds.Jobs.kind;
  const templates = new Map<string, PodTemplate>();
  return runsOf(workload, history, scope).map(({ pod, atMs }) => {
    const boundAtMs = pod.boundAtMs ?? pod.fromMs;
    const isRunning = atMs === pod.fromMs && boundAtMs < history.fromMs;
    // Its volumes are its own, and are not made again. They kept it in one zone.
    const zone = hasVolumes({ spec }) && scope.homeOf(pod)!.zone;
    const nodeSelector = { ...spec.nodeSelector, ...(zone && { [ZONE]: zone }) };
    const template = getOrCreate(templates, JSON.stringify([zone, pod.requests]), () =>
      withRequests(
        { metadata, spec: { ...spec, nodeSelector, volumes: undefined } },
        listOf(pod.requests),
      ),
    );
    return {
      name,
      namespace,
      template,
      pods: 1,
      atMs: isRunning ? boundAtMs - history.fromMs : Math.max(0, atMs - history.fromMs),
      duration: Math.max(1000, Math.round(pod.untilMs - boundAtMs)),
      nodeName: isRunning ? pod.node : undefined,
      backoffLimit: isJob ? (workload.backoffLimit ?? USUAL_BACKOFF_LIMIT) : 0,
    };
  });
}

/** Those that ran, with their latest requests. */
export function daemonSetsOf(
  ran: readonly PastWorkload[],
  nodes: readonly PastNode[],
  sources: Sources,
): KubeObject[] {
  const { manifests, scope } = sources;
  const daemons = ran.filter(({ kind }) => kind.includes(kinds.DaemonSets.kind));
  if (!sources.history.workloads.some(({ kind }) => kind === kinds.DaemonSets.kind))
    return manifests.objects(kinds.DaemonSets);
  return daemons.map((daemon) => {
    const { namespace, name, pods } = daemon;
    const given = manifests.find(kinds.DaemonSets, `${namespace}/${name}`);
    const homes = new Set(pods.flatMap((pod) => scope.homeOf(pod) ?? []));
    const pools = new Set(Array.from(homes, ({ nodePool }) => nodePool));
    const isOnAll = 2 * homes.size > nodes.filter(({ nodePool }) => pools.has(nodePool)).length;
    const template = given?.spec.template ?? daemonTemplate(name, [...homes], isOnAll);
    const { requests } = minBy(pods, ({ fromMs }) => -fromMs)!;
    return {
      metadata: { ...given?.metadata, name, namespace, uid: "" },
      spec: { template: withRequests(template, listOf(requests)) },
    };
  });
}
