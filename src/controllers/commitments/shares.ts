/** How much of an account's commitments is left for this cluster. It has no I/O. */
import type { CommitmentTerms } from "../../api/commitment.ts";
import type { Holdings } from "../../cloud/provider.ts";
import { sumOf } from "../../model/collections.ts";
import type { Commitment } from "../../model/commitments/commitment.ts";
import { Ledger } from "../../model/commitments/ledger.ts";
import { endOf, startOf } from "../../model/commitments/resolve.ts";

type Account = Pick<Holdings, "commitments" | "inside" | "outside">;

/** More than any cluster can use, in dollars an hour. */
const BOUNDLESS = 1e6;

const isCompute = ({ kind }: Commitment) => kind === "ComputeSavingsPlan";
const inForce = ({ commitments }: Account, atMs: number) =>
  commitments.filter(({ terms }) => startOf(terms) <= atMs && atMs < endOf(terms));

export const rounded = (amount: number) => Number(amount.toFixed(4));

export function computePlansOf(account: Account, atMs: number): Commitment[] {
  return inForce(account, atMs).filter(isCompute);
}

/** The Reserved Instances and EC2 Instance plans, each with the size that the other instances leave. */
function leftByOthers(account: Account, atMs: number): Commitment[] {
  const scoped = inForce(account, atMs).filter((each) => !isCompute(each));
  const { commitments, left } = new Ledger(scoped, account.outside);
  return commitments.map((each, at) => ({ ...each, size: left[at]! }));
}

/** What the cluster's nodes would draw from Compute plans of any size, after all that applies before those. */
export function computeDemand(account: Account, stated: readonly Commitment[], nowMs: number) {
  const known = new Set(account.commitments.map(({ terms }) => terms.id));
  const earlier = [
    ...leftByOthers(account, nowMs),
    ...stated.filter((each) => !isCompute(each) && !known.has(each.terms.id)),
  ];
  return meanOver(computePlansOf(account, nowMs), (plan) => {
    const { left } = new Ledger([...earlier, { ...plan, size: BOUNDLESS }], account.inside);
    return BOUNDLESS - left.at(-1)!;
  });
}

/** Weighted by the plans' sizes. */
export function meanOver(plans: readonly Commitment[], valueOf: (plan: Commitment) => number) {
  const size = sumOf(plans, (plan) => plan.size);
  return size > 0 ? sumOf(plans, (plan) => plan.size * valueOf(plan)) / size : 0;
}

export interface Sharing {
  readonly sharePercent: number;
  /** Of Compute plans, in dollars an hour: the cluster's own, and that of all else if it is known. */
  readonly ownDemand: number;
  readonly outsideDemand: number | undefined;
}

export function sharesOf(account: Account, sharing: Sharing, nowMs: number): CommitmentTerms[] {
  const { sharePercent, ownDemand, outsideDemand } = sharing;
  const share = sharePercent / 100;
  function partOf(commitment: Commitment): number {
    // One that is queued is judged among those that will be in force when it starts.
    const atMs = Math.max(nowMs, startOf(commitment.terms));
    if (!isCompute(commitment)) {
      const left = leftByOthers(account, atMs).find(({ name }) => name === commitment.name);
      return (share * (left?.size ?? 0)) / commitment.size;
    }
    const size = sumOf(computePlansOf(account, atMs), (plan) => plan.size);
    // A percentage of the cluster's own demand would shrink each time that the cluster followed it.
    if (outsideDemand === undefined) return Math.min(share, ownDemand / size);
    return share * Math.max(0, 1 - outsideDemand / size);
  }
  return account.commitments
    .filter(({ size, terms }) => size > 0 && Math.max(nowMs, startOf(terms)) < endOf(terms))
    .map((each) => scaled(each.terms, partOf(each)));
}

function scaled(terms: CommitmentTerms, part: number): CommitmentTerms {
  const { reservedInstances: reserved, savingsPlan: plan } = terms;
  return reserved
    ? { ...terms, reservedInstances: { ...reserved, count: rounded(reserved.count * part) } }
    : { ...terms, savingsPlan: { ...plan!, dollarsPerHour: rounded(plan!.dollarsPerHour * part) } };
}
