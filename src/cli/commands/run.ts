/** Wires the controller together and sees it through its life. */
import { randomInt, randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { CLASS_KINDS } from "../../cloud/class-kinds.ts";
import { EC2NodeClasses } from "../../cloud/ec2/class-kind.ts";
import { alphaApi } from "../../controllers/alpha/alpha.ts";
import type { Context } from "../../controllers/context.ts";
import { createContext, runControllers } from "../../controllers/controllers.ts";
import { timedCloud } from "../../controllers/metrics/calls.ts";
import { createMetrics } from "../../controllers/metrics/metrics.ts";
import { timeTransitions } from "../../controllers/metrics/transitions.ts";
import { PlannerThread } from "../../controllers/planning/planner-thread.ts";
import { ClusterState } from "../../controllers/state/cluster-state.ts";
import { leaderLines } from "../../insight/gauges.ts";
import { LiveFindings } from "../../insight/live.ts";
import { KubeClient } from "../../kube/client.ts";
import { watchContact } from "../../kube/contact.ts";
import { Credentials } from "../../kube/credentials.ts";
import { findConnection } from "../../kube/kubeconfig.ts";
import { LeaderElection } from "../../kube/leader-election.ts";
import { followLogLevel } from "../../kube/log-level.ts";
import { whileLeading } from "../../kube/term.ts";
import { HttpTransport, type TransportSettings } from "../../kube/transport.ts";
import { stopSwitch, untilAborted } from "../../runtime/async.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { InputError } from "../../runtime/errors.ts";
import { settingsOf, type RunOptions } from "../flags/run-flags.ts";
import { loadCatalog } from "../wiring/catalog.ts";
import { watchAccess } from "../wiring/cloud-access.ts";
import { openProvider, servedKinds } from "../wiring/providers.ts";
import {
  openLog,
  ownNamespaceOf,
  leaseNameOf,
  startService,
  type Service,
} from "../wiring/service.ts";
import { stopOnSignals } from "../wiring/signals.ts";

export async function runCommand(options: RunOptions, version: string): Promise<void> {
  if (options.filename)
    throw new InputError(
      "--filename",
      "only a shadow takes files.",
      "Add --shadow, or apply them with kubectl.",
    );
  if (options.besideKarpenter && options.featureGates?.get("CapacityBuffer"))
    throw new InputError(
      "--feature-gates",
      "beside Karpenter, both controllers would launch nodes for each CapacityBuffer.",
      "Leave CapacityBuffer to Karpenter until every pool has moved.",
    );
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

  const election = options.disableLeaderElection
    ? undefined
    : new LeaderElection({
        // A client of its own, so that a renewal never queues behind a burst of launches.
        client: connect({ qps: 5, burst: 10, timeoutMs: 4000 }),
        lease: {
          name: leaseNameOf(options),
          namespace: options.leaderElectionNamespace || ownNamespaceOf(connection),
        },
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
      ignoresDra: options.ignoreDraRequests,
      classKinds: CLASS_KINDS,
      served: servedKinds(options),
      capacityBuffers: options.featureGates?.get("CapacityBuffer") ?? false,
    },
  );
  // Real kubelets would not spend the controller's rate limit either.
  const unlimitedClient = () => connect({ qps: 1000, burst: 1000, mayWrite });
  // Any other provider refuses --catalog, whatever is in the file.
  const catalog = await loadCatalog(
    options.provider.includes("simulated") ? options.catalog : undefined,
  );
  const { cloud, routes, access, close } = await openProvider(options, {
    connection,
    cluster,
    catalog,
    client,
    unlimitedClient,
    mayAct: mayWrite,
    log,
  });

  const planners = { provisioning: new PlannerThread(), disruption: new PlannerThread() };
  const watching = stopSwitch();
  try {
    const { mayLead, problem } = watchAccess(access, { clock, log }, watching.signal);
    const silentSinceMs = watchContact(client, clock);
    let synced = false;
    let leading: { context: Context; findings: LiveFindings } | undefined;
    const hasObjects = !options.disableClusterStateObservability;
    const service: Service = {
      version,
      connection,
      log,
      routes,
      look: () => ({
        mode: synced && !leading ? "standby" : "controller",
        source: connection.server,
        staleSinceMs: silentSinceMs() ?? cluster.pods.failingSinceMs,
        findings: leading?.findings.current(),
      }),
      isSynced: () => synced,
      problem,
      isLeading: mayWrite,
      gauges: () =>
        leading ? leaderLines(leading.context, leading.findings.current(), hasObjects) : [],
    };
    const registry = await startService(options, service, watching.signal);

    void cluster.run(watching.signal);
    void followLogLevel({ client, clock, log }, ownNamespaceOf(connection), watching.signal);
    await Promise.race([cluster.synced(), untilAborted(stop.signal)]);
    synced = !stop.signal.aborted;
    await Promise.race([mayLead, untilAborted(stop.signal)]);
    const metrics = createMetrics(registry);
    const ports = { settings, cluster, client, metrics, nameSuffix, clock, log };
    const lead = async () => {
      const context = createContext({
        ...ports,
        cloud: timedCloud(cloud, options.provider.join(), registry, clock),
      });
      leading = { context, findings: new LiveFindings(context, catalog, planners.disruption) };
      timeTransitions(registry, cluster, clock);
      const recording = leading.findings.run(stop.signal, ownNamespaceOf(connection));
      const hasAlpha = options.serveAlphaApi && cluster.classes.has(EC2NodeClasses);
      if (options.serveAlphaApi && !hasAlpha)
        log.warn("--serve-alpha-api has no effect, as Provisioners need --provider aws");
      const extra = hasAlpha ? [alphaApi(context, options)] : [];
      await Promise.all([runControllers(context, planners, stop.signal, extra), recording]);
    };
    // Writes can sit in a connection's queue, and none may go out once another replica can lead.
    const silence = () =>
      Promise.all(transports.slice(election ? 1 : 0).map((each) => each.close()));
    const { isLost } = await whileLeading({ election, stop, clock, log, silence }, lead);
    if (isLost) process.exitCode = 1;
  } finally {
    watching.abort();
    close();
    await Promise.all([...Object.values(planners), ...transports].map((each) => each.close()));
  }
}

function nameSuffix(): string {
  const letters = "bcdfghjklmnpqrstvwxz2456789";
  return Array.from({ length: 6 }, () => letters.charAt(randomInt(letters.length))).join("");
}
