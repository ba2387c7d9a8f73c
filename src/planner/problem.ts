import { getOrCreate, increment } from "../model/collections.ts";
import { compareText } from "../model/labels.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Host, PodClass, Snapshot } from "../model/snapshot.ts";
import { Allowance } from "./allowance.ts";
import { Dimensions, fitsIn, type Vector } from "./dimensions.ts";
import { Market, type Niche } from "./market.ts";
import { RuleBook, type Group } from "./rule-book.ts";
import type { Company } from "./topology.ts";

/** A snapshot in a fixed order, with the indexes that every stage of planning shares. */
export class Problem {
  readonly snapshot: Snapshot;
  /** The pending shapes that can be planned, in the order in which they are served. */
  readonly shapes: readonly PodShape[];
  readonly dimensions: Dimensions;
  readonly book: RuleBook;
  readonly market: Market;
  readonly #allowance: Allowance;
  readonly #daemonCompany = new Map<Niche, Company>();

  constructor(given: Snapshot) {
    const snapshot = inFixedOrder(given);
    this.snapshot = snapshot;
    this.shapes = snapshot.pending.map(({ shape }) => shape).filter((each) => !each.unsupported);
    this.dimensions = new Dimensions(this.shapes);
    const placed = [...snapshot.hosts.flatMap(({ residents }) => residents), ...snapshot.daemons];
    this.book = new RuleBook(
      this.shapes,
      placed.map(({ shape }) => shape),
      snapshot.namespaces,
    );
    const topologyKeys = new Set(this.shapes.flatMap((shape) => this.book.domainKeys(shape)));
    this.market = new Market(snapshot, this.dimensions, topologyKeys);
    this.#allowance = Allowance.of(snapshot.pools);
  }

  /** Whether the niche could launch a node of this size right now. */
  canLaunch(niche: Niche, demand: Vector): boolean {
    const machine = niche.frontier.findLast(
      (each) => fitsIn(demand, each.room) && this.#allowance.exceededBy(each) === undefined,
    );
    return !niche.soldOut && machine !== undefined;
  }

  /** The group members that every node of the niche starts with. */
  daemonCompany(niche: Niche): Company {
    return getOrCreate(this.#daemonCompany, niche, () => {
      const company = new Map<Group, number>();
      for (const { shape } of niche.daemons) {
        for (const group of this.book.of(shape).memberOf) increment(company, group);
      }
      return company;
    });
  }
}

const byName = (a: { name: string }, b: { name: string }) => compareText(a.name, b.name);

function inFixedOrder(snapshot: Snapshot): Snapshot {
  const startsLater = ({ state }: Host) => Number(state !== "running");
  return {
    ...snapshot,
    pools: snapshot.pools.toSorted((a, b) => b.weight - a.weight || byName(b, a)),
    daemons: snapshot.daemons.toSorted(byName),
    hosts: snapshot.hosts.toSorted((a, b) => startsLater(a) - startsLater(b) || byName(a, b)),
    pending: snapshot.pending.toSorted(compareClasses),
  };
}

/** Highest priority first, then largest first. */
export function compareClasses({ shape: a }: PodClass, { shape: b }: PodClass): number {
  return (
    b.priority - a.priority ||
    (b.requests.cpu ?? 0) - (a.requests.cpu ?? 0) ||
    (b.requests.memory ?? 0) - (a.requests.memory ?? 0) ||
    compareText(a.key, b.key)
  );
}
