/** When each node existed, and what it was. */
import {
  CAPACITY_TYPE,
  INSTANCE_TYPE,
  NODE_POOL,
  PROVISIONER_NAME,
  ZONE,
} from "../../api/names.ts";
import { getOrCreate, groupBy } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import { UserError } from "../../runtime/errors.ts";
import type { PastNode, Period } from "../../simulation/replay/history.ts";
import { common } from "../periods.ts";
import type { Prometheus } from "./client.ts";
import { Samples, sightingsOf, type Sighting } from "./samples.ts";

const labelFor = (key: string) => `label_${key.replaceAll(/\W/g, "_")}`;
const CLUSTER_LABELS = ["cluster", "cluster_name", "cluster_id", "k8s_cluster_name"];

/** Each field's labels, in Karpenter's metrics and in kube-state-metrics'. */
const FIELDS = {
  nodePool: ["nodepool", labelFor(NODE_POOL), labelFor(PROVISIONER_NAME)],
  instanceType: [
    "instance_type",
    ...[INSTANCE_TYPE, "beta.kubernetes.io/instance-type"].map(labelFor),
  ],
  zone: ["zone", labelFor(ZONE)],
  capacityType: ["capacity_type", labelFor(CAPACITY_TYPE), "label_eks_amazonaws_com_capacity_type"],
};
const OF_LABELS = Object.values(FIELDS).flatMap(([, ...others]) => others);
const OF_KARPENTER = Object.values(FIELDS).map(([own]) => own!);

export const LABELS_FIX = `Have Prometheus scrape Karpenter, or start kube-state-metrics with --metric-labels-allowlist=nodes=[${[NODE_POOL, INSTANCE_TYPE, ZONE, CAPACITY_TYPE].join()}].`;

export class NodeReader {
  /** Of all nodes together. */
  readonly samples = new Samples();
  readonly #prometheus: Prometheus;
  /** By name and provider ID, since EC2 gives an address, and so a name, to one instance after another. */
  readonly #nodes = new Map<string, { name: string; zone?: string; samples: Samples }>();
  readonly #labelled: Sighting[] = [];
  readonly #clusters = new Map<string, Set<string>>();

  constructor(prometheus: Prometheus) {
    this.#prometheus = prometheus;
  }

  async read(period: Period): Promise<void> {
    const prometheus = this.#prometheus;
    const times = (metric: string, ...matchers: string[]) =>
      `timestamp(${prometheus.selector(metric, ...matchers)})`;
    const labelled = [
      { times: times("kube_node_labels"), by: ["node", ...OF_LABELS] },
      {
        times: times("karpenter_nodes_allocatable", 'resource_type="cpu"'),
        by: ["node_name", ...OF_KARPENTER],
      },
    ];
    for (const each of labelled)
      this.#labelled.push(...(await sightingsOf(prometheus, period, each.times, each.by)));

    for (const source of [{ times: times("kube_node_info"), by: ["node"] }, ...labelled]) {
      const by = [source.by[0]!, "provider_id", ...CLUSTER_LABELS];
      const found = await prometheus.steps(period, source.times, by);
      for (const { labels, points } of found) this.#nodeOf(labels).add(points);
      if (found.length === 0) continue;
      for (const { points } of await prometheus.steps(period, source.times, []))
        this.samples.add(points);
      return;
    }
  }

  nodes(intervalMs: number): PastNode[] {
    const labelled = groupBy(this.#labelled, ({ labels }) => nameIn(labels));
    return [...this.#nodes.values()].flatMap(({ name, zone, samples }) =>
      samples.periods(intervalMs).map((period) => {
        const overlapOf = (each: Period) =>
          common(each, period).untilMs - common(each, period).fromMs;
        const own = (labelled.get(name) ?? [])
          .filter((each) => overlapOf(each) >= 0)
          .toSorted((a, b) => overlapOf(b) - overlapOf(a));
        const field = (names: readonly string[]) =>
          own.flatMap(({ labels }) => names.flatMap((each) => labels[each] ?? []))[0];
        return {
          ...period,
          name,
          nodePool: field(FIELDS.nodePool),
          instanceType: field(FIELDS.instanceType),
          zone: field(FIELDS.zone) ?? zone,
          capacityType: field(FIELDS.capacityType)?.toLowerCase().replace("_", "-"),
        };
      }),
    );
  }

  #nodeOf(labels: Labels): Samples {
    for (const label of CLUSTER_LABELS) {
      const seen = getOrCreate(this.#clusters, label, () => new Set<string>());
      if (labels[label] !== undefined && seen.add(labels[label]).size > 1)
        throw new UserError(
          `${this.#prometheus.address} has several clusters, such as ${[...seen].join(" and ")}.`,
          `Choose one, as with --selector ${label}=${labels[label]}.`,
        );
    }
    const [name, id = ""] = [nameIn(labels), labels.provider_id];
    const zone = /^aws:\/\/\/([^/]+)\//.exec(id)?.[1];
    return getOrCreate(this.#nodes, `${name} ${id}`, () => ({ name, zone, samples: new Samples() }))
      .samples;
  }
}

const nameIn = (labels: Labels) => labels.node_name ?? labels.node ?? "unnamed";
