import { groupBy } from "../../model/collections.ts";
import type { Ledger } from "../../model/commitments/ledger.ts";
import { has } from "../offerings/bitset.ts";
import { dot, fitsIn, type Vector } from "../offerings/dimensions.ts";
import type { Machine, OfferingGroup } from "../offerings/market.ts";
import type { Covered } from "../offerings/offering-groups.ts";
import type { Problem } from "../scheduling/problem.ts";
import type { RatedMachine } from "./filler.ts";
import { daemonCaps } from "./items.ts";
import type { Valuation, ValuedDemand } from "./valuation.ts";

/** Giant nodes shrink badly, hurt more when lost and have few fallbacks, so they lose near-ties. */
const SURCHARGE_PER_CORE = 0.00004;

export function costOf({ offering, type }: Machine): number {
  const cores = (type.capacity.cpu ?? 0) / 1000;
  return Math.max(offering.price, 1e-6) * (1 + SURCHARGE_PER_CORE * cores);
}

/** Machines that differ only in their offering group, as one type does from zone to zone. */
export type Twins = readonly RatedMachine[];

/** The machines that some demand could use, the most promising first. */
export function rateMachines(
  problem: Problem,
  offeringGroups: readonly OfferingGroup[],
  valuation: Valuation,
  demands: readonly ValuedDemand[],
): Twins[] {
  const capsOf = new Map(offeringGroups.map((each) => [each, daemonCaps(problem, each)]));
  const machines = offeringGroups.flatMap(({ frontier }) => frontier);
  const covered = offeringGroups.flatMap((each) => each.covered);
  const sets = [
    // Machines with the same size and price share their rates.
    ...groupBy(machines, valuation.ratesOn),
    ...Array.from(groupBy(covered, ({ machine }) => machine.room).values())
      .flatMap((own) => [...groupBy(own, ({ machine }) => machine.offering.price).values()])
      .map(
        (own) => [borrowedRates(own[0]!, valuation), own.map(({ machine }) => machine)] as const,
      ),
  ];
  const byScope = sets.flatMap(([rates, alike]) =>
    Array.from(groupBy(alike, ({ line }) => line?.scope).values(), (own) => [rates, own] as const),
  );
  const yieldOn = bestYields(demands);
  const twins = byScope.map(([rates, alike]) => {
    const potential = yieldOn(rates, alike);
    return alike.map((machine) => ({
      machine,
      cost: costOf(machine),
      rates,
      potential,
      daemonCaps: capsOf.get(machine.offeringGroup)!,
    }));
  });
  return twins
    .filter(([first]) => first!.potential > 0)
    .toSorted(([a], [b]) => b!.potential - a!.potential || a!.cost - b!.cost);
}

/** The most shadow price per dollar of any demand that one of some alike machines could take. */
function bestYields(demands: readonly ValuedDemand[]) {
  const axes = demands[0]?.demand.length ?? 0;
  // Every machine looks at every demand, so the numbers lie side by side.
  const amounts = new Float64Array(demands.length * axes);
  demands.forEach(({ demand }, index) => amounts.set(demand, index * axes));
  const prices = Float64Array.from(demands, ({ shadowPrice }) => shadowPrice);
  return (given: Vector, alike: readonly Machine[]) => {
    const rates = Float64Array.from(given);
    let best = 0;
    for (let index = 0; index < prices.length; index++) {
      let charge = 0;
      for (let axis = 0; axis < axes; axis++)
        charge += rates[axis]! * amounts[index * axes + axis]!;
      const own = prices[index]! / charge;
      if (own > best && takes(alike, demands[index]!)) best = own;
    }
    return best;
  };
}

function takes(alike: readonly Machine[], { demand, allowed }: ValuedDemand): boolean {
  return (
    fitsIn(demand, alike[0]!.room) &&
    alike.some(({ offeringGroup }) => has(allowed, offeringGroup.id))
  );
}

/** The split of the machine that replaces it, raised to its own price. */
function borrowedRates({ machine, replacedBy }: Covered<Machine>, valuation: Valuation): Vector {
  const rates = valuation.ratesOn(replacedBy);
  const raise = costOf(machine) / (dot(rates, machine.room) || Infinity);
  return rates.map((rate) => rate * raise);
}

/** For each commitment, the most shadow price that one of its units could pay for. */
export function worthOfUnits(machines: readonly Twins[], { commitments }: Ledger): number[] {
  const worths = commitments.map(() => 0);
  for (const [rated] of machines) {
    const {
      machine: { line, offering, room },
      potential,
      rates,
    } = rated!;
    if (line === undefined) continue;
    const worth =
      Math.min(offering.price, potential * dot(rates, room)) - (offering.price - line.usage.price);
    for (const { at, units } of line.draws) worths[at] = Math.max(worths[at]!, worth / units);
  }
  return worths;
}
