/**
 * The packing LP over patterns, which are whole pods on one machine. Unlike the shadow prices of
 * valuation.ts, it sees the room that is lost where few pods fit on a node.
 */
import { minBy } from "../../model/collections.ts";
import type { Vector } from "../offerings/dimensions.ts";
import { bestFill, type Knapsack, type Size } from "./knapsack.ts";
import { Simplex, type Column } from "./simplex.ts";

interface Bidder extends Knapsack {
  readonly cost: number;
}

/** A pattern must be worth this many times its price to be tried. */
const WORTH_TRYING = 1.001;
const STEPS = { toFind: 3000, toProve: 100_000, inAll: 3_000_000 };

/**
 * A shadow price for each size, such that the pods on no machine are worth more than it costs. Every
 * size must fit one of the machines. Undefined if the search reaches its limit of effort.
 */
export function patternPrices(
  sizes: readonly Size[],
  machines: readonly Bidder[],
): number[] | undefined {
  const simplex = new Simplex(
    sizes.map(({ count }) => count),
    sizes.map((_, row) => cheapestAlone(sizes, row, machines)),
  );
  let steps = 0;
  const isSpent = () => steps + simplex.effort / 10 > STEPS.inAll;
  /** Returns the machines that had a better pattern. */
  const improveOn = (tried: readonly Bidder[]) =>
    tried.filter((machine) => {
      if (isSpent()) return false;
      const { cost } = machine;
      const fill = bestFill(machine, sizes, simplex.duals, cost * WORTH_TRYING, STEPS.toFind);
      steps += fill.steps + 20 * machine.rows.length;
      return fill.counts !== undefined && simplex.offer({ cost, counts: fill.counts });
    });
  // Few machines are any good, so those are tried until they have no more to give.
  for (let good = improveOn(machines); good.length > 0; good = improveOn(machines))
    while (good.length > 0) good = improveOn(good);
  return isSpent() ? undefined : proven(sizes, machines, simplex.duals);
}

/** Lowers the `values` by as much as any machine could hold over its price. */
function proven(sizes: readonly Size[], machines: readonly Bidder[], values: Vector): number[] {
  const prices = values.map((value) => Math.max(0, value));
  const excess = sizes.map(() => 1);
  let left = STEPS.inAll;
  for (const machine of machines) {
    const effort = Math.min(left, STEPS.toProve);
    const fill = bestFill(machine, sizes, prices, machine.cost * WORTH_TRYING, effort);
    left -= fill.steps;
    for (const row of machine.rows) excess[row] = Math.max(excess[row]!, fill.most / machine.cost);
  }
  return prices.map((price, row) => price / excess[row]!);
}

function cheapestAlone(sizes: readonly Size[], row: number, machines: readonly Bidder[]): Column {
  const { demand, count } = sizes[row]!;
  const countOn = ({ room }: Bidder) =>
    Math.floor(
      demand.reduce((most, each, axis) => Math.min(most, room[axis]! / each || most), count),
    );
  const suitable = machines.filter(({ rows }) => rows.includes(row));
  const machine = minBy(suitable, (each) => each.cost / countOn(each))!;
  const counts = sizes.map((_, at) => (at === row ? countOn(machine) : 0));
  return { cost: machine.cost, counts };
}
