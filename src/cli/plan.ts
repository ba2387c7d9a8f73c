import type { ConnectionSource } from "../kube/kubeconfig.ts";
import { Manifests } from "../manifests/manifests.ts";
import { snapshotOfManifests } from "../manifests/snapshot.ts";
import { readSources } from "../manifests/sources.ts";
import { plan } from "../planner/plan.ts";
import { systemClock } from "../runtime/clock.ts";
import { loadCatalog } from "./catalog.ts";
import { planAsJson, planAsText } from "./plan-output.ts";
import { policyOf, type PolicyOptions } from "./run-flags.ts";
import { printable } from "./table.ts";

export interface PlanOptions extends PolicyOptions, ConnectionSource {
  readonly filename?: readonly string[];
  readonly live?: boolean;
  readonly catalog?: string;
  readonly output: "table" | "json";
}

export async function planCommand(options: PlanOptions): Promise<void> {
  const { result, solveSeconds } = await makePlan(options);
  console.log(
    options.output === "json"
      ? JSON.stringify(planAsJson(result, solveSeconds), null, 2)
      : printable(planAsText(result)),
  );
}

export async function makePlan(options: PlanOptions) {
  const manifests = await readInput(options);
  const catalog = await loadCatalog(options.catalog);
  try {
    const startMs = systemClock.monotonicMs();
    const result = plan(snapshotOfManifests(manifests, catalog, policyOf(options)));
    return { manifests, result, solveSeconds: (systemClock.monotonicMs() - startMs) / 1000 };
  } finally {
    for (const warning of manifests.warnings) console.error(printable(`warning: ${warning}`));
  }
}

async function readInput(options: PlanOptions): Promise<Manifests> {
  const sources = [];
  for (const path of options.filename ?? []) sources.push(...(await readSources(path)));
  if (options.live || options.filename === undefined) {
    sources.unshift(await (await import("./snapshot.ts")).readCluster(options));
  }
  return new Manifests(sources);
}
