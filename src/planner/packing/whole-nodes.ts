/** Shadow prices may pay for part of a node. A plan buys whole ones, whose room must add up to what its pods ask for. */
import { dot, fitsIn, type Vector } from "../offerings/dimensions.ts";

interface Priced {
  readonly room: Vector;
  readonly cost: number;
}

const MOST_STEPS = 40_000;
/** Only machines that cost next to nothing lead this deep. */
const MOST_MACHINES = 200;

/**
 * The least that such machines cost, or `ceiling` if that is lower, by branch and bound. It is 0 if the
 * search reaches its limit of effort. Any `rates` will do. The nearer some are to the resources' worth,
 * the shorter the search.
 */
export function cheapestFleet(
  given: readonly Priced[],
  demand: Vector,
  rates: readonly Vector[],
  ceiling: number,
): number {
  const machines = worthBuying(given, ceiling).toReversed();
  const [axes, kinds] = [demand.length, rates.length];
  /** For each machine and each of the rates, the least that it or a later one charges for a unit. */
  const charges = new Float64Array((machines.length + 1) * kinds).fill(Infinity);
  for (let at = machines.length - 1; at >= 0; at--)
    for (let kind = 0; kind < kinds; kind++) {
      const { cost, room } = machines[at]!;
      const charge = cost === 0 ? 0 : cost / dot(rates[kind]!, room);
      charges[at * kinds + kind] = Math.min(charge, charges[(at + 1) * kinds + kind]!);
    }

  let [best, steps] = [ceiling, 0];
  function search(from: number, left: Vector, spent: number, bought: number): void {
    if (left.every((amount) => amount === 0)) return void (best = spent);
    if (bought === MOST_MACHINES) steps = Infinity;
    const units = rates.map((rate) => dot(rate, left));
    for (let at = from; at < machines.length && ++steps <= MOST_STEPS; at++) {
      const { cost, room } = machines[at]!;
      if (spent + cost >= best) continue;
      for (let kind = 0; kind < kinds; kind++)
        if (spent + charges[at * kinds + kind]! * units[kind]! >= best) return;
      const after = [];
      for (let axis = 0; axis < axes; axis++) after.push(Math.max(0, left[axis]! - room[axis]!));
      search(at, after, spent + cost, bought + 1);
    }
  }
  search(0, demand, 0, 0);
  return steps > MOST_STEPS ? 0 : best;
}

/** Cheapest first. */
function worthBuying(machines: readonly Priced[], ceiling: number): Priced[] {
  const kept: Priced[] = [];
  for (const machine of machines.toSorted((a, b) => a.cost - b.cost))
    if (machine.cost < ceiling && !kept.findLast(({ room }) => fitsIn(machine.room, room)))
      kept.push(machine);
  return kept;
}
