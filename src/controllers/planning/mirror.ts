/**
 * Keeps a planner's thread supplied with the large parts of its jobs. A host, a node's pods or a catalog is the same
 * object for as long as it has not changed, so it is sent once, and after that only its number.
 */
import { sharer } from "../../api/alike.ts";
import { INSTANCE_TYPE } from "../../api/names.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import { sharedResident } from "../../model/nodes/residents.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Host, PodSet, Resident } from "../../model/snapshot.ts";

/** Copying this many takes a few milliseconds. */
const PER_DELTA = 100;
/** Pod classes that no part uses any more are forgotten by starting afresh. */
const MOST_POD_CLASSES = 50_000;

type Numbered<T> = Omit<T, "podClass"> & { podClass: number };
type Packed =
  | { host: Omit<Host, "residents">; residents: Numbered<Resident>[] }
  | { podSets: Numbered<PodSet>[] }
  | { catalog: Catalog };

type Pack = (numbered: <T extends { podClass: PodClass }>(each: T) => Numbered<T>) => Packed;

export interface Delta {
  readonly podClasses: readonly (readonly [number, PodClass])[];
  readonly parts: readonly (readonly [number, Packed])[];
  /** What the thread may drop before it takes these. */
  readonly unused?: { readonly parts: readonly number[]; readonly podClasses: boolean };
}

export class Sender {
  #sent = new Map<object, number>();
  #used = new Map<object, number>();
  #podClasses = new Map<PodClass, number>();
  #queue: [number, Pack][] = [];
  #lastNumber = 0;

  host(given: Host): number {
    return this.#numberOf(given, (numbered) => {
      const { residents, ...host } = given;
      return { host, residents: residents.map(numbered) };
    });
  }

  podSets(given: readonly PodSet[]): number {
    return this.#numberOf(given, (numbered) => ({ podSets: given.map(numbered) }));
  }

  catalog(catalog: Catalog): number {
    return this.#numberOf(catalog, () => ({ catalog }));
  }

  /** What the thread lacks of the parts that were numbered since the last call. Each delta is packed when it is asked for. */
  *deltas(): Iterable<Delta> {
    const unused = {
      parts: [...this.#sent].flatMap(([part, number]) => (this.#used.has(part) ? [] : number)),
      podClasses: this.#podClasses.size > MOST_POD_CLASSES,
    };
    const queue = this.#queue;
    [this.#sent, this.#used, this.#queue] = [this.#used, new Map<object, number>(), []];
    if (unused.podClasses) this.#podClasses = new Map();
    yield { podClasses: [], parts: [], unused };
    for (let from = 0; from < queue.length; from += PER_DELTA) {
      const podClasses: [number, PodClass][] = [];
      const numbered = <T extends { podClass: PodClass }>(each: T) => {
        let podClass = this.#podClasses.get(each.podClass);
        if (podClass === undefined) {
          this.#podClasses.set(each.podClass, (podClass = this.#podClasses.size));
          podClasses.push([podClass, each.podClass]);
        }
        return { ...each, podClass };
      };
      yield {
        podClasses,
        parts: queue
          .slice(from, from + PER_DELTA)
          .map(([number, pack]) => [number, pack(numbered)]),
      };
    }
  }

  #numberOf(part: object, pack: Pack): number {
    let number = this.#used.get(part) ?? this.#sent.get(part);
    if (number === undefined) this.#queue.push([(number = ++this.#lastNumber), pack]);
    this.#used.set(part, number);
    return number;
  }
}

/** A list that comes from another thread has room for 17 items, and most have one. */
const trimmed = ({ podClass, pods }: PodSet): PodSet => ({ podClass, pods: pods.slice() });

export class Receiver {
  readonly hosts = new Map<number, Host>();
  readonly podSets = new Map<number, readonly PodSet[]>();
  readonly catalogs = new Map<number, Catalog>();
  readonly #podClasses = new Map<number, PodClass>();
  readonly #share = sharer<Pick<Host, "labels" | "taints" | "allocatable">>();

  take({ podClasses, parts, unused }: Delta): void {
    for (const number of unused?.parts ?? [])
      for (const kept of [this.hosts, this.podSets, this.catalogs]) kept.delete(number);
    if (unused?.podClasses) this.#podClasses.clear();
    for (const [number, podClass] of podClasses) this.#podClasses.set(number, podClass);
    const keyed = <T extends { podClass: number }>(each: T) => ({
      ...each,
      podClass: this.#podClasses.get(each.podClass)!,
    });
    for (const [number, part] of parts) {
      if ("host" in part) {
        const { name, claim, labels, taints, allocatable, reserved, state } = part.host;
        // Each comes with its own copy of what all nodes of its type have.
        const alike = this.#share({ labels, taints, allocatable }, labels[INSTANCE_TYPE] ?? "");
        const residents = part.residents.map(keyed).map(sharedResident);
        this.hosts.set(number, { name, claim, ...alike, residents, reserved, state });
      } else if ("podSets" in part) this.podSets.set(number, part.podSets.map(keyed).map(trimmed));
      else this.catalogs.set(number, part.catalog);
    }
  }
}
