import { stringify } from "yaml";
import { customResourceDefinitions } from "../api/crds.ts";

export function crdsCommand(): void {
  const options = { compat: "yaml-1.1", aliasDuplicateObjects: false, lineWidth: 0 };
  for (const crd of customResourceDefinitions())
    process.stdout.write(`---\n${stringify(crd, options)}`);
}
