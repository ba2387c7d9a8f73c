import { z } from "zod";
import { withUsedAnnotations } from "../api/annotations.ts";
import { keyOf, type Kind } from "../api/kinds.ts";
import { metadata, type KubeObject } from "../api/schema.ts";
import { allFinished, inTurns } from "../runtime/async.ts";
import { backoffMs, type Clock } from "../runtime/clock.ts";
import { codeOf, messageOf } from "../runtime/errors.ts";
import type { Log } from "../runtime/log.ts";
import type { KubeClient, NewObject, Patch, Ref, Scope, WatchEvent } from "./client.ts";
import { readAs } from "./read.ts";
import { Store, versionOf } from "./store.ts";
import { ApiError, hasStatus } from "./transport.ts";

const versioned = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const identified = z.object({
  metadata: metadata.pick({ name: true, namespace: true, uid: true, resourceVersion: true }),
});

export interface InformerPorts {
  readonly client: KubeClient;
  readonly clock: Clock;
  readonly log: Log;
}

interface InformerScope<T> extends Scope {
  /** A kind that is not installed, or may not be read, then counts as having no objects. */
  readonly isOptional?: boolean;
  /** Gives the form in which an object is kept. */
  compact?(object: T): T;
}

/** A store that follows the API server, and that sees writes made through it at once. */
export class Informer<T extends KubeObject> extends Store<T> {
  readonly kind: Kind<T>;
  /** Objects that the schema refused. Their last readable state, if any, stays in the store. */
  readonly unreadable = new Set<string>();
  /** When the requests began to fail, for as long as they do. */
  failingSinceMs: number | undefined;
  readonly #ports: InformerPorts;
  readonly #scope: InformerScope<T>;
  readonly #keepsAnnotations: boolean;
  readonly #doubted = new Map<string, Ref>();
  #listVersion = 0n;
  #onSynced: () => void = () => undefined;
  readonly synced = new Promise<void>((resolve) => (this.#onSynced = resolve));

  constructor(kind: Kind<T>, ports: InformerPorts, scope: InformerScope<T> = {}) {
    super();
    this.kind = kind;
    this.#ports = ports;
    this.#scope = scope;
    this.#keepsAnnotations = kind.apiVersion.startsWith("karpenter.");
  }

  async create(object: NewObject): Promise<T> {
    return this.#written(object, this.#ports.client.create(this.kind, object));
  }

  /** Fails with a 409 if the object has changed since it was read. */
  async update(object: T, patch: Patch): Promise<T> {
    return this.#written(object, this.#ports.client.update(this.kind, object, patch));
  }

  /** For fields that nobody else writes. */
  async patch(object: T, patch: Patch): Promise<T> {
    const { name, namespace, uid } = object.metadata;
    const guarded = { ...patch, metadata: { ...patch.metadata, uid } };
    return this.#written(object, this.#ports.client.patch(this.kind, { name, namespace }, guarded));
  }

  async delete(object: T, options?: { ifUnchanged: boolean }): Promise<void> {
    try {
      await this.#ports.client.delete(this.kind, object, options);
      await this.reread(object.metadata);
    } catch (error) {
      this.doubt(object);
      throw error;
    }
  }

  /** Tells that the object may have changed, as after a write whose reply was lost. */
  doubt({ metadata: { name, namespace } }: { metadata: Ref }): void {
    this.#doubted.set(keyOf({ metadata: { name, namespace } }), { name, namespace });
  }

  /** Reads the doubted objects again. */
  async settle(): Promise<void> {
    await allFinished(
      Array.from(this.#doubted, async ([key, ref]) => {
        await this.reread(ref);
        if (this.#doubted.get(key) === ref) this.#doubted.delete(key);
      }),
    );
  }

  /** Catches up with the server now, for when a watch that is behind would do harm. */
  async refresh(): Promise<void> {
    await this.#relist();
  }

  /** The same for some objects. `known` are those that the store has of them. Gives them as the server has them. */
  async refreshPart(part: Scope, known: readonly T[]): Promise<T[]> {
    const listed = await this.#ports.client.list(this.kind, part);
    for (const object of listed) this.#seen(object);
    const keys = new Set(listed.map(keyOf));
    const missing = known.filter((object) => !keys.has(keyOf(object)));
    await allFinished(missing.map(({ metadata }) => this.reread(metadata)));
    return listed;
  }

  async reread(ref: Ref): Promise<void> {
    const known = this.get(keyOf({ metadata: ref }));
    const found = await this.#ports.client.get(this.kind, ref);
    if (found !== undefined) this.#seen(found);
    else if (known !== undefined) this.remove(known);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { client, clock, log } = this.#ports;
    let resourceVersion: string | undefined;
    let failures = 0;
    const onEvent = (event: WatchEvent) => {
      this.#apply(event);
      resourceVersion = versioned.parse(event.object).metadata.resourceVersion;
      failures = 0;
    };
    while (!signal.aborted) {
      try {
        resourceVersion ??= await this.#relist();
        // A watch that is refused fails at once, and one that is open may have nothing to tell.
        const sinceMs = this.failingSinceMs;
        this.failingSinceMs = undefined;
        await client
          .watch(this.kind, { ...this.#scope, resourceVersion }, onEvent, signal)
          .catch((error: unknown) => {
            this.failingSinceMs = failures > 0 ? sinceMs : undefined;
            throw error;
          });
      } catch (error) {
        if (signal.aborted) return;
        // 504 is how a server that is behind our version refuses it.
        if (hasStatus(error, 410, 504)) resourceVersion = undefined;
        if (this.#scope.isOptional && hasStatus(error, 403, 404)) {
          resourceVersion = undefined;
          this.#onSynced();
          if (failures === 0)
            log.info({ kind: this.kind.kind, error: messageOf(error) }, "not watching a kind");
          await clock.sleep(backoffMs(++failures, 1000, 30_000), signal);
          continue;
        }
        if (!hasStatus(error, 410)) this.failingSinceMs ??= clock.nowMs();
        const hint = hasStatus(error, 404)
          ? "install it: joiner crds | kubectl create -f -"
          : undefined;
        const fields = { kind: this.kind.kind, error: messageOf(error), hint };
        // Some servers send no bookmarks while a kind sees no change.
        log[hasStatus(error, 410) || codeOf(error) === "UND_ERR_BODY_TIMEOUT" ? "debug" : "error"](
          fields,
          "watch failed",
        );
      }
      await clock.sleep(backoffMs(++failures, 50, 10_000), signal);
    }
  }

  async #relist(): Promise<string> {
    const [listed, refused] = [new Set<string>(), new Set<string>()];
    // Each page is news in its own right. Only the whole list can tell what has gone.
    const version = await this.#ports.client.listPages(this.kind, this.#scope, (raw) => {
      const known = identified.parse(raw);
      listed.add(keyOf(known));
      if (this.#has(known)) return;
      const object = this.#read(raw, refused);
      if (object !== undefined) this.put(object);
    });
    this.unreadable.clear();
    for (const key of refused) this.unreadable.add(key);
    const listVersion = (this.#listVersion = BigInt(version));
    // Objects written after the list was made are kept.
    await inTurns(this.all(), this.#ports.clock, (object) => {
      const key = keyOf(object);
      if (!listed.has(key) && versionOf(this.get(key) ?? object) <= listVersion)
        this.remove(object);
    });
    this.#onSynced();
    return version;
  }

  #apply({ type, object: raw }: WatchEvent): void {
    if (type === "BOOKMARK") return;
    if (type === "DELETED") {
      const gone = identified.parse(raw);
      this.unreadable.delete(keyOf(gone));
      return this.remove(gone);
    }
    const object = this.#read(raw, this.unreadable);
    // After a refresh, a watch that is behind can still tell of an object that has come and gone.
    if (object === undefined || versionOf(object) <= this.#listVersion) return;
    this.unreadable.delete(keyOf(object));
    this.put(object);
  }

  #read(raw: unknown, refused: Set<string>): T | undefined {
    try {
      return this.#trimmed(readAs(this.kind, raw));
    } catch (error) {
      if (!(error instanceof z.ZodError)) throw error;
      const name = keyOf(identified.parse(raw));
      refused.add(name);
      const fields = { kind: this.kind.kind, name, error: z.prettifyError(error) };
      this.#ports.log.error(fields, "cannot read object");
      return undefined;
    }
  }

  async #written(object: { metadata: Ref }, reply: Promise<T>): Promise<T> {
    try {
      return this.#seen(await reply);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status >= 500) this.doubt(object);
      throw error;
    }
  }

  #seen(object: T): T {
    if (!this.#has(object)) this.put(this.#trimmed(object));
    return object;
  }

  #has(object: KubeObject): boolean {
    return this.get(keyOf(object))?.metadata.resourceVersion === object.metadata.resourceVersion;
  }

  #trimmed(object: T): T {
    // A claim passes all of its annotations on to its node.
    const trimmed = this.#keepsAnnotations ? object : withUsedAnnotations(object);
    return this.#scope.compact?.(trimmed) ?? trimmed;
  }
}
