import { InputError } from "../runtime/errors.ts";
import { isRecord, parseDocuments, type Document } from "./documents.ts";
import type { Source } from "./sources.ts";

export interface Listed extends Document {
  readonly value: Record<string, unknown>;
  readonly kind: string;
}

/** Every Kubernetes object in the source, with Lists and arrays opened. */
export function* objectsIn(source: Source, warn: (message: string) => void): Generator<Listed> {
  function* open({ value, locate }: Document, implied: object): Generator<Listed> {
    function* each(items: unknown[], under: string[], ofItems: object) {
      for (const [index, item] of items.entries()) {
        const inner: Document = {
          value: item,
          locate: (path) => locate([...under, index, ...path]),
        };
        if (item !== null) yield* open(inner, ofItems);
      }
    }
    if (Array.isArray(value)) return yield* each(value, [], {});

    const object: Record<string, unknown> = { ...implied, ...(isRecord(value) && value) };
    const { kind, apiVersion, items } = object;
    if (typeof kind !== "string" || kind === "") {
      const problem = "this is not a Kubernetes object: it has no kind.";
      if (source.found && apiVersion === undefined)
        return warn(`${locate([])}: ${problem} Skipped.`);
      throw new InputError(
        locate([]),
        problem,
        "Add apiVersion and kind, or check the indentation.",
      );
    }
    if (!kind.endsWith("List") || !Array.isArray(items))
      return yield { value: object, locate, kind };
    // The API server leaves the kind off the items of a PodList and its like.
    yield* each(items, ["items"], kind === "List" ? {} : { kind: kind.slice(0, -4), apiVersion });
  }
  for (const document of parseDocuments(source)) yield* open(document, {});
}
