/** The cheapest mix of columns that covers what is wanted of each row. Columns are offered one at a time. */
import { dot, type Vector } from "../offerings/dimensions.ts";

export interface Column {
  readonly cost: number;
  /** By row. */
  readonly counts: Vector;
}

const TINY = 1e-9;

/** The revised simplex method, with the inverse of the basis kept whole. */
export class Simplex {
  /** What one more of each row would cost. */
  readonly duals: number[];
  /** In multiplications. */
  effort = 0;
  readonly #amounts: number[];
  readonly #inverse: number[][];

  /** Each of `alone` covers its own row and no other. */
  constructor(wanted: Vector, alone: readonly Column[]) {
    this.#amounts = alone.map(({ counts }, row) => wanted[row]! / counts[row]!);
    this.#inverse = alone.map(({ counts }) => counts.map((count) => count && 1 / count));
    this.duals = alone.map(({ cost, counts }, row) => cost / counts[row]!);
  }

  /** Returns whether the column was worth taking. */
  offer(column: Column): boolean {
    if (dot(this.duals, column.counts) <= column.cost * (1 + 1e-6)) return false;
    this.#enter(column);
    // A row with a price below nothing is better left with a surplus.
    for (let turn = 0; turn < this.duals.length; turn++) {
      const row = this.duals.findIndex((dual) => dual < -TINY);
      if (row < 0) break;
      this.#enter({ cost: 0, counts: this.duals.map((_, at) => -Number(at === row)) });
    }
    return true;
  }

  #enter({ cost, counts }: Column): void {
    const [inverse, amounts, { duals }] = [this.#inverse, this.#amounts, this];
    const used = counts.flatMap((count, row) => (count === 0 ? [] : row));
    const steps = inverse.map((line) =>
      used.reduce((sum, row) => sum + line[row]! * counts[row]!, 0),
    );
    let [leaving, amount] = [-1, Infinity];
    steps.forEach((step, at) => {
      if (step > TINY && amounts[at]! / step < amount)
        [leaving, amount] = [at, amounts[at]! / step];
    });
    if (leaving < 0) return;
    const pivot = inverse[leaving]!.map((each) => each / steps[leaving]!);
    const take = (line: number[], times: number) => {
      for (let row = 0; row < pivot.length; row++) line[row]! -= times * pivot[row]!;
      this.effort += pivot.length;
    };
    take(duals, dot(duals, counts) - cost);
    steps.forEach((step, at) => {
      if (step !== 0) take(inverse[at]!, step);
      amounts[at] = Math.max(0, amounts[at]! - step * amount);
    });
    [inverse[leaving], amounts[leaving]] = [pivot, amount];
  }
}
