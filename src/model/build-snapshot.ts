import { isTrue } from "../api/conditions.ts";
import { keyOf } from "../api/kinds.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import type { CsiNode } from "../api/kubernetes/storage.ts";
import { INSTANCE_TYPE, NODE_POOL } from "../api/names.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { NodePool } from "../api/node-pool.ts";
import { offeringLabels, typeNamed, type Catalog } from "./catalog/catalog.ts";
import type { Supply } from "./catalog/supply.ts";
import { getOrCreate, groupBy, memo } from "./collections.ts";
import type { Resolved } from "./commitments/resolve.ts";
import { committedFor } from "./commitments/committed.ts";
import { usagesOf } from "./commitments/usage.ts";
import type { Trend } from "./demand/trend.ts";
import type { Inventory } from "./devices/inventory.ts";
import { deviceRoom, type MachineHost } from "./devices/room.ts";
import type { GpuForecast } from "./gpu/forecast.ts";
import { AttachLimits, isAttachResource } from "./nodes/attach-limits.ts";
import { planOf } from "./nodes/claim-plan.ts";
import type { ClassKind } from "./nodes/class-kind.ts";
import { hostAsExpected, hostAsItIs, isSettled, type Expectation } from "./nodes/hosts.ts";
import type { MemberWithPods } from "./nodes/members.ts";
import { arranged, type Arrangements } from "./nodes/nominations.ts";
import { isLeaving, mixOf, poolNameOf, toPool, usageOf } from "./nodes/pools.ts";
import type { PodClass } from "./pods/pod-class.ts";
import type { PodClaims } from "./pods/pod-claims.ts";
import type { Host, PodSet, Policy, Snapshot } from "./snapshot.ts";

/** A cluster's resources, whether they came from watches or from files. */
export interface Cluster
  extends
    Pick<Snapshot, "catalogs" | "soldOut" | "daemons" | "pending" | "namespaces">,
    Expectation {
  readonly policy: Policy;
  readonly classKinds: readonly ClassKind[];
  readonly nodePools: readonly NodePool[];
  readonly members: readonly MemberWithPods[];
  readonly podClaims: PodClaims;
  readonly forecast: GpuForecast;
  readonly devices: Inventory;
  readonly csiNodes: readonly CsiNode[];
  readonly commitments: Resolved;
  /** Those of the pending pods that still have a node. */
  readonly departing?: ReadonlySet<Pod>;
  readonly arrangements?: Arrangements;
  whyUnusable(pool: NodePool): string | undefined;
  backingOff(pool: NodePool): ReadonlySet<string>;
  trendOf(pool: NodePool): Trend | undefined;
  suppliesOf?(pool: NodePool): readonly Supply[] | undefined;
}

/** `catalogs` is by pool name. `placed` are the pod classes whose volumes and devices need room. */
export function buildSnapshot(cluster: Cluster, placed = podClassesOf(cluster)): Snapshot {
  const { members, soldOut, daemons, pending, namespaces, policy, arrangements } = cluster;
  const attachLimits = attachLimitsFor(cluster, placed);
  const given = hostsOf(cluster, attachLimits);
  const ofDevices = deviceRoom(placed, given, cluster);
  const usage = usageOf(members, cluster.catalogs);

  const remaining = members.filter(
    (each) => !isLeaving(each) && !arrangements?.leaving?.has(each.claim?.metadata.name ?? ""),
  );
  const byPool = groupBy(remaining, poolNameOf);
  const active = policy.ignoresCommitments ? [] : cluster.commitments.active;

  // Pools that share a catalog share its entry, so that it is sent and indexed once.
  const names = new Map<Catalog, string>();
  const pools = cluster.nodePools.map((pool) => {
    const { name } = pool.metadata;
    return toPool(pool, {
      catalog: getOrCreate(names, (ofDevices ?? cluster).catalogs.get(name) ?? [], () => name),
      unusable: cluster.whyUnusable(pool),
      usage: usage.byPool.get(name) ?? {},
      backingOff: cluster.backingOff(pool),
      trend: cluster.trendOf(pool),
      supplies: cluster.suppliesOf?.(pool),
      mix: mixOf(byPool.get(name) ?? []),
    });
  });
  const catalogs = new Map(
    Array.from(names, ([catalog, name]) => [name, attachLimits.addTo(catalog)]),
  );

  return {
    pools,
    catalogs,
    soldOut,
    daemons,
    hosts: withArrangements(ofDevices?.hosts ?? given.map(({ host }) => host), cluster),
    pending,
    // What leaving nodes have of a commitment is there for the pods that they give up.
    committed:
      active.length > 0
        ? committedFor(active, usagesOf(remaining, cluster.catalogs, arrangements?.launches))
        : undefined,
    deviceShares: ofDevices?.deviceShares,
    namespaces,
    ...policy,
    clusterUsage: usage.cluster,
  };
}

/** Only the snapshot's hosts. */
export function buildHosts(cluster: Cluster): Host[] {
  const placed = podClassesOf(cluster);
  const given = hostsOf(cluster, attachLimitsFor(cluster, placed));
  return withArrangements(
    deviceRoom(placed, given, cluster)?.hosts ?? given.map(({ host }) => host),
    cluster,
  );
}

const podClassesOf = ({ pending }: Cluster) => pending.map(({ podClass }) => podClass);

function withArrangements(hosts: Host[], { arrangements }: Cluster): Host[] {
  return arrangements ? arranged(hosts, arrangements) : hosts;
}

function attachLimitsFor(cluster: Cluster, placed: readonly PodClass[]): AttachLimits {
  const attached: string[] = [];
  for (const { requests, sharedVolumes } of placed) {
    for (const name in requests) if (isAttachResource(name)) attached.push(name);
    for (const { resource } of sharedVolumes) attached.push(resource);
  }
  return new AttachLimits(attached, cluster);
}

/** Few nodes change between two looks at all of them. */
const settledHosts = memo<GpuForecast, WeakMap<MemberWithPods, MachineHost>>(2);

function hostsOf(cluster: Cluster, attachLimits: AttachLimits): MachineHost[] {
  const { members, daemons, podClaims, forecast, departing = [], nowMs } = cluster;
  if (attachLimits.areNeeded) return members.map((each) => hostOf(each, cluster, attachLimits));
  const known = settledHosts(forecast, [daemons, podClaims], () => new WeakMap());
  const losing = new Set(Array.from(departing, ({ spec }) => spec.nodeName));
  return members.map((member) => {
    const earlier = known.get(member);
    if (earlier && !losing.has(earlier.host.name)) return earlier;
    const own = hostOf(member, cluster);
    if (isSettled(member, nowMs) && !losing.has(own.host.name)) known.set(member, own);
    return own;
  });
}

const equipped = memo<Host, Host>(2);

function hostOf(
  { claim, node, pods }: MemberWithPods,
  cluster: Cluster,
  attachLimits?: AttachLimits,
): MachineHost {
  const { daemons, classKinds, podClaims, departing, forecast } = cluster;
  const parts = { claim, node, pods, daemons, classKinds, podClaims, departing };
  const machine =
    claim && !isTrue(claim, "Initialized") ? machineOf(claim, cluster.catalogs) : undefined;
  const planned = claim?.status?.providerID ? undefined : machine;
  const host = claim ? hostAsExpected(parts, claim, cluster, planned) : hostAsItIs(parts);
  const limits = attachLimits?.onNode(host.name, machine?.type);
  const own = equipped(host, [forecast, limits && JSON.stringify(limits)], () => {
    const rations = forecast.rationsOn(host.labels);
    if (Object.keys({ ...rations, ...limits }).length === 0) return host;
    return {
      ...host,
      labels: { ...host.labels, ...rations },
      allocatable: { ...host.allocatable, ...limits },
    };
  });
  return { host: own, machine };
}

function machineOf(claim: NodeClaim, catalogs: ReadonlyMap<string, Catalog>) {
  const { labels = {} } = claim.metadata;
  const { [NODE_POOL]: pool = "", [INSTANCE_TYPE]: launched } = labels;
  const offering = planOf(claim)?.offering;
  const type = typeNamed(catalogs.get(pool) ?? [], launched ?? offering?.instanceType, labels);
  return (
    type && {
      type,
      pool,
      labels: offering ? offeringLabels(type, offering) : {},
      allocatable: type.allocatable,
    }
  );
}

export function podSetsOf(pods: Iterable<Pod>, podClaims: PodClaims): PodSet[] {
  const byClass = groupBy(pods, (pod) => podClaims.podClassOf(pod).key);
  return Array.from(byClass.values(), (own) => ({
    podClass: podClaims.podClassOf(own[0]!),
    pods: own.map(keyOf),
  }));
}

export function mergePodSets(podSets: Iterable<PodSet>): PodSet[] {
  return Array.from(groupBy(podSets, ({ podClass }) => podClass.key).values(), (own) => ({
    podClass: own[0]!.podClass,
    pods: own.length === 1 ? own[0]!.pods : own.flatMap(({ pods }) => pods),
  }));
}
