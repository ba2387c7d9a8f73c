/** Puts pods and machines to the LP over patterns, where that is quick and could raise the bound. */
import { distinctBy, groupBy, sumOf } from "../../model/collections.ts";
import { listPriceOf, type Machine } from "../offerings/market.ts";
import { patternPrices } from "./patterns.ts";
import { suits, type Demand, type Valuation, type ValuedDemand } from "./valuation.ts";

/** A step of the simplex method takes the square of this. */
const MOST_SIZES = 128;

/** The demands, each of which must fit a machine, with the shadow prices of whole pods. */
export function asWholePods<Own extends Demand>(
  machines: readonly Machine[],
  valuation: Valuation,
  demands: readonly Own[],
): (Own & ValuedDemand)[] | undefined {
  const keyOf = ({ demand, allowed }: Demand) => `${demand.join()} ${allowed.join()}`;
  const groups = [...groupBy(demands, keyOf).values()];
  if (groups.length > MOST_SIZES) return undefined;
  const sizes = groups.map((own) => ({ ...own[0]!, count: sumOf(own, ({ count }) => count) }));
  const all = machines.map((machine) => ({
    room: machine.room,
    cost: listPriceOf(machine),
    rates: valuation.ratesOn(machine),
    rows: sizes.flatMap((size, row) => (suits(machine, size) ? row : [])),
  }));
  const bidders = distinctBy(
    all.filter(({ rows }) => rows.length > 0),
    ({ room, cost, rows }) => `${room.join()} ${cost} ${rows.join()}`,
  );
  // A machine that costs nothing leaves nothing to divide.
  const prices = bidders.every(({ cost }) => cost > 0) ? patternPrices(sizes, bidders) : undefined;
  return (
    prices &&
    groups.flatMap((own, row) => own.map((each) => ({ ...each, shadowPrice: prices[row]! })))
  );
}
