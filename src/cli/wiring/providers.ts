/** The one place that picks a cloud. */
import type { Aws } from "../../cloud/aws/clients.ts";
import { writingOnlyIf } from "../../cloud/aws/leading.ts";
import { Clouds } from "../../cloud/clouds.ts";
import { builtInCatalog } from "../../cloud/ec2/built-in-catalog.ts";
import { EC2_KINDS, JoinerNodeClasses } from "../../cloud/ec2/class-kind.ts";
import { HyperpodNodeClasses } from "../../cloud/hyperpod/class-kind.ts";
import type { CloudProvider } from "../../cloud/provider.ts";
import { dcgmMetrics } from "../../cloud/simulated/dcgm.ts";
import type { ClusterState } from "../../controllers/state/cluster-state.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Connection } from "../../kube/kubeconfig.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import type { ClassKind } from "../../model/nodes/class-kind.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { InputError, UserError } from "../../runtime/errors.ts";
import type { Log } from "../../runtime/log.ts";
import type { Routes } from "../../server/probes.ts";
import type { RunOptions } from "../flags/run-flags.ts";
import type { Access } from "./cloud-access.ts";

export interface Wiring {
  readonly connection: Connection;
  readonly cluster: ClusterState;
  /** What the simulated cloud sells. */
  readonly catalog: Catalog;
  readonly client: KubeClient;
  /** Makes a client that is not held to the controller's rate limit. */
  readonly unlimitedClient: () => KubeClient;
  /** Asked before each request that could change something in the cloud. */
  readonly mayAct: () => boolean;
  readonly log: Log;
}

interface Opened {
  readonly cloud: CloudProvider;
  /** For the metrics port. */
  readonly routes: Routes;
  readonly access?: Access;
  readonly close: () => void;
}

const ec2KindsOf = ({ besideKarpenter }: RunOptions) =>
  besideKarpenter ? [JoinerNodeClasses] : EC2_KINDS;

export function servedKinds(options: RunOptions): ClassKind[] {
  return options.provider.flatMap((name): readonly ClassKind[] =>
    name === "hyperpod" ? [HyperpodNodeClasses] : ec2KindsOf(options),
  );
}

/** Each provider is imported on use, as the AWS SDK alone takes over 100 MB. */
export async function openProvider(options: RunOptions, wiring: Wiring): Promise<Opened> {
  if (options.provider.includes("simulated")) return openSimulated(options, wiring);
  const [hasEc2, hasHyperpod] = ["aws", "hyperpod"].map((each) => options.provider.includes(each));
  if (hasEc2 && !options.clusterName)
    throw new InputError(
      "--cluster-name",
      "it is needed on AWS.",
      "Give the EKS cluster's name, or use --provider simulated.",
    );
  if (hasHyperpod && !options.hyperpodCluster)
    throw new InputError(
      "--hyperpod-cluster",
      "it is needed on HyperPod.",
      "Give the HyperPod cluster's name or ARN.",
    );
  if (options.catalog)
    throw new InputError(
      "--catalog",
      "on AWS, types and prices come from AWS.",
      "Use a NodeOverlay to change prices.",
    );

  const aws = await (await import("../../cloud/aws/clients.ts")).connect();
  const byKind = new Map<string, CloudProvider>();
  const ec2 = hasEc2 ? await openEc2(options, wiring, aws) : undefined;
  if (ec2) for (const { kind } of ec2KindsOf(options)) byKind.set(kind, ec2);
  const hyperpod = hasHyperpod ? await openHyperpod(options, wiring, aws) : undefined;
  if (hyperpod) byKind.set(HyperpodNodeClasses.kind, hyperpod);
  const { isIdentityError, tryEc2 } = await import("../../cloud/aws/access.ts");
  const access = {
    // With both, a fault in HyperPod's rights must not keep EC2's pools waiting.
    check: () => (hyperpod && !hasEc2 ? hyperpod.check() : tryEc2(aws)),
    isRefusal: isIdentityError,
  };
  const cloud: CloudProvider = new Clouds(byKind);
  // Commitments are the account's, and belong to no kind of class.
  if (ec2) cloud.discoverCommitments = ec2.discoverCommitments.bind(ec2);
  return { cloud, routes: new Map(), access, close: aws.close };
}

async function openSimulated(
  options: RunOptions,
  { cluster, catalog, unlimitedClient, log }: Wiring,
): Promise<Opened> {
  const { SimulatedProvider } = await import("../../cloud/simulated/provider.ts");
  const { nodes, pods, daemonSets } = cluster;
  const own = {
    client: unlimitedClient(),
    catalog,
    served: ec2KindsOf(options),
    bootTimeMs: options.bootTime,
    kubelets: options.disableKubelets ? ("elsewhere" as const) : ("full" as const),
  };
  const dcgm = () => ({ ok: true, body: dcgmMetrics(nodes.all(), (name) => cluster.podsOn(name)) });
  return {
    cloud: new SimulatedProvider({ ...own, nodes, pods, daemonSets, clock, log }),
    routes: new Map([["/simulated/dcgm", dcgm]]),
    close: () => undefined,
  };
}

async function openEc2(
  options: RunOptions,
  { connection, cluster, client, mayAct, log }: Wiring,
  aws: Aws,
) {
  const { AwsProvider } = await import("../../cloud/aws/provider.ts");
  const { clusterName = "", clusterEndpoint, clusterCaBundle } = options;
  aws.ec2.middlewareStack.add(writingOnlyIf(mayAct), { step: "deserialize" });
  const ownBundle =
    clusterEndpoint && connection.ca ? Buffer.from(connection.ca).toString("base64") : undefined;
  const settings = {
    ...options,
    clusterName,
    clusterCaBundle: clusterCaBundle ?? ownBundle,
    vmMemoryOverhead: options.vmMemoryOverheadPercent,
    amiRefreshMs: options.amiRefreshInterval,
    subnetRefreshMs: options.subnetRefreshInterval,
    reservedCapacity: options.featureGates?.get("ReservedCapacity") ?? true,
  };

  return new AwsProvider({
    settings,
    aws,
    builtIn: await builtInCatalog(),
    client,
    clusterUid: () => cluster.namespaces.get("kube-system")?.metadata.uid,
    claims: cluster.claims,
    daemonSets: cluster.daemonSets,
    classes: { all: () => ec2KindsOf(options).flatMap((kind) => cluster.classesOf(kind).all()) },
    clock,
    log,
  });
}

async function openHyperpod(options: RunOptions, { cluster, mayAct, log }: Wiring, aws: Aws) {
  const [{ connectSageMaker }, { HyperpodProvider }] = await Promise.all([
    import("../../cloud/hyperpod/cluster.ts"),
    import("../../cloud/hyperpod/provider.ts"),
  ]);
  const [{ nodes, claims, pools }, classes] = [cluster, cluster.classesOf(HyperpodNodeClasses)];
  const sagemaker = connectSageMaker(aws);
  const provider = new HyperpodProvider({
    aws,
    sagemaker,
    clusterName: options.hyperpodCluster!,
    // Within the claim's own time, so that only the group is given up, and not the pool.
    deliveryTimeoutMs: 0.8 * options.launchTimeout,
    builtIn: await builtInCatalog(),
    hasPricing: !options.isolatedVpc && !aws.region.startsWith("us-gov"),
    onServing: () => [classes, pools, claims].forEach((store) => store.retell()),
    nodes,
    claims,
    classes,
    clock,
    log,
  });
  // Anything else can pass, and must not keep EC2's pools waiting.
  await provider.check().catch((error: unknown) => {
    if (error instanceof UserError) throw error;
  });
  sagemaker.middlewareStack.add(writingOnlyIf(mayAct), { step: "deserialize" });
  return provider;
}
