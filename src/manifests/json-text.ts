/** Finds where things are in JSON text, which `JSON.parse` does not tell. */

export type Path = readonly PropertyKey[];

const TOKEN = /\s*("[^"\\]*(?:\\.[^"\\]*)*"|[^\s"[\]{},:]+|[^])/y;

function tokenAt(text: string, offset: number) {
  TOKEN.lastIndex = offset;
  const token = TOKEN.exec(text)?.[1] ?? "";
  const end = token === "" ? text.length : TOKEN.lastIndex;
  return { token, start: end - token.length, end };
}

/** The offset just past the value that starts at or after `offset`. */
export function endOfValue(text: string, offset: number): number {
  let depth = 0;
  do {
    const { token, end } = tokenAt(text, offset);
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    offset = end;
  } while (depth > 0 && offset < text.length);
  return offset;
}

/** The offset of the deepest part of `path` that exists in the valid JSON value at `offset`. */
export function offsetOf(text: string, offset: number, [step, ...rest]: Path): number {
  const opening = tokenAt(text, offset);
  if (step === undefined || !["{", "["].includes(opening.token)) return opening.start;
  for (let [index, at] = [0, opening.end]; ; index++) {
    const first = tokenAt(text, at);
    if (first.token === "}" || first.token === "]") return opening.start;
    const valueAt = opening.token === "{" ? tokenAt(text, first.end).end : at;
    const key: unknown = opening.token === "{" ? JSON.parse(first.token) : index;
    if (key === step) return rest.length === 0 ? first.start : offsetOf(text, valueAt, rest);
    const after = tokenAt(text, endOfValue(text, valueAt));
    if (after.token !== ",") return opening.start;
    at = after.end;
  }
}
