/** Packed bins as nodes to launch: their pods, their machine, and what else would do. */
import { groupBy, increment, minBy } from "../model/collections.ts";
import { largest, type Resources } from "../model/resources.ts";
import type { PodShape } from "../model/pod-shape.ts";
import { chargeOf, type Allowance } from "./allowance.ts";
import { has } from "./bitset.ts";
import { addTo, fitsIn } from "./dimensions.ts";
import type { Bin } from "./filler.ts";
import { hostCaps, type Item } from "./items.ts";
import type { Machine, Niche } from "./market.ts";
import { compareListings } from "./offering-index.ts";
import type { Problem } from "./problem.ts";

/** A fallback may cost this many times the planned price. Beyond that, planning again is better. */
const DEAREST_FALLBACK = 1.5;
/** EC2 takes no more in one request. */
const MAX_INSTANCE_TYPES = 60;

export interface Draft {
  machine: Machine;
  /** One entry per copy of an item, with the pods that it stands for. */
  cargo: { readonly item: Item; shapes: readonly PodShape[] }[];
}

export function toDrafts(bins: readonly Bin[]): Draft[] {
  const dealt = new Map<Item, PodShape[][]>();
  const deal = (item: Item) => {
    let deck = dealt.get(item);
    if (deck === undefined) {
      // Workloads take turns, so that losing one node costs each of them only a few replicas.
      const cards = item.parcels.flatMap(({ shapes, copies }) =>
        Array.from({ length: copies }, (_, copy) => ({ shapes, at: (copy + 0.5) / copies })),
      );
      deck = cards.toSorted((a, b) => b.at - a.at).map(({ shapes }) => shapes);
      dealt.set(item, deck);
    }
    return { item, shapes: deck.pop()! };
  };
  return bins
    .toSorted((a, b) => b.candidate.cost - a.candidate.cost)
    .map(({ candidate, contents }) => ({
      machine: candidate.machine,
      cargo: contents.flatMap(({ item, count }) => Array.from({ length: count }, () => deal(item))),
    }));
}

/** Moves each draft to its cheapest machine. Among equals it takes the zone with the fewest nodes. */
export function chooseMachines(problem: Problem, drafts: readonly Draft[], unspent: Allowance) {
  const nodesPerZone = new Map<string, number>();
  for (const draft of drafts) {
    unspent.spend(draft.machine, -1);
    const usable = machinesFor(problem, draft, 1).filter((each) => !unspent.exceededBy(each));
    const { type, offering } = usable[0] ?? draft.machine;
    const equals = usable.filter(
      (each) => each.type === type && each.offering.price === offering.price,
    );
    draft.machine =
      minBy(equals, (each) => nodesPerZone.get(each.offering.zone) ?? 0) ?? draft.machine;
    unspent.spend(draft.machine, 1);
    increment(nodesPerZone, draft.machine.offering.zone);
  }
}

/**
 * Types and zones for the claim, such that any pairing of the two holds the pods. The cloud picks,
 * so the largest of them is charged to `unspent`.
 */
export function launchOptions(problem: Problem, draft: Draft, unspent: Allowance) {
  const { type: planned, offering, niche } = draft.machine;
  const machines = machinesFor(problem, draft, DEAREST_FALLBACK).filter(
    (each) => each.offering.capacityType === offering.capacityType,
  );
  const byType = groupBy(machines, ({ type }) => type);
  const zones = (byType.get(planned) ?? [draft.machine]).map((each) => each.offering.zone);

  const instanceTypes = [planned.name];
  let charge: Resources = chargeOf(draft.machine);
  unspent.charge(niche.pool, charge, -1);
  for (const [type, suitable] of byType) {
    if (instanceTypes.length === MAX_INSTANCE_TYPES) break;
    const offered = type.offerings.filter(
      ({ zone, capacityType }) => capacityType === offering.capacityType && zones.includes(zone),
    );
    const isSafe = offered.every((each) => suitable.some((machine) => machine.offering === each));
    if (type === planned || offered.length === 0 || !isSafe || addsDevices(type, planned)) continue;
    const larger = largest(charge, type.capacity);
    if (!unspent.covers(niche.pool, larger)) continue;
    charge = larger;
    instanceTypes.push(type.name);
  }
  unspent.charge(niche.pool, charge, 1);
  return { instanceTypes, zones: zones.toSorted() };
}

/** Accelerators are scarce, and their nodes often taint themselves, so they are no fallback. */
function addsDevices(type: Machine["type"], planned: Machine["type"]): boolean {
  return Object.keys(type.capacity).some(
    (name) => /\/(gpu|neuron|gaudi)$/.test(name) && !(name in planned.capacity),
  );
}

/** Machines of the draft's pool that hold its pods, cheapest first, up to a multiple of its price. */
function machinesFor(problem: Problem, { machine, cargo }: Draft, priceFactor: number): Machine[] {
  const demand = machine.room.map(() => 0);
  for (const { item } of cargo) addTo(demand, item.demand, 1);
  const items = [...new Set(cargo.map(({ item }) => item))];
  const daemonCaps = ({ daemons }: Niche) =>
    JSON.stringify(
      hostCaps(
        problem.book,
        daemons.map(({ shape }) => shape),
      ),
    );
  const ownCaps = items.some(({ caps }) => caps.length > 0) && daemonCaps(machine.niche);

  const dearest = machine.offering.price * priceFactor;
  const machines: Machine[] = [];
  for (const niche of problem.market.niches) {
    if (niche.variant !== machine.niche.variant || niche.pool !== machine.niche.pool) continue;
    if (!items.every(({ allowed }) => has(allowed, niche.id))) continue;
    if (ownCaps && daemonCaps(niche) !== ownCaps) continue;
    for (const each of niche.all) {
      if (each.offering.price > dearest) break;
      if (fitsIn(demand, each.room)) machines.push(each);
    }
  }
  return machines.toSorted(compareListings);
}
