/** The last word on a plan: its pods are seated again, one by one, on the nodes as they will be. */
import { offeringLabels } from "../model/catalog.ts";
import { getOrCreate, increment } from "../model/collections.ts";
import { HOSTNAME, NODE_NAME, withAliases } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Host } from "../model/snapshot.ts";
import type { Draft } from "./drafts.ts";
import type { Problem } from "./problem.ts";
import type { Rule } from "./rule-book.ts";
import { Seating, type Booking, type Seat } from "./seating.ts";

export interface Verified {
  readonly seats: readonly Seat[];
  readonly drafts: readonly Draft[];
  /** For shapes that lost pods, the rule that they would have broken, if it was one between pods. */
  readonly dropped: ReadonlyMap<PodShape, Rule | undefined>;
}

/** Drops what does not hold, such as the rest of a spread after a limit cut one zone short. */
export function verify(
  problem: Problem,
  seats: readonly Seat[],
  drafts: readonly Draft[],
): Verified {
  const hostOf = new Map(
    drafts.map((draft, index) => [draft, asHost(draft, `(planned ${index})`)]),
  );
  const wanted = new Map<PodShape, Map<Host, Booking>>(problem.shapes.map((s) => [s, new Map()]));
  const waiting = new Map<PodShape, number>();
  const bookingOf = (shape: PodShape, host: Host) =>
    getOrCreate(wanted.get(shape)!, host, () => ({ shape, host, count: 0 }));
  const book = (shape: PodShape, host: Host) => {
    bookingOf(shape, host).count++;
    increment(waiting, shape);
  };
  for (const { shape, host } of seats) book(shape, host);
  for (const [{ cargo }, host] of hostOf) {
    for (const { shapes } of cargo) for (const shape of shapes) book(shape, host);
  }

  const hosts = [...problem.snapshot.hosts, ...hostOf.values()];
  const seating = new Seating(hosts, problem.book, problem.dimensions);
  const bookings = [...wanted.values()].flatMap((byHost) => [...byHost.values()]);
  seating.honor(bookings, waiting);

  const dropped = new Map<PodShape, Rule | undefined>();
  for (const { shape, host, count } of bookings) {
    if (count > 0) dropped.set(shape, seating.topology.blocker(shape, host));
  }
  if (dropped.size === 0) return { seats, drafts, dropped };

  const stays = (shape: PodShape, host: Host) => bookingOf(shape, host).count-- <= 0;
  for (const [draft, host] of hostOf) {
    for (const entry of draft.cargo)
      entry.shapes = entry.shapes.filter((each) => stays(each, host));
    draft.cargo = draft.cargo.filter(({ shapes }) => shapes.length > 0);
  }
  return { seats: seats.filter(({ shape, host }) => stays(shape, host)), drafts, dropped };
}

function asHost({ machine: { type, offering, niche } }: Draft, name: string): Host {
  const labels = { ...offeringLabels(type, offering), ...niche.variant };
  return {
    name,
    labels: withAliases({ ...labels, [HOSTNAME]: name, [NODE_NAME]: name }),
    taints: niche.taints,
    allocatable: type.allocatable,
    residents: niche.daemons.map(({ shape }) => ({ shape, count: 1 })),
    reserved: new Map(),
    state: "starting",
  };
}
