/** The budget that a workload has when no PodDisruptionBudget gives it one. */
import { createdAtMs, isDeleting, keyOf } from "../../api/kinds.ts";
import type { JobRetries, Scaled } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { VolumeClaim } from "../../api/kubernetes/storage.ts";
import * as names from "../../api/names.ts";
import type { KubeObject } from "../../api/schema.ts";
import { getOrCreate, groupBy, increment, onceEach, textMemo } from "../collections.ts";
import { isWorkload, ownerOf, podClassOf, workloadKeyOf } from "../pods/pods.ts";
import { isPlaceholder } from "../warm/placeholder.ts";
import { canBeReleased, couldReturn, isSurging, wantsSurge } from "./eviction.ts";
import { evictionFailsJob, isUncountedFailure } from "./jobs.ts";
import { countsAsHealthy, type PodBudgets } from "./pod-budgets.ts";
import { replicasOf, unhealthyAtMs, type Replicas } from "./replicas.ts";

/** Why two of a workload's pods cannot run side by side. */
export type NoSurge = "kind" | "strategy" | "volume" | "device" | "placement" | "annotation";

/** `workload` is a key, such as `shop/Deployment/web`. Only the first blocker passes by itself. */
export type WorkloadBlocker =
  | { code: "ImpliedBudget"; workload: string; ready: number; needed: number; untilMs: number }
  | { code: "SingleReplica"; pod: string; cause: NoSurge }
  | { code: "JobWouldFail" | "PodNotRecreated" | "PodCouldReturn"; pod: string };

/** What may be done with a pod now. One that could come back to its node is left to end with it. */
export type Turn = { readonly pod: Pod } & (
  | {
      readonly action: "evict" | "leave";
      /** Nothing is lost with it, or its owner has opted out. */
      readonly isExempt?: boolean;
      readonly isLastReplica?: boolean;
    }
  | { readonly action: "surge" }
  | { readonly action: "wait"; readonly blocker: WorkloadBlocker }
);

export interface Terms {
  readonly poolOf: (pod: Pod) => KubeObject | undefined;
  readonly isForSaving: boolean;
  /** When the drain began. A pod that came later has come back, and is not evicted again. */
  readonly sinceMs?: number;
}

/** Objects are by `namespace/name`, and the rest by the workload's key. */
export interface WorkloadSources {
  readonly nowMs: number;
  readonly podBudgets: PodBudgets;
  readonly deployments: Lookup<Scaled>;
  readonly statefulSets: Lookup<Scaled>;
  readonly jobs: Lookup<JobRetries>;
  readonly volumeClaims: Lookup<VolumeClaim>;
  readonly podsOf: (workload: string) => readonly Pod[];
  readonly readyBefore: (workload: string) => number | undefined;
  readonly isGoing: (pod: Pod) => boolean;
}

interface Lookup<T> {
  get(key: string): T | undefined;
}

/** Manifests that are written by hand seldom say which owner is the controller. */
const RECREATING_KINDS = new Set([
  "ReplicaSet",
  "StatefulSet",
  "ReplicationController",
  "Job",
  "WarmPool",
]);

/** The workload's key, as the one text that its replicas share where they do. */
const sharedKeyOf = (pod: Pod) => podClassOf(pod).workload ?? workloadKeyOf(pod) ?? "";
const byWorkloadOf = (pods: readonly Pod[]) => groupBy(pods.filter(isWorkload), sharedKeyOf);

/** Most nodes have the same share of a workload: one pod. */
const knownShares = textMemo<{ workload: string; count: number; arePlain: boolean }>(20_000);

const sharesOf = onceEach((pods: readonly Pod[]) => {
  const isPlain = (pod: Pod) =>
    ownerOf(pod, "ReplicaSet") && countsAsHealthy(pod) && !wantsSurge(pod) && !couldReturn(pod);
  return Array.from(byWorkloadOf(pods), ([workload, own]) => {
    const [count, arePlain] = [own.length, own.every(isPlain)];
    return knownShares(`${workload} ${count} ${arePlain}`, () => ({ workload, count, arePlain }));
  });
});

/** It remembers what it has counted, so it is good for one moment only. */
export class ImpliedBudgets {
  readonly #sources: WorkloadSources;
  readonly #replicas = new Map<string, Replicas>();
  readonly #owners = new Map<string, { isJob: boolean; owner: KubeObject | undefined }>();
  readonly #failing = new Map<string, number>();

  constructor(sources: WorkloadSources) {
    this.#sources = sources;
  }

  replicasOf(workload: string): Replicas {
    const { podsOf, readyBefore, isGoing, nowMs } = this.#sources;
    return getOrCreate(this.#replicas, workload, () =>
      replicasOf(
        {
          isDeployment: kindOf(workload) === "Deployment",
          object: this.#scaled(workload),
          pods: podsOf(workload),
          readyBefore: readyBefore(workload),
          isGoing,
        },
        nowMs,
      ),
    );
  }

  /** For the pods that have yet to leave a node. Each turn counts those before it as taken. */
  turnsOf(pods: readonly Pod[], terms: Terms): Turn[] {
    const taken = new Map<string, number>();
    const { isGoing } = this.#sources;
    const turns = pods
      .filter((pod) => isWorkload(pod) && !isDeleting(pod) && !isSurging(pod) && !isGoing(pod))
      .map((pod) => this.#turnOf(pod, terms, taken));
    const returning = turns.filter(({ pod, action }) => couldReturn(pod) && action !== "surge");
    if (returning.length === 0) return turns;
    const byWorkload = groupBy(returning, ({ pod }) => workloadKeyOf(pod) ?? "");
    return [
      ...turns.filter((turn) => !returning.includes(turn)),
      ...[...byWorkload].flatMap(([workload, own]) => this.#turnsOfReturning(workload, own, terms)),
    ];
  }

  /**
   * No taint keeps these pods' successors off the node, so they end with it if their budget allows.
   * If it does not, each is evicted once in the hope that its successor lands elsewhere.
   */
  #turnsOfReturning(workload: string, turns: readonly Turn[], terms: Terms): readonly Turn[] {
    const leave = (): Turn[] =>
      turns.map((turn) =>
        turn.action === "evict" ? { ...turn, action: "leave" } : { pod: turn.pod, action: "leave" },
      );
    const waiting = turns.find(({ action }) => action === "wait");
    if (waiting?.action !== "wait") return leave();
    const { blocker } = waiting;
    const someMayGo = turns.some(({ pod, action }) => action === "evict" && countsAsHealthy(pod));
    if (blocker.code !== "ImpliedBudget" || !someMayGo)
      return turns.map(({ pod }) => wait(pod, blocker));
    if (terms.isForSaving)
      return turns.map(({ pod }) => wait(pod, { code: "PodCouldReturn", pod: keyOf(pod) }));

    const untried = turns.find(({ pod }) => createdAtMs(pod) < (terms.sinceMs ?? Infinity));
    const { ready, unready } = this.replicasOf(workload);
    if (untried === undefined && unready.length === 0 && ready > turns.length) return leave();
    return turns.map(({ pod }) =>
      pod === untried?.pod ? { pod, action: "evict" } : wait(pod, blocker),
    );
  }

  /** What keeps a node's pods from starting to leave. Waiting for siblings is no blocker. */
  blockersOn(pods: readonly Pod[], terms: Terms): WorkloadBlocker[] {
    const turns = this.turnsOf(this.#mayWaitAmong(pods), terms);
    if (turns.every(({ action }) => action !== "wait")) return [];
    return [...groupBy(turns, ({ pod }) => workloadKeyOf(pod) ?? pod).values()].flatMap((own) => {
      const blockers = own.flatMap((turn) => (turn.action === "wait" ? turn.blocker : []));
      const lasting = blockers.find(({ code }) => code !== "ImpliedBudget");
      return lasting ?? (blockers.length === own.length ? blockers[0]! : []);
    });
  }

  /** The workloads whose pods on a node would leave in turns, and the pods that would be surged. */
  pacesOf(pods: readonly Pod[], terms: Terms) {
    const turns = this.turnsOf(this.#mayWaitAmong(pods), terms);
    const isPaced = ({ action }: Turn) => action === "wait" || action === "surge";
    const byWorkload = groupBy(turns.some(isPaced) ? turns : [], ({ pod }) => workloadKeyOf(pod));
    return {
      surged: turns.flatMap(({ pod, action }) => (action === "surge" ? pod : [])),
      paces: [...byWorkload].flatMap(([workload, own]) => {
        const atOnce = own.filter((turn) => !isPaced(turn)).length;
        const isInTurns = own.some(({ action }) => action === "surge") || atOnce > 0;
        return workload && atOnce < own.length && isInTurns
          ? { workload, pods: own.length, atOnce }
          : [];
      }),
    };
  }

  /** `earlier` counts the Job's other pods that are evicted with it. */
  failsJob(pod: Pod, earlier = 0): boolean {
    const workload = workloadKeyOf(pod) ?? "";
    const job = this.#job(workload);
    return job !== undefined && evictionFailsJob(job, pod, this.#failingOf(workload) + earlier);
  }

  /** Leaves out the workloads that can plainly spare their pods, as most can at every search. */
  #mayWaitAmong(pods: readonly Pod[]): Pod[] {
    const short = sharesOf(pods).filter(({ workload, count, arePlain }) => {
      if (!arePlain) return true;
      const { ready, least } = this.replicasOf(workload);
      return ready - count < Math.max(1, least);
    });
    if (short.length === 0) return [];
    const byWorkload = byWorkloadOf(pods);
    return short.flatMap(({ workload }) => byWorkload.get(workload)!);
  }

  #turnOf(pod: Pod, terms: Terms, taken: Map<string, number>): Turn {
    const evict: Turn = { pod, action: "evict" };
    const exempt: Turn = { pod, action: "evict", isExempt: true };
    if (wantsSurge(pod) && !couldReturn(pod)) return { pod, action: "surge" };
    const workload = sharedKeyOf(pod);
    const { isJob, owner } = this.#ownerOf(workload);
    if (isPlaceholder(pod) || optsOut(pod) || optsOut(owner) || optsOut(terms.poolOf(pod)))
      return exempt;

    if (!isRecreated(pod)) {
      const isDisposable = pod.metadata.annotations?.[names.SAFE_TO_EVICT] === "true";
      return isDisposable ? exempt : wait(pod, { code: "PodNotRecreated", pod: keyOf(pod) });
    }
    const earlier = taken.get(workload) ?? 0;
    if (isJob) {
      if (!owner || this.failsJob(pod, earlier))
        return wait(pod, { code: "JobWouldFail", pod: keyOf(pod) });
      increment(taken, workload);
      return evict;
    }
    if (this.#sources.podBudgets.coverage.of(pod).length > 0) return evict;

    const { ready: all, least, changesAtMs: untilMs } = this.replicasOf(workload);
    const [ready, isReady] = [all - earlier, countsAsHealthy(pod)];
    if (!isReady && this.#sources.nowMs >= unhealthyAtMs(pod)) return exempt;
    const needed = isReady ? least + 1 : Math.max(1, least);
    if (ready < needed)
      return wait(pod, { code: "ImpliedBudget", workload, ready, needed, untilMs });
    if (!isReady) return evict;

    increment(taken, workload);
    if (ready > 1) return evict;
    const cause = this.#whyNoSurge(pod, workload);
    if (cause === undefined) return { pod, action: "surge" };
    return terms.isForSaving
      ? wait(pod, { code: "SingleReplica", pod: keyOf(pod), cause })
      : { pod, action: "evict", isLastReplica: true };
  }

  #whyNoSurge(pod: Pod, workload: string): NoSurge | undefined {
    const deployment = kindOf(workload) === "Deployment" ? this.#scaled(workload) : undefined;
    if (deployment === undefined || !canBeReleased(pod)) return "kind";
    if (pod.metadata.annotations?.[names.SURGE_ANNOTATION] === "false") return "annotation";
    const { type, rollingUpdate } = deployment.spec.strategy ?? {};
    if (type === "Recreate" || parseInt(String(rollingUpdate?.maxSurge), 10) === 0)
      return "strategy";
    const isExclusive = pod.spec.volumes?.some(
      ({ persistentVolumeClaim, awsElasticBlockStore }) => {
        if (persistentVolumeClaim === undefined) return awsElasticBlockStore !== undefined;
        const key = `${pod.metadata.namespace}/${persistentVolumeClaim.claimName}`;
        const modes = this.#sources.volumeClaims.get(key)?.spec.accessModes;
        return !modes?.some((mode) => mode.endsWith("Many"));
      },
    );
    if (isExclusive) return "volume";
    if (pod.spec.resourceClaims?.some(({ resourceClaimName }) => resourceClaimName))
      return "device";
    const shunsZone = podClassOf(pod).antiAffinity.some(
      ({ topologyKey }) => topologyKey !== names.HOSTNAME,
    );
    return shunsZone || couldReturn(pod) ? "placement" : undefined;
  }

  #scaled(workload: string): Scaled | undefined {
    const { deployments, statefulSets } = this.#sources;
    const kind = kindOf(workload);
    if (kind === "Deployment") return deployments.get(nameOf(workload));
    return kind === "StatefulSet" ? statefulSets.get(nameOf(workload)) : undefined;
  }

  #ownerOf(workload: string) {
    return getOrCreate(this.#owners, workload, () => ({
      isJob: kindOf(workload) === "Job",
      owner: this.#job(workload) ?? this.#scaled(workload),
    }));
  }

  #job(workload: string): JobRetries | undefined {
    return kindOf(workload) === "Job" ? this.#sources.jobs.get(nameOf(workload)) : undefined;
  }

  #failingOf(workload: string): number {
    const { podsOf, isGoing } = this.#sources;
    const isFailing = (pod: Pod) => isUncountedFailure(pod) || (!isDeleting(pod) && isGoing(pod));
    return getOrCreate(this.#failing, workload, () => podsOf(workload).filter(isFailing).length);
  }
}

const wait = (pod: Pod, blocker: WorkloadBlocker): Turn => ({ pod, action: "wait", blocker });

export const kindOf = (workload: string) => workload.split("/")[1];

/** The `namespace/name` of a workload's object. */
export const nameOf = (workload: string) => workload.replace(/\/[^/]*\//, "/");

/** An unknown controller is trusted with pods that run for ever, but not with those that end. */
export function isRecreated({ metadata: { ownerReferences = [] }, spec }: Pod): boolean {
  return ownerReferences.some(
    ({ kind, controller }) =>
      RECREATING_KINDS.has(kind) || (controller && (spec.restartPolicy ?? "Always") === "Always"),
  );
}

function optsOut(object: KubeObject | undefined): boolean {
  return object?.metadata.annotations?.[names.IMPLIED_BUDGET_ANNOTATION] === "false";
}
