import { DEFAULT_DISRUPTION_POLICY } from "../model/disruption/fleet.ts";
import { DEFAULT_POLICY } from "../model/snapshot.ts";
import type { IdleGpuSettings } from "./gpu/gpu-meter.ts";

const MINUTE_MS = 60_000;

/** The flags, the simulator and the tour all start from these. */
export const DEFAULTS = {
  policy: DEFAULT_POLICY,
  disruption: DEFAULT_DISRUPTION_POLICY,
  steering: true,
  besideKarpenter: false,
  nodeRepair: false,
  staticCapacity: false,
  surgeTimeoutMs: 10 * MINUTE_MS,
  driftCheckIntervalMs: 5 * MINUTE_MS,
  classRefreshIntervalMs: MINUTE_MS,
  batchIdleMs: 1000,
  batchMaxMs: 10_000,
  launchTimeoutMs: 5 * MINUTE_MS,
  registrationTimeoutMs: 15 * MINUTE_MS,
  initializationTimeoutMs: 15 * MINUTE_MS,
  garbageCollectionIntervalMs: 30_000,
};

export type Settings = Readonly<typeof DEFAULTS & { idleGpus?: IdleGpuSettings }>;
