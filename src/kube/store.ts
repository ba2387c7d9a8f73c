import { areAlike } from "../api/alike.ts";
import { keyOf } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";

/**
 * `next` is undefined for a removal, and `previous` for an addition. It is a method's type, so that
 * a store of one kind can pass for a store of a wider one.
 */
export type Listener<T> = { hear(previous: T | undefined, next: T | undefined): void }["hear"];
/** It gives the same list for as long as nothing in that has changed. */
export type Index<T> = (key: string) => readonly T[];

const NONE: readonly never[] = [];

const REMEMBERED_REMOVALS = 5000;
const [METADATA, VERSION] = [new Set(["metadata"]), new Set(["resourceVersion"])];

export function versionOf({ metadata }: KubeObject): bigint {
  return BigInt(metadata.resourceVersion ?? 0);
}

/** The newest known state of each object. News may arrive in any order: older news is ignored. */
export class Store<T extends KubeObject> {
  readonly #objects = new Map<string, T>();
  readonly #removedUids = new Set<string>();
  readonly #listeners: Listener<T>[] = [];
  readonly #ofIndexes = new Set<Listener<T>>();

  /** By `namespace/name`, or by name. */
  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  get size(): number {
    return this.#objects.size;
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  /** The listener first hears of every object that is already here. */
  onChange(listener: Listener<T>): void {
    this.#listeners.push(listener);
    for (const object of this.#objects.values()) listener(undefined, object);
  }

  /** Has every listener hear of every object again, as if it were new. */
  retell(): void {
    const listeners = this.#listeners.filter((each) => !this.#ofIndexes.has(each));
    for (const object of this.all()) for (const listener of listeners) listener(undefined, object);
  }

  /** The listener hears only of what happens from now on. */
  onNews(listener: Listener<T>): void {
    this.#listeners.push(listener);
  }

  /** Objects for which `groupOf` gives undefined are left out. */
  index(groupOf: (object: T) => string | undefined): Index<T> {
    /** Lists take a third of the memory of sets. One that has been given out is copied before it is changed. */
    const groups = new Map<string | undefined, { members: T[]; isGivenOut: boolean }>();
    const toChange = (key: string) => {
      if (!groups.has(key)) groups.set(key, { members: [], isGivenOut: false });
      const group = groups.get(key)!;
      if (group.isGivenOut) [group.members, group.isGivenOut] = [group.members.slice(), false];
      return group.members;
    };
    const file: Listener<T> = (previous, next) => {
      const [from, to] = [previous && groupOf(previous), next && groupOf(next)];
      const position = groups.get(from)?.members.indexOf(previous!) ?? -1;
      if (position >= 0) toChange(from!).splice(position, 1);
      if (to) toChange(to).push(next!);
      if (groups.get(from)?.members.length === 0) groups.delete(from);
    };
    this.#ofIndexes.add(file);
    this.onChange(file);
    return (key) => {
      const group = groups.get(key);
      if (group === undefined) return NONE;
      // A list that has grown has room to spare, and a copy has none.
      if (!group.isGivenOut) [group.members, group.isGivenOut] = [group.members.slice(), true];
      return group.members;
    };
  }

  /** Returns a function that lists the objects that pass the test. */
  subset(test: (object: T) => boolean): () => readonly T[] {
    const index = this.index((object) => (test(object) ? "in" : undefined));
    return () => index("in");
  }

  put(object: T): void {
    const previous = this.#objects.get(keyOf(object));
    // The reply to our own write can arrive after the watch has told of the object's removal.
    if (this.#removedUids.has(object.metadata.uid)) return;
    if (previous !== undefined && versionOf(previous) >= versionOf(object)) return;
    const isSame = previous?.metadata.uid === object.metadata.uid;
    // Most updates, such as heartbeats, change nothing that is kept. All that was worked out from the object then still holds.
    if (
      isSame &&
      areAlike(previous, object, METADATA) &&
      areAlike(previous.metadata, object.metadata, VERSION)
    ) {
      previous.metadata.resourceVersion = object.metadata.resourceVersion;
      return;
    }
    if (previous !== undefined && !isSame) this.remove(previous);
    this.#objects.set(keyOf(object), object);
    for (const listener of this.#listeners) listener(isSame ? previous : undefined, object);
  }

  remove(object: KubeObject): void {
    this.#removedUids.add(object.metadata.uid);
    for (const oldest of this.#removedUids) {
      if (this.#removedUids.size <= REMEMBERED_REMOVALS) break;
      this.#removedUids.delete(oldest);
    }
    const previous = this.#objects.get(keyOf(object));
    if (previous?.metadata.uid !== object.metadata.uid) return;
    this.#objects.delete(keyOf(object));
    for (const listener of this.#listeners) listener(previous, undefined);
  }
}
