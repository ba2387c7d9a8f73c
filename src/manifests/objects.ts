import { InputError } from "../runtime/errors.ts";
import { isRecord, parseDocuments, type Document } from "./documents.ts";
import type { Source } from "./sources.ts";

/** The top-level field that makes a List a snapshot, and holds the version of its format. */
export const SNAPSHOT_MARK = "joinerSnapshot";
export const SNAPSHOT_VERSION = 1;

export interface Listed extends Document {
  readonly value: Record<string, unknown>;
  readonly kind: string;
  /** It comes from a snapshot, so files are expected to override it. */
  readonly isFromCluster: boolean;
}

/** Every Kubernetes object in the source, with Lists and arrays opened. */
export function* objectsIn(
  source: Source,
  warn: (message: string) => void,
): Generator<Listed, void, undefined> {
  let isFromCluster = false;
  function* open({ value, locate }: Document, implied: object): Generator<Listed, void, undefined> {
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
    if (!/^[a-z][a-z0-9-]*$/i.test(kind)) {
      const problem = `the kind ${JSON.stringify(kind.slice(0, 80))} is not a kind's name.`;
      throw new InputError(locate(["kind"]), problem, "Write it in plain letters, with no spaces.");
    }
    if (!kind.endsWith("List") || !Array.isArray(items))
      yield { value: object, locate, kind, isFromCluster };
    // The API server leaves the kind off the items of a PodList and its like.
    else
      yield* each(items, ["items"], kind === "List" ? {} : { kind: kind.slice(0, -4), apiVersion });
  }
  const documents = parseDocuments(source);
  if (documents.length === 0) warn(`${source.name} is empty.`);
  for (const document of documents) {
    const version = isRecord(document.value) ? document.value[SNAPSHOT_MARK] : undefined;
    isFromCluster = version !== undefined;
    if (isFromCluster && version !== SNAPSHOT_VERSION) {
      const problem = `this snapshot has version ${JSON.stringify(version)}, and only ${SNAPSHOT_VERSION} is known.`;
      throw new InputError(
        document.locate([SNAPSHOT_MARK]),
        problem,
        "Read it with a newer Joiner.",
      );
    }
    yield* open(document, {});
  }
}
