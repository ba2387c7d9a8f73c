import { stringify } from "yaml";
import { printable } from "./print.ts";

/** kubectl and Helm read YAML 1.1. */
export const asYaml = (value: unknown) =>
  stringify(value, { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 });

/** YAML 1.1 also breaks lines at these two separators. */
export const asComment = (lines: readonly string[]) =>
  lines
    .flatMap((line) => printable(line).split(/[\n\u2028\u2029]/))
    .map((line) => `# ${line}`.trimEnd());
