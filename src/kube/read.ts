import { z } from "zod";
import type { Kind } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";

const readers = new WeakMap<Kind, (raw: object) => KubeObject>();

/** Throws a ZodError for an object that the kind's schema refuses. */
export function readAs<T extends KubeObject>(kind: Kind<T>, raw: unknown): T {
  if (!isObject(raw) || !Object.isFrozen(raw)) return kind.schema.parse(raw);
  if (!readers.has(kind)) readers.set(kind, sharedReader(kind));
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the reader is this kind's
  return readers.get(kind)!(raw) as T;
}

/**
 * An in-memory API server gives every reader the same frozen object, and its later versions share
 * what has not changed. Each object, and each spec, is then parsed once.
 */
function sharedReader({ schema }: Kind) {
  const [objects, specs] = [new WeakMap<object, KubeObject>(), new WeakMap<object, unknown>()];
  const butForSpec =
    schema instanceof z.ZodObject && z.object({ ...schema.shape, spec: z.unknown() });

  function read(raw: { spec?: unknown }): KubeObject {
    if (butForSpec && isObject(raw.spec) && specs.has(raw.spec))
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the two parts make up the schema
      return Object.assign(butForSpec.parse(raw) as unknown as KubeObject, {
        spec: specs.get(raw.spec),
      });
    const object = schema.parse(raw);
    if (isObject(raw.spec) && "spec" in object) specs.set(raw.spec, object.spec);
    return object;
  }
  return (raw: object) => {
    if (!objects.has(raw)) objects.set(raw, read(raw));
    return objects.get(raw)!;
  };
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
