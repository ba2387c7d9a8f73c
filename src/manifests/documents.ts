/** Parses YAML or JSON text into values that remember where they came from. */
import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseAllDocuments,
  visit,
  type Document as YamlDocument,
  type ScalarTag,
  type YAMLError,
} from "yaml";
import { InputError, messageOf } from "../runtime/errors.ts";
import { endOfValue, offsetOf, type Path } from "./json-text.ts";
import type { Source } from "./sources.ts";

const MAX_YAML_BYTES = 32 * 2 ** 20;
const MAX_ALIAS_USES = 10_000;
const MAX_DEPTH = 100;

export interface Document {
  /** With no null fields: Kubernetes reads those as absent. */
  readonly value: unknown;
  /** `file:line:column` of a field, or of the nearest thing around it. */
  readonly locate: (path: Path) => string;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parseDocuments(source: Source): Document[] {
  const documents = parseJson(source) ?? parseYaml(source);
  for (const { value, locate } of documents) {
    if (!dropNulls(value, MAX_DEPTH)) throw tooDeep(locate([]));
  }
  return documents.filter(({ value }) => value !== null);
}

/** One JSON value, or several in a row as `jq` prints them. */
function parseJson(source: Source): Document[] | undefined {
  const { text } = source;
  const documentAt = (start: number, end: number): Document => ({
    value: JSON.parse(text.slice(start, end)) as unknown,
    locate: (path) => position(source, offsetOf(text, start, path)),
  });
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return [documentAt(0, text.length)];
  } catch {
    const documents = [];
    const length = text.trimEnd().length;
    try {
      for (let start = 0; start < length;) {
        documents.push(documentAt(start, (start = endOfValue(text, start))));
      }
      return documents;
    } catch {
      return undefined; // YAML also takes comments and trailing commas, and says where a fault is.
    }
  }
}

/** kubectl reads YAML 1.1, where these words are booleans. */
const BOOLEAN_WORDS: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(?:[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(yes|on)$/i.test(word),
};

/** A block whose first field stands at the margin, as after copying from a web page. */
const FLATTENED =
  /^(metadata|spec):[ \t]*\r?\n(?:[ \t]*\r?\n)*(?!(?:apiVersion|kind|metadata|spec|status|data):)[a-zA-Z]+:/m;

function parseYaml(source: Source): Document[] {
  if (source.text.length > MAX_YAML_BYTES) {
    const problem = `this is not valid JSON, and YAML is limited to ${MAX_YAML_BYTES / 2 ** 20} MiB a file.`;
    throw new InputError(
      source.name,
      problem,
      "Save it as JSON (kubectl get -o json), or split it.",
    );
  }
  const brackets = new RegExp(`(?:[[{]\\s*){${MAX_DEPTH}}|(?:- +){${MAX_DEPTH}}`).exec(source.text);
  if (brackets !== null) throw tooDeep(position(source, brackets.index));

  const flat = /^kind:/m.test(source.text) ? FLATTENED.exec(source.text) : null;
  if (flat !== null)
    throw new InputError(
      position(source, flat.index),
      `this manifest has lost its indentation: nothing is indented under ${flat[1]}.`,
      "Copy it again from its source, or indent each level by two spaces.",
    );

  return yamlDocumentsIn(source).map((document) => {
    const [error] = document.errors;
    if (error !== undefined) throw syntaxError(source, error);
    const locate = (path: Path) => position(source, yamlOffset(document, path));
    try {
      return { value: document.toJS({ maxAliasCount: MAX_ALIAS_USES }) as unknown, locate };
    } catch (cause) {
      throw aliasError(source, document, cause);
    }
  });
}

function yamlDocumentsIn({ name, text }: Source): YamlDocument.Parsed[] {
  try {
    return parseAllDocuments(text, {
      merge: true,
      prettyErrors: false,
      logLevel: "silent",
      stringKeys: false,
      customTags: (tags) => [...tags, BOOLEAN_WORDS],
    });
  } catch (error) {
    // The parser runs out of stack on keys that are nested in one line.
    throw error instanceof RangeError ? tooDeep(name) : error;
  }
}

function yamlOffset(document: YamlDocument.Parsed, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range[0] ?? 0;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

function syntaxError(source: Source, { code, message, pos: [offset] }: YAMLError): InputError {
  const where = position(source, offset);
  if (code === "RESOURCE_EXHAUSTION") return tooDeep(where);
  const line = source.text.slice(source.text.lastIndexOf("\n", offset - 1) + 1).split("\n", 1)[0];
  let fix = "Check the indentation, quotes and brackets on this line and the one before it.";
  if (code === "TAB_AS_INDENT") fix = "Indent with spaces.";
  if (code === "DUPLICATE_KEY") fix = "Remove one of the two, or put a --- line between objects.";
  if (line?.includes("{{"))
    fix = "This looks like a template. Render it first, as helm template does.";
  if (/^```/m.test(source.text)) fix = "Remove the ``` lines that came with it from Markdown.";
  if (/^\s*\/[/*]/.test(line ?? "")) fix = "Start comments with #.";
  if (line?.includes("\u00A0")) fix = "Replace the no-break spaces on this line with plain ones.";
  return new InputError(where, `not valid YAML or JSON: ${message.slice(0, 200)}.`, fix);
}

function aliasError(source: Source, document: YamlDocument.Parsed, cause: unknown): InputError {
  const anchors = new Set<string | undefined>();
  let dangling: InputError | undefined;
  visit(document, {
    Node(_, node) {
      if (!isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) {
        dangling ??= new InputError(
          position(source, node.range?.[0] ?? 0),
          `the alias *${node.source} has no anchor.`,
          `Define &${node.source} earlier in the same document, or quote the value.`,
        );
      }
    },
  });
  const problem = `aliases cannot be expanded: ${messageOf(cause)}.`;
  const fix = `Merge only mappings, and use an anchor at most ${MAX_ALIAS_USES} times, nested uses included.`;
  return dangling ?? new InputError(position(source, document.range[0]), problem, fix);
}

function tooDeep(where: string): InputError {
  const problem = `values are nested more than ${MAX_DEPTH} deep.`;
  return new InputError(
    where,
    problem,
    "Check for unclosed brackets, or an alias inside its own anchor.",
  );
}

/** Returns false if the value is nested too deeply. */
function dropNulls(value: unknown, depthLeft: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (depthLeft === 0) return false;
  if (!isRecord(value)) return Object.values(value).every((item) => dropNulls(item, depthLeft - 1));
  for (const key in value) {
    if (value[key] === null) Reflect.deleteProperty(value, key);
    else if (!dropNulls(value[key], depthLeft - 1)) return false;
  }
  return true;
}

function position({ name, text }: Source, offset: number): string {
  let [line, lineStart] = [1, 0];
  for (let end = text.indexOf("\n"); end >= 0 && end < offset; end = text.indexOf("\n", end + 1)) {
    [line, lineStart] = [line + 1, end + 1];
  }
  return `${name}:${line}:${offset - lineStart + 1}`;
}
