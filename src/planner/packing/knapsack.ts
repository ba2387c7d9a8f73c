/** The most valuable whole pods that one machine can hold, by branch and bound. */
import { dot, type Vector } from "../offerings/dimensions.ts";

/** Pods that take the same room on the same machines. */
export interface Size {
  readonly demand: Vector;
  readonly count: number;
}

export interface Knapsack {
  readonly room: Vector;
  /** Any prices of its resources will do. The nearer to their worth, the shorter the search. */
  readonly rates: Vector;
  /** The sizes that it may take, by their positions. */
  readonly rows: readonly number[];
}

interface Filled {
  /** By size. Undefined if nothing was found that is worth more than was asked for. */
  readonly counts: number[] | undefined;
  /** No fill is worth more than this. */
  readonly most: number;
  readonly steps: number;
}

export function bestFill(
  { room, rates, rows }: Knapsack,
  sizes: readonly Size[],
  values: Vector,
  toBeat: number,
  mostSteps: number,
): Filled {
  // The charge at these rates is one more resource, and the one that tells most.
  const withCharge = (amounts: Vector) => [...amounts, dot(rates, amounts)];
  const left = withCharge(room);
  const axes = left.length;
  const choices = rows
    .filter((row) => values[row]! > 0)
    .map((row) => ({ row, value: values[row]!, demand: withCharge(sizes[row]!.demand) }))
    .toSorted((a, b) => b.value / b.demand[axes - 1]! - a.value / a.demand[axes - 1]!);
  /** For each choice and resource, the most that a unit is worth to it or any later one. */
  const yields = new Float64Array((choices.length + 1) * axes);
  for (let at = choices.length - 1; at >= 0; at--)
    for (let axis = 0; axis < axes; axis++) {
      const { value, demand } = choices[at]!;
      yields[at * axes + axis] = Math.max(value / demand[axis]!, yields[(at + 1) * axes + axis]!);
    }
  function mostFrom(at: number): number {
    let most = Infinity;
    for (let axis = 0; axis < axes; axis++) {
      const worth = yields[at * axes + axis]! * left[axis]!;
      if (worth < most) most = worth;
    }
    return most;
  }

  const taken = sizes.map(() => 0);
  let [best, counts, steps] = [toBeat, undefined as number[] | undefined, rows.length];
  let unseen = 0;
  function search(from: number, worth: number): void {
    if (worth > best) [best, counts] = [worth, [...taken]];
    for (let at = from; at < choices.length; at++) {
      const { row, value, demand } = choices[at]!;
      let axis = 0;
      while (axis < axes - 1 && demand[axis]! <= left[axis]!) axis++;
      steps++;
      if (axis < axes - 1 || taken[row]! >= sizes[row]!.count) continue;
      const most = worth + mostFrom(at);
      if (most <= best) return;
      if (steps > mostSteps) return void (unseen = Math.max(unseen, most));
      taken[row]!++;
      for (axis = 0; axis < axes; axis++) left[axis]! -= demand[axis]!;
      search(at, worth + value);
      for (axis = 0; axis < axes; axis++) left[axis]! += demand[axis]!;
      taken[row]!--;
    }
  }
  search(0, 0);
  return { counts, most: Math.max(best, unseen), steps };
}
