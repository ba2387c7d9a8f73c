/** The part of a simulated kubelet that starts and ends pods. */
import type { Node } from "../../api/core.ts";
import { formatTimestamp, parseDurationMs } from "../../api/duration.ts";
import { isDeleting, Pods } from "../../api/kinds.ts";
import type { Pod } from "../../api/pod.ts";
import type { InformerPorts } from "../../kube/informer.ts";
import type { Store } from "../../kube/store.ts";
import type { Next } from "../../kube/work-queue.ts";
import { getOrCreate } from "../../model/collections.ts";
import { isPodReady, isTerminal } from "../../model/pods.ts";
import { allFinished } from "../../runtime/async.ts";
import { refusal } from "./kubelet-rules.ts";

/** Annotations on a pod: how long it takes to be Ready, and to stop. Each is a duration or `Never`. */
const STARTUP = "joiner.sh/simulated-startup";
const SHUTDOWN = "joiner.sh/simulated-shutdown";

type Ports = InformerPorts & { readonly pods: Store<Pod> };

export class PodRunner {
  readonly #ports: Ports;
  /** By pod UID. */
  readonly #stoppingSinceMs = new Map<string, number>();

  constructor(ports: Ports) {
    this.#ports = ports;
    ports.pods.onChange(
      (previous, next) => next ?? this.#stoppingSinceMs.delete(previous!.metadata.uid),
    );
  }

  async sync(node: Node, pods: readonly Pod[], canBeReady: boolean): Promise<Next> {
    const nowMs = this.#ports.clock.nowMs();
    const running = pods.filter(({ status }) => status?.phase === "Running");
    let nextMs = Infinity;
    const isDue = (atMs: number) => {
      if (atMs > nowMs) nextMs = Math.min(nextMs, atMs);
      return atMs <= nowMs;
    };
    const writes = pods.map(async (pod) => {
      if (isDeleting(pod)) {
        const sinceMs = getOrCreate(this.#stoppingSinceMs, pod.metadata.uid, () => nowMs);
        const endsAtMs = Math.min(
          sinceMs + timeFor(pod, SHUTDOWN),
          Date.parse(pod.metadata.deletionTimestamp!),
        );
        return isDue(endsAtMs) ? this.#finish(pod) : undefined;
      }
      if (isTerminal(pod) || isPodReady(pod)) return undefined;

      const isNew = !running.includes(pod);
      const reason = isNew ? refusal(pod, node, running) : undefined;
      if (reason !== undefined)
        return this.#report(pod, {
          phase: "Failed",
          reason,
          message: `The simulated kubelet refused the pod: ${reason}`,
        });
      if (isNew) running.push(pod);
      const isReady =
        canBeReady &&
        isDue((Date.parse(pod.status?.startTime ?? "") || nowMs) + timeFor(pod, STARTUP));
      return isNew || isReady ? this.#report(pod, runningStatus(pod, isReady, nowMs)) : undefined;
    });
    await allFinished(writes);
    return nextMs < Infinity ? { afterMs: nextMs - nowMs } : undefined;
  }

  async #report({ metadata }: Pod, status: object): Promise<void> {
    const { client, pods } = this.#ports;
    pods.put(await client.patch(Pods, metadata, { metadata: { uid: metadata.uid }, status }));
  }

  async #finish(pod: Pod): Promise<void> {
    const { client } = this.#ports;
    // A finalizer keeps the object, and its owner waits to be told that the containers have ended.
    if (pod.metadata.finalizers?.length && !isTerminal(pod)) {
      await client.update(Pods, pod, { status: { phase: "Failed" } });
    }
    await client.delete(Pods, pod, { gracePeriodSeconds: 0 });
  }
}

function timeFor({ metadata }: Pod, annotation: string): number {
  const text = metadata.annotations?.[annotation] ?? "0";
  return text === "Never" ? Infinity : (parseDurationMs(text) ?? 0);
}

function runningStatus({ spec, status }: Pod, ready: boolean, nowMs: number) {
  const now = formatTimestamp(nowMs);
  const states = new Map([
    ["Initialized", true],
    ["ContainersReady", ready],
    ["Ready", ready],
  ]);
  return {
    phase: "Running",
    startTime: status?.startTime ?? now,
    conditions: [
      ...(status?.conditions ?? []).filter(({ type }) => !states.has(type)),
      ...Array.from(states, ([type, holds]) => ({
        type,
        status: holds ? "True" : "False",
        lastTransitionTime: now,
      })),
    ],
    containerStatuses: spec.containers.map(({ name, image }) => ({
      name,
      image,
      imageID: "",
      ready,
      restartCount: 0,
      state: { running: { startedAt: now } },
    })),
  };
}
