import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../api/kinds.ts";
import type { HeldSeats } from "../../model/seats.ts";
import type { ClusterState } from "./cluster-state.ts";

export const BUFFERS = "buffers";

/** The seats that are kept for pods that do not exist. A new leader works them out again. */
export class StandbyBoard {
  readonly #cluster: ClusterState;
  /** Under `BUFFERS`, and by the key of each ProvisioningRequest that has been looked at. */
  readonly #seats = new Map<string, readonly HeldSeats[]>();
  readonly #listeners: (() => void)[] = [];

  constructor(cluster: ClusterState) {
    this.#cluster = cluster;
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  of(holder: string): readonly HeldSeats[] | undefined {
    return this.#seats.get(holder);
  }

  set(holder: string, seats: readonly HeldSeats[] | undefined): void {
    if (isDeepStrictEqual(this.of(holder), seats)) return;
    if (seats === undefined) this.#seats.delete(holder);
    else this.#seats.set(holder, seats);
    for (const listener of this.#listeners) listener();
  }

  /** The seats that no other pod may be planned into. Once a request's pods come, they speak for themselves. */
  booked(except?: string): HeldSeats[] {
    return [...this.#seats]
      .filter(
        ([holder]) =>
          holder !== BUFFERS && holder !== except && this.#cluster.consumersOf(holder).length === 0,
      )
      .flatMap(([, seats]) => seats);
  }

  keeps(shapeKey: string): boolean {
    return [...this.#seats.values()].some((seats) =>
      seats.some(({ shape }) => shape.key === shapeKey),
    );
  }

  /** Gives a test for the hosts that must stay. Until the seats are first known, any might hold some. */
  holding(): (host: string) => boolean {
    const { buffers, requests } = this.#cluster;
    if (buffers.all().length > 0 && !this.#seats.has(BUFFERS)) return () => true;
    if (requests.all().some((each) => each.status?.conditions && !this.#seats.has(keyOf(each))))
      return () => true;
    const hosts = new Set(
      [...this.#seats].flatMap(([holder, seats]) =>
        holder === BUFFERS ? [] : seats.map(({ host }) => host),
      ),
    );
    return (host) => hosts.has(host);
  }
}
