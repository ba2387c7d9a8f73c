/** Turns a history into the starting state and the timeline of a simulation. */
import * as kinds from "../api/kinds.ts";
import { keyOf, type Kind } from "../api/kinds.ts";
import type { Node } from "../api/kubernetes/core.ts";
import { CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, ZONE } from "../api/names.ts";
import type { KubeObject } from "../api/schema.ts";
import { clusterOfManifests } from "../manifests/cluster.ts";
import { Manifests, PLANNED_KINDS } from "../manifests/manifests.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import { DEFAULT_POLICY } from "../model/snapshot.ts";
import { InputError } from "../runtime/errors.ts";
import { checkCommitments, commitmentsOfRun } from "../simulation/replay/commitments.ts";
import {
  idOf,
  type History,
  type PastNode,
  type PastWorkload,
} from "../simulation/replay/history.ts";
import { initialStateOf } from "../simulation/replay/initial-state.ts";
import type { Timeline } from "../simulation/replay/timeline-schema.ts";
import { isDaemonKind } from "./measure.ts";
import { holds, lengthOf, middleOf } from "./periods.ts";
import { pricesOf } from "./prices.ts";
import type { Basis } from "./result.ts";
import { Scope } from "./scope.ts";
import { daemonSetsOf, jobsOf, servicesOf } from "./workloads.ts";

/** The history says which of these there were. All other kinds are taken from the input. */
const FROM_HISTORY: readonly Kind[] = [
  kinds.Pods,
  kinds.Nodes,
  kinds.NodeClaims,
  kinds.CsiNodes,
  kinds.ResourceSlices,
  kinds.Deployments,
  kinds.ReplicaSets,
  kinds.StatefulSets,
  kinds.DaemonSets,
  kinds.Jobs,
  kinds.Autoscalers,
];
const SERVICE = /^(Deployment|StatefulSet|Rollout|ReplicaSet|ReplicationController|CloneSet)$/;

/** `catalogFor` is given the pools and the history's nodes, which say what the region is. */
export function replayOf(
  history: History,
  manifests: Manifests,
  catalogFor: (input: Manifests) => Catalog,
) {
  const rules = PLANNED_KINDS.filter((kind) => !FROM_HISTORY.includes(kind)).map(
    (kind): [Kind, KubeObject[]] => [kind, manifests.objects(kind)],
  );
  const inputWith = (...more: [Kind, KubeObject[]][]) => new Manifests([], {}, [...rules, ...more]);
  const regional = inputWith([kinds.Nodes, history.nodes.map((node) => nodeOf(node))]);
  const catalog = catalogFor(regional);
  const prices = pricesOf(
    catalog,
    clusterOfManifests(inputWith(), catalog, DEFAULT_POLICY).catalogs,
  );
  const pools = new Set(manifests.objects(kinds.NodePools).map(keyOf));
  const sources = { history, manifests, prices, scope: new Scope(history, pools, prices) };
  const nodes = history.nodes.filter((node) => !sources.scope.whyLeftOut(node));
  if (nodes.length === 0) throw nothingToReplay(history, pools);

  const ran = history.workloads.filter(({ pods }) => pods.some((pod) => sources.scope.homeOf(pod)));
  const users = ran.filter(({ kind }) => !isDaemonKind(kind) && kind !== kinds.WarmPools.kind);
  const services = servicesOf(
    users.filter(({ kind }) => SERVICE.test(kind)),
    sources,
  );
  const objectsOf = (kind: Kind): [Kind, KubeObject[]] => [
    kind,
    services.filter((each) => each.kind === kind).map(({ object }) => object),
  ];
  const first = nodes.filter((node) => holds(node, history.fromMs));
  const state = initialStateOf(
    inputWith(
      [kinds.Nodes, first.map((node) => nodeOf(node, prices(node)!.offering.capacityType))],
      [kinds.DaemonSets, daemonSetsOf(ran, nodes, sources)],
      objectsOf(kinds.Deployments),
      objectsOf(kinds.StatefulSets),
    ),
  );
  const placed = new Map(services.map(({ object, nodeNames }) => [keyOf(object), nodeNames]));
  const apps = state.apps.map((app) => ({
    ...app,
    nodeNames: placed.get(keyOf({ metadata: app })) ?? [],
  }));

  const timeline: Timeline = {
    startMs: history.fromMs,
    durationMs: lengthOf(history),
    imagePullMs: 0,
    podStartupMs: 0,
    scalings: services.flatMap(({ scalings }) => scalings),
    rollouts: services.flatMap(({ rollouts }) => rollouts),
    jobs: users.filter(({ kind }) => !SERVICE.test(kind)).flatMap((each) => jobsOf(each, sources)),
    spotInterruptions: history.spotInterruptions.map((each) => ({
      atMs: Math.max(0, middleOf(each) - history.fromMs),
      nodes: Math.round(each.count),
    })),
    soldOut: [],
  };
  const neverRan = history.workloads.filter(
    ({ pods, replicas }) =>
      !pods.some(({ node }) => node) && (pods.length > 0 || replicas?.some(([, count]) => count)),
  );
  const notes = [
    ...regional.notes.map(({ message }) => message),
    ...listed(
      "These are not in the input, so their pods keep to the NodePools, architectures and capacity types that they ran on, with no other rule",
      users.filter(({ template }) => !template),
    ),
    ...listed("These are left out, as none of their pods ever had a node", neverRan),
    ...state.warnings,
    ...checkCommitments(manifests, catalog, timeline),
  ];
  const commitments = commitmentsOfRun(state.commitments, catalog);
  const basis: Basis = { history, pools, prices, commitments, notes };
  return { basis, catalog, timeline, initial: { ...state, apps } };
}

function nothingToReplay({ nodes }: History, pools: ReadonlySet<string>): InputError {
  const own = nodes.filter(({ nodePool }) => pools.has(nodePool ?? ""));
  const some = (field: "nodePool" | "instanceType", of: readonly PastNode[]) =>
    [...new Set(of.flatMap((node) => node[field] ?? []))].slice(0, 5).join(", ") || "none";
  return own.length > 0
    ? new InputError(
        "--catalog",
        `it has no price for the history's nodes, whose types are ${some("instanceType", own)}.`,
        "Make one with joiner catalog --live -o json.",
      )
    : new InputError(
        "-f",
        `the input has none of the NodePools of the history's nodes, which are ${some("nodePool", nodes)}.`,
        "Give those NodePools, or leave out -f to read them from the cluster.",
      );
}

function listed(what: string, workloads: readonly PastWorkload[]): string[] {
  const more = workloads.length > 5 ? ` and ${workloads.length - 5} more` : "";
  return workloads.length > 0
    ? [`${what}: ${workloads.slice(0, 5).map(idOf).join(", ")}${more}.`]
    : [];
}

function nodeOf({ name, nodePool, instanceType, zone }: PastNode, capacityType?: string): Node {
  const given = {
    [NODE_POOL]: nodePool,
    [INSTANCE_TYPE]: instanceType,
    [ZONE]: zone,
    [CAPACITY_TYPE]: capacityType,
  };
  const labels = Object.fromEntries(Object.entries(given).filter(([, value]) => value));
  return kinds.Nodes.schema.parse({ metadata: { name, labels }, spec: {}, status: {} });
}
