/** Everything that could be launched, boiled down to the few machines for the packer to try. */
import { offeringId, offeringLabels, rankOf, spotIdOf } from "../../model/catalog/catalog.ts";
import { distinctBy, getOrCreate, minBy } from "../../model/collections.ts";
import { Ledger } from "../../model/commitments/ledger.ts";
import {
  allows,
  asStarted,
  canonicalKey,
  HOSTNAME,
  labelValue,
  meetsSome,
  NODE_NAME,
  requireLabels,
  STARTED_LABELS,
  type Labels,
  type NodeTerms,
  type Requirement,
} from "../../model/labels.ts";
import { willRunOn, type Daemon } from "../../model/pods/daemons.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import { plus, type Resources } from "../../model/resources.ts";
import type { Pool, Snapshot } from "../../model/snapshot.ts";
import { tolerates, untolerated } from "../../model/taints.ts";
import { UNNAMED, type Place } from "../scheduling/topology.ts";
import {
  emptySet,
  has,
  insert,
  intersection,
  membersOf,
  setOf,
  union,
  type Bitset,
} from "./bitset.ts";
import { fitsIn, type Dimensions, type Vector } from "./dimensions.ts";
import {
  groupOfferings,
  type Covered,
  type Sized,
  type SortedOfferings,
} from "./offering-groups.ts";
import { OfferingIndex } from "./offering-index.ts";
import { variantsOf } from "./variants.ts";

/**
 * Offerings of one pool that differ only in size and price: the same pending pods may use them,
 * the same daemons run on them, and they are in the same topology domains.
 */
export interface OfferingGroup extends Place {
  readonly id: number;
  readonly pool: Pool;
  /** The pool's labels, open ones decided. Offering groups of one variant share this object. */
  readonly variant: Labels;
  readonly soldOut: boolean;
  readonly daemons: readonly Daemon[];
  readonly overhead: Resources;
  /** Cheapest first. */
  all(): readonly Machine[];
  /** Those that no cheaper machine of the group can replace, cheapest first. */
  readonly frontier: readonly Machine[];
  readonly covered: readonly Covered<Machine>[];
  /** Where two markets have the same number, they have the same machines. */
  readonly frontierId: number;
}

export interface Machine extends Sized {
  readonly offeringGroup: OfferingGroup;
}

export const listPriceOf = ({ offering }: Machine) => offering.price;

/** Of the lowest rank that has room. */
export function cheapestIn({ frontier }: OfferingGroup, demand: Vector): Machine | undefined {
  const fits = ({ room }: Machine) => fitsIn(demand, room);
  const cheapest = frontier.find(fits);
  return cheapest?.type.rank ? minBy(frontier.filter(fits), rankOf) : cheapest;
}

/** Of offering groups that are in order of weight, those with the highest. */
export function heaviestOf(groups: readonly OfferingGroup[]): OfferingGroup[] {
  return groups.filter(({ pool }) => pool.weight === groups[0]!.pool.weight);
}

interface Selection {
  readonly groups: readonly OfferingGroup[];
  readonly onSale: Bitset;
}

export class Market {
  readonly offeringGroups: OfferingGroup[] = [];
  readonly #snapshot: Snapshot;
  readonly #dimensions: Dimensions;
  readonly #ledger: Ledger | undefined;
  readonly #selections = new Map<string, Selection>();
  readonly #selectionsByClass = new Map<PodClass, Selection>();
  readonly #sets = new Map<string, Bitset>();

  constructor(snapshot: Snapshot, dimensions: Dimensions, topologyKeys: ReadonlySet<string>) {
    this.#snapshot = snapshot;
    this.#dimensions = dimensions;
    this.#ledger = snapshot.committed && new Ledger(snapshot.committed.commitments);
    const podClasses = distinctByTerms(snapshot.pending.map(({ podClass }) => podClass));
    // A spread counts nodes by its pod's own terms, so those set offerings apart too.
    const spreading = snapshot.pending.flatMap(({ podClass }) =>
      podClass.spreads.length > 0 ? { ...podClass, nodeTerms: podClass.ownTerms } : [],
    );
    const selectors = distinctByTerms([
      ...podClasses,
      ...spreading,
      ...snapshot.daemons.map(({ podClass }) => podClass),
    ]);

    for (const pool of snapshot.pools) {
      const catalog = snapshot.catalogs.get(pool.catalog);
      if (pool.unusable !== undefined || catalog === undefined) continue;
      const index = OfferingIndex.of(catalog);
      const soldOut = soldOutSet(index, snapshot.soldOut, pool.name);
      for (const variant of variantsOf(pool, index, podClasses, topologyKeys)) {
        const meeting = (terms: NodeTerms) => offeringsMeeting(index, variant, terms);
        const allowed = meeting([[...pool.requirements, ...requireLabels(pool.labels)]]);
        const distinctions = [
          soldOut,
          ...(pool.supplies ?? []).flatMap(({ key, value }) => index.byValue(key).get(value) ?? []),
          // Pinned types can have taints of their own.
          ...Object.keys(catalog[0]?.pin ?? {}).flatMap((key) => [...index.byValue(key).values()]),
          ...selectors.map(({ nodeTerms }) => meeting(nodeTerms)),
          ...[...topologyKeys].flatMap((key) => [...index.byValue(canonicalKey(key)).values()]),
        ];
        for (const sorted of groupOfferings(index, allowed, distinctions))
          this.#addGroup(pool, variant, sorted, has(soldOut, sorted.number));
      }
    }
  }

  /** The offering groups whose labels and taints suit the pod. */
  selectedBy(podClass: PodClass): readonly OfferingGroup[] {
    return this.#selection(podClass).groups;
  }

  onSaleFor(podClass: PodClass): Bitset {
    return this.#selection(podClass).onSale;
  }

  machinesOnSale(): Machine[] {
    return this.offeringGroups.flatMap(({ soldOut, frontier }) => (soldOut ? [] : frontier));
  }

  /** Equal sets are the same object. */
  setOf(offeringGroups: readonly OfferingGroup[]): Bitset {
    const ids = offeringGroups.map(({ id }) => id);
    return getOrCreate(this.#sets, ids.join(), () => setOf(this.offeringGroups.length, ids));
  }

  groupsIn(set: Bitset): OfferingGroup[] {
    return membersOf(set).map((id) => this.offeringGroups[id]!);
  }

  #selection(podClass: PodClass): Selection {
    return getOrCreate(this.#selectionsByClass, podClass, () => this.#select(podClass));
  }

  #select({ nodeTerms, tolerations, avoidsPreferNoSchedule: isPicky }: PodClass) {
    return getOrCreate(this.#selections, JSON.stringify([nodeTerms, tolerations, isPicky]), () => {
      const groups = this.offeringGroups.filter(
        ({ labels, taints }) =>
          meetsSome(labels, nodeTerms) &&
          (isPicky
            ? taints.every((taint) => tolerates(tolerations, taint))
            : !untolerated(tolerations, taints)),
      );
      return { groups, onSale: this.setOf(groups.filter(({ soldOut }) => !soldOut)) };
    });
  }

  #addGroup(pool: Pool, variant: Labels, sorted: SortedOfferings, soldOut: boolean): void {
    const { type, offering } = sorted.cheapest;
    const unnamed = { [HOSTNAME]: UNNAMED, [NODE_NAME]: UNNAMED };
    const labels = asStarted({ ...offeringLabels(type, offering), ...variant, ...unnamed });
    const taints = type.taints?.length ? [...pool.taints, ...type.taints] : pool.taints;
    const daemons = this.#snapshot.daemons.filter((daemon) => willRunOn(daemon, labels, taints));
    const overhead = daemons.reduce<Resources>(
      (sum, each) => plus(sum, each.podClass.requests),
      {},
    );

    const limited = Object.keys({ ...pool.limits, ...this.#snapshot.clusterLimits });
    const sized = sorted.sized({
      dimensions: this.#dimensions.names,
      overhead,
      limited,
      ledger: this.#ledger,
    });

    const machines = new Map<Sized, Machine>();
    const toMachine = (each: Sized) =>
      getOrCreate(machines, each, () => ({
        type: each.type,
        offering: each.offering,
        offeringGroup,
        room: each.room,
        line: each.line,
      }));
    const frontier: Machine[] = [];
    const covered: Covered<Machine>[] = [];
    let all: Machine[] | undefined;
    const offeringGroup: OfferingGroup = {
      id: this.offeringGroups.length,
      pool,
      variant,
      labels,
      taints,
      soldOut,
      daemons,
      overhead,
      frontier,
      covered,
      frontierId: sized.id,
      all: () => (all ??= sized.all.map(toMachine)),
    };
    for (const each of sized.frontier) frontier.push(toMachine(each));
    for (const { machine, replacedBy } of sized.covered)
      covered.push({ machine: toMachine(machine), replacedBy: toMachine(replacedBy) });
    this.offeringGroups.push(offeringGroup);
  }
}

function distinctByTerms(podClasses: readonly PodClass[]): PodClass[] {
  return distinctBy(podClasses, ({ nodeTerms }) => JSON.stringify(nodeTerms));
}

function soldOutSet(index: OfferingIndex, ids: ReadonlySet<string>, pool: string): Bitset {
  if (ids.size === 0) return index.soldOut;
  const { listings } = index;
  const [set, hasNoSpot] = [emptySet(listings.length), ids.has(spotIdOf(pool))];
  for (let number = 0; number < listings.length; number++) {
    const { type, offering } = listings[number]!;
    const isListed = ids.has(offeringId({ instanceType: type.name, ...offering }));
    if (isListed || offering.soldOut || (hasNoSpot && offering.capacityType === "spot"))
      insert(set, number);
  }
  return set;
}

export function offeringsMeeting(index: OfferingIndex, variant: Labels, terms: NodeTerms): Bitset {
  const none = emptySet(index.listings.length);
  const meeting = (requirement: Requirement) => {
    const key = canonicalKey(requirement.key);
    if (index.describes(key)) return index.meeting({ ...requirement, key });
    const value =
      key === HOSTNAME || key === NODE_NAME
        ? UNNAMED
        : (labelValue(variant, key) ?? labelValue(STARTED_LABELS, key));
    return allows(requirement, value) ? index.all : none;
  };
  return terms
    .map((term) => term.reduce((left, each) => intersection(left, meeting(each)), index.all))
    .reduce(union, none);
}
