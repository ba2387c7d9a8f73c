import type { Pod } from "../../api/pod.ts";
import type { Reason } from "../../model/fleet.ts";
import { shapeOf } from "../../model/pods.ts";
import type { Arrangements, HeldSeats } from "../../model/seats.ts";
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
  readonly predictedSaving: number;
  /** False for an empty node or one of a static pool, whose pods are given no seats. */
  readonly seatsPods: boolean;
  seats: readonly HeldSeats[];
  /** By shape key, how many evicted pods have yet to turn up somewhere. */
  readonly inTransit: Map<string, number>;
  /** Whether pods are coming for the seats right now. */
  isLanding: boolean;
  /** When the first pod was set moving, on the wall clock. */
  movedAtMs: number | undefined;
  /** On the monotonic clock. */
  progressAtMs: number;
}

/** The moves under way. A new leader starts with none, and undoes what it finds half done. */
export class MoveBoard {
  readonly moves = new Set<ActiveMove>();
  /** Names of the claims whose nodes are closed while pods land. */
  readonly closed = new Set<string>();
  readonly #clock: Clock;
  /** By pod UID, oldest first. */
  readonly #arrivedAtMs = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  arrangements(except?: ActiveMove): Arrangements {
    const others = [...this.moves].filter((move) => move !== except);
    const sources = [...this.moves].flatMap((move) => move.sources);
    // While one move is checked, the others' seats are not its to take.
    const isComing = ({ isLanding }: ActiveMove) => isLanding && except === undefined;
    return {
      leaving: new Set(
        sources.filter(({ stage }) => stage !== "deleted").map(({ claim }) => claim),
      ),
      taken: others.filter((move) => !isComing(move)).flatMap(({ seats }) => seats),
      reserved: others.filter(isComing).flatMap(({ seats }) => seats),
    };
  }

  /** Ids of the hosts that moves are counting on. */
  destinations(): Set<string> {
    return new Set(
      [...this.moves].flatMap(({ seats, replacements }) => [
        ...seats.map(({ host }) => host),
        ...replacements,
      ]),
    );
  }

  keepsClosed(claim: string): boolean {
    const isWaiting = ({ replacements, movedAtMs }: ActiveMove) =>
      movedAtMs === undefined && replacements.includes(claim);
    return this.closed.has(claim) || [...this.moves].some(isWaiting);
  }

  /** Tells of a pod that has been bound. It may be told twice. */
  arrived(pod: Pod, host: string): void {
    if (this.moves.size === 0 || this.#arrivedAtMs.has(pod.metadata.uid)) return;
    const { key } = shapeOf(pod);
    const expecting = [...this.moves].filter(({ inTransit }) => inTransit.has(key));
    const [first] = expecting;
    if (first === undefined) return;
    this.#arrivedAtMs.set(pod.metadata.uid, this.#clock.monotonicMs());
    const seatIn = ({ seats }: ActiveMove) =>
      seats.find((each) => each.host === host && each.shape.key === key && each.count > 0);
    const move = expecting.find(seatIn) ?? first;
    const [seat, left] = [seatIn(move), move.inTransit.get(key)! - 1];
    if (seat !== undefined) seat.count--;
    if (left > 0) move.inTransit.set(key, left);
    else move.inTransit.delete(key);
  }

  /** A factor on what evicting each pod counts for. */
  reluctance(): (pod: Pod) => number {
    for (const [uid, atMs] of this.#arrivedAtMs) {
      if (this.#clock.monotonicMs() - atMs < RELUCTANCE.forMs) break;
      this.#arrivedAtMs.delete(uid);
    }
    return ({ metadata }) => (this.#arrivedAtMs.has(metadata.uid) ? RELUCTANCE.factor : 1);
  }
}
