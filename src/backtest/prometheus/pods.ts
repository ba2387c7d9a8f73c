/** When each pod existed, where it ran and whose it was. The server sums each period up, in one point for a pod. */
import { getOrCreate } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import type { Resources } from "../../model/resources.ts";
import {
  guessedWorkload,
  type PastPod,
  type PastWorkload,
  type Period,
} from "../../simulation/replay/history.ts";
import { STEP_MS, type Prometheus } from "./client.ts";
import { POD, podKeyOf, REQUESTS, requestsIn } from "./requests.ts";
import { Samples, sightingsOf, widened } from "./samples.ts";

const PHASE = "kube_pod_status_phase";
const TIMES = [
  ["kube_pod_created", "createdAtMs"],
  ["kube_pod_start_time", "boundAtMs"],
  ["kube_pod_status_scheduled_time", "boundAtMs"],
  ["kube_pod_completion_time", "endedAtMs"],
] as const;

interface Facts extends Partial<Record<(typeof TIMES)[number][1] | "runningAtMs", number>> {
  readonly namespace: string;
  readonly name: string;
  /** From its first sample while it was pending or running, to its last. */
  seen?: Period;
  node?: string;
  owner?: Owner;
  requests?: Resources;
  hasSucceeded?: boolean;
}

interface Owner {
  readonly kind: string;
  readonly name: string;
}

function ownerIn(kind: string | undefined, name: string | undefined): Owner | undefined {
  return kind && name && kind !== "<none>" ? { kind, name } : undefined;
}

export class PodReader {
  /** Of all pods together. */
  readonly samples = new Samples();
  readonly unknownResources = new Set<string>();
  hasWaits = false;
  readonly #prometheus: Prometheus;
  readonly #pods = new Map<string, Facts>();
  /** By `kind/namespace/name` of a ReplicaSet or Job. Null if it has none. */
  readonly #owners = new Map<string, Owner | null>();
  /** Replicas share one object. */
  readonly #requests = new Map<string, Resources>();

  constructor(prometheus: Prometheus) {
    this.#prometheus = prometheus;
  }

  get count(): number {
    return this.#pods.size;
  }

  async read(period: Period): Promise<void> {
    const prometheus = this.#prometheus;
    const ask = (selector: string, ...by: string[]) =>
      prometheus.extreme("max", period, selector, by);
    const ofPods = (metric: string, ...by: string[]) =>
      ask(prometheus.selector(metric), ...POD, ...by);

    const ofCpu = prometheus.selector(REQUESTS, 'resource=~"cpu|memory"');
    for (const { points } of await prometheus.steps(period, `timestamp(${ofCpu})`, []))
      this.samples.add(points);
    const info = await ofPods("kube_pod_info", "node", "created_by_kind", "created_by_name");
    for (const { labels } of info.length > 0 ? info : await ofPods(REQUESTS, "node")) {
      const facts = this.#factsOf(labels);
      facts.node = labels.node ?? facts.node;
      facts.owner ??= ownerIn(labels.created_by_kind, labels.created_by_name);
    }
    const controllers = prometheus.selector("kube_pod_owner", 'owner_is_controller!="false"');
    for (const { labels } of await ask(controllers, ...POD, "owner_kind", "owner_name"))
      this.#factsOf(labels).owner ??= ownerIn(labels.owner_kind, labels.owner_name);
    for (const [kind, metric, label] of [
      ["ReplicaSet", "kube_replicaset_owner", "replicaset"],
      ["Job", "kube_job_owner", "job_name"],
    ] as const) {
      const by = ["namespace", label, "owner_kind", "owner_name"];
      for (const { labels } of await ask(prometheus.selector(metric), ...by))
        this.#owners.set(
          `${kind}/${labels.namespace}/${labels[label]}`,
          ownerIn(labels.owner_kind, labels.owner_name) ?? null,
        );
    }
    for (const [metric, field] of TIMES)
      for (const { labels, points } of await ofPods(metric)) {
        this.#factsOf(labels)[field] = 1000 * points[0]![1];
        this.hasWaits ||= field === "createdAtMs";
      }
    await this.#readLives(period, info.length > 0 ? "kube_pod_info" : REQUESTS);
    for (const [key, requests] of await requestsIn(prometheus, period, this.unknownResources)) {
      const facts = this.#pods.get(key);
      if (facts)
        facts.requests = getOrCreate(this.#requests, JSON.stringify(requests), () => requests);
    }
  }

  /** Without phases, a pod counts for as long as it has the `otherwise` metric. */
  async #readLives(period: Period, otherwise: string): Promise<void> {
    const prometheus = this.#prometheus;
    const [active, ended] = ["Pending|Running|Unknown", "Succeeded"].map((phases) =>
      prometheus.selector(PHASE, `phase=~"${phases}"`),
    );
    const successes = await prometheus.extreme("max", period, ended!, POD);
    for (const { labels, points } of successes)
      if (points[0]![1] === 1) this.#factsOf(labels).hasSucceeded = true;
    const by = [...POD, "phase"];
    let sightings = await sightingsOf(
      prometheus,
      period,
      `timestamp(${active}) and ${active} == 1`,
      by,
    );
    if (sightings.length + successes.length === 0) {
      const times = `timestamp(${prometheus.selector(otherwise)})`;
      sightings = await sightingsOf(prometheus, period, times, POD);
    }
    for (const { labels, fromMs, untilMs } of sightings) {
      const facts = this.#factsOf(labels);
      facts.seen = {
        fromMs: Math.min(fromMs, facts.seen?.fromMs ?? Infinity),
        untilMs: Math.max(untilMs, facts.seen?.untilMs ?? 0),
      };
      if (labels.phase === "Running")
        facts.runningAtMs = Math.min(fromMs, facts.runningAtMs ?? Infinity);
      this.hasWaits ||= labels.phase !== undefined;
    }
  }

  *pods(intervalMs: number): Iterable<[Omit<PastWorkload, "pods">, PastPod]> {
    for (const facts of this.#pods.values()) {
      const { namespace, node, owner, createdAtMs, endedAtMs, hasSucceeded, requests = {} } = facts;
      const seen = facts.seen && widened(facts.seen, intervalMs);
      // A Job's pod can come and go between two steps.
      const [fromMs, untilMs] = [createdAtMs ?? seen?.fromMs, endedAtMs ?? seen?.untilMs];
      if (fromMs === undefined || untilMs === undefined) continue;
      const runningAtMs = (facts.runningAtMs ?? 0) - Math.max(intervalMs, STEP_MS) / 2;
      const boundAtMs = Math.min(untilMs, Math.max(fromMs, facts.boundAtMs ?? runningAtMs));
      const workload = owner ? this.#above(namespace, owner) : { kind: "Pod", name: facts.name };
      yield [
        { ...workload, namespace },
        {
          fromMs,
          untilMs,
          ...(node && { node, boundAtMs }),
          requests,
          owner: owner?.name,
          hasSucceeded,
        },
      ];
    }
  }

  #above(namespace: string, owner: Owner): Owner {
    const known = this.#owners.get(`${owner.kind}/${namespace}/${owner.name}`);
    if (known === undefined) return guessedWorkload(owner.kind, owner.name);
    // Other owners of Jobs, such as a JobSet, give them pods of different kinds.
    return known && (owner.kind === "ReplicaSet" || known.kind === "CronJob") ? known : owner;
  }

  #factsOf(labels: Labels): Facts {
    const { namespace = "default", pod: name = "unnamed" } = labels;
    return getOrCreate(this.#pods, podKeyOf(labels), () => ({ namespace, name }));
  }
}
