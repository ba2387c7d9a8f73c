/** Everything that could be launched, boiled down to the few machines worth packing. */
import { offeringId, offeringLabels } from "../model/catalog.ts";
import { getOrCreate, groupBy } from "../model/collections.ts";
import { runsOn, type Daemon } from "../model/daemons.ts";
import { allows, canonicalKey, HOSTNAME, labelValue, meetsSome } from "../model/labels.ts";
import { NODE_NAME, requireLabels, withAliases } from "../model/labels.ts";
import type { Labels, NodeTerms, Requirement } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import { plus, type Resources } from "../model/resources.ts";
import type { Pool, Snapshot } from "../model/snapshot.ts";
import { untolerated } from "../model/taints.ts";
import { emptySet, has, intersection, membersOf, setOf, union, type Bitset } from "./bitset.ts";
import { fitsIn, type Dimensions, type Vector } from "./dimensions.ts";
import { compareListings, OfferingIndex, type Listing } from "./offering-index.ts";
import { UNNAMED, type Place } from "./topology.ts";
import { variantsOf } from "./variants.ts";

/**
 * Offerings of one pool that differ only in size and price: the same pending pods may use them,
 * the same daemons run on them, and they are in the same topology domains.
 */
export interface Niche extends Place {
  readonly id: number;
  readonly pool: Pool;
  /** The pool's labels, open ones decided. Niches of one variant share this object. */
  readonly variant: Labels;
  readonly soldOut: boolean;
  readonly daemons: readonly Daemon[];
  readonly overhead: Resources;
  /** Cheapest first. */
  readonly all: readonly Machine[];
  /** Those that no cheaper machine of the niche can replace, cheapest first. */
  readonly frontier: readonly Machine[];
}

export interface Machine extends Listing {
  readonly niche: Niche;
  /** What is left for pods once the daemons are in. */
  readonly room: Vector;
}

export class Market {
  readonly niches: Niche[] = [];
  readonly #snapshot: Snapshot;
  readonly #dimensions: Dimensions;
  readonly #selected = new Map<string, readonly Niche[]>();

  constructor(snapshot: Snapshot, dimensions: Dimensions, topologyKeys: ReadonlySet<string>) {
    this.#snapshot = snapshot;
    this.#dimensions = dimensions;
    const shapes = distinctByTerms(snapshot.pending.map(({ shape }) => shape));
    const selectors = distinctByTerms([...shapes, ...snapshot.daemons.map(({ shape }) => shape)]);

    for (const pool of snapshot.pools) {
      const catalog = snapshot.catalogs.get(pool.catalog);
      if (pool.unusable !== undefined || catalog === undefined) continue;
      const index = OfferingIndex.of(catalog);
      const soldOut = soldOutSet(index, snapshot.soldOut);
      for (const variant of variantsOf(pool, index, shapes, topologyKeys)) {
        const meeting = (terms: NodeTerms) => offeringsMeeting(index, variant, terms);
        const allowed = meeting([[...pool.requirements, ...requireLabels(pool.labels)]]);
        const distinctions = [
          soldOut,
          ...selectors.map(({ nodeTerms }) => meeting(nodeTerms)),
          ...[...topologyKeys].flatMap((key) => [...index.byValue(canonicalKey(key)).values()]),
        ];
        const parts = partition(membersOf(allowed), distinctions).map((numbers) => ({
          soldOut: has(soldOut, numbers[0]!),
          listings: numbers.map((number) => index.listings[number]!).toSorted(compareListings),
        }));
        parts.sort((a, b) => compareListings(a.listings[0]!, b.listings[0]!));
        for (const part of parts) this.#addNiche(pool, variant, part.listings, part.soldOut);
      }
    }
  }

  /** The niches whose labels and taints suit the pod. */
  selectedBy({ nodeTerms, tolerations }: PodShape): readonly Niche[] {
    return getOrCreate(this.#selected, JSON.stringify([nodeTerms, tolerations]), () =>
      this.niches.filter(
        ({ labels, taints }) => meetsSome(labels, nodeTerms) && !untolerated(tolerations, taints),
      ),
    );
  }

  setOf(niches: readonly Niche[]): Bitset {
    return setOf(
      this.niches.length,
      niches.map(({ id }) => id),
    );
  }

  nichesIn(set: Bitset): Niche[] {
    return membersOf(set).map((id) => this.niches[id]!);
  }

  #addNiche(pool: Pool, variant: Labels, listings: Listing[], soldOut: boolean): void {
    const { type, offering } = listings[0]!;
    const unnamed = { [HOSTNAME]: UNNAMED, [NODE_NAME]: UNNAMED };
    const labels = withAliases({ ...offeringLabels(type, offering), ...variant, ...unnamed });
    const { taints } = pool;
    const daemons = this.#snapshot.daemons.filter((daemon) => runsOn(daemon, labels, taints));
    const overhead = daemons.reduce((sum: Resources, { shape }) => plus(sum, shape.requests), {});

    const all: Machine[] = [];
    const frontier: Machine[] = [];
    const id = this.niches.length;
    const niche = { id, pool, variant, labels, taints, soldOut, daemons, overhead, all, frontier };
    this.niches.push(niche);

    const limited = Object.keys(pool.limits);
    for (const listing of listings) {
      const { allocatable, capacity } = listing.type;
      const room = this.#dimensions.names.map((name) => {
        const left = (allocatable[name] ?? 0) - (overhead[name] ?? 0);
        // A daemon that wants a device the type lacks stays pending, and harms nobody.
        return name in allocatable ? left : 0;
      });
      if (room.some((amount) => amount < 0)) continue;
      const machine = { type: listing.type, offering: listing.offering, niche, room };
      all.push(machine);
      const replaces = (cheaper: Machine) =>
        fitsIn(room, cheaper.room) &&
        limited.every((name) => (cheaper.type.capacity[name] ?? 0) <= (capacity[name] ?? 0));
      if (frontier.findLast(replaces) === undefined) frontier.push(machine);
    }
  }
}

function distinctByTerms(shapes: readonly PodShape[]): PodShape[] {
  return [...new Map(shapes.map((shape) => [JSON.stringify(shape.nodeTerms), shape])).values()];
}

function soldOutSet({ listings }: OfferingIndex, ids: ReadonlySet<string>): Bitset {
  if (ids.size === 0) return emptySet(listings.length);
  const numbers = listings.flatMap(({ type, offering }, number) =>
    ids.has(offeringId({ instanceType: type.name, ...offering })) ? number : [],
  );
  return setOf(listings.length, numbers);
}

export function offeringsMeeting(index: OfferingIndex, variant: Labels, terms: NodeTerms): Bitset {
  const none = emptySet(index.listings.length);
  const meeting = (requirement: Requirement) => {
    const key = canonicalKey(requirement.key);
    if (index.describes(key)) return index.meeting({ ...requirement, key });
    const value = key === HOSTNAME || key === NODE_NAME ? UNNAMED : labelValue(variant, key);
    return allows(requirement, value) ? index.all : none;
  };
  return terms
    .map((term) => term.reduce((left, each) => intersection(left, meeting(each)), index.all))
    .reduce(union, none);
}

/** Splits `members` until each part is wholly inside or wholly outside every set. */
function partition(members: number[], sets: readonly Bitset[]): number[][] {
  let parts = members.length === 0 ? [] : [members];
  for (const set of sets) {
    parts = parts.flatMap((part) => {
      const inside = has(set, part[0]!);
      if (part.every((member) => has(set, member) === inside)) return [part];
      return [...groupBy(part, (member) => has(set, member)).values()];
    });
  }
  return parts;
}
