import { isTrue } from "../api/conditions.ts";
import { EventRecorder } from "../kube/events.ts";
import { inTurns } from "../runtime/async.ts";
import { handover } from "./beside/handover.ts";
import { capacityBuffers } from "./capacity/buffers.ts";
import { placement } from "./capacity/placement.ts";
import { provisioner } from "./capacity/provisioner.ts";
import { provisioningRequests } from "./capacity/requests.ts";
import { warmPoolKeeper } from "./capacity/warm-pools/warm-pools.ts";
import { Brake } from "./claims/brake.ts";
import { ClaimWriter } from "./claims/claim-writer.ts";
import { LaunchHistory } from "./claims/launch-history.ts";
import { PoolBackoff } from "./claims/pool-backoff.ts";
import { commitmentStatus } from "./commitments/commitment-status.ts";
import type { Context, Controller } from "./context.ts";
import { disruption } from "./disruption/disruption.ts";
import { marks } from "./disruption/marks.ts";
import { MoveBoard } from "./disruption/move/move-board.ts";
import { respread } from "./disruption/respread.ts";
import { rollouts } from "./disruption/rollouts.ts";
import { idleGpus } from "./gpu/idle-gpus.ts";
import { gpuSetupWatch } from "./gpu/setup-watch.ts";
import { aging } from "./nodeclaim/aging.ts";
import { garbageCollection } from "./nodeclaim/garbage-collection/garbage-collection.ts";
import { onInterruption } from "./nodeclaim/interruption.ts";
import { lifecycle } from "./nodeclaim/lifecycle/lifecycle.ts";
import { terminationHandlerWatch } from "./nodeclaim/termination-handler.ts";
import { surges } from "./nodeclaim/termination/surge.ts";
import { demandHistory } from "./nodepool/demand.ts";
import { nodeClassStatus } from "./nodepool/node-class.ts";
import { overlayStatus } from "./nodepool/overlay-status.ts";
import { poolStatus } from "./nodepool/pool-status.ts";
import { stamps } from "./nodepool/stamps.ts";
import { staticPools } from "./nodepool/static-pools.ts";
import { Catalogs } from "./planning/catalogs.ts";
import { Gpus } from "./planning/gpus.ts";
import { liveView } from "./planning/live-view.ts";
import { Nominations } from "./planning/nominations.ts";
import type { Planner } from "./planning/planner-thread.ts";
import { Backoff } from "./state/backoff.ts";
import { Evictions } from "./state/evictions.ts";
import { Journal } from "./state/journal.ts";
import { PodEvents } from "./state/pod-events.ts";
import { steering } from "./steering/steering.ts";

type Given = Pick<
  Context,
  "settings" | "cluster" | "client" | "cloud" | "metrics" | "nameSuffix" | "clock" | "log"
>;

/** Two, so that a long search for savings never keeps a pending pod waiting. */
export interface Planners {
  readonly provisioning: Planner;
  readonly disruption: Planner;
}

/** The cluster state must be synced. */
export function createContext(given: Given): Context {
  const { cluster, client, cloud, clock } = given;
  const gpus = new Gpus(cluster, client);
  // Users' alerts select Events by this name.
  const events = new EventRecorder("karpenter", given);
  const [board, evictions] = [new MoveBoard(), new Evictions(cluster, clock)];
  const history = new LaunchHistory(clock);
  const [catalogs, journal] = [new Catalogs(cloud, cluster, gpus, history), new Journal()];
  cluster.claims.onNews((previous, next) => {
    if (next === undefined) journal.gone(previous!.metadata.name);
    else if (isTrue(next, "Initialized")) journal.started(next.metadata.name);
  });
  const shared = {
    ...given,
    gpus,
    journal,
    catalogs,
    history,
    podEvents: new PodEvents(),
    claims: new ClaimWriter({ ...given, catalogs, journal, events }),
    board,
    nominations: new Nominations(cluster, board, clock),
    evictions,
    poolBackoff: new PoolBackoff(cluster, clock),
    podFailures: new Backoff(clock, 10 * 60_000, 6 * 60 * 60_000),
    events,
    brake: new Brake({ ...given, events }),
  };
  return { ...shared, live: liveView(shared) };
}

/** Runs every controller, and the `extra` ones of a provider, until `signal` aborts. */
export async function runControllers(
  context: Context,
  planners: Planners,
  signal: AbortSignal,
  extra: readonly Controller[] = [],
): Promise<void> {
  const { cloud, cluster, settings, clock } = context;
  await Promise.all([context.live.warmUp(), cloud.prepare?.()]);
  const placer = placement(context);
  const controllers = [
    { run: (stop: AbortSignal) => cloud.run(stop, onInterruption(context)) },
    terminationHandlerWatch(context),
    ...Array.from(cluster.classes.keys(), (kind) => nodeClassStatus(context, kind)),
    poolStatus(context),
    // Two writers of one status would never agree.
    ...(settings.besideKarpenter ? [] : [overlayStatus(context)]),
    commitmentStatus(context),
    gpuSetupWatch(context),
    provisioner(context, planners.provisioning),
    lifecycle(context),
    placer,
    aging(context),
    ...stamps(context),
    disruption(context, planners.disruption),
    marks(context),
    handover(context),
    rollouts(context),
    respread(context),
    demandHistory(context),
    steering(context),
    surges(context),
    ...(settings.staticCapacity ? [staticPools(context)] : []),
    warmPoolKeeper(context),
    capacityBuffers(context, planners.disruption),
    provisioningRequests(context, planners.disruption),
    ...(settings.idleGpus ? [idleGpus(context, settings.idleGpus)] : []),
    ...extra,
    garbageCollection(context),
  ];
  const running: Promise<void>[] = [];
  await inTurns(controllers, clock, (controller) => running.push(controller.run(signal)));
  await Promise.all(running);
  // A registration that was under way may have closed one more.
  await placer.openAll();
}
