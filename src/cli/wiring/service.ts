/** What the controller and its shadow have in common: a log, probes, metrics and the dashboard. */
import { collectDefaultMetrics, Registry } from "prom-client";
import { countCalls } from "../../controllers/metrics/calls.ts";
import { gaugeLines } from "../../controllers/metrics/exposition.ts";
import { single } from "../../insight/gauges.ts";
import type { Look } from "../../insight/views.ts";
import type { Connection } from "../../kube/kubeconfig.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { InputError, messageOf } from "../../runtime/errors.ts";
import { createLog, type Log } from "../../runtime/log.ts";
import { checkDashboardSettings } from "../../server/dashboard.ts";
import { serve, type Routes } from "../../server/probes.ts";
import { dashboardSettingsOf, startDashboard } from "../commands/dashboard.ts";
import type { RunOptions } from "../flags/run-flags.ts";
import { countAwsCalls } from "./aws-metrics.ts";
import { letLargeHeapGrow } from "./heap.ts";

export function openLog({ logLevel: level, logOutputPaths: outputPaths }: RunOptions): Log {
  try {
    return createLog({ level, outputPaths });
  } catch (error) {
    throw new InputError(
      "--log-output-paths",
      `${messageOf(error)}.`,
      "Give stdout, stderr or a writable file.",
    );
  }
}

export const ownNamespaceOf = ({ ownNamespace }: Connection) =>
  process.env.SYSTEM_NAMESPACE || ownNamespace || "kube-system";

export const leaseNameOf = ({ leaderElectionName, besideKarpenter }: RunOptions) =>
  leaderElectionName || `${besideKarpenter ? "joiner" : "karpenter"}-leader-election`;

export interface Service {
  readonly version: string;
  readonly connection: Connection;
  readonly log: Log;
  /** More for the metrics port. */
  readonly routes: Routes;
  readonly look: Look;
  isSynced(): boolean;
  /** What else keeps it from being Ready. */
  problem?(): string | undefined;
  isLeading(): boolean;
  gauges(): Iterable<string>;
}

/** Serves until `signal` aborts. Abort it after a failure too, as one port may be open by then. */
export async function startService(
  options: RunOptions,
  service: Service,
  signal: AbortSignal,
): Promise<Registry> {
  const { version, connection, log, routes } = service;
  checkDashboardSettings(dashboardSettingsOf(options));
  void letLargeHeapGrow(clock, signal);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // The names of these end in _total, which only a counter's may.
  for (const what of ["handles", "requests", "resources"])
    registry.removeSingleMetric(`nodejs_active_${what}_total`);
  countCalls(registry);
  countAwsCalls(registry);
  const startMs = clock.monotonicMs();

  function* lines(registered: string) {
    const [isSynced, leads] = [service.isSynced(), Number(service.isLeading())];
    yield registered;
    yield* gaugeLines("karpenter_build_info", "The version.", [[{ version }, 1]]);
    yield* single("joiner_leader", "1 on the replica that acts.", leads);
    yield* gaugeLines("leader_election_master_status", "The same.", [
      [{ name: leaseNameOf(options) }, leads],
    ]);
    yield* single(
      "karpenter_cluster_state_synced",
      "1 once the caches are full.",
      Number(isSynced),
    );
    yield* single(
      "karpenter_cluster_state_unsynced_time_seconds",
      "How long they have not been.",
      isSynced ? 0 : (clock.monotonicMs() - startMs) / 1000,
    );
    yield* service.gauges();
  }
  const metrics = async () => ({
    ok: true,
    body: lines(await registry.metrics()),
    contentType: registry.contentType,
  });
  const ok = { ok: true, body: "ok\n" };
  const readiness = () => {
    const problem = service.isSynced() ? service.problem?.() : "caches are not synced";
    return problem ? { ok: false, body: `${problem}\n` } : ok;
  };
  const probes = new Map([
    ["/healthz", () => ok],
    ["/readyz", readiness],
  ]);

  const host = options.listenAddress ?? (connection.ownNamespace ? undefined : "127.0.0.1");
  const serveOn = (flag: string, port: number, own: Routes) =>
    serve({ host, port, flag }, own, signal);
  const metricsRoutes = new Map([...routes, ["/metrics", metrics]]);
  const metricsPort = await serveOn("--metrics-port", options.metricsPort, metricsRoutes);
  const healthProbePort = await serveOn("--health-probe-port", options.healthProbePort, probes);
  // Nodes must not go without a controller because some other program has this port.
  const dashboard = await startDashboard(options, service.look, signal).catch((error: unknown) =>
    log.warn({ error: messageOf(error) }, "cannot serve the dashboard"),
  );
  log.info(
    { version, server: connection.server, metricsPort, healthProbePort, dashboard },
    "starting",
  );
  return registry;
}
