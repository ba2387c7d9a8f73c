import { EventRecorder } from "../kube/events.ts";
import type { Context } from "./context.ts";
import { Emptiness } from "./emptiness/emptiness.ts";
import { garbageCollection } from "./garbage-collection/garbage-collection.ts";
import { lifecycle } from "./lifecycle/lifecycle.ts";
import { nodeClassStatus } from "./node-class/node-class.ts";
import { overlayStatus } from "./overlay-status/overlay-status.ts";
import { Placement } from "./placement/placement.ts";
import { poolStatus } from "./pool-status/pool-status.ts";
import type { Planner } from "./provisioning/planner-thread.ts";
import { Provisioner } from "./provisioning/provisioner.ts";
import { Catalogs } from "./state/catalogs.ts";
import { LaunchHistory } from "./state/launch-history.ts";

export interface Ports extends Omit<Context, "catalogs" | "history" | "wantedUntilMs" | "events"> {
  readonly planner: Planner;
  /** A few random characters to end a new claim's name. */
  readonly nameSuffix: () => string;
}

/** Runs every controller until `signal` aborts. The cluster state must be synced. */
export async function runControllers(ports: Ports, signal: AbortSignal): Promise<void> {
  const context: Context = {
    ...ports,
    catalogs: new Catalogs(ports.cloud, ports.cluster),
    history: new LaunchHistory(ports.clock),
    wantedUntilMs: new Map(),
    // Users' alerts select Events by this name.
    events: new EventRecorder("karpenter", ports),
  };
  const placement = new Placement(context);
  const controllers = [
    ports.cloud,
    nodeClassStatus(context),
    poolStatus(context),
    overlayStatus(context),
    new Provisioner(context, ports.planner, ports.nameSuffix),
    lifecycle(context),
    placement,
    new Emptiness(context),
    garbageCollection(context),
  ];
  await Promise.all(controllers.map((controller) => controller.run(signal)));
  // A registration that was under way may have closed one more.
  await placement.openAll();
}
