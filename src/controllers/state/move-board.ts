import type { Pod } from "../../api/pod.ts";
import type { FleetSources } from "../../model/build-fleet.ts";
import { getOrCreate } from "../../model/collections.ts";
import type { Reason } from "../../model/fleet.ts";
import { shapeOf } from "../../model/pods.ts";
import type { Arrangements, HeldSeats } from "../../model/seats.ts";
import type { PlannedNode } from "../../planner/roster.ts";
import type { Clock } from "../../runtime/clock.ts";

/** A pod that a move has placed counts this many times as much to evict again, for this long. */
const RELUCTANCE = { factor: 3, forMs: 60 * 60_000 };

/** A node that a move removes. */
export interface Source {
  readonly claim: string;
  readonly pool: string;
  /** The generation of its pool when the move was decided. */
  readonly generation: number | undefined;
  readonly price: number;
  /** Only from `marked` on does it take a place in the budget. */
  stage: "waiting" | "marked" | "deleted";
}

export interface ActiveMove {
  readonly reason: Reason;
  readonly sources: readonly Source[];
  /** Claim names. */
  readonly replacements: string[];
  /** The nodes to launch, and their seats, for as long as the move waits for its turn. */
  toLaunch:
    | readonly { readonly node: PlannedNode; readonly seats: readonly Omit<HeldSeats, "host">[] }[]
    | undefined;
  /** Something has changed on one of its nodes. A move that has not begun is then planned again. */
  isDisturbed: boolean;
  readonly predictedSaving: number;
  readonly evictions: number;
  /** Keys of the shapes of its pods. */
  readonly shapes: ReadonlySet<string>;
  /** Why its nodes go, in words. */
  readonly cause: string;
  /** On the wall clock. */
  readonly plannedAtMs: number;
  /** False for an empty node or one of a static pool, whose pods are given no seats. */
  readonly seatsPods: boolean;
  seats: readonly HeldSeats[];
  /** By shape key, how many evicted pods have yet to turn up somewhere. */
  readonly inTransit: Map<string, number>;
  /** How often its seats have been checked. */
  checks: number;
  /** Whether pods are coming for the seats right now. */
  isLanding: boolean;
  /** Whether its replacements are kept closed to all other pods. */
  holdsReplacements: boolean;
  /** When the first pod was set moving, on the wall clock. */
  movedAtMs: number | undefined;
  /** On the monotonic clock. */
  progressAtMs: number;
  /** When pods were last seen waiting to leave its nodes, on the monotonic clock. */
  drainingAtMs: number;
}

/** The moves under way. A new leader starts with none, and undoes what it finds half done. */
export class MoveBoard {
  readonly #moves = new Set<ActiveMove>();
  readonly moves: ReadonlySet<ActiveMove> = this.#moves;
  /** Names of the claims whose nodes are closed while pods land. */
  readonly closed = new Set<string>();
  readonly #clock: Clock;
  /** The hosts that each move was planned to empty or fill, and the other way round. */
  readonly #hostsOf = new Map<ActiveMove, ReadonlySet<string>>();
  readonly #movesOn = new Map<string, Set<ActiveMove>>();
  /** By pod UID. */
  readonly #arrivals = new Map<string, { atMs: number; host: string }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(move: ActiveMove): void {
    const hosts = new Set([...sourcesOf([move]), ...move.seats.map(({ host }) => host)]);
    this.#moves.add(move);
    this.#hostsOf.set(move, hosts);
    for (const host of hosts) getOrCreate(this.#movesOn, host, () => new Set()).add(move);
  }

  remove(move: ActiveMove): void {
    for (const host of this.#hostsOf.get(move) ?? []) {
      const others = this.#movesOn.get(host)!;
      others.delete(move);
      if (others.size === 0) this.#movesOn.delete(host);
    }
    this.#hostsOf.delete(move);
    this.#moves.delete(move);
  }

  /** The cluster once every move is done. */
  planned() {
    const moves = [...this.moves];
    return { leaving: sourcesOf(moves), taken: seatsOf(moves) };
  }

  /** The cluster as a pod that is pending now finds it. */
  current() {
    const moves = [...this.moves];
    return {
      reserved: seatsOf(moves.filter(({ isLanding }) => isLanding)),
      setAside: seatsOf(moves.filter(({ isLanding }) => !isLanding)),
    };
  }

  /** The cluster as the pods of `move` would find it if they were evicted now. */
  arrangementsFor(move: ActiveMove): Arrangements {
    const others = [...this.moves].filter((each) => each !== move);
    const inFlight = others.filter(({ inTransit }) => inTransit.size > 0);
    return {
      leaving: sourcesOf([move, ...inFlight]),
      taken: seatsOf(inFlight),
      setAside: seatsOf(others.filter(({ inTransit }) => inTransit.size === 0)),
    };
  }

  /** Whether a move that was planned before this one has pods of the same workloads still to move. */
  follows(move: ActiveMove): boolean {
    const moves = [...this.moves];
    return moves
      .slice(0, moves.indexOf(move))
      .some(({ shapes }) => [...shapes].some((key) => move.shapes.has(key)));
  }

  get isAnyLanding(): boolean {
    for (const { isLanding } of this.moves) if (isLanding) return true;
    return false;
  }

  markedIn(pool: string): Source[] {
    const marked = [];
    for (const { sources } of this.moves)
      for (const each of sources)
        if (each.stage === "marked" && each.pool === pool) marked.push(each);
    return marked;
  }

  /** Ids of the hosts that moves are counting on. */
  destinations(): Set<string> {
    const hosts = new Set<string>();
    for (const { seats, replacements } of this.moves) {
      for (const { host } of seats) hosts.add(host);
      for (const host of replacements) hosts.add(host);
    }
    return hosts;
  }

  /** Ids of the hosts that pods are moved to, or that have pods to move. */
  hosts(): Set<string> {
    return new Set([
      ...this.destinations(),
      ...sourcesOf([...this.moves].filter(({ seatsPods }) => seatsPods)),
    ]);
  }

  keepsClosed(claim: string): boolean {
    const isWaiting = ({ replacements, holdsReplacements }: ActiveMove) =>
      holdsReplacements && replacements.includes(claim);
    return this.closed.has(claim) || [...this.moves].some(isWaiting);
  }

  /** Tells of a pod that has been bound. It may be told twice. */
  arrived(pod: Pod, host: string): void {
    if (this.moves.size === 0 || this.#arrivals.has(pod.metadata.uid)) return;
    const { key } = shapeOf(pod);
    const expecting = [...this.moves].filter(({ inTransit }) => inTransit.has(key));
    const [first] = expecting;
    const seatIn = ({ seats }: ActiveMove) =>
      seats.find((each) => each.host === host && each.shape.key === key && each.count > 0);
    if (!expecting.some(seatIn)) this.disturbed(host);
    if (first === undefined) return;
    this.#arrivals.set(pod.metadata.uid, { atMs: this.#clock.monotonicMs(), host });
    const move = expecting.find(seatIn) ?? first;
    const [seat, left] = [seatIn(move), move.inTransit.get(key)! - 1];
    if (seat !== undefined) seat.count--;
    if (left > 0) move.inTransit.set(key, left);
    else move.inTransit.delete(key);
  }

  /** Tells of a change that no move has planned on the host, or with none given, anywhere. */
  disturbed(host?: string): void {
    const moves = host === undefined ? this.moves : this.#movesOn.get(host);
    for (const move of moves ?? []) move.isDisturbed = true;
  }

  /** Pods that have just been moved count for more, so that they are not moved again. */
  reluctance(): FleetSources["reluctanceOn"] {
    const hosts = new Set<string>();
    for (const [uid, { atMs, host }] of this.#arrivals) {
      if (this.#clock.monotonicMs() - atMs < RELUCTANCE.forMs) hosts.add(host);
      else this.#arrivals.delete(uid);
    }
    const factorOf = ({ metadata }: Pod) =>
      this.#arrivals.has(metadata.uid) ? RELUCTANCE.factor : 1;
    return (host) => (hosts.has(host) ? factorOf : undefined);
  }
}

function seatsOf(moves: readonly ActiveMove[]): HeldSeats[] {
  // There can be tens of thousands, and flatMap is slow.
  const all = [];
  for (const { seats } of moves) for (const seat of seats) all.push(seat);
  return all;
}

function sourcesOf(moves: readonly ActiveMove[]): Set<string> {
  return new Set(
    moves.flatMap(({ sources }) =>
      sources.filter(({ stage }) => stage !== "deleted").map(({ claim }) => claim),
    ),
  );
}
