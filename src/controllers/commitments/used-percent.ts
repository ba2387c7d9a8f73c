/** How much of each Commitment the cluster's nodes use. */
import { sumOf } from "../../model/collections.ts";
import { billOf, type Bill } from "../../model/commitments/bill.ts";
import type { Resolved } from "../../model/commitments/resolve.ts";
import { usagesOf } from "../../model/commitments/usage.ts";
import { MINUTE_MS } from "../../model/demand/history.ts";
import type { PortsOf } from "../context.ts";

/** A smaller change is not worth a write, unless it reaches 0 or 100. */
const STEP_PERCENT = 5;

/** The function takes a resource's name, and gives undefined if nothing of it counts. */
export function usedPercents({ cluster, catalogs, clock }: PortsOf<"catalogs">) {
  let last: { resolved: Resolved; atMs: number; bill: Bill } | undefined;

  /** It looks at every node, so the resources share one. */
  function currentBill(): Bill {
    const [resolved, atMs] = [catalogs.commitments(clock.nowMs()), clock.monotonicMs()];
    if (last?.resolved === resolved && atMs < last.atMs + MINUTE_MS) return last.bill;
    const members = cluster.members();
    const usages = usagesOf(members, catalogs.overlaid().catalogs);
    last = { resolved, atMs, bill: billOf(resolved.active, usages, 0) };
    return last.bill;
  }

  return (resource: string): number | undefined => {
    const own = currentBill().commitments.filter(({ name }) => name.split("/")[0] === resource);
    if (own.length === 0) return undefined;
    const cost = sumOf(own, ({ costPerHour }) => costPerHour);
    const weightOf = (costPerHour: number) => (cost > 0 ? costPerHour / cost : 1 / own.length);
    return Math.round(100 * sumOf(own, (each) => weightOf(each.costPerHour) * each.usedShare));
  };
}

export function steadied(shown: number | undefined, actual: number | undefined) {
  if (shown === undefined || actual === undefined || actual % 100 === 0) return actual;
  return Math.abs(actual - shown) < STEP_PERCENT ? shown : actual;
}
