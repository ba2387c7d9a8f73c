/** The cache and what the controllers have in memory, as the model takes them. */
import { liveCluster, study, warmUp, type Own } from "./live-cluster.ts";
import { circumstances, liveFleet, type FleetPorts } from "./live-fleet.ts";

export type LiveView = ReturnType<typeof liveView>;

export function liveView(ports: FleetPorts) {
  return {
    cluster: <T extends Own>(own: T) => liveCluster(ports, own),
    fleet: () => liveFleet(ports),
    circumstances: () => circumstances(ports),
    warmUp: () => warmUp(ports),
    study: () => study(ports),
  };
}
