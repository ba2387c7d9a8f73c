import type { IdleGpuSettings } from "../../controllers/gpu/gpu-meter.ts";
import { InputError } from "../../runtime/errors.ts";
import { isHttpUrl } from "../../runtime/http.ts";
import { duration, list, percent, text, type OptionsOf } from "./flag-types.ts";

export const IDLE_GPU_DEFAULTS = { threshold: 0.05, teamLabel: "team", evictAfterMs: undefined };

export const TEAM_LABEL_FLAG = {
  "team-label": text(
    "the label of a pod or namespace that says whose it is",
    IDLE_GPU_DEFAULTS.teamLabel,
  ),
};

export const IDLE_GPU_FLAGS = {
  "prometheus-url": text("a Prometheus that has DCGM's metrics"),
  "prometheus-token-file": text("a file with a bearer token for it"),
  "dcgm-exporters": list("in its place, the exporters' URLs, or auto to find their pods"),
  "gpu-idle-threshold": percent(100)(
    "the use below which a GPU is idle",
    `${100 * IDLE_GPU_DEFAULTS.threshold}%`,
  ),
  "gpu-idle-after": duration("how long a GPU must be idle to be reported (default: 30m)"),
  ...TEAM_LABEL_FLAG,
};
export type IdleGpuOptions = OptionsOf<typeof IDLE_GPU_FLAGS> & { gpuIdleEvictAfter?: number };

/** Undefined if no source of metrics is given. */
export function idleGpuSettingsOf(options: IdleGpuOptions): IdleGpuSettings | undefined {
  const { prometheusUrl, prometheusTokenFile, dcgmExporters, teamLabel } = options;
  const { gpuIdleAfter: idleAfterMs = 30 * 60_000, gpuIdleEvictAfter: evictAfterMs } = options;
  const hasSource = prometheusUrl !== undefined || dcgmExporters !== undefined;
  if (evictAfterMs !== undefined && !(hasSource && evictAfterMs > idleAfterMs))
    throw new InputError(
      "--gpu-idle-evict-after",
      "it needs metrics, and time for a warning.",
      "Give --prometheus-url or --dcgm-exporters, and a longer time than --gpu-idle-after.",
    );
  if (prometheusUrl !== undefined && !isHttpUrl(prometheusUrl))
    throw new InputError(
      "--prometheus-url",
      "it is not a URL.",
      "Write it like http://localhost:9090.",
    );
  if (dcgmExporters?.some((each) => each !== "auto" && !isHttpUrl(each)))
    throw new InputError(
      "--dcgm-exporters",
      "one of them is not a URL.",
      "Write each like http://localhost:9400/metrics.",
    );
  if (!hasSource) return undefined;
  const sources = { prometheusUrl, prometheusTokenFile, dcgmExporters };
  return { ...sources, teamLabel, threshold: options.gpuIdleThreshold, idleAfterMs, evictAfterMs };
}
