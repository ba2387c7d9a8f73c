import { Manifests } from "../manifests/manifests.ts";
import { snapshotOfManifests } from "../manifests/snapshot.ts";
import { readSources } from "../manifests/sources.ts";
import { plan } from "../planner/plan.ts";
import { systemClock } from "../runtime/clock.ts";
import { loadCatalog } from "./catalog.ts";
import { planAsJson, planAsText } from "./plan-output.ts";
import { printable } from "./table.ts";

export interface PlanOptions {
  readonly filename: readonly string[];
  readonly catalog?: string;
  readonly output: "table" | "json";
  readonly disableBinding: boolean;
}

export async function planCommand(options: PlanOptions): Promise<void> {
  const sources = [];
  for (const path of options.filename) sources.push(...(await readSources(path)));
  const manifests = new Manifests(sources);
  const catalog = await loadCatalog(options.catalog);
  for (const warning of manifests.warnings) console.error(printable(`warning: ${warning}`));

  const startMs = systemClock.monotonicMs();
  const result = plan(
    snapshotOfManifests(manifests, catalog, { binding: !options.disableBinding }),
  );
  const solveSeconds = (systemClock.monotonicMs() - startMs) / 1000;

  console.log(
    options.output === "json"
      ? JSON.stringify(planAsJson(result, solveSeconds), null, 2)
      : printable(planAsText(result)),
  );
}
