/** Writes down a simulated cluster's history, as monitoring would. */
import type { Replicated } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, ZONE } from "../../api/names.ts";
import { NOTICE } from "../../cloud/simulated/notices.ts";
import { getOrCreate } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import { isTerminal, podClassOf } from "../../model/pods/pods.ts";
import { runTimeMsOf } from "../jobs.ts";
import type { World } from "../world.ts";
import {
  guessedWorkload,
  idOf,
  type Counts,
  type History,
  type PastNode,
  type PastPod,
  type PastWorkload,
} from "./history.ts";

export class Recorder {
  readonly #clock: World["clock"];
  readonly #jobs: World["jobs"];
  readonly #nodes = new Map<string, PastNode>();
  readonly #workloads = new Map<string, PastWorkload>();
  /** Those that have not ended, by UID. */
  readonly #pods = new Map<string, PastPod>();
  readonly #evictions: Counts = [];
  readonly #spotInterruptions: Counts = [];

  constructor(world: World) {
    [this.#clock, this.#jobs] = [world.clock, world.jobs];
    world.pods.onChange((previous, next) => this.#onPod(next ?? previous!, !previous, !next));
    for (const owners of [world.deployments, world.statefulSets])
      owners.onChange((_, next) => next && this.#onScale(owners.kind.kind, next));
    world.nodes.onChange((previous, next) => {
      if (next?.metadata.annotations?.[NOTICE] && !previous?.metadata.annotations?.[NOTICE])
        this.#count(this.#spotInterruptions);
    });
  }

  launched(name: string, labels: Labels): void {
    this.#nodes.set(name, {
      name,
      fromMs: this.#clock.nowMs(),
      untilMs: Infinity,
      nodePool: labels[NODE_POOL],
      instanceType: labels[INSTANCE_TYPE],
      zone: labels[ZONE],
      capacityType: labels[CAPACITY_TYPE],
    });
  }

  terminated(name: string): void {
    this.#nodes.get(name)!.untilMs = this.#clock.nowMs();
  }

  evicted(): void {
    this.#count(this.#evictions);
  }

  history(fromMs: number): History {
    const untilMs = this.#clock.nowMs();
    const within = <T extends { untilMs: number }>(all: Iterable<T>) =>
      [...all]
        .filter((each) => each.untilMs > fromMs)
        .map((each) => ({ ...each, untilMs: Math.min(each.untilMs, untilMs) }));
    return {
      fromMs,
      untilMs,
      gaps: [],
      nodes: within(this.#nodes.values()),
      workloads: Array.from(this.#workloads.values(), (each) => ({
        ...each,
        pods: within(each.pods),
      })),
      evictions: within(this.#evictions),
      spotInterruptions: within(this.#spotInterruptions),
      hasWaits: true,
      notes: [],
    };
  }

  #count(counts: Counts): void {
    const nowMs = this.#clock.nowMs();
    counts.push({ fromMs: nowMs, untilMs: nowMs, count: 1 });
  }

  #workload(named: Omit<PastWorkload, "pods">): PastWorkload {
    return getOrCreate(this.#workloads, idOf(named), () => ({ ...named, pods: [] }));
  }

  #onScale(kind: string, { metadata: { namespace = "default", name }, spec }: Replicated): void {
    const replicas = (this.#workload({ kind, namespace, name }).replicas ??= []);
    const count = spec.replicas ?? 1;
    if (replicas.at(-1)?.[1] !== count) replicas.push([this.#clock.nowMs(), count]);
  }

  #onPod(pod: Pod, isNew: boolean, isGone: boolean): void {
    const [{ metadata, spec }, nowMs] = [pod, this.#clock.nowMs()];
    if (isNew) this.#add(pod);
    const past = this.#pods.get(metadata.uid);
    if (past === undefined) return;
    if (spec.nodeName && !past.node) [past.node, past.boundAtMs] = [spec.nodeName, nowMs];
    if (!isGone && !isTerminal(pod)) return;
    past.untilMs = nowMs;
    if (nowMs >= (past.boundAtMs ?? Infinity) + (runTimeMsOf(pod) ?? Infinity))
      past.hasSucceeded = true;
    this.#pods.delete(metadata.uid);
  }

  #add(pod: Pod): void {
    const { metadata } = pod;
    const { namespace = "default", ownerReferences: [owner] = [] } = metadata;
    const named = owner
      ? guessedWorkload(owner.kind, owner.name)
      : { kind: "Pod", name: metadata.name };
    const workload = this.#workload({ ...named, namespace });
    const job = this.#jobs.get(`${namespace}/${owner?.name}`);
    // A timeline's Jobs are in no manifest.
    if (job)
      [workload.template, workload.backoffLimit] = [job.spec.template, job.spec.backoffLimit];
    const past = {
      fromMs: this.#clock.nowMs(),
      untilMs: Infinity,
      requests: podClassOf(pod).requests,
      owner: owner?.name,
    };
    workload.pods.push(past);
    this.#pods.set(metadata.uid, past);
  }
}
