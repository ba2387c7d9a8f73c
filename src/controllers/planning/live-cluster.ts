import type { NodePool } from "../../api/node-pool.ts";
import type { CloudProvider } from "../../cloud/provider.ts";
import type { Cluster } from "../../model/build-snapshot.ts";
import { getOrCreate, memo } from "../../model/collections.ts";
import { trendOf } from "../../model/demand/trend.ts";
import { hostAsItIs } from "../../model/nodes/hosts.ts";
import { charge, poolNameOf, type Member } from "../../model/nodes/pools.ts";
import type { Host } from "../../model/snapshot.ts";
import { studyHost } from "../../planner/index.ts";
import { inTurns } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { LaunchHistory } from "../claims/launch-history.ts";
import { poolVerdicts } from "../nodepool/conditions.ts";
import type { Settings } from "../settings.ts";
import type { ClusterState } from "../state/cluster-state.ts";
import type { Catalogs } from "./catalogs.ts";

export interface ClusterPorts {
  readonly settings: Settings;
  readonly cluster: ClusterState;
  readonly cloud: CloudProvider;
  readonly catalogs: Catalogs;
  readonly history: LaunchHistory;
  readonly clock: Clock;
}

/** What differs between one use of the cluster and the next. */
export type Own = Pick<Cluster, "podClaims" | "arrangements"> & Partial<Cluster>;

const warmed = memo<object, { isDone: boolean }>();

/** Works out every host and its price ahead of their first use, which would otherwise hold up a large cluster's event loop. */
export async function warmUp(ports: ClusterPorts): Promise<void> {
  const { cluster, catalogs } = ports;
  const byPool = catalogs.overlaid().catalogs;
  const state = warmed(cluster, [cluster.daemons(), byPool], () => ({ isDone: false }));
  if (state.isDone) return;
  await eachHost(ports, (_, member) => charge(member, byPool.get(poolNameOf(member) ?? "") ?? []));
  state.isDone = true;
}

const studies = new WeakMap<ClusterState, Promise<void>>();

/** The same before a look for room on every node. It resolves in a turn of the event loop that is the caller's own. */
export async function study(ports: ClusterPorts): Promise<void> {
  await getOrCreate(studies, ports.cluster, () => eachHost(ports, studyHost));
  await ports.clock.ownTurn();
}

/** A few at a time. The hosts are remembered until they change. */
function eachHost(
  { cluster, clock }: Pick<ClusterPorts, "cluster" | "clock">,
  visit: (host: Host, member: Member) => void,
): Promise<void> {
  const { classKinds } = cluster;
  const [daemons, podClaims] = [cluster.daemons(), cluster.podClaims()];
  return inTurns(cluster.members(), clock, (member) => {
    if (member.node) visit(hostAsItIs({ ...member, daemons, classKinds, podClaims }), member);
  });
}

/** The cache as the model takes it. */
export function liveCluster<T extends Own>(ports: ClusterPorts, own: T) {
  const { cluster, cloud, catalogs, history, settings, clock } = ports;
  const whyUnusable = (pool: NodePool) => {
    if (cluster.pools.unreadable.has(pool.metadata.name))
      return "its latest version cannot be read";
    if (pool.spec.replicas !== undefined && !settings.staticCapacity)
      return "the feature gate StaticCapacity is off";
    const verdicts = Object.values(poolVerdicts(pool, cluster));
    return verdicts.find((verdict) => verdict !== true)?.message;
  };
  // kube-scheduler strands pods of a plan that counts on binding. Only pending pods put that to the test.
  const mayBind =
    history.binding() === "allowed" || (history.binding() === "untested" && "pending" in own);
  return {
    nodePools: cluster.pools
      .all()
      .filter(({ spec }) => cloud.serves(spec.template.spec.nodeClassRef)),
    classKinds: cluster.classKinds,
    members: cluster.members(),
    daemons: cluster.daemons(),
    namespaces: cluster.namespaceLabels(),
    catalogs: catalogs.overlaid().catalogs,
    forecast: catalogs.forecast(),
    devices: cluster.devices.inventory(),
    commitments: catalogs.commitments(clock.nowMs()),
    csiNodes: cluster.csiNodes.all(),
    soldOut: history.soldOut(),
    whyUnusable,
    backingOff: ({ metadata }: NodePool) => history.backingOff(metadata.name),
    trendOf: (pool: NodePool) => trendOf(pool, clock.nowMs()),
    suppliesOf({ spec }: NodePool) {
      const nodeClass = cluster.classOf(spec.template.spec.nodeClassRef);
      return nodeClass && cloud.suppliesOf?.(nodeClass);
    },
    policy: mayBind ? settings.policy : { ...settings.policy, binding: false },
    nowMs: clock.nowMs(),
    initializationTimeoutMs: settings.initializationTimeoutMs,
    ...own,
  };
}
