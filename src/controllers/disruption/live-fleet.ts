import { conditionOf } from "../../api/conditions.ts";
import { fleetBuilder } from "../../model/build-fleet.ts";
import { crowdedOut } from "../../model/daemon-room.ts";
import { wantsSurge } from "../../model/eviction.ts";
import { PAUSE_NAMESPACE, type Circumstances } from "../../model/holds.ts";
import { inTurns } from "../../runtime/async.ts";
import { isOurs, type Context } from "../context.ts";
import { liveCluster } from "../state/live-cluster.ts";
import { BUFFERS } from "../state/standby-board.ts";

export function circumstances({
  cluster,
  board,
  standby,
  setbacks,
  surgeFailures,
  wantedUntilMs,
  podEventAtMs,
  clock,
}: Context): Circumstances {
  const setbackOf = setbacks.judge();
  let destinations: Set<string> | undefined;
  const hasSurgeFailures = surgeFailures.active().size > 0;
  const isBooked = standby.holding();
  return {
    nowMs: clock.nowMs(),
    podBudgets: cluster.podBudgets(),
    pauseNamespace: cluster.namespaces.get(PAUSE_NAMESPACE),
    isWanted: ({ claim }) =>
      isBooked(claim?.metadata.name ?? "") ||
      clock.monotonicMs() < (wantedUntilMs.get(claim?.metadata.name ?? "") ?? -Infinity),
    awaitsMovedPods: ({ claim }) =>
      (destinations ??= board.destinations()).has(claim?.metadata.name ?? ""),
    lastPodEventMs: ({ metadata }) => podEventAtMs.get(metadata.name),
    backoff({ claim, pool, pods }, reason) {
      const [ofPod] = (hasSurgeFailures ? pods.filter(wantsSurge) : []).flatMap(
        ({ metadata: { uid, name } }) => {
          const failure = surgeFailures.of(uid);
          return failure
            ? { ...failure, cause: `pod ${name} could not be moved: ${failure.cause}` }
            : [];
        },
      );
      const setback = ofPod ?? setbackOf(claim?.metadata.name ?? "", pool, reason);
      return setback && { code: "BackingOff", ...setback };
    },
  };
}

export async function liveFleet(context: Context) {
  const { cluster, cloud, board, standby, settings, clock } = context;
  await clock.ownTurn();
  const [{ leaving, taken }, spare = []] = [board.planned(), standby.of(BUFFERS)];
  // Pods that move while the fleet is being built must not count twice.
  const pods = new Map(
    cluster.nodes.all().map(({ metadata: { name } }) => [name, cluster.podsOn(name)]),
  );
  const { members, add, finish } = fleetBuilder(
    liveCluster(context, {
      podsOn: (name: string) => pods.get(name) ?? [],
      storage: cluster.storage([]),
      arrangements: { leaving, taken: [...taken, ...spare] },
    }),
    {
      ...circumstances(context),
      policy: settings.disruption,
      spare,
      manages: ({ claim }) => claim !== undefined && isOurs(cloud, claim),
      driftOf: (claim) => conditionOf(claim, "Drifted")?.reason,
      crowdedOut(node) {
        const { name } = node.metadata;
        const waiting = cluster.daemonPodsAwaiting(name);
        return waiting.length > 0 ? crowdedOut(node, cluster.podsOn(name), waiting) : undefined;
      },
      reluctanceOn: board.reluctance(),
    },
  );
  await inTurns(members, clock, add);
  await clock.ownTurn();
  return finish();
}
