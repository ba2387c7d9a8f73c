import { stringify } from "yaml";
import { alphaDefinitions, customResourceDefinitions } from "../api/crds.ts";

export function crdsCommand({ alpha }: { alpha?: boolean }): void {
  const options = { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 };
  for (const crd of alpha ? alphaDefinitions() : customResourceDefinitions())
    process.stdout.write(`---\n${stringify(crd, options)}`);
}
