/** Room that is held for pods: pending ones, those of a move, and those that do not exist yet. */
import { isDeepStrictEqual } from "node:util";
import { isDeleting, keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { ignoring } from "../../kube/transport.ts";
import { increment } from "../../model/collections.ts";
import { isEvictee, isStuck } from "../../model/disruption/eviction.ts";
import { planAnnotation, planOf } from "../../model/nodes/claim-plan.ts";
import { keepsNominations } from "../../model/nodes/hosts.ts";
import type { Arrangements, HostNominations } from "../../model/nodes/nominations.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import { workloadKeyOf } from "../../model/pods/pods.ts";
import type { Host } from "../../model/snapshot.ts";
import type { Plan, WhyNot } from "../../planner/index.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { ActiveMove, MoveBoard } from "../disruption/move/move-board.ts";
import type { ClusterState } from "../state/cluster-state.ts";

/** The holder of all CapacityBuffers' room. A ProvisioningRequest's holder is its key. */
export const BUFFERS = "buffers";
/** A round of provisioning renews a nomination well within this time, and a successor turns up in it. */
const NOMINATED_FOR_MS = 15_000;

/** The room for the successor of a pod that has been set moving. */
interface Arrival {
  readonly pod: Pod;
  readonly workload: string | undefined;
  readonly nomination: HostNominations | undefined;
  untilMs: number;
}

/** Only a starting claim's nominations are stored. A new leader works the others out again. */
export class Nominations {
  readonly #cluster: ClusterState;
  readonly #board: MoveBoard;
  readonly #clock: Clock;
  /** By claim name, on the monotonic clock. */
  readonly #wantedUntilMs = new Map<string, number>();
  /** By pod key, the name of the node that the last round of provisioning had for it. */
  #nodeFor: ReadonlyMap<string, string> = new Map();
  #unplaced: Plan["unschedulable"] = [];
  readonly #ofMoves = new Map<
    ActiveMove,
    { nominations: readonly HostNominations[]; arrivals: Arrival[] }
  >();
  /** By host id. Thousands of moves can be waiting, and every pod that lands asks for those of its host. */
  readonly #movesTo = new Map<string, readonly ActiveMove[]>();
  readonly #standby = new Map<string, readonly HostNominations[]>();
  readonly #listeners: (() => void)[] = [];

  constructor(cluster: ClusterState, board: MoveBoard, clock: Clock) {
    [this.#cluster, this.#board, this.#clock] = [cluster, board, clock];
    cluster.claims.onNews(
      (previous, next) => next ?? this.#wantedUntilMs.delete(previous!.metadata.name),
    );
  }

  /** The cluster as a pod that needs a node now finds it. A replacement may never join, so none waits for one. */
  forPendingPods(): Arrangements {
    const launching = [...this.#board.started].filter(({ state }) => state.phase === "Launching");
    return {
      leaving: new Set(launching.flatMap(({ replacements }) => replacements)),
      reserved: this.arriving(),
      setAside: this.#ofAll(this.#ofMoves.keys()),
      launches: [
        ...this.#board.unlaunched(),
        ...launching.flatMap(({ launches, replacements }) =>
          launches.slice(0, replacements.length).map(({ node }) => node),
        ),
      ],
    };
  }

  /** The cluster once every move is done. */
  forSearch(): Arrangements {
    const taken = this.#ofAll(this.#ofMoves.keys());
    return {
      leaving: this.#board.sources(),
      launches: this.#board.unlaunched(),
      taken: taken.concat(this.arriving(), this.standbyOf(BUFFERS) ?? []),
    };
  }

  /** The cluster as the pods of a move would find it now. Moves that have not started give way. */
  forMove(move: ActiveMove): Arrangements {
    const others = [...this.#board.started].filter((each) => each !== move);
    return { taken: this.arriving(), setAside: this.#ofAll(others) };
  }

  /** Gives a test for the claims that pods other than a move's are counting on. */
  wanted(): (claim: string) => boolean {
    const { buffers, requests } = this.#cluster;
    // Until their room is first known, any node might have it.
    if (buffers.all().length > 0 && !this.#standby.has(BUFFERS)) return () => true;
    if (requests.all().some((each) => each.status?.conditions && !this.#standby.has(keyOf(each))))
      return () => true;
    const booked = new Set(
      [...this.#standby].flatMap(([holder, nominations]) =>
        holder === BUFFERS ? [] : nominations.map(({ host }) => host),
      ),
    );
    // A buffer's room follows a move only once that has closed its nodes. Until then it looks free.
    for (const { host } of this.standbyOf(BUFFERS) ?? []) {
      const { replacements = [], existingHosts = [] } = this.#board.moveOf(host) ?? {};
      for (const claim of [...replacements, ...existingHosts]) booked.add(claim);
    }
    return (claim) =>
      booked.has(claim) || this.#clock.monotonicMs() < (this.#wantedUntilMs.get(claim) ?? 0);
  }

  /** When a claim next stops being wanted, on the monotonic clock. */
  nextLapseMs(): number {
    const nowMs = this.#clock.monotonicMs();
    return [...this.#wantedUntilMs.values()].reduce(
      (first, atMs) => (atMs > nowMs ? Math.min(first, atMs) : first),
      Infinity,
    );
  }

  want(claim: string): void {
    this.#wantedUntilMs.set(claim, this.#clock.monotonicMs() + NOMINATED_FOR_MS);
  }

  /** Takes the place of the last round of provisioning. */
  assign({ existingNodes, unschedulable }: Pick<Plan, "existingNodes" | "unschedulable">): void {
    this.#nodeFor = new Map(
      existingNodes.flatMap(({ name, pods }) => pods.map((pod) => [pod, name])),
    );
    this.#unplaced = unschedulable;
  }

  /** The keys of the pods that would have had a node of the pool, but for a limit. */
  overLimitOf(pool: string): string[] {
    const isLimit = (why: WhyNot) =>
      (why.code === "PoolLimitReached" || why.code === "ClusterLimitReached") && why.pool === pool;
    return this.#unplaced.flatMap(({ pods, reasons }) => (reasons.some(isLimit) ? pods : []));
  }

  nodeFor(pod: Pod): string | undefined {
    return this.#nodeFor.get(keyOf(pod));
  }

  /** Stores on a starting claim which pods it now has room for, by pod class key, so that the next round agrees. */
  async store(claim: NodeClaim, host: Host, planned: Iterable<[string, number]>): Promise<void> {
    const stored = keepsNominations(claim, this.#clock.nowMs()) ? planOf(claim) : undefined;
    const standby = [...this.#standby.values()];
    const isStandby = ([key]: [string, number]) =>
      standby.some((own) => own.some(({ podClass }) => podClass.key === key));
    const nominations = new Map([...planned, ...[...host.reserved].filter(isStandby)]);
    if (!stored || host.state === "leaving" || isDeepStrictEqual(nominations, host.reserved))
      return;

    const pods = new Map(nominations);
    for (const { podClass, count } of host.residents) {
      if (nominations.has(podClass.key) || podClass.key in stored.pods)
        increment(pods, podClass.key, count);
    }
    const annotations = planAnnotation({ ...stored, pods: Object.fromEntries(pods) });
    await this.#cluster.claims.patch(claim, { metadata: { annotations } }).catch(ignoring(404));
  }

  /** The room for the pods that are still on a move's nodes. */
  nominationsOf(move: ActiveMove): readonly HostNominations[] {
    return this.#ofMoves.get(move)?.nominations ?? [];
  }

  nominate(move: ActiveMove, nominations: readonly HostNominations[]): void {
    this.#unlist(move);
    for (const id of new Set(nominations.map(({ host }) => host)))
      this.#movesTo.set(id, [move].concat(this.#movesTo.get(id) ?? []));
    this.#ofMoves.set(move, { nominations, arrivals: this.#ofMoves.get(move)?.arrivals ?? [] });
  }

  release(move: ActiveMove): void {
    this.#unlist(move);
    this.#ofMoves.delete(move);
  }

  #unlist(move: ActiveMove): void {
    for (const { host } of this.nominationsOf(move)) {
      const others = this.#movesTo.get(host)?.filter((each) => each !== move) ?? [];
      if (others.length > 0) this.#movesTo.set(host, others);
      else this.#movesTo.delete(host);
    }
  }

  /** Passes a pod's room on to its successor. Returns a function that undoes that. */
  depart(move: ActiveMove, pod: Pod, podClass: PodClass, host: string | undefined): () => void {
    const own = this.#ofMoves.get(move)!;
    const nominated = own.nominations.find(
      (each) =>
        each.podClass.key === podClass.key && each.count > 0 && each.host === (host ?? each.host),
    );
    const untilMs = this.#clock.monotonicMs() + NOMINATED_FOR_MS;
    const nomination = nominated && { ...nominated, count: 1 };
    const arrival = { pod, workload: workloadKeyOf(pod), nomination, untilMs };
    if (nominated) nominated.count--;
    own.arrivals.push(arrival);
    return () => {
      if (nominated) nominated.count++;
      if (own.arrivals.includes(arrival)) own.arrivals.splice(own.arrivals.indexOf(arrival), 1);
    };
  }

  /** Tells of a pod that has been bound. Gives the move that awaited it, and whether it is where that had room. */
  arrived(pod: Pod, host: string): { move: ActiveMove; isAsPlanned: boolean } | undefined {
    const workload = workloadKeyOf(pod);
    const awaited = [...this.#board.started].flatMap((move) =>
      (this.#ofMoves.get(move)?.arrivals ?? [])
        .filter((each) => each.workload === workload)
        .map((arrival) => ({ move, arrival, isAsPlanned: arrival.nomination?.host === host })),
    );
    const found = awaited.find(({ isAsPlanned }) => isAsPlanned) ?? awaited[0];
    const arrivals = found && this.#ofMoves.get(found.move)!.arrivals;
    arrivals?.splice(arrivals.indexOf(found!.arrival), 1);
    if (found?.arrival.nomination && !found.isAsPlanned)
      this.#trade(found.move, found.arrival.nomination, host);
    return found;
  }

  /** The pod may have taken the room of another move's pod, which then gets its own. That would otherwise look spare. */
  #trade(move: ActiveMove, unused: HostNominations, host: string): void {
    const planned = new Set(this.#movesTo.get(host));
    for (const [other, own] of this.#ofMoves) {
      if (other === move || !planned.has(other)) continue;
      const taken = own.nominations.find(
        (each) => each.host === host && each.count > 0 && each.podClass.key === unused.podClass.key,
      );
      if (taken === undefined) continue;
      taken.count--;
      this.nominate(other, [...own.nominations, { ...unused }]);
      return;
    }
  }

  /** A move's pods whose successors are yet to be bound. A StatefulSet's comes only once the pod has gone. */
  inTransit(move: ActiveMove): Pod[] {
    const [own, nowMs] = [this.#ofMoves.get(move), this.#clock.monotonicMs()];
    if (own === undefined) return [];
    for (const arrival of own.arrivals) {
      const pod = this.#cluster.pods.get(keyOf(arrival.pod));
      const isEnding = pod?.metadata.uid === arrival.pod.metadata.uid && isDeleting(pod);
      if (isEnding && isEvictee(pod) && !isStuck(pod, this.#clock.nowMs()))
        arrival.untilMs = nowMs + NOMINATED_FOR_MS;
    }
    own.arrivals = own.arrivals.filter(({ untilMs }) => nowMs < untilMs);
    return own.arrivals.map(({ pod }) => pod);
  }

  arriving(): HostNominations[] {
    return [...this.#board.started].flatMap(
      (move) =>
        this.#ofMoves.get(move)?.arrivals.flatMap(({ nomination }) => nomination ?? []) ?? [],
    );
  }

  /** Gives a test for the ids of the hosts that moves are counting on. */
  isDestination(): (host: string) => boolean {
    const awaiting = this.#awaiting();
    return (id) =>
      awaiting.has(id) ||
      (this.#movesTo.get(id) ?? []).some((move) =>
        this.nominationsOf(move).some(({ host, count }) => host === id && count > 0),
      );
  }

  /** All of those. It stops looking once it has more than `most`. */
  destinations(most = Infinity): Set<string> {
    const hosts = this.#awaiting();
    for (const { nominations } of this.#ofMoves.values()) {
      if (hosts.size > most) break;
      for (const { host, count } of nominations) if (count > 0) hosts.add(host);
    }
    return hosts;
  }

  #awaiting(): Set<string> {
    const hosts = new Set([...this.#board.started].flatMap(({ replacements }) => replacements));
    for (const { host } of this.arriving()) hosts.add(host);
    return hosts;
  }

  onStandbyChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  standbyOf(holder: string): readonly HostNominations[] | undefined {
    return this.#standby.get(holder);
  }

  setStandby(holder: string, nominations: readonly HostNominations[] | undefined): void {
    if (isDeepStrictEqual(this.standbyOf(holder), nominations)) return;
    if (nominations === undefined) this.#standby.delete(holder);
    else this.#standby.set(holder, nominations);
    for (const listener of this.#listeners) listener();
  }

  /** The room that no other pod may be planned into. Once a request's pods come, they speak for themselves. */
  booked(except?: string): HostNominations[] {
    return [...this.#standby]
      .filter(
        ([holder]) =>
          holder !== BUFFERS && holder !== except && this.#cluster.consumersOf(holder).length === 0,
      )
      .flatMap(([, nominations]) => nominations);
  }

  #ofAll(moves: Iterable<ActiveMove>): HostNominations[] {
    // There can be tens of thousands, and flatMap is slow.
    const all = [];
    for (const move of moves)
      for (const nomination of this.nominationsOf(move)) all.push(nomination);
    return all;
  }
}
