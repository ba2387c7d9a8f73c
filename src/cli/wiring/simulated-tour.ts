/** The tour with no control plane: the real controllers over the in-memory cluster, at the pace of the wall clock. */
import { pino } from "pino";
import { dcgmMetrics } from "../../cloud/simulated/dcgm.ts";
import { inlinePlanner } from "../../controllers/planning/planner-thread.ts";
import { LiveFindings } from "../../insight/live.ts";
import type { Listed } from "../../manifests/objects.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import { systemClock } from "../../runtime/clock.ts";
import { narrate } from "../../sandbox/narrator.ts";
import { playTour, TOUR_IDLE_MS } from "../../sandbox/tour.ts";
import { serve } from "../../server/probes.ts";
import { SIMULATED_SETTINGS } from "../../simulation/settings.ts";
import { Simulation } from "../../simulation/simulation.ts";
import { startDashboard } from "../commands/dashboard.ts";
import { IDLE_GPU_DEFAULTS } from "../flags/gpu-flags.ts";

const TICK_MS = 50;

export interface TourSetup {
  readonly catalog: Catalog;
  readonly bootTimeMs: readonly [number, number];
  readonly read: (...examples: string[]) => Promise<Listed[]>;
  readonly say: (line: string) => void;
  readonly announce: (text: string) => void;
}

export async function simulatedTour(
  { catalog, bootTimeMs, read, say, announce }: TourSetup,
  signal: AbortSignal,
): Promise<void> {
  const dcgm = () => ({ ok: true, body: dcgmMetrics(world.nodes.all(), world.podsOn) });
  const port = await serve(
    { host: "127.0.0.1", port: 0, flag: "" },
    new Map([["/", dcgm]]),
    signal,
  );
  const dcgmExporters = [`http://127.0.0.1:${port}/`];
  const idleGpus = { ...IDLE_GPU_DEFAULTS, dcgmExporters, idleAfterMs: TOUR_IDLE_MS };
  const settings = { ...SIMULATED_SETTINGS, idleGpus, staticCapacity: true };
  const simulation = new Simulation({
    seed: 1,
    catalog,
    bootTimeMs,
    settings,
    startMs: systemClock.nowMs(),
    log: pino({ level: "silent" }),
  });
  const world: Simulation["world"] = simulation.world;
  const apply = async (...examples: string[]) =>
    (await read(...examples)).forEach(({ value }) => simulation.create(value));

  let findings: LiveFindings | undefined;
  simulation.start(
    (context) => void (findings = new LiveFindings(context, catalog, inlinePlanner)).run(signal),
  );
  const look = () => ({
    mode: "simulation" as const,
    source: "the simulator",
    findings: findings?.current(),
  });
  console.log(
    `\nDashboard: ${await startDashboard({ dashboardAddress: "127.0.0.1", dashboardPort: 0, teamLabel: idleGpus.teamLabel }, look, signal)}\n`,
  );
  await apply("shop.yaml");
  async function keepTime() {
    for (; !signal.aborted; await systemClock.sleep(TICK_MS, signal))
      await simulation.clock.advance(Math.max(0, systemClock.nowMs() - simulation.clock.nowMs()));
  }
  await Promise.all([
    keepTime(),
    narrate(world, catalog, { say, onSettled: () => undefined }, signal),
    playTour({ ...world, apply, announce }, signal),
  ]).finally(() => simulation.stop());
}
