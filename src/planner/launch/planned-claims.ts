/** Packed bins as nodes to launch: their pods, their machine, and what else would do. */
import { getOrCreate, sumOf } from "../../model/collections.ts";
import { labelValue } from "../../model/labels.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import { has, type Bitset } from "../offerings/bitset.ts";
import { addTo, fitsIn, type Vector } from "../offerings/dimensions.ts";
import type { Machine, OfferingGroup } from "../offerings/market.ts";
import { compareListings } from "../offerings/offering-index.ts";
import { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Bin } from "../packing/filler.ts";
import { attachments, daemonCaps, hostCaps, type HostCap, type Item } from "../packing/items.ts";
import type { Problem } from "../scheduling/problem.ts";
import { firstInEachZone, type ZoneBalance } from "./zone-balance.ts";

/** One copy of an item, with the pods that it stands for. */
export interface PlannedGroup {
  readonly item: Pick<Item, "demand" | "allowed" | "caps">;
  readonly podClasses: readonly PodClass[];
}

export interface PlannedClaim {
  machine: Machine;
  podGroups: PlannedGroup[];
}

export const poolOf = ({ machine }: PlannedClaim) => machine.offeringGroup.pool;

export function priceOf(claims: readonly PlannedClaim[]): number {
  return sumOf(claims, ({ machine }) => machine.offering.price);
}

/** What they add to the bill. Commitments are applied anew, so none can be counted twice. */
export function addedCostOf({ snapshot }: Problem, claims: readonly PlannedClaim[]): number {
  const { ledger } = RemainingLimits.of(snapshot);
  if (ledger === undefined) return priceOf(claims);
  const before = ledger.covered;
  for (const { machine } of claims) if (machine.line) ledger.add(machine.line, 1);
  ledger.settle(true);
  return Math.max(0, Number((priceOf(claims) - ledger.covered + before).toFixed(9)));
}

/** A pod class once for each pod. */
export function podsOn({ podGroups }: PlannedClaim): PodClass[] {
  const pods: PodClass[] = [];
  for (const { podClasses } of podGroups) for (const each of podClasses) pods.push(each);
  return pods;
}

export function toPlannedClaims(bins: readonly Bin[]): PlannedClaim[] {
  const decks = new Map<Item, PlannedGroup[]>();
  return bins
    .toSorted((a, b) => b.rated.cost - a.rated.cost)
    .map(({ rated, contents }) => {
      const podGroups: PlannedGroup[] = [];
      for (const { item, count } of contents) {
        const deck = getOrCreate(decks, item, () => deckOf(item));
        for (let copy = 0; copy < count; copy++) podGroups.push(deck.pop()!);
      }
      return { machine: rated.machine, podGroups };
    });
}

/** Workloads take turns, so that losing one node costs each of them only a few replicas. */
function deckOf(item: Item): PlannedGroup[] {
  const cards = [];
  for (const { podClasses, copies } of item.podGroups)
    for (let copy = 0; copy < copies; copy++)
      cards.push({ item, podClasses, at: (copy + 0.5) / copies });
  return cards.toSorted((a, b) => b.at - a.at);
}

/** Moves each claim to its cheapest machine, in the zone where its pool has the fewest nodes. */
export function chooseMachines(
  problem: Problem,
  claims: readonly PlannedClaim[],
  unspent: RemainingLimits,
  zones: ZoneBalance,
): void {
  const choices = claims.map((claim) => {
    const machines = cheapestFor(problem, claim, unspent);
    unspent.spend(claim.machine, -1);
    claim.machine = machines[0] ?? claim.machine;
    unspent.spend(claim.machine, 1);
    return { claim, machines };
  });
  // Those that are tied to a zone go first, so that the others can make up for them.
  choices.sort((a, b) => a.machines.length - b.machines.length);
  for (const { claim, machines } of choices) {
    unspent.spend(claim.machine, -1);
    claim.machine = zones.emptiest(firstInEachZone(machines, unspent)) ?? claim.machine;
    unspent.spend(claim.machine, 1);
    zones.add(claim.machine, 1);
  }
}

/** The cheapest machine for a claim that `unspent` has paid for, in each zone that has it. */
export function cheapestFor(
  problem: Problem,
  claim: PlannedClaim,
  unspent: RemainingLimits,
): Machine[] {
  unspent.spend(claim.machine, -1);
  const machines = machinesFor(problem, claim, claim.machine.offering.price);
  const cheapest = firstInEachZone(machines, unspent);
  unspent.spend(claim.machine, 1);
  return cheapest;
}

/** One pod on a node of this offering group, allowed in every group that would serve it alike. */
export function podGroupOf(
  problem: Problem,
  podClass: PodClass,
  offeringGroup: OfferingGroup,
): PlannedGroup {
  const { book, market, dimensions } = problem;
  const keys = book.domainKeys(podClass);
  const hasRules = book.of(podClass).rules.length > 0;
  const isAlike = (other: OfferingGroup) =>
    keys.every((key) => labelValue(other.labels, key) === labelValue(offeringGroup.labels, key)) &&
    (!hasRules || haveSameDaemons(other, offeringGroup));
  const alike = market.selectedBy(podClass).filter((each) => !each.soldOut && isAlike(each));
  const item = {
    demand: dimensions.vector(podClass.requests),
    allowed: market.setOf(alike),
    caps: hostCaps(problem, [podClass]),
  };
  return { item, podClasses: [podClass] };
}

/** Machines of the claim's pool that hold its pods for at most `dearest`, cheapest first. */
export function machinesFor(
  problem: Problem,
  { machine, podGroups }: PlannedClaim,
  dearest: number,
): Machine[] {
  const [sets, caps] = [new Set<Bitset>(), new Set<HostCap>()];
  const demand = machine.room.map(() => 0);
  for (const { item } of podGroups) {
    addTo(demand, item.demand, 1);
    sets.add(item.allowed);
    for (const cap of item.caps) caps.add(cap);
  }
  const [allowedSets, ownCaps] = [[...sets], [...caps]];
  addTo(demand, attachments(problem, ownCaps), 1);
  // Other daemons matter to the pods only if one of the two sets is in a group with them.
  const meddles = (other: OfferingGroup) =>
    daemonCaps(problem, other).some((cap) => ownCaps.some(({ group }) => group === cap.group));

  const own = machine.offeringGroup;
  const machines: Machine[] = [];
  let groupsUsed = 0;
  for (const other of problem.market.offeringGroups) {
    if (other.variant !== own.variant || other.pool !== own.pool) continue;
    if (!allowedSets.every((allowed) => has(allowed, other.id))) continue;
    if (!haveSameDaemons(other, own) && meddles(other)) continue;
    collectFitting(other, demand, dearest, machines);
    groupsUsed++;
  }
  return groupsUsed > 1 ? machines.toSorted(compareListings) : machines;
}

function collectFitting(
  offeringGroup: OfferingGroup,
  demand: Vector,
  dearest: number,
  into: Machine[],
): void {
  // Whatever holds the pods is on the frontier, or comes after a machine that is and holds them too.
  const first = offeringGroup.frontier.find(({ room }) => fitsIn(demand, room));
  if (first === undefined || first.offering.price > dearest) return;
  const cheapestFirst = offeringGroup.all();
  for (let index = cheapestFirst.indexOf(first); index < cheapestFirst.length; index++) {
    const machine = cheapestFirst[index]!;
    if (machine.offering.price > dearest) return;
    if (fitsIn(demand, machine.room)) into.push(machine);
  }
}

function haveSameDaemons({ daemons: a }: OfferingGroup, { daemons: b }: OfferingGroup): boolean {
  return a.length === b.length && a.every((daemon, index) => daemon === b[index]);
}
