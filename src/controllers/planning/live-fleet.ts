import { conditionOf } from "../../api/conditions.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { getOrCreate } from "../../model/collections.ts";
import { PAUSE_NAMESPACE, type Circumstances } from "../../model/disruption/blockers.ts";
import { fleetBuilder } from "../../model/disruption/build-fleet.ts";
import { crowdedOut } from "../../model/pods/daemon-room.ts";
import { inTurns } from "../../runtime/async.ts";
import { isOurs } from "../claims/ownership.ts";
import type { PoolBackoff } from "../claims/pool-backoff.ts";
import type { Backoff } from "../state/backoff.ts";
import type { Evictions } from "../state/evictions.ts";
import type { PodEvents } from "../state/pod-events.ts";
import { liveCluster, type ClusterPorts } from "./live-cluster.ts";
import { BUFFERS, type Nominations } from "./nominations.ts";

export interface FleetPorts extends ClusterPorts {
  readonly nominations: Nominations;
  readonly evictions: Evictions;
  readonly poolBackoff: PoolBackoff;
  readonly podFailures: Backoff;
  readonly podEvents: PodEvents;
}

export function circumstances(ports: FleetPorts): Circumstances {
  const { cluster, nominations, evictions, poolBackoff, podFailures, podEvents, clock } = ports;
  const [backoffOf, isWanted] = [poolBackoff.judge(), nominations.wanted()];
  const hasPodFailures = podFailures.active().size > 0;
  const halts = new Map<NodePool, string>();
  let isDestination: ((host: string) => boolean) | undefined;
  return {
    nowMs: clock.nowMs(),
    classKinds: cluster.classKinds,
    podBudgets: cluster.podBudgets(),
    impliedBudgets: evictions.budgets(),
    pauseNamespace: cluster.namespaces.get(PAUSE_NAMESPACE),
    impairedZones: ports.cloud.impairedZones?.(),
    isWanted: ({ claim }) => isWanted(claim?.metadata.name ?? ""),
    awaitsMovedPods: ({ claim }) =>
      (isDestination ??= nominations.isDestination())(claim?.metadata.name ?? ""),
    lastPodEventMs: ({ metadata }) => podEvents.lastOn(metadata.name),
    haltedBy: (pool) => getOrCreate(halts, pool, () => evictions.haltedBy(pool) ?? "") || undefined,
    backoff({ claim, pool, pods }, reason) {
      const [ofPod] = (hasPodFailures ? pods : []).flatMap(({ metadata: { uid, name } }) => {
        const failure = podFailures.of(uid);
        return failure
          ? { ...failure, cause: `pod ${name} could not be moved: ${failure.cause}` }
          : [];
      });
      const backoff = ofPod ?? backoffOf(claim?.metadata.name ?? "", pool, reason);
      return backoff && { code: "BackingOff", ...backoff };
    },
  };
}

export async function liveFleet(ports: FleetPorts) {
  const { cluster, cloud, nominations, settings, clock } = ports;
  await clock.ownTurn();
  const live = liveCluster(ports, {
    podClaims: cluster.podClaims(),
    arrangements: nominations.forSearch(),
  });
  const builder = fleetBuilder(live, {
    ...circumstances(ports),
    policy: settings.disruption,
    spare: nominations.standbyOf(BUFFERS),
    manages: ({ claim }) => claim !== undefined && isOurs(cloud, claim),
    driftOf: (claim) => conditionOf(claim, "Drifted")?.reason,
    crowdedOut(node, pods) {
      const waiting = cluster.daemonPodsAwaiting(node.metadata.name);
      return waiting.length > 0 ? crowdedOut(node, pods, waiting) : undefined;
    },
  });
  await inTurns(live.members, clock, builder.add);
  await clock.ownTurn();
  const snapshot = builder.snapshot();
  await clock.ownTurn();
  return { snapshot, fleet: builder.fleet() };
}
