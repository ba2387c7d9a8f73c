/** Gauges for each node, pod and instance type. */
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import * as names from "../../api/names.ts";
import { offeringId, type Catalog, type Offering } from "../../model/catalog/catalog.ts";
import { groupBy, onceEach, sumOf } from "../../model/collections.ts";
import { charge, poolNameOf } from "../../model/nodes/pools.ts";
import { daemonSetOf, isPodReady, isTerminal, podClassOf } from "../../model/pods/pods.ts";
import { plus, toResources, type Resources } from "../../model/resources.ts";
import type { ClusterState } from "../state/cluster-state.ts";
import { each, gaugeLines, labelNameOf, labelText } from "./exposition.ts";

const NODE_LABELS = [names.NODE_POOL, ...names.MACHINE_LABELS].map(
  (key) => [key, labelNameOf(key.split("/")[1]!)] as const,
);

const total = (amounts: readonly Resources[]) => amounts.reduce((sum, own) => plus(sum, own), {});
const requestsOf = (pod: Pod) => podClassOf(pod).requests;
const limitsOf = ({ spec }: Pod) =>
  total(spec.containers.map(({ resources }) => toResources(resources?.limits)));

const textsOf = onceEach((node: Node) => {
  const { name, labels = {} } = node.metadata;
  const managed = names.NODE_POOL in labels;
  const all = Object.fromEntries(NODE_LABELS.map(([key, short]) => [short, labels[key]]));
  const { nodepool, zone, arch, capacity_type, instance_type } = all;
  return {
    ofNode: labelText({ node_name: name, managed, ...all }),
    ofPods: labelText({ nodepool, zone, arch, capacity_type, instance_type, managed }),
  };
});

const totalsOf = onceEach((pods: readonly Pod[]): Record<string, Resources> => {
  const present = pods.filter((pod) => !isTerminal(pod));
  const daemons = present.filter(daemonSetOf);
  return {
    pod_requests: total(present.map(requestsOf)),
    pod_limits: total(present.map(limitsOf)),
    daemon_requests: total(daemons.map(requestsOf)),
    daemon_limits: total(daemons.map(limitsOf)),
  };
});

export function* nodeLines(cluster: ClusterState): Iterable<string> {
  const nodes = cluster.nodes.all();
  const perResource = (name: string, help: string, amountsOf: (node: Node) => Resources) =>
    gaugeLines(
      `karpenter_nodes_${name}`,
      help,
      each(nodes, (node) =>
        Object.entries(amountsOf(node)).map(([resource, amount]) => [
          textsOf(node).ofNode + labelText({ resource_type: resource.replaceAll("-", "_") }),
          resource === "cpu" ? amount / 1000 : amount,
        ]),
      ),
    );
  yield* perResource("allocatable", "What pods may request.", ({ status }) =>
    toResources(status.allocatable),
  );
  yield* perResource("system_overhead", "Capacity less allocatable.", ({ status }) =>
    plus(toResources(status.capacity), toResources(status.allocatable), -1),
  );
  for (const whose of ["pod", "daemon"])
    for (const what of ["requests", "limits"])
      yield* perResource(
        `total_${whose}_${what}`,
        `The ${what} of its ${whose}s.`,
        ({ metadata }) => totalsOf(cluster.podsOn(metadata.name))[`${whose}_${what}`]!,
      );
}

export function podLines({ pods, nodes }: ClusterState): Iterable<string> {
  return gaugeLines(
    "karpenter_pods_state",
    "1 for each pod.",
    each(pods.all(), (pod) => {
      const { name, namespace, ownerReferences: [by] = [] } = pod.metadata;
      const { nodeName } = pod.spec;
      const node = nodes.get(nodeName ?? "");
      const own = labelText({
        name,
        namespace,
        owner:
          by &&
          `/apis/${by.apiVersion}/namespaces/${namespace}/${by.kind.toLowerCase()}s/${by.name}`,
        node: nodeName,
        scheduled: Boolean(nodeName),
        phase: pod.status?.phase,
        ready: isPodReady(pod),
      });
      return [[own + (node ? textsOf(node).ofPods : labelText({ managed: false })), 1]];
    }),
  );
}

/** `catalogs` is by pool name. */
export function* priceLines(
  cluster: ClusterState,
  catalogs: ReadonlyMap<string, Catalog>,
  soldOut: (id: string) => boolean,
): Iterable<string> {
  const members = cluster.members().filter(({ claim }) => claim?.status?.providerID);
  const groups = groupBy(
    members,
    (member) =>
      `${poolNameOf(member) ?? ""} ${member.claim?.metadata.labels?.[names.CAPACITY_TYPE] ?? ""}`,
  );
  yield* gaugeLines(
    "joiner_nodepools_cost_dollars_per_hour",
    "The price of a pool's instances.",
    each(groups, ([key, own]) => {
      const [nodepool = "", capacity_type] = key.split(" ");
      return [
        [
          { nodepool, capacity_type },
          sumOf(own, (member) => charge(member, catalogs.get(nodepool) ?? []).price),
        ],
      ];
    }),
  );

  const types = [
    ...new Map([...new Set(catalogs.values())].flat().map((type) => [type.name, type])).values(),
  ];
  const prefix = "karpenter_cloudprovider_instance_type";
  yield* gaugeLines(
    `${prefix}_cpu_cores`,
    "A type's vCPUs.",
    each(types, ({ name, capacity }) => [[{ instance_type: name }, (capacity.cpu ?? 0) / 1000]]),
  );
  yield* gaugeLines(
    `${prefix}_memory_bytes`,
    "A type's memory.",
    each(types, ({ name, capacity }) => [[{ instance_type: name }, capacity.memory ?? 0]]),
  );
  const perOffering = (valueOf: (offering: Offering, instanceType: string) => number) =>
    each(types, ({ name, offerings }) =>
      // Several reservations can share a zone.
      Array.from(
        groupBy(offerings, ({ zone, capacityType }) => `${zone} ${capacityType}`).values(),
        (alike) => [
          { instance_type: name, capacity_type: alike[0]!.capacityType, zone: alike[0]!.zone },
          Math.max(...alike.map((offering) => valueOf(offering, name))),
        ],
      ),
    );
  yield* gaugeLines(
    `${prefix}_offering_price_estimate`,
    "Dollars per hour.",
    perOffering(({ price }) => price),
  );
  yield* gaugeLines(
    `${prefix}_offering_available`,
    "0 while it is sold out.",
    perOffering((offering, instanceType) =>
      Number(!offering.soldOut && !soldOut(offeringId({ instanceType, ...offering }))),
    ),
  );
}
