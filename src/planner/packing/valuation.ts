/**
 * Shadow prices for pods. Each machine's price is split over its resources, and a pod's shadow
 * price is the least that any machine would then charge it. However the prices are split, those of
 * a node's pods never add up to more than the node costs, so their total is a lower bound on any
 * plan. The search below looks for the split that makes it highest, which is the dual of the
 * packing LP.
 */
import { getOrCreate, groupBy, sumOf } from "../../model/collections.ts";
import { emptySet, has, insert, intersects, type Bitset } from "../offerings/bitset.ts";
import { addTo, CPU, fitsIn, MEMORY, PODS, type Vector } from "../offerings/dimensions.ts";
import type { Machine } from "../offerings/market.ts";

export interface Demand {
  readonly demand: Vector;
  /** Offering groups. */
  readonly allowed: Bitset;
  readonly count: number;
}

export function suits({ offeringGroup, room }: Machine, { allowed, demand }: Demand): boolean {
  return has(allowed, offeringGroup.id) && fitsIn(demand, room);
}

export interface ValuedDemand extends Demand {
  readonly shadowPrice: number;
}

export interface Valuation {
  /** Dollars per unit of each resource. A full machine adds up to its price. */
  readonly ratesOn: (machine: Machine) => Vector;
  /** Infinity if no machine can take it. */
  shadowPriceOf(demand: Demand): number;
  /** The same split of other prices. */
  at(priceOf: (machine: Machine) => number): Valuation;
}

/** Machines with the same type, room and price, whatever their offering group. */
interface Seller {
  readonly sample: Machine;
  readonly offeringGroups: Bitset;
}

/** Where the sellers in these offering groups start, in a list that has each seller's resources in turn. */
type OpenTo = (allowed: Bitset) => Int32Array;

/** Only a plan proves a bound. A search ranks nodes by these prices, and makes many small what-ifs. */
export const ROUNDS = { plan: 40, search: 20, whatIf: 6 };
const FIRST_SHARPNESS = 10;
const LAST_SHARPNESS = 400;
/** Sharper buyers react more to a change of price, so steps shrink as this over the sharpness. */
const STEP = 12;
/** In the rounds between, a buyer goes only to the sellers that it last bought from. */
const LOOK_AROUND_EVERY = 4;
const MOST_PULL = 4;
const MAX_BUYERS = 110;

export function valuate(
  machines: readonly Machine[],
  demands: readonly Demand[],
  priceOf: (machine: Machine) => number,
  rounds = ROUNDS.plan,
): Valuation {
  const groupCount = (demands[0]?.allowed.length ?? 0) * 32;
  const sellers: Seller[] = [];
  const byRoom = new Map<Vector, number[]>();
  const positions = new Map<Machine, number>();
  for (const machine of machines) {
    const alike = getOrCreate(byRoom, machine.room, (): number[] => []);
    const { price } = machine.offering;
    let position = alike.find((at) => sellers[at]!.sample.offering.price === price);
    if (position === undefined) {
      position = sellers.push({ sample: machine, offeringGroups: emptySet(groupCount) }) - 1;
      alike.push(position);
    }
    insert(sellers[position]!.offeringGroups, machine.offeringGroup.id);
    positions.set(machine, position);
  }
  const axes = sellers[0]?.sample.room.length ?? demands[0]?.demand.length ?? 0;
  const rooms = new Float64Array(sellers.length * axes);
  sellers.forEach(({ sample }, position) => rooms.set(sample.room, position * axes));
  const open = new Map<Bitset, Int32Array>();
  const openTo: OpenTo = (allowed) =>
    getOrCreate(open, allowed, () =>
      Int32Array.from(sellers.keys())
        .filter((position) => intersects(sellers[position]!.offeringGroups, allowed))
        .map((position) => position * axes),
    );
  const prices = sellers.map(({ sample }) => priceOf(sample));
  const shares = bestShares({ rooms, prices, openTo }, pooled(demands, openTo), rounds);

  const at = (price: (machine: Machine) => number): Valuation => {
    const rates = sellers.map(({ sample }, position) =>
      sample.room.map((room, axis) =>
        room > 0 ? (price(sample) * shares[position * axes + axis]!) / room : 0,
      ),
    );
    const flat = { rates: Float64Array.from(rates.flat()), rooms, demand: new Float64Array(axes) };
    return {
      at,
      ratesOn: (machine) => rates[positions.get(machine)!]!,
      shadowPriceOf({ demand, allowed }) {
        flat.demand.set(demand);
        return leastCharge(flat, openTo(allowed));
      },
    };
  };
  return at(priceOf);
}

/** All are typed arrays, because V8 drops its optimized code at each other kind of array that it meets. */
function leastCharge(
  { rates, rooms, demand }: Record<"rates" | "rooms" | "demand", Float64Array>,
  offsets: Int32Array,
): number {
  let least = Infinity;
  for (let index = 0; index < offsets.length; index++) {
    const at = offsets[index]!;
    let charge = 0;
    for (let axis = 0; axis < demand.length; axis++)
      charge += demand[axis]! > rooms[at + axis]! ? Infinity : rates[at + axis]! * demand[axis]!;
    if (charge < least) least = charge;
  }
  return least;
}

/** The share of its price that each seller puts on each resource, seller by seller. */
function bestShares(
  { rooms, prices, openTo }: { rooms: Float64Array; prices: readonly number[]; openTo: OpenTo },
  demands: readonly Demand[],
  rounds: number,
) {
  const axes = rooms.length / prices.length;
  // The count of pods rarely runs out first, so the search starts with little of the price on it.
  const shares = rooms.map((room, at) => (room > 0 ? (at % axes === PODS ? 0.02 : 1) : 0));
  const [rates, loads] = [new Float64Array(rooms.length), new Float64Array(rooms.length)];
  const charges = new Float64Array(prices.length);
  const buyers = demands.map(({ demand, allowed, count }) => {
    const offsets = [];
    for (const at of openTo(allowed)) {
      let axis = 0;
      while (axis < axes && demand[axis]! <= rooms[at + axis]!) axis++;
      if (axis === axes) offsets.push(at);
    }
    return { demand, count, all: offsets, offsets };
  });

  /** Moves the price toward the resources that the seller runs out of first. */
  function rebalance(seller: number, step: number): void {
    const from = seller * axes;
    let typical = 0;
    for (let at = from; at < from + axes; at++) {
      if (rooms[at]! > 0) typical += shares[at]! * (loads[at]! /= rooms[at]!);
    }
    if (typical === 0 && step > 0) return;
    let total = 0;
    for (let at = from; at < from + axes; at++) {
      // A share that fell faster than it can rise would leave a resource free for the rest of the search.
      const pull = Math.max(1 / MOST_PULL, Math.min(MOST_PULL, loads[at]! / typical));
      if (typical > 0) shares[at]! *= Math.exp(step * Math.log(pull));
      total += shares[at]!;
      loads[at] = 0;
    }
    for (let at = from; at < from + axes; at++) {
      if (rooms[at]! > 0) rates[at] = (prices[seller]! * (shares[at]! /= total)) / rooms[at]!;
    }
  }

  for (let round = -1; round < rounds; round++) {
    const sharpness =
      FIRST_SHARPNESS * (LAST_SHARPNESS / FIRST_SHARPNESS) ** (round / (rounds - 1));
    const looksAround = round % LOOK_AROUND_EVERY === 0;
    for (const buyer of round >= 0 ? buyers : []) {
      if (looksAround) buyer.offsets = buyer.all;
      shop(buyer, sharpness, rates, loads, charges);
      if (looksAround) buyer.offsets = buyer.all.filter((_, index) => charges[index]! > 0);
    }
    for (let seller = 0; seller < prices.length; seller++)
      rebalance(seller, round < 0 ? 0 : Math.min(0.8, STEP / sharpness));
  }
  return shares;
}

/**
 * Spreads a buyer's demand over its sellers, the more to the cheapest the sharper it is. `offsets`
 * has where each of them starts in `rates` and `loads`, and `charges` is left with each one's share.
 */
function shop(
  { demand, count, offsets }: { demand: Vector; count: number; offsets: number[] },
  sharpness: number,
  rates: Float64Array,
  loads: Float64Array,
  charges: Float64Array,
): void {
  // Every demand has CPU, memory and pods, and nearly all the time goes here.
  const axes = demand.length;
  const cpu = demand[CPU]!;
  const memory = demand[MEMORY]!;
  const pods = demand[PODS]!;
  let least = Infinity;
  for (let index = 0; index < offsets.length; index++) {
    const at = offsets[index]!;
    let charge = rates[at + CPU]! * cpu + rates[at + MEMORY]! * memory + rates[at + PODS]! * pods;
    for (let axis = PODS + 1; axis < axes; axis++) charge += rates[at + axis]! * demand[axis]!;
    if ((charges[index] = charge) < least) least = charge;
  }
  if (!(least > 0)) return;
  const steepness = sharpness / least;
  let total = 0;
  for (let index = 0; index < offsets.length; index++) {
    total += charges[index] = decay(steepness * (charges[index]! - least));
  }
  for (let index = 0; index < offsets.length; index++) {
    if (charges[index] === 0) continue;
    const at = offsets[index]!;
    const bought = charges[index]! * (count / total);
    loads[at + CPU]! += cpu * bought;
    loads[at + MEMORY]! += memory * bought;
    loads[at + PODS]! += pods * bought;
    for (let axis = PODS + 1; axis < axes; axis++) loads[at + axis]! += demand[axis]! * bought;
  }
}

/** Close to e to the minus `x`, but several times quicker, and 0 from 16 on. */
function decay(x: number): number {
  let power = Math.max(0, 1 - x / 16);
  power *= power;
  power *= power;
  power *= power;
  return power * power;
}

/** Averages demands of about the same size, so that the search takes a bounded time. */
function pooled(demands: readonly Demand[], openTo: OpenTo): readonly Demand[] {
  // Pods tied to different zones still buy from the same sellers.
  const sellerSets = new Map<string, number>();
  const byGroups = new Map<Bitset, number>();
  const sellerSetOf = (allowed: Bitset) =>
    getOrCreate(byGroups, allowed, () =>
      getOrCreate(sellerSets, openTo(allowed).join(), () => sellerSets.size),
    );
  for (const stepsPerDoubling of [8, 3, 1.5, 0.5]) {
    if (demands.length <= MAX_BUYERS) break;
    const keyOf = ({ demand, allowed }: Demand) =>
      demand.reduce(
        (key, amount) => `${key} ${Math.round(Math.log2(amount) * stepsPerDoubling)}`,
        String(sellerSetOf(allowed)),
      );
    demands = Array.from(groupBy(demands, keyOf).values(), (members) => {
      const { allowed, demand } = members[0]!;
      const count = sumOf(members, (member) => member.count);
      const total = demand.map(() => 0);
      for (const member of members) addTo(total, member.demand, member.count);
      return { allowed, count, demand: total.map((amount) => amount / count) };
    });
  }
  return demands;
}
