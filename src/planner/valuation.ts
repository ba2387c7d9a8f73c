/**
 * Market prices for pods. Each machine's price is split over its resources, and a pod is worth the
 * least that any machine would then charge it. However the prices are split, the pods on a node are
 * never worth more than the node costs, so their total worth is a lower bound on any plan. The
 * search below looks for the split that makes it highest, which is the dual of the packing LP.
 */
import { getOrCreate, groupBy } from "../model/collections.ts";
import { emptySet, insert, intersects, type Bitset } from "./bitset.ts";
import { addTo, dot, fitsIn, type Vector } from "./dimensions.ts";
import type { Machine } from "./market.ts";

export interface Demand {
  readonly demand: Vector;
  /** Niches. */
  readonly allowed: Bitset;
  readonly count: number;
}

export interface Valuation {
  /** Dollars per unit of each resource. A full machine adds up to its price. */
  ratesOn(machine: Machine): Vector;
  /** Infinity if no machine can take it. */
  worthOf(demand: Demand): number;
}

/** Machines with the same size and price, whatever their niche. */
interface Seller {
  readonly price: number;
  readonly room: Vector;
  readonly niches: Bitset;
  /** The share of the price that each resource bears. */
  readonly shares: number[];
  readonly rates: number[];
  readonly load: number[];
}

const ROUNDS = 60;
const FIRST_SHARPNESS = 4;
const LAST_SHARPNESS = 150;
const MAX_BUYERS = 120;

export function valuate(
  machines: readonly Machine[],
  demands: readonly Demand[],
  priceOf: (machine: Machine) => number,
): Valuation {
  const nicheCount = (demands[0]?.allowed.length ?? 0) * 32;
  const byTerms = new Map<string, Seller>();
  const sellerOf = new Map<Machine, Seller>();
  for (const machine of machines) {
    const [price, { room }] = [priceOf(machine), machine];
    const seller = getOrCreate(byTerms, `${price} ${room.join()}`, () => {
      const shares = room.map((amount) => Number(amount > 0));
      const [rates, load] = [room.map(() => 0), room.map(() => 0)];
      return reprice({ price, room, niches: emptySet(nicheCount), shares, rates, load });
    });
    insert(seller.niches, machine.niche.id);
    sellerOf.set(machine, seller);
  }
  const sellers = [...byTerms.values()];
  const serves = (seller: Seller, { demand, allowed }: Demand) =>
    intersects(seller.niches, allowed) && fitsIn(demand, seller.room);

  const buyers = pooled(demands).map((buyer) => ({
    ...buyer,
    sellers: sellers.filter((seller) => serves(seller, buyer)),
  }));
  const charges = new Float64Array(sellers.length);
  for (let round = 0; round < ROUNDS; round++) {
    const sharpness =
      FIRST_SHARPNESS * (LAST_SHARPNESS / FIRST_SHARPNESS) ** (round / (ROUNDS - 1));
    for (const buyer of buyers) shop(buyer, sharpness, charges);
    for (const seller of sellers) rebalance(seller, Math.min(0.8, 3 / sharpness));
  }

  return {
    ratesOn: (machine) => sellerOf.get(machine)!.rates,
    worthOf(demand) {
      let least = Infinity;
      for (const seller of sellers) {
        const charge = dot(seller.rates, demand.demand);
        if (charge < least && serves(seller, demand)) least = charge;
      }
      return least;
    },
  };
}

/** Spreads the buyer's demand over its sellers, the more to the cheapest the sharper it is. */
function shop(buyer: Demand & { sellers: Seller[] }, sharpness: number, charges: Float64Array) {
  const { sellers, demand, count } = buyer;
  let least = Infinity;
  for (let index = 0; index < sellers.length; index++) {
    const charge = (charges[index] = dot(sellers[index]!.rates, demand));
    if (charge < least) least = charge;
  }
  if (!(least > 0)) return;
  let total = 0;
  for (let index = 0; index < sellers.length; index++) {
    total += charges[index] = Math.exp(sharpness * (1 - charges[index]! / least));
  }
  for (let index = 0; index < sellers.length; index++) {
    addTo(sellers[index]!.load, demand, (count * charges[index]!) / total);
  }
}

/** Moves the price toward the resources that the seller runs out of first. */
function rebalance(seller: Seller, step: number): void {
  const { shares, load, room } = seller;
  let typical = 0;
  for (let axis = 0; axis < room.length; axis++) {
    load[axis] = room[axis]! > 0 ? load[axis]! / room[axis]! : 0;
    typical += shares[axis]! * load[axis]!;
  }
  for (let axis = 0; axis < room.length; axis++) {
    if (typical > 1e-300) shares[axis]! *= Math.min(4, load[axis]! / typical + 1e-3) ** step;
    load[axis] = 0;
  }
  reprice(seller);
}

function reprice(seller: Seller): Seller {
  const { shares, rates, room, price } = seller;
  const total = shares.reduce((sum, share) => sum + share, 0) || 1;
  for (let axis = 0; axis < room.length; axis++) {
    shares[axis]! /= total;
    rates[axis] = room[axis]! > 0 ? (price * shares[axis]!) / room[axis]! : 0;
  }
  return seller;
}

/** Averages demands of about the same size, so that the search takes a bounded time. */
function pooled(demands: readonly Demand[]): Demand[] {
  let groups: Demand[][] = [];
  for (const stepsPerDoubling of [8, 2, 1, 0.5]) {
    const sizeOf = (amount: number) => Math.round(Math.log2(amount) * stepsPerDoubling);
    const keyOf = ({ demand, allowed }: Demand) => `${demand.map(sizeOf).join()} ${allowed.join()}`;
    groups = [...groupBy(demands, keyOf).values()];
    if (groups.length <= MAX_BUYERS) break;
  }
  return groups.map((members) => {
    const { allowed, demand } = members[0]!;
    const count = members.reduce((sum, member) => sum + member.count, 0);
    const total = demand.map(() => 0);
    for (const member of members) addTo(total, member.demand, member.count);
    return { allowed, count, demand: total.map((amount) => amount / count) };
  });
}
