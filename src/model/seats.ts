/** Where the pods of nodes that are being removed are meant to go. */
import { groupBy, increment } from "./collections.ts";
import type { PodShape } from "./pod-shape.ts";
import type { Host } from "./snapshot.ts";

export interface HeldSeats {
  /** As `hostId` gives it. */
  readonly host: string;
  readonly shape: PodShape;
  count: number;
}

/** A host's name changes when its node registers, and this does not. */
export function hostId({ claim, name }: Pick<Host, "claim" | "name">): string {
  return claim ?? name;
}

export interface Arrangements {
  /** Ids of the hosts that are to be emptied. Their pods count as gone. */
  readonly leaving?: ReadonlySet<string>;
  /** Seats that count as taken already, so that nothing else is planned into them. */
  readonly taken?: readonly HeldSeats[];
  /** Seats for pods that are on their way. */
  readonly reserved?: readonly HeldSeats[];
  /** Seats whose pods still count where they are. They only take up room. */
  readonly setAside?: readonly HeldSeats[];
}

/** The hosts as the moves under way will leave them. */
export function arranged(hosts: readonly Host[], { leaving, ...seats }: Arrangements): Host[] {
  const byHost = (list: readonly HeldSeats[] = []) =>
    groupBy(
      list.filter(({ count }) => count > 0),
      ({ host }) => host,
    );
  const [taken, awaited, setAside] = [
    byHost(seats.taken),
    byHost(seats.reserved),
    byHost(seats.setAside),
  ];
  return hosts.map((host): Host => {
    const id = hostId(host);
    if (leaving?.has(id)) {
      const residents = host.residents.map((each) => ({ ...each, departing: true }));
      return { ...host, residents, reserved: new Map(), state: "leaving" };
    }
    if (!taken.has(id) && !awaited.has(id) && !setAside.has(id)) return host;
    const reserved = new Map(host.reserved);
    for (const { shape, count } of awaited.get(id) ?? []) increment(reserved, shape.key, count);
    const arriving = (taken.get(id) ?? []).map(({ shape, count }) => ({ shape, count }));
    const allocatable = { ...host.allocatable };
    for (const { shape, count } of setAside.get(id) ?? [])
      for (const name in shape.requests)
        allocatable[name] = (allocatable[name] ?? 0) - count * shape.requests[name]!;
    const residents = arriving.length > 0 ? [...host.residents, ...arriving] : host.residents;
    return { ...host, allocatable, reserved, residents };
  });
}
