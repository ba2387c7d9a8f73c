/** How many replicas each Deployment and StatefulSet wanted. */
import { getOrCreate } from "../../model/collections.ts";
import { idOf, type PastWorkload, type Period } from "../../simulation/replay/history.ts";
import { union } from "../periods.ts";
import { STEP_MS, type Prometheus } from "./client.ts";

const METRICS = [
  ["Deployment", "kube_deployment_spec_replicas", "deployment"],
  ["StatefulSet", "kube_statefulset_replicas", "statefulset"],
] as const;

type Steady = Period & { count: number };

export class ReplicaReader {
  readonly #prometheus: Prometheus;
  readonly #workloads = new Map<string, { named: Omit<PastWorkload, "pods">; runs: Steady[] }>();

  constructor(prometheus: Prometheus) {
    this.#prometheus = prometheus;
  }

  async read(period: Period): Promise<void> {
    const prometheus = this.#prometheus;
    for (const [kind, metric, label] of METRICS) {
      const found = await prometheus.steps(period, prometheus.selector(metric), [
        "namespace",
        label,
      ]);
      for (const { labels, points } of found) {
        const named = {
          kind,
          namespace: labels.namespace ?? "default",
          name: labels[label] ?? "unnamed",
        };
        const { runs } = getOrCreate(this.#workloads, idOf(named), () => ({ named, runs: [] }));
        for (const [atMs, value] of points) {
          const [last, count] = [runs.at(-1), Math.round(value)];
          if (last?.count === count && last.untilMs === atMs - STEP_MS) last.untilMs = atMs;
          else if (count >= 0) runs.push({ fromMs: atMs - STEP_MS, untilMs: atMs, count });
        }
      }
    }
  }

  /** Those in which any workload had samples. */
  get periods(): Period[] {
    return union([...this.#workloads.values()].flatMap(({ runs }) => union(runs)));
  }

  /** A count holds through a silence of up to `slackMs`. */
  workloads(slackMs: number): PastWorkload[] {
    return Array.from(this.#workloads.values(), ({ named, runs }) => {
      const counts = runs.map(({ fromMs, count }): [number, number | null] => [fromMs, count]);
      const ends = union(runs, slackMs).map(({ untilMs }): [number, null] => [untilMs, null]);
      const replicas = [...counts, ...ends]
        .toSorted(([a], [b]) => a - b)
        .filter(([, count], at, all) => count !== all[at - 1]?.[1]);
      return { ...named, replicas, pods: [] };
    });
  }
}
