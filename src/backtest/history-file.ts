/** A history as a file, with the pools and rules that it needs to be replayed. */
import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { isRecord, parseDocuments } from "../manifests/documents.ts";
import { SNAPSHOT_MARK, SNAPSHOT_VERSION } from "../manifests/objects.ts";
import { readSource, type Source } from "../manifests/sources.ts";
import { fault, validate } from "../manifests/validate.ts";
import { InputError, messageOf } from "../runtime/errors.ts";
import { historySchema, type History } from "../simulation/replay/history.ts";
import { LONGEST_MS } from "../simulation/replay/timeline-schema.ts";
import { lengthOf, union, without } from "./periods.ts";

const [MARK, VERSION] = ["joinerHistory", 1];
const fileSchema = historySchema.extend({ snapshot: z.looseObject({}) });

/** `snapshot` is the text of one, which has no secrets. */
export async function writeHistory(
  path: string,
  history: History,
  snapshot: string,
): Promise<void> {
  const text = JSON.stringify({
    [MARK]: VERSION,
    ...history,
    snapshot: JSON.parse(snapshot) as unknown,
  });
  await writeFile(path, `${text}\n`).catch((error: unknown) => {
    throw new InputError("--save", `${messageOf(error)}.`, "Give a file in a folder that exists.");
  });
}

export async function readHistoryFile(path: string): Promise<{ history: History; rules: Source }> {
  const source = await readSource(path);
  const [document] = parseDocuments(source);
  const version = isRecord(document?.value) ? document.value[MARK] : undefined;
  if (document === undefined || version === undefined)
    throw new InputError(
      source.name,
      "this is not a history.",
      "Give a file that joiner backtest --save wrote. Replica counts go to joiner simulate --timeline.",
    );
  const subject = { ...document, title: "The history" };
  if (version !== VERSION)
    throw fault(
      subject,
      [MARK],
      `is ${JSON.stringify(version)}, and only ${VERSION} is known`,
      "Read it with a newer Joiner.",
    );
  const { snapshot, ...history } = validate(subject, fileSchema);
  const gaps = union(history.gaps);
  if (lengthOf(history) > LONGEST_MS || without(history, gaps).length === 0)
    throw fault(
      subject,
      ["untilMs"],
      "must be after fromMs, by at most 31 days that are not all gaps",
      "Save the history again.",
    );
  const text = JSON.stringify({ [SNAPSHOT_MARK]: SNAPSHOT_VERSION, ...snapshot });
  return { history: { ...history, gaps }, rules: { name: source.name, text } };
}
