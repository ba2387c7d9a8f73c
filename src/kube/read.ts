import { z } from "zod";
import type { Kind } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";

/**
 * An in-memory API server gives every reader the same frozen object, and its later versions share
 * what has not changed. Each object, and each spec, is then parsed once.
 */
const objects = new WeakMap<object, KubeObject>();
const specs = new WeakMap<object, unknown>();
const withoutSpec = new WeakMap<Kind, z.ZodType>();

/** Throws a ZodError for an object that the kind's schema refuses. */
export function readAs<T extends KubeObject>(kind: Kind<T>, raw: unknown): T {
  if (!isObject(raw) || !Object.isFrozen(raw)) return kind.schema.parse(raw);
  if (!objects.has(raw)) objects.set(raw, readShared(kind, raw));
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- an object has one kind
  return objects.get(raw) as T;
}

function readShared(kind: Kind, raw: { spec?: unknown }): KubeObject {
  const { schema } = kind;
  if (!isObject(raw.spec) || !(schema instanceof z.ZodObject)) return schema.parse(raw);
  if (!specs.has(raw.spec)) {
    const object = kind.schema.parse(raw);
    specs.set(raw.spec, Reflect.get(object, "spec"));
    return object;
  }
  if (!withoutSpec.has(kind)) withoutSpec.set(kind, z.object({ ...schema.shape, spec: z.unknown() }));
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- it is the kind's schema, but for the spec
  const object = withoutSpec.get(kind)!.parse(raw) as KubeObject;
  return Object.assign(object, { spec: specs.get(raw.spec) });
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
