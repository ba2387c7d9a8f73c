/** The one place that picks a cloud. */
import { builtInCatalog } from "../cloud/ec2/built-in-catalog.ts";
import type { CloudProvider } from "../cloud/provider.ts";
import { dcgmMetrics } from "../cloud/simulated/dcgm.ts";
import type { ClusterState } from "../controllers/state/cluster-state.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Connection } from "../kube/kubeconfig.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { InputError } from "../runtime/errors.ts";
import type { Log } from "../runtime/log.ts";
import type { Routes } from "../server/probes.ts";
import { loadCatalog } from "./catalog.ts";
import type { RunOptions } from "./run-flags.ts";

export interface Wiring {
  readonly connection: Connection;
  readonly cluster: ClusterState;
  readonly client: KubeClient;
  /** Makes a client that is not held to the controller's rate limit. */
  readonly unlimitedClient: () => KubeClient;
  /** Asked before each request to the cloud. */
  readonly mayAct: () => boolean;
  readonly log: Log;
}

/** Each provider is imported on use, as the AWS SDK alone takes over 100 MB. */
export async function openProvider(
  options: RunOptions,
  wiring: Wiring,
): Promise<{ cloud: CloudProvider; routes: Routes; close: () => void }> {
  const { connection, cluster, client, log } = wiring;
  const { nodes, pods, daemonSets, claims, classes } = cluster;
  if (options.provider === "simulated") {
    const { SimulatedProvider } = await import("../cloud/simulated/provider.ts");
    const own = {
      client: wiring.unlimitedClient(),
      catalog: await loadCatalog(options.catalog),
      bootTimeMs: options.bootTime,
    };
    return {
      cloud: new SimulatedProvider({
        ...own,
        kubelets: "full",
        nodes,
        pods,
        daemonSets,
        clock,
        log,
      }),
      routes: new Map([
        [
          "/simulated/dcgm",
          () => ({ ok: true, body: dcgmMetrics(nodes.all(), (name) => cluster.podsOn(name)) }),
        ],
      ]),
      close: () => undefined,
    };
  }

  const { clusterName, clusterEndpoint, clusterCaBundle, interruptionQueue } = options;
  if (!clusterName)
    throw new InputError(
      "--cluster-name",
      "it is needed on AWS.",
      "Give the EKS cluster's name, or use --provider simulated.",
    );
  if (options.catalog)
    throw new InputError(
      "--catalog",
      "on AWS, types and prices come from EC2.",
      "Use a NodeOverlay to change prices.",
    );
  const [{ connect }, { AwsProvider }] = await Promise.all([
    import("../cloud/aws/clients.ts"),
    import("../cloud/aws/provider.ts"),
  ]);
  const aws = await connect();
  // As toward the API server, a leader that was paused must do no harm on waking.
  aws.ec2.middlewareStack.add(
    (next) => (args) =>
      wiring.mayAct() ? next(args) : Promise.reject(new Error("no longer the leader")),
    { step: "deserialize" },
  );
  const settings = {
    ...options,
    clusterName,
    clusterEndpoint,
    clusterCaBundle:
      clusterCaBundle ??
      (clusterEndpoint && connection.ca
        ? Buffer.from(connection.ca).toString("base64")
        : undefined),
    interruptionQueue,
    vmMemoryOverhead: options.vmMemoryOverheadPercent,
    amiRefreshMs: options.amiRefreshInterval,
    subnetRefreshMs: options.subnetRefreshInterval,
    reservedCapacity: options.featureGates?.get("ReservedCapacity") ?? true,
  };
  return {
    cloud: new AwsProvider({
      settings,
      aws,
      builtIn: await builtInCatalog(),
      client,
      claims,
      classes,
      clock,
      log,
    }),
    routes: new Map(),
    close: aws.close,
  };
}
