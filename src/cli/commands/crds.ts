import { customResourceDefinitions } from "../../api/crds.ts";
import { CLASS_KINDS } from "../../cloud/class-kinds.ts";
import { alphaDefinitions } from "../../legacy/schemas.ts";
import type { Options } from "../flags/command-flags.ts";
import { printJson } from "../output/print.ts";
import { asYaml } from "../output/yaml.ts";

export function crdsCommand({ alpha, output }: Options<"crds">): void {
  const items = alpha ? alphaDefinitions() : customResourceDefinitions(CLASS_KINDS);
  if (output === "json") return printJson({ apiVersion: "v1", kind: "List", items });
  for (const crd of items) process.stdout.write(`---\n${asYaml(crd)}`);
}
