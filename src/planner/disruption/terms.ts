/** The one rule for whether a move pays: saving an hour × horizon > what the move costs once. */
import { sumOf } from "../../model/collections.ts";
import { shortestOf, type Horizon } from "../../model/demand/horizon.ts";
import { neededSavingOf, type Payback } from "../../model/demand/payback.ts";
import type { FleetNode } from "../../model/disruption/fleet.ts";
import type { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Appraisal } from "./appraisal.ts";
import type { SearchBlocker } from "./blockers.ts";

/** Old and new nodes are both paid for while the new ones boot, and for this long after. */
const DRAIN_HOURS = 1 / 60;
/** A well-packed node is replaced only if this much of its price would go into spare room. */
const LEAST_SHRINKAGE = 0.5;
/** New nodes all but never cost less than this share above their pods' shadow price. */
const USUAL_WASTE = 0.035;
/** Prices are sums of decimals, which floats do not add exactly. */
const ROUNDING = 1e-9;

interface Removed {
  readonly node: FleetNode;
  readonly shadowPrice: number;
  readonly fullShadowPrice: number;
}

/**
 * What removing some nodes comes to. A `cost` is the hourly price of the nodes that replace them,
 * with any commitment that is left unused, and `least` is the shadow price of the pods that go to those.
 */
export class Terms {
  readonly price: number;
  readonly #nodes: readonly FleetNode[];
  readonly #cover: ReturnType<Appraisal["coverOf"]>;
  readonly #shadowPrice: number;
  readonly #fullShadowPrice: number;
  readonly #evictions: number;
  readonly #lostWork: number;
  readonly #horizon: Horizon;
  readonly #roomHorizon: Horizon;

  constructor(appraisal: Appraisal, removed: readonly Removed[], unspent?: RemainingLimits) {
    const nodes = removed.map(({ node }) => node);
    this.#nodes = nodes;
    this.#cover = appraisal.coverOf(nodes, unspent);
    this.price = sumOf(nodes, ({ price }) => price);
    this.#shadowPrice = sumOf(removed, (each) => each.shadowPrice);
    this.#fullShadowPrice = sumOf(removed, (each) => each.fullShadowPrice);
    this.#evictions = appraisal.evictionCostOf(nodes);
    this.#lostWork = sumOf(nodes, (node) => appraisal.lostWorkOf(node));
    this.#horizon = shortestOf(nodes.map(({ horizon }) => horizon));
    this.#roomHorizon = shortestOf([this.#horizon, ...nodes.map((node) => node.roomHorizon)]);
  }

  /** The `cost` of new nodes with this list price, if commitments paid for all that they could. */
  leastCostAt(price: number): number {
    return Math.max(0, price - this.#cover.credit) + this.#cover.lost;
  }

  /** The least that removing them must save an hour. */
  get leastSaving(): number {
    return neededSavingOf({ ...this.paybackAt(0, 0), horizon: this.#horizon });
  }

  paybackAt(cost: number, least: number): Payback {
    const savingPerHour = this.price - cost;
    const bootHours = Math.max(...this.#nodes.map((node) => node.bootHours));
    const once = {
      evictions: this.#evictions,
      overlap: Math.max(0, cost) * (bootHours + DRAIN_HOURS),
      // The work is done again on the new nodes, at what those really cost.
      lostWork: this.#lostWork * Math.max(1, cost / (this.#shadowPrice || Infinity)),
    };
    // A saving has two parts: free room that is given up, and a better price for the same room.
    // The first ends when the room is wanted again. The second can be a loss, and outlasts it.
    const [ofRoom, ofPrice] = [this.#roomHorizon, this.#horizon];
    const share = savingPerHour > 0 ? (this.#fullShadowPrice - least) / savingPerHour : 1;
    const hours = Math.max(0, ofPrice.hours - Math.max(0, share) * (ofPrice.hours - ofRoom.hours));
    const { limitedBy } = share > 0.5 ? ofRoom : ofPrice;
    return { savingPerHour, once, horizon: { hours, limitedBy } };
  }

  /** The saving less what the move costs, in dollars per hour. */
  gainAt(cost: number, least: number): number {
    const payback = this.paybackAt(cost, least);
    return payback.savingPerHour - neededSavingOf(payback);
  }

  pays(cost: number, least: number): boolean {
    return this.gainAt(cost, least) > this.price * ROUNDING;
  }

  /** The highest cost that still pays, given one that does. */
  dearest(cost: number, least: number): number {
    let [paying, failing] = [cost, this.price];
    for (let step = 0; step < 20; step++) {
      const middle = (paying + failing) / 2;
      if (this.pays(middle, least)) paying = middle;
      else failing = middle;
    }
    return paying;
  }

  tooDear(cost: number, least: number, isEstimate = false): SearchBlocker {
    if (cost >= this.price * (1 - ROUNDING)) return { code: "NothingCheaper", price: this.price };
    const evictions = sumOf(this.#nodes, ({ pods }) => sumOf(pods, (each) => each.pods.length));
    const payback = this.paybackAt(cost, least);
    const [saving, needed] = [payback.savingPerHour, neededSavingOf(payback)];
    return { code: "SavingTooSmall", saving, needed, payback, evictions, isEstimate };
  }

  /** Rules the move out before any packing. */
  hopeless(least: number): SearchBlocker | undefined {
    const cost = this.leastCostAt(least);
    if (!this.pays(cost, least)) return this.tooDear(cost, least, true);
    const needed = neededSavingOf(this.paybackAt(cost, least));
    const likely = this.leastCostAt(least + Math.min(needed, least * USUAL_WASTE));
    if (!this.pays(likely, least)) return this.tooDear(likely, least, true);
    const [all, ofAll] = [this.#shadowPrice, this.leastCostAt(this.#shadowPrice)];
    return this.price - ofAll <= this.leastSaving && least > this.price * (1 - LEAST_SHRINKAGE)
      ? this.tooDear(ofAll, all, true)
      : undefined;
  }
}
