import type { Host, Snapshot } from "../model/snapshot.ts";
import { Dimensions, fitsIn } from "./dimensions.ts";
import { compareClasses } from "./problem.ts";
import { RuleBook } from "./rule-book.ts";
import { bookingsOn, Seating, type Seat } from "./seating.ts";

export interface Bindings {
  /** In an order in which each is legal given those before it. */
  readonly legal: readonly (Seat & { readonly pod: string })[];
  /** Hosts with a seat that a waiting pod could take later, as when other nodes have theirs. */
  readonly unfinished: ReadonlySet<Host>;
}

/** Which pending pods can be bound to the seats reserved on `ready`, as the cluster is right now. */
export function legalBindings(
  { hosts, pending, namespaces }: Pick<Snapshot, "hosts" | "pending" | "namespaces">,
  ready: readonly Host[],
): Bindings {
  const classes = pending.filter(({ shape }) => shape.bindable).toSorted(compareClasses);
  const shapes = classes.map(({ shape }) => shape);
  const residents = hosts.flatMap((host) => host.residents.map(({ shape }) => shape));
  const book = new RuleBook(shapes, residents, namespaces);
  const seating = new Seating(hosts, book, new Dimensions(shapes));
  const bookings = bookingsOn(ready, shapes);
  const waiting = new Map(classes.map(({ shape, pods }) => [shape, pods.length]));
  seating.honor(bookings, waiting);

  const queues = new Map(classes.map(({ shape, pods }) => [shape, pods.toReversed()]));
  const blocked = bookings.filter(
    ({ shape, host, count }) =>
      count > 0 && waiting.get(shape)! > 0 && fitsIn(seating.demandOf(shape), seating.roomOn(host)),
  );
  return {
    legal: seating.seats.map((seat) => ({ ...seat, pod: queues.get(seat.shape)!.pop()! })),
    unfinished: new Set(blocked.map(({ host }) => host)),
  };
}
