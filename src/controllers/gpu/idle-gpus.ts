/** Reports pods that hold a GPU and do not use it and, if asked to, evicts them. */
import { keyOf, Pods } from "../../api/kinds.ts";
import {
  DO_NOT_DISRUPT,
  IDLE_EXEMPT_ANNOTATION,
  IDLE_WARNED_ANNOTATION,
  PAUSE_ANNOTATION,
} from "../../api/names.ts";
import type { KubeObject } from "../../api/schema.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { hasStatus, ignoring } from "../../kube/transport.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { PAUSE_NAMESPACE } from "../../model/disruption/blockers.ts";
import { isProtected } from "../../model/disruption/eviction.ts";
import { findIdle, remedyFor, wouldReturn, type IdlePod } from "../../model/gpu/idle.ts";
import { allFinished } from "../../runtime/async.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Controller, PortsOf } from "../context.ts";
import { GpuMeter, type IdleGpuSettings } from "./gpu-meter.ts";

type Ports = PortsOf<"client" | "catalogs" | "journal" | "events" | "metrics">;

export function idleGpus(ports: Ports, settings: IdleGpuSettings): Controller {
  const { cluster, client, catalogs, events, metrics, clock, log } = ports;
  const meter = new GpuMeter(settings, { client, daemonSets: () => cluster.daemonSets.all() });

  async function reconcile(): Promise<Next> {
    const next = { afterMs: meter.everyMs };
    const failures = await meter.read(clock.nowMs()).catch((error: unknown) => [messageOf(error)]);
    if (failures.length > 0)
      log.error({ error: failures[0], failures: failures.length }, "cannot read GPU metrics");
    const use = findIdle(
      {
        members: cluster.members(),
        catalogs: catalogs.overlaid().catalogs,
        namespaces: cluster.namespaceLabels(),
        podClaims: cluster.podClaims(),
        devices: cluster.devices.inventory(),
      },
      meter.activity,
      { ...settings, nowMs: clock.nowMs() },
    );
    const { idle, unmeasured } = use;
    ports.journal.gpus = {
      ...use,
      failure: failures[0],
      readAtMs: clock.nowMs(),
      everyMs: meter.everyMs,
    };
    metrics.gpuPodsUnmeasured.set(unmeasured.length);
    for (const gauge of [metrics.gpuIdleSeconds, metrics.gpuIdleCost]) gauge.reset();
    for (const found of idle) {
      const { pod, team = "", idleMs, sinceMs, dollarsPerHour } = found;
      const labels = { namespace: pod.metadata.namespace ?? "", pod: pod.metadata.name, team };
      metrics.gpuIdleSeconds.set(labels, idleMs / 1000);
      metrics.gpuIdleCost.set(labels, dollarsPerHour);
      const message = `Its GPU has been idle since ${formatTimestamp(sinceMs)}, at $${dollarsPerHour.toFixed(2)} an hour. ${remedyFor(found)}`;
      events.warn(Pods, pod, "GpuIdle", message);
    }
    // After a failed read, a pod may have gone back to work unseen.
    if (settings.evictAfterMs !== undefined && failures.length === 0)
      await allFinished(
        idle.filter(isEvictable).map((found) => enforce(found, settings.evictAfterMs!)),
      );
    return next;
  }

  function isEvictable(found: IdlePod): boolean {
    const { pod } = found;
    const node = cluster.nodes.get(pod.spec.nodeName!);
    const has = (key: string) => (object: KubeObject | undefined) =>
      (object?.metadata.annotations?.[key] ?? "false") !== "false";
    return (
      !wouldReturn(found) &&
      !isProtected(pod, clock.nowMs()) &&
      !has(DO_NOT_DISRUPT)(node) &&
      ![pod, cluster.namespaces.get(pod.metadata.namespace!)].some(has(IDLE_EXEMPT_ANNOTATION)) &&
      ![cluster.namespaces.get(PAUSE_NAMESPACE), cluster.poolOf(node)].some(has(PAUSE_ANNOTATION))
    );
  }

  /** However long it has been idle, its owner gets the whole time between the warning and the eviction. */
  async function enforce({ pod, sinceMs }: IdlePod, evictAfterMs: number): Promise<void> {
    const [nowMs, noticeMs] = [clock.nowMs(), evictAfterMs - settings.idleAfterMs];
    const warnedAtMs = Date.parse(pod.metadata.annotations?.[IDLE_WARNED_ANNOTATION] ?? "");
    if (!(warnedAtMs >= sinceMs)) {
      const annotations = { [IDLE_WARNED_ANNOTATION]: formatTimestamp(nowMs) };
      await cluster.pods.patch(pod, { metadata: { annotations } }).catch(ignoring(404));
      const message = `It will be evicted at ${formatTimestamp(nowMs + noticeMs)}, unless it uses its GPU or gets the annotation ${IDLE_EXEMPT_ANNOTATION}=true`;
      return events.warn(Pods, pod, "GpuIdleEvictionPlanned", message);
    }
    if (nowMs < warnedAtMs + noticeMs) return;
    try {
      await client.evict(pod);
    } catch (error) {
      if (!hasStatus(error, 429, 500)) throw error;
      return events.warn(Pods, pod, "GpuIdleEvictionBlocked", messageOf(error));
    }
    metrics.gpuIdleEvictions.inc();
    events.warn(Pods, pod, "Evicted", `Its GPU had been idle since ${formatTimestamp(sinceMs)}`);
    log.info({ Pod: { name: keyOf(pod) } }, "evicted a pod whose GPU was idle");
  }

  const queue = new WorkQueue({ ...ports, name: "gpu.idle", concurrency: 1, reconcile });
  const counts = { busy: 0, quiet: 0, unknown: 0 };
  ports.journal.gpus = {
    idle: [],
    unmeasured: [],
    counts,
    readAtMs: -Infinity,
    everyMs: meter.everyMs,
  };
  queue.add("all");
  return queue;
}
