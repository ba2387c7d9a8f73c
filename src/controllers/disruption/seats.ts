import type { Pod } from "../../api/pod.ts";
import { buildHosts, classesOfPods } from "../../model/build-snapshot.ts";
import { isEvictee } from "../../model/eviction.ts";
import { arranged, hostId } from "../../model/seats.ts";
import type { Host } from "../../model/snapshot.ts";
import { reseat } from "../../planner/disruption/reseat.ts";
import type { Context } from "../context.ts";
import { liveCluster } from "../state/live-cluster.ts";
import type { ActiveMove, Source } from "../state/move-board.ts";
import { objectsOf, type Verdict } from "./check.ts";

export interface Seated {
  readonly move: ActiveMove;
  readonly evictees: readonly Pod[];
  /** The hosts on which kube-scheduler could put one of them. */
  rivals(): readonly Host[];
  readonly verdict: Verdict;
}

/** Checks the move's seats against the cluster, and replaces them with ones that hold. */
export function reseatMove(
  context: Context,
  move: ActiveMove,
  livePods: ReadonlyMap<Source, readonly Pod[]> = new Map(),
): Seated {
  const { cluster, board } = context;
  const evictees = move.sources.flatMap((source) => {
    const node = objectsOf(context, source)?.node;
    return (livePods.get(source) ?? cluster.podsOn(node?.metadata.name ?? "")).filter(isEvictee);
  });
  if (!move.seatsPods || evictees.length === 0) {
    move.seats = [];
    return { move, evictees: [], rivals: () => [], verdict: { kind: "go" } };
  }
  const storage = cluster.storage([]);
  const { setAside = [], ...arrangements } = board.arrangementsFor(move);
  const pending = classesOfPods(evictees, storage);
  const live = liveCluster(context, {
    storage,
    pending,
    departing: new Set(evictees),
    arrangements,
  });
  const hosts = buildHosts(live);

  // Most moves find their seats as planned, and then what other moves hold on other hosts makes no difference.
  const own = new Set(move.seats.map(({ host }) => host));
  const nearby = setAside.filter(({ host }) => own.has(host));
  let found = reseat({ ...live, hosts: arranged(hosts, { setAside: nearby }) }, move.seats, []);
  // A spread can allow a seat only once an earlier move has evened it out. Taking another could upset that move.
  const mustKeepSeats = found.stranded !== undefined && board.follows(move);
  if (found.stranded !== undefined && !mustKeepSeats) {
    const [all, { leaving }] = [arranged(hosts, { setAside }), board.planned()];
    const spare = all.filter((host) => host.state === "running" && !leaving.has(hostId(host)));
    found = reseat({ ...live, hosts: all }, move.seats, spare);
  }
  const { seats, rivals, stranded } = found;
  if (stranded === undefined) move.seats = seats;
  const verdict: Verdict = !stranded
    ? { kind: "go" }
    : mustKeepSeats
      ? { kind: "wait" }
      : { kind: "callOff", cause: `there is no longer room for pod ${stranded}` };
  return { move, evictees, rivals, verdict };
}
