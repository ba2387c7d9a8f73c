import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** A program that `.ci/run` installs. Elsewhere its tests are skipped if it is missing, and in CI they fail. */
export function systemProgram(...names: string[]) {
  const path = process.env.PATH.split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync);
  return { path: path ?? names[0], isSkipped: !path && !process.env.CI };
}
