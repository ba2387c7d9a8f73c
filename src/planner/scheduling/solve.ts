/** Decides where the pods of one problem go. */
import { increment, sumOf } from "../../model/collections.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Host } from "../../model/snapshot.ts";
import { capsKeepingApart, gatheredIn } from "../launch/keep-apart.ts";
import { withEnoughOptions } from "../launch/launch-options.ts";
import {
  chooseMachines,
  podGroupOf,
  addedCostOf,
  toPlannedClaims,
  type PlannedClaim,
  type PlannedGroup,
} from "../launch/planned-claims.ts";
import { spreadReplicas } from "../launch/spread.ts";
import { ZoneBalance } from "../launch/zone-balance.ts";
import { hasMinValues } from "../offerings/min-values.ts";
import { RemainingLimits } from "../offerings/remaining-limits.ts";
import type { Bin } from "../packing/filler.ts";
import { toItems, type Item } from "../packing/items.ts";
import { netCostOf } from "../packing/packer.ts";
import { packByWeight } from "../packing/tiers.ts";
import type { Valuation } from "../packing/valuation.ts";
import type { Assignment } from "./assignment.ts";
import { searchExactly, type Arrangement } from "./exact.ts";
import type { Nomination } from "./nominator.ts";
import type { Problem } from "./problem.ts";
import { ReplicaCounts } from "./replicas.ts";
import type { Rule } from "./rule-book.ts";
import { verify } from "./verify.ts";

/** Larger plans have nodes enough for exchanges to part every workload. */
const MOST_REPACKED = 2000;
/** Two packings of the same pods differ by about this much by chance. */
const DEAREST_APART = 1.02;

export interface Solution extends Arrangement {
  /** Every placed pod, in an order that kube-scheduler would accept. */
  readonly order: readonly Nomination[];
  /** The stand-in for each planned claim in `order`. */
  readonly hostOf: ReadonlyMap<PlannedClaim, Host>;
  readonly unspent: RemainingLimits;
  readonly zones: ZoneBalance;
  readonly blockers: ReadonlyMap<PodClass, Rule>;
  readonly valuation: Valuation | undefined;
  /** Every other arrangement was ruled out. */
  readonly isOptimal: boolean;
}

export function solve(problem: Problem, assignment: Assignment): Solution {
  const withoutLaunching = nominatedAsThingsAre(problem);
  if (withoutLaunching !== undefined) return withoutLaunching;

  const blockers = new Map(assignment.blockers);
  const { claims, valuation } = pack(problem, toItems(problem, assignment.podGroups));
  const packed = settle(problem, { nominations: assignment.nominations, claims }, blockers);
  const { settled, isOptimal } = problem.isTiny
    ? improveExactly(problem, packed)
    : { settled: repackApart(problem, assignment, packed), isOptimal: false };
  return { ...nominateTheRest(problem, settled), blockers, valuation, isOptimal };
}

function pack(problem: Problem, items: readonly Item[]) {
  const remaining = RemainingLimits.of(problem.snapshot);
  const { bins: covered, valuation } = packByWeight(problem, items, remaining);
  // Nodes that are chosen for a commitment can use a limit up before all pods have one.
  const atListPrices =
    remaining.ledger && !remaining.isUnlimited
      ? [packByWeight(problem, items, remaining.withoutCommitments()).bins]
      : [];
  const packedIn = (own: readonly Bin[]) =>
    sumOf(own, ({ contents }) => sumOf(contents, ({ count }) => count));
  const [bins = covered] = [covered, ...atListPrices].toSorted(
    (a, b) => packedIn(b) - packedIn(a) || netCostOf(a, remaining) - netCostOf(b, remaining),
  );
  return { claims: toPlannedClaims(bins), valuation };
}

type Settled = ReturnType<typeof settle>;

/** Packs again with the replicas kept apart, and takes that if it costs about the same. */
function repackApart(
  problem: Problem,
  { podGroups, nominations }: Assignment,
  packed: Settled,
): Settled {
  const gathered = problem.podCount > MOST_REPACKED ? 0 : gatheredIn(problem, packed).size;
  if (gathered === 0) return packed;
  const items = toItems(problem, podGroups, capsKeepingApart(problem, packed));
  const apart = settle(problem, { nominations, claims: pack(problem, items).claims });
  const isBetter =
    apart.nominator.nominations.length >= packed.nominator.nominations.length &&
    addedCostOf(problem, apart.claims) <= addedCostOf(problem, packed.claims) * DEAREST_APART &&
    gatheredIn(problem, apart).size < gathered;
  return isBetter ? apart : packed;
}

function improveExactly(problem: Problem, packed: Settled) {
  const pods = problem.podClasses
    .filter((podClass) => problem.hasAnyPlace(podClass))
    .flatMap((podClass) => Array<PodClass>(problem.countOf(podClass)).fill(podClass));
  const costOf = (settled: Settled) =>
    settled.nominator.nominations.length < pods.length
      ? Infinity
      : addedCostOf(problem, settled.claims);
  if (costOf(packed) === 0) return { settled: packed, isOptimal: true };

  const { better, isComplete } = searchExactly(problem, pods, costOf(packed));
  // Settling can split a node for the sake of its fallbacks, and so undo the gain.
  const least = better ? addedCostOf(problem, better.claims) : costOf(packed);
  const other = better && settle(problem, better);
  const settled = other && costOf(other) < costOf(packed) ? other : packed;
  const isOptimal =
    isComplete && least < Infinity && costOf(settled) <= least && searchCoversAll(problem);
  return { settled, isOptimal };
}

/** Picks machines and checks the result, until nothing more has to be dropped. */
function settle(
  problem: Problem,
  { nominations, claims }: Arrangement,
  blockers = new Map<PodClass, Rule>(),
) {
  for (;;) {
    const unspent = RemainingLimits.of(problem.snapshot);
    for (const { machine } of claims) unspent.spend(machine, 1);
    const zones = new ZoneBalance(problem.snapshot.hosts);
    chooseMachines(problem, claims, unspent, zones);
    nominations = spreadOverNewNodes(problem, { nominations, claims }, unspent, zones);
    claims = withEnoughOptions(problem, claims, unspent, zones);
    const verified = verify(problem, nominations, claims);
    if (verified.dropped.size === 0) return { ...verified, unspent, zones };

    for (const [podClass, rule] of verified.dropped)
      if (rule && !blockers.has(podClass)) blockers.set(podClass, rule);
    claims = claims.filter(({ podGroups }) => podGroups.length > 0);
    nominations = verified.nominations;
  }
}

/** kube-scheduler picks the pods of a running node, so only those of starting ones can change. */
function spreadOverNewNodes(
  problem: Problem,
  planned: Arrangement,
  unspent: RemainingLimits,
  zones: ZoneBalance,
): readonly Nomination[] {
  const { snapshot, podClasses } = problem;
  const starting = snapshot.hosts.filter(({ state }) => state === "starting");
  if (starting.length + planned.claims.length === 0) return planned.nominations;
  const replicas = new ReplicaCounts(podClasses, snapshot.hosts);
  replicas.addPlanned(planned, 1);
  const nominator = problem.newNominator(starting);
  const around = { replicas, zones, unspent, nominator, hosts: () => starting };
  return spreadReplicas(problem, planned, podClasses, around).nominations;
}

/**
 * Planning is more cautious than kube-scheduler: it counts domains and hosts that do not exist yet,
 * and leaves margins. So pods that are left over get one more look, by kube-scheduler's own rules.
 */
function nominateTheRest(problem: Problem, settled: Settled) {
  const { nominator, hostOf, claims, unspent, zones } = settled;
  const nominations = [...settled.nominations];
  if (nominator.nominations.length < problem.podCount) {
    const claimOf = new Map(Array.from(hostOf, ([claim, host]) => [host, claim]));
    const hosts = [...problem.snapshot.hosts, ...hostOf.values()];
    const waiting = problem.allWaiting();
    for (const { podClass } of nominator.nominations) increment(waiting, podClass, -1);
    const bookings = problem.podClasses
      .filter((podClass) => waiting.get(podClass)! > 0)
      .flatMap((podClass) =>
        hosts
          .filter((host) => nominator.suits(podClass, host))
          .map((host) => ({ podClass, host, count: Infinity })),
      );

    const before = nominator.nominations.length;
    nominator.topology.expectsNewHosts = false;
    nominator.honor(bookings, waiting);
    for (const nomination of nominator.nominations.slice(before)) {
      const claim = claimOf.get(nomination.host);
      if (claim === undefined) nominations.push(nomination);
      else claim.podGroups.push(latecomer(problem, nomination.podClass, claim));
    }
  }
  return { nominations, claims, unspent, zones, hostOf, order: nominator.nominations };
}

function latecomer(problem: Problem, podClass: PodClass, claim: PlannedClaim): PlannedGroup {
  const { offeringGroup } = claim.machine;
  const { item, podClasses } = podGroupOf(problem, podClass, offeringGroup);
  // It must not cost the claim the smaller types that minValues counts on.
  const demand = hasMinValues(offeringGroup.pool) ? item.demand.map(() => 0) : item.demand;
  return { item: { ...item, demand }, podClasses };
}

/** A spread asks for no new node if those that exist can take equal shares. */
function nominatedAsThingsAre(problem: Problem): Solution | undefined {
  const { book, podClasses, snapshot } = problem;
  const isSpread = (podClass: PodClass) =>
    book.of(podClass).rules.some((rule) => rule.kind === "spread" && !rule.spread.soft);
  const isAtRest =
    snapshot.hosts.length > 0 && snapshot.hosts.every(({ state }) => state !== "starting");
  if (!isAtRest || !podClasses.some(isSpread)) return undefined;
  const nominated = nominateTheRest(problem, settle(problem, { nominations: [], claims: [] }));
  if (nominated.order.length < problem.podCount) return undefined;
  return { ...nominated, blockers: new Map(), valuation: undefined, isOptimal: true };
}

/** Whether the exact search was no stricter than kube-scheduler, and tried every label. */
function searchCoversAll({ podClasses, market, snapshot }: Problem): boolean {
  return (
    RemainingLimits.of(snapshot).isUnlimited &&
    snapshot.committed === undefined &&
    podClasses.every(
      ({ spreads, affinity, sharedVolumes, together }) =>
        spreads.length + affinity.length + sharedVolumes.length + together.length === 0,
    ) &&
    market.offeringGroups.every(
      ({ pool, variant }) =>
        variant === pool.labels &&
        pool.weight === market.offeringGroups[0]!.pool.weight &&
        pool.backingOff.size === 0 &&
        !hasMinValues(pool),
    )
  );
}
