/** Reads DCGM's metrics, from Prometheus or straight from the exporters. */
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { Pods, type Kind } from "../../api/kinds.ts";
import type { DaemonSet } from "../../api/kubernetes/core.ts";
import { metadata, stringMap } from "../../api/schema.ts";
import type { KubeClient } from "../../kube/client.ts";
import { groupBy } from "../../model/collections.ts";
import { Activity, ACTIVITY_METRICS } from "../../model/gpu/activity.ts";
import { readingsIn } from "../../model/gpu/metrics-text.ts";
import { messageOf } from "../../runtime/errors.ts";
import { fetchText } from "../../runtime/http.ts";

const TIMEOUT_MS = 30_000;
const LONGEST_GAP_MS = 5 * 60_000;
/** The exporters take a sample this often. */
const SAMPLE_MS = 30_000;
const STEPS_BACK = 1000;
const EXPORTER_PORT = 9400;
const DISCOVER = "auto";

export interface IdleGpuSettings {
  readonly prometheusUrl?: string;
  readonly prometheusTokenFile?: string;
  /** URLs, or `auto` for the pods of the exporter's DaemonSet. */
  readonly dcgmExporters?: readonly string[];
  readonly threshold: number;
  readonly idleAfterMs: number;
  /** Undefined to only report. */
  readonly evictAfterMs: number | undefined;
  readonly teamLabel: string;
}

interface Ports {
  readonly client: Pick<KubeClient, "list">;
  readonly daemonSets: () => readonly DaemonSet[];
}

const matrix = z.object({
  data: z.object({
    result: z.array(
      z.object({ metric: stringMap, values: z.array(z.tuple([z.number(), z.string()])) }),
    ),
  }),
});
const addressed = z.object({
  metadata,
  status: z.object({ podIP: z.string().optional() }).optional(),
});
const PodAddresses: Kind<z.output<typeof addressed>> = { ...Pods, schema: addressed };

export class GpuMeter {
  readonly activity: Activity;
  /** How often `read` must be called to miss nothing. */
  readonly everyMs: number;
  readonly #settings: IdleGpuSettings;
  readonly #ports: Ports;
  readonly #stepMs: number;
  #readAtMs = -Infinity;

  constructor(settings: IdleGpuSettings, ports: Ports) {
    [this.#settings, this.#ports] = [settings, ports];
    this.#stepMs =
      1000 * Math.max(1, Math.floor(Math.min(settings.idleAfterMs / 2, LONGEST_GAP_MS) / 2000));
    this.everyMs = Math.min(this.#stepMs / 2, SAMPLE_MS);
    this.activity = new Activity({ threshold: settings.threshold, gapMs: 2 * this.#stepMs });
  }

  /** Gives the failures of single exporters. It throws if nothing could be read. */
  async read(nowMs: number): Promise<string[]> {
    if (this.#settings.prometheusUrl !== undefined)
      return this.#query(this.#settings.prometheusUrl, nowMs).then(() => []);
    const results = await Promise.allSettled(
      (await this.#exporters()).map((url) => fetchText(new URL(url), { timeoutMs: TIMEOUT_MS })),
    );
    const failures = results.flatMap((each) =>
      each.status === "rejected" ? messageOf(each.reason) : [],
    );
    if (failures.length === results.length)
      throw new Error(failures[0] ?? "no DaemonSet named dcgm-exporter has a running pod");
    this.activity.see(
      nowMs,
      results.flatMap((each) => (each.status === "fulfilled" ? readingsIn(each.value) : [])),
    );
    return failures;
  }

  async #query(base: string, nowMs: number): Promise<void> {
    const { prometheusTokenFile } = this.#settings;
    const token = prometheusTokenFile && (await readFile(prometheusTokenFile, "utf8")).trim();
    const stepMs = this.#stepMs;
    // Steps end now, and the first overlaps the last read, so that no sample falls between two.
    const steps = Math.min(STEPS_BACK, Math.floor((nowMs - this.#readAtMs) / stepMs));
    const points = Array.from(ACTIVITY_METRICS, async ([metric, full]) => {
      const url = new URL(`${base.replace(/\/$/, "")}/api/v1/query_range`);
      url.search = new URLSearchParams({
        // The peak of each step, so that neither a short burst nor a missing sample is smoothed over.
        query: `max_over_time(${metric}[${stepMs / 1000}s])`,
        start: String((nowMs - steps * stepMs) / 1000),
        end: String(nowMs / 1000),
        step: String(stepMs / 1000),
      }).toString();
      const text = await fetchText(url, { token, timeoutMs: TIMEOUT_MS });
      const reply = matrix.safeParse(text.startsWith("{") ? JSON.parse(text) : undefined).data;
      if (reply === undefined) throw new Error(`${url.origin} does not answer as Prometheus does`);
      return reply.data.result.flatMap(({ metric: labels, values }) =>
        values.map(([seconds, value]) => ({
          atMs: Math.round(seconds * 1000),
          labels,
          use: Number(value) / full,
        })),
      );
    });
    const moments = groupBy((await Promise.all(points)).flat(), ({ atMs }) => atMs);
    for (const [atMs, readings] of [...moments].toSorted(([a], [b]) => a - b))
      this.activity.see(atMs, readings);
    this.#readAtMs = nowMs;
  }

  async #exporters(): Promise<string[]> {
    const { dcgmExporters = [] } = this.#settings;
    const { client, daemonSets } = this.#ports;
    const sets = dcgmExporters.includes(DISCOVER)
      ? daemonSets().filter(({ metadata: { name } }) => name.includes("dcgm-exporter"))
      : [];
    const found = sets.map(async ({ metadata: { namespace, uid }, spec }) => {
      const labelSelector = Object.entries(spec.template.metadata?.labels ?? {})
        .map((pair) => pair.join("="))
        .join();
      const pods = await client.list(PodAddresses, { namespace, labelSelector });
      return pods
        .filter((pod) => pod.metadata.ownerReferences?.some((owner) => owner.uid === uid))
        .flatMap(({ status }) => status?.podIP || [])
        .map((ip) => `http://${ip.includes(":") ? `[${ip}]` : ip}:${EXPORTER_PORT}/metrics`);
    });
    return [
      ...dcgmExporters.filter((each) => each !== DISCOVER),
      ...(await Promise.all(found)).flat(),
    ];
  }
}
