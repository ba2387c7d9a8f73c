/** Wires the controller together and sees it through its life. */
import { randomInt, randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Settings } from "../controllers/context.ts";
import { runControllers } from "../controllers/controllers.ts";
import { createMetrics } from "../controllers/metrics.ts";
import { PlannerThread } from "../controllers/provisioning/planner-thread.ts";
import { ClusterState } from "../controllers/state/cluster-state.ts";
import { KubeClient } from "../kube/client.ts";
import { Credentials } from "../kube/credentials.ts";
import { findConnection } from "../kube/kubeconfig.ts";
import { LeaderElection } from "../kube/leader-election.ts";
import { HttpTransport, type TransportSettings } from "../kube/transport.ts";
import { stopSwitch, untilAborted } from "../runtime/async.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { InputError, messageOf } from "../runtime/errors.ts";
import { createLog, type Log } from "../runtime/log.ts";
import { serve, type Routes } from "../server/probes.ts";
import { idleGpuSettingsOf } from "./gpu-flags.ts";
import { openProvider } from "./providers.ts";
import { disruptionPolicyOf, policyOf, type RunOptions } from "./run-flags.ts";
import { stopOnSignals } from "./signals.ts";

/** Kubernetes kills a pod 30 s after asking it to stop. */
const SHUTDOWN_MS = 15_000;

export async function runCommand(options: RunOptions, version: string): Promise<void> {
  const settings = settingsOf(options);
  const connection = findConnection(options);
  const log = openLog(options);
  const stop = stopOnSignals();

  const credentials = new Credentials(connection, clock);
  const transports: HttpTransport[] = [];
  const connect = (own: Pick<TransportSettings, "qps" | "burst" | "timeoutMs" | "mayWrite">) => {
    transports.push(new HttpTransport({ connection, credentials, clock, ...own }));
    return new KubeClient(transports.at(-1)!);
  };
  const namespace =
    options.leaderElectionNamespace ?? process.env.SYSTEM_NAMESPACE ?? connection.ownNamespace;
  const election = options.disableLeaderElection
    ? undefined
    : new LeaderElection({
        // A client of its own, so that a renewal never queues behind a burst of launches.
        client: connect({ qps: 5, burst: 10, timeoutMs: 4000 }),
        lease: { name: options.leaderElectionName, namespace: namespace || "kube-system" },
        identity: `${hostname()}_${randomUUID()}`,
        clock,
        log,
      });
  const mayWrite = () => election?.isLeading() ?? true;
  const client = connect({ qps: options.kubeClientQps, burst: options.kubeClientBurst, mayWrite });
  const cluster = new ClusterState(
    { client, clock, log },
    {
      nodeOverlays: options.featureGates?.get("NodeOverlay") ?? false,
      ec2: options.provider.some((each) => each !== "hyperpod"),
      hyperpod: options.provider.includes("hyperpod"),
      capacityBuffers: options.featureGates?.get("CapacityBuffer") ?? false,
    },
  );
  // Real kubelets would not spend the controller's rate limit either.
  const unlimitedClient = () => connect({ qps: 1000, burst: 1000, mayWrite });
  const { cloud, routes, close } = await openProvider(options, {
    connection,
    cluster,
    client,
    unlimitedClient,
    mayAct: mayWrite,
    log,
  });

  const registry = new Registry();
  const planners = { provisioning: new PlannerThread(), disruption: new PlannerThread() };
  const watching = stopSwitch();
  const servers = [];
  try {
    let synced = false;
    const host = options.listenAddress ?? (connection.ownNamespace ? undefined : "127.0.0.1");
    for (const start of endpoints(options, host, { registry, routes }, () => synced))
      servers.push(await start());
    describeProcess(registry, version, () => mayWrite());
    const [metricsPort, healthProbePort] = servers.map(({ port }) => port);
    log.info({ version, server: connection.server, metricsPort, healthProbePort }, "starting");

    void cluster.run(watching.signal);
    await Promise.race([cluster.synced(), untilAborted(stop.signal)]);
    synced = !stop.signal.aborted;
    const metrics = createMetrics(registry);
    const ports = { settings, cluster, client, cloud, metrics, planners, nameSuffix, clock, log };
    // Writes can sit in a connection's queue, and none may go out once another replica can lead.
    const silence = () =>
      Promise.all(transports.slice(election ? 1 : 0).map((each) => each.close()));
    await whileLeading({ election, stop, log, silence }, () => runControllers(ports, stop.signal));
  } finally {
    watching.abort();
    close();
    for (const server of servers) server.close();
    await Promise.all([...Object.values(planners), ...transports].map((each) => each.close()));
  }
}

function openLog({ logLevel: level, logOutputPaths: outputPaths }: RunOptions): Log {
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

interface Term {
  readonly election: LeaderElection | undefined;
  readonly stop: AbortController;
  readonly log: Log;
  readonly silence: () => Promise<unknown>;
}

async function whileLeading(
  { election, stop, log, silence }: Term,
  work: () => Promise<void>,
): Promise<void> {
  await election?.acquire(stop.signal);
  const finished = stopSwitch();
  const holding = election?.hold(finished.signal).then(async () => {
    if (finished.signal.aborted) return;
    log.error("lost the leader lease");
    process.exitCode = 1;
    stop.abort();
    await silence();
  });
  if (!stop.signal.aborted) {
    log.info("leading");
    const deadline = untilAborted(stop.signal).then(() =>
      clock.sleep(SHUTDOWN_MS, finished.signal),
    );
    await Promise.race([work(), deadline]);
  }
  finished.abort();
  await Promise.all([holding, silence()]);
  await election?.release();
  log.info("stopped");
}

function endpoints(
  options: RunOptions,
  host: string | undefined,
  { registry, routes }: { registry: Registry; routes: Routes },
  isReady: () => boolean,
) {
  const metrics = async () => ({
    ok: true,
    body: await registry.metrics(),
    contentType: registry.contentType,
  });
  const probes = new Map([
    ["/healthz", () => ({ ok: true, body: "ok\n" })],
    ["/readyz", () => ({ ok: isReady(), body: isReady() ? "ok\n" : "caches are not synced\n" })],
  ]);
  return [
    () =>
      serve(
        { host, port: options.metricsPort, flag: "--metrics-port" },
        new Map([...routes, ["/metrics", metrics]]),
      ),
    () => serve({ host, port: options.healthProbePort, flag: "--health-probe-port" }, probes),
  ];
}

function describeProcess(registry: Registry, version: string, isLeading: () => boolean): void {
  collectDefaultMetrics({ register: registry });
  const registers = [registry];
  const build = { name: "karpenter_build_info", help: "The version.", labelNames: ["version"] };
  new Gauge({ ...build, registers }).set({ version }, 1);
  const leading: Gauge = new Gauge({
    name: "joiner_leader",
    help: "1 on the replica that acts.",
    registers,
    collect: () => leading.set(Number(isLeading())),
  });
}

function settingsOf(options: RunOptions): Settings {
  return {
    policy: policyOf(options),
    disruption: disruptionPolicyOf(options),
    nodeRepair: options.featureGates?.get("NodeRepair") ?? false,
    staticCapacity: options.featureGates?.get("StaticCapacity") ?? false,
    idleGpus: idleGpuSettingsOf(options),
    surgeTimeoutMs: options.surgeTimeout,
    classRefreshIntervalMs: 60_000,
    driftCheckIntervalMs: 5 * 60_000,
    batchIdleMs: options.batchIdleDuration,
    batchMaxMs: options.batchMaxDuration,
    launchTimeoutMs: options.launchTimeout,
    registrationTimeoutMs: options.registrationTimeout,
    initializationTimeoutMs: options.initializationTimeout,
    garbageCollectionIntervalMs: Math.max(1000, options.garbageCollectionInterval),
  };
}

function nameSuffix(): string {
  const letters = "bcdfghjklmnpqrstvwxz2456789";
  return Array.from({ length: 6 }, () => letters.charAt(randomInt(letters.length))).join("");
}
