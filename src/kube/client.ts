import { z } from "zod";
import { Pods, type Kind } from "../api/kinds.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import type { KubeObject } from "../api/schema.ts";
import { readAs } from "./read.ts";
import { ApiError, ignoring, type Transport } from "./transport.ts";

/** A page of real pods is about a megabyte, and is parsed in one go. */
const PAGE_SIZE = 125;
const WATCH_SECONDS = 480;

export interface Scope {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface Ref {
  readonly name: string;
  readonly namespace?: string;
}

/** A JSON merge patch: lists are replaced whole, and null removes a field. */
export interface Patch {
  readonly metadata?: object;
  readonly spec?: object;
  readonly status?: object;
  readonly data?: object;
}

export interface NewObject {
  readonly metadata: Partial<KubeObject["metadata"]> & Ref;
  readonly [field: string]: unknown;
}

const page = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});
const watchEvent = z.object({
  type: z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]),
  object: z.unknown(),
});
export type WatchEvent = z.output<typeof watchEvent>;
const version = z.object({ major: z.string(), minor: z.string() });
const failure = z.object({ code: z.number(), message: z.string().default("") });

export class KubeClient {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
    const call = this.#transport.call({ method: "GET", path: pathOf(kind, ref) });
    const found = await call.catch(ignoring(404));
    return found === undefined ? undefined : readAs(kind, found);
  }

  /** Such as `1.34`. */
  async serverVersion(): Promise<string> {
    const { major, minor } = version.parse(
      await this.#transport.call({ method: "GET", path: "/version" }),
    );
    return `${major}.${parseInt(minor, 10)}`;
  }

  /** All of them or an error, never a part. */
  async list<T extends KubeObject>(kind: Kind<T>, scope: Scope = {}): Promise<T[]> {
    const objects: T[] = [];
    await this.listPages(kind, scope, (raw) => objects.push(readAs(kind, raw)));
    return objects;
  }

  /** For a kind whose CRD need not be installed. */
  async listIfAny<T extends KubeObject>(kind: Kind<T>, scope?: Scope): Promise<T[]> {
    return (await this.list(kind, scope).catch(ignoring(404))) ?? [];
  }

  /** Returns the version to watch from. */
  async listPages(kind: Kind, scope: Scope, onItem: (raw: unknown) => void): Promise<string> {
    for (let next: string | undefined; ;) {
      const path = collectionPath(kind, scope, { limit: String(PAGE_SIZE), continue: next });
      const reply = await this.#transport.call({ method: "GET", path, isList: true });
      const { metadata, items } = page.parse(reply);
      for (const item of items ?? []) onItem(item);
      next = metadata.continue;
      if (!next) return metadata.resourceVersion;
    }
  }

  /** Resolves when the server ends the watch. */
  async watch(
    kind: Kind,
    scope: Scope & { readonly resourceVersion: string },
    onEvent: (event: WatchEvent) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const path = collectionPath(kind, scope, {
      watch: "true",
      resourceVersion: scope.resourceVersion,
      allowWatchBookmarks: "true",
      timeoutSeconds: String(WATCH_SECONDS),
    });
    for await (const batch of this.#transport.stream(path, signal)) {
      for (const line of batch) {
        const event = watchEvent.parse(line);
        if (event.type === "ERROR") {
          const { code, message } = failure.parse(event.object);
          throw new ApiError(code, message);
        }
        onEvent(event);
      }
    }
  }

  async create<T extends KubeObject>(kind: Kind<T>, object: NewObject): Promise<T> {
    const path = collectionPath(kind, { namespace: object.metadata.namespace });
    const body = { apiVersion: kind.apiVersion, kind: kind.kind, ...object };
    return readAs(kind, await this.#transport.call({ method: "POST", path, body }));
  }

  /** A patch with `status` goes to that subresource. */
  async patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, body: Patch): Promise<T> {
    const path = pathOf(kind, ref) + (body.status === undefined ? "" : "/status");
    return readAs(kind, await this.#transport.call({ method: "PATCH", path, body }));
  }

  /** Patches only if the object is still as it was read, and otherwise fails with a 409. */
  update<T extends KubeObject>(kind: Kind<T>, { metadata }: T, patch: Patch): Promise<T> {
    const { resourceVersion } = metadata;
    return this.patch(kind, metadata, {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion },
    });
  }

  /** Writes the whole object, so only for a kind whose schema drops nothing that matters. It fails as `update` does. */
  async replace<T extends KubeObject>(kind: Kind<T>, object: T): Promise<T> {
    const [path, body] = [
      pathOf(kind, object.metadata),
      { apiVersion: kind.apiVersion, kind: kind.kind, ...object },
    ];
    return readAs(kind, await this.#transport.call({ method: "PUT", path, body }));
  }

  /** Deletes this very object, never a later one of the same name. One that is gone is fine. */
  async delete(
    kind: Kind,
    { metadata }: KubeObject,
    options: { gracePeriodSeconds?: number; ifUnchanged?: boolean } = {},
  ): Promise<void> {
    const { gracePeriodSeconds, ifUnchanged } = options;
    const resourceVersion = ifUnchanged ? metadata.resourceVersion : undefined;
    const body = { gracePeriodSeconds, preconditions: { uid: metadata.uid, resourceVersion } };
    await this.#transport
      .call({ method: "DELETE", path: pathOf(kind, metadata), body })
      .catch(ifUnchanged ? ignoring(404) : ignoring(404, 409));
  }

  async bind({ metadata: { name, namespace, uid } }: Pod, nodeName: string): Promise<void> {
    const target = { apiVersion: "v1", kind: "Node", name: nodeName };
    const body = { apiVersion: "v1", kind: "Binding", metadata: { name, namespace, uid }, target };
    const path = `${pathOf(Pods, { name, namespace })}/binding`;
    await this.#transport.call({ method: "POST", path, body });
  }

  /** Fails with a 429 while a PodDisruptionBudget forbids it. */
  async evict({ metadata: { name, namespace, uid } }: Pod): Promise<void> {
    const body = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name, namespace },
      deleteOptions: { preconditions: { uid } },
    };
    const path = `${pathOf(Pods, { name, namespace })}/eviction`;
    await this.#transport
      .call({ method: "POST", path, body, retryWhenThrottled: false })
      .catch(ignoring(404, 409));
  }
}

/** The merge patch that turns one value into the other, fields that have gone included. */
export function replacing(old: object, next: object): object {
  const isMap = (value: unknown): value is object =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  const fields = Object.keys({ ...old, ...next }).map((key) => {
    const [before, after] = [old, next].map((each): unknown => Reflect.get(each, key));
    return [
      key,
      isMap(before) && isMap(after) ? replacing(before, after) : (after ?? null),
    ] as const;
  });
  return Object.fromEntries(fields);
}

function collectionPath(
  { apiVersion, plural }: Kind,
  { namespace, labelSelector, fieldSelector }: Scope,
  parameters: Record<string, string | undefined> = {},
): string {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries({ labelSelector, fieldSelector, ...parameters })) {
    if (value !== undefined) query.set(key, value);
  }
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const within = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `${root}${within}/${plural}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

function pathOf(kind: Kind, { name, namespace }: Ref): string {
  return `${collectionPath(kind, { namespace })}/${encodeURIComponent(name)}`;
}
