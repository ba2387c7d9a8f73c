/** Filling a node looks at every item in stock, so a large stock is packed in lots that are each a sample of it. */
import { increment } from "../../model/collections.ts";
import type { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Bin, Packing } from "./filler.ts";
import type { Item, Stock } from "./items.ts";

const ITEMS_PER_LOT = 2500;
/** The last nodes of a lot have few pods to choose from, so their pods join the next lot. */
const CARRIED = 4;

/** `stock` is in the order of packing. `remaining` is left as it was. */
export function packInLots(
  stock: Stock,
  remaining: RemainingLimits,
  pack: (lot: Stock, remaining: RemainingLimits) => Packing,
): Packing {
  const lots = deal(stock, Math.ceil(stock.size / ITEMS_PER_LOT));
  const unspent = remaining.copy();
  const bins: Bin[] = [];
  const leftOver = new Map<Item, number>();
  lots.forEach((lot, at) => {
    const [packing, next] = [pack(lot, unspent), lots[at + 1]];
    packing.leftOver.forEach((count, item) => increment(leftOver, item, count));
    packing.bins.forEach((bin, position) => {
      if (next && position >= packing.bins.length - CARRIED) {
        for (const { item, count } of bin.contents) increment(next, item, count);
      } else {
        bins.push(bin);
        unspent.spend(bin.rated.machine, 1);
      }
    });
  });
  return { bins, leftOver };
}

export const needsLots = (stock: Stock) => stock.size > ITEMS_PER_LOT;

/** Copy by copy, like cards. */
function deal(stock: Stock, hands: number): Map<Item, number>[] {
  const lots = Array.from({ length: hands }, () => new Map<Item, number>());
  let turn = 0;
  stock.forEach((count, item) => {
    for (let hand = 0; hand < Math.min(count, hands); hand++)
      lots[(turn + hand) % hands]!.set(item, Math.ceil((count - hand) / hands));
    turn += count;
  });
  return lots;
}
