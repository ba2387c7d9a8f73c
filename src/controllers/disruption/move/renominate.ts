import { isDeleting, keyOf } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { ZONE } from "../../../api/names.ts";
import { buildHosts, podSetsOf } from "../../../model/build-snapshot.ts";
import { groupBy } from "../../../model/collections.ts";
import { isEvictee } from "../../../model/disruption/eviction.ts";
import { isForSaving } from "../../../model/disruption/fleet.ts";
import type { Turn } from "../../../model/disruption/implied-budget.ts";
import { arranged, hostId } from "../../../model/nodes/nominations.ts";
import { renominate } from "../../../planner/index.ts";
import type { PortsOf } from "../../context.ts";
import type { ActiveMove } from "./move-board.ts";

type Ports = PortsOf<"live" | "board" | "nominations" | "evictions">;

/**
 * kube-scheduler places moved pods as it sees fit, so the room for those that are left is found
 * again before each eviction. Gives the id of each pod's host, by its key. A pod with no room has `undefined`.
 */
export function renominateMove(
  ports: Ports,
  move: ActiveMove,
  pods: readonly Pod[],
  turns: readonly Turn[],
): ReadonlyMap<string, string | undefined> {
  const { cluster, board, nominations, evictions } = ports;
  const actionOf = new Map(turns.map(({ pod, action }) => [pod, action]));
  const waits = (pod: Pod) => Number((actionOf.get(pod) ?? "wait") === "wait");
  const evictees = pods
    .filter((pod) => isEvictee(pod) && !isDeleting(pod) && !evictions.isGoing(pod))
    .toSorted((a, b) => waits(a) - waits(b));
  if (!move.nominatesPods || evictees.length === 0) return new Map();

  const podClaims = cluster.podClaims();
  const { setAside = [], ...arrangements } = nominations.forMove(move);
  const live = ports.live.cluster({
    podClaims,
    pending: podSetsOf(evictees, podClaims),
    // A pod that is surged is still there when its successor is placed.
    departing: new Set(evictees.filter((pod) => actionOf.get(pod) !== "surge")),
    arrangements,
  });
  const [hosts, planned] = [buildHosts(live), nominations.nominationsOf(move)];

  // While its nominations are as planned, what other moves nominate on other hosts makes no difference.
  const own = new Set(planned.map(({ host }) => host));
  const nearby = setAside.filter(({ host }) => own.has(host));
  let found = renominate({ ...live, hosts: arranged(hosts, { setAside: nearby }) }, planned, []);
  if (!found.isComplete) {
    const all = arranged(hosts, { setAside });
    // No saving justifies sending a pod to a node that it must soon leave again.
    const spare = all.filter((host) => {
      const mark = board.markOf(hostId(host));
      const isKept = mark === undefined || (mark === "soon" && !isForSaving(move.reason));
      return host.state === "running" && isKept;
    });
    found = renominate({ ...live, hosts: all }, planned, spare);
  }
  nominations.nominate(move, found.nominations);
  const chosen = new Set(found.nominations.map(({ host }) => host));
  const zones = new Map(
    hosts
      .filter((host) => chosen.has(hostId(host)))
      .map((host) => [hostId(host), host.labels[ZONE]]),
  );
  const zoneOf = ({ spec }: Pod) => cluster.nodes.get(spec.nodeName ?? "")?.metadata.labels?.[ZONE];
  const left = groupBy(
    found.nominations.map((nomination) => ({ ...nomination })),
    ({ podClass }) => podClass.key,
  );
  const hostOf = new Map<string, string | undefined>();
  // A pod keeps its zone if it can, as a spread may allow it no other while its siblings have yet to move.
  for (const keepsZone of [true, false]) {
    for (const pod of evictees.filter((each) => hostOf.get(keyOf(each)) === undefined)) {
      const nomination = left
        .get(podClaims.podClassOf(pod).key)
        ?.find(({ host, count }) => count > 0 && (!keepsZone || zones.get(host) === zoneOf(pod)));
      if (nomination) nomination.count--;
      hostOf.set(keyOf(pod), nomination?.host);
    }
  }
  return hostOf;
}
