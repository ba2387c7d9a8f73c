/** Reads what a command is to look at: files, the cluster, or the files laid over the cluster. */
import { setFlagsFromString } from "node:v8";
import { NodePools } from "../../api/kinds.ts";
import { inlinePlanner } from "../../controllers/planning/planner-thread.ts";
import { assess, findingsOf, type Terms } from "../../insight/assess.ts";
import { Manifests } from "../../manifests/manifests.ts";
import { noteAsLine, type Note } from "../../model/notes.ts";
import { readSources, type Source } from "../../manifests/sources.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import { systemClock } from "../../runtime/clock.ts";
import { policySettingsOf, type InputOptions, type PolicyOptions } from "../flags/input-flags.ts";
import { progress, warn } from "../output/print.ts";
import { catalogFor } from "./catalog.ts";

const MOST_NOTES = 20;

export async function readFiles(filenames: readonly string[] = []): Promise<Source[]> {
  const sources = [];
  for (const path of filenames) sources.push(...(await readSources(path)));
  return sources;
}

/** The cluster's comes first. */
export async function readAllSources(options: InputOptions): Promise<Source[]> {
  const sources = await readFiles(options.filename);
  if (options.live || options.filename === undefined) {
    progress("Reading the cluster…");
    const { readCluster } = await import("./read-cluster.ts");
    sources.unshift(await readCluster(options).finally(progress));
  }
  return sources;
}

export async function readInput(options: InputOptions): Promise<Manifests> {
  const manifests = new Manifests(await readAllSources(options));
  for (const { kind, metadata, warnings } of manifests.converted)
    if (kind === NodePools)
      manifests.warnings.push(...warnings.map((text) => `${kind.kind} ${metadata.name}: ${text}`));
  return manifests;
}

/** A command whose result has the notes leaves them out here. */
export function warnOf({
  warnings,
  notes = [],
}: {
  warnings: readonly string[];
  notes?: readonly Note[];
}): void {
  progress();
  for (const warning of [...warnings, ...notes.slice(0, MOST_NOTES).map(noteAsLine)]) warn(warning);
}

export function termsOf(options: PolicyOptions, catalog: Catalog): Terms {
  const { policy, disruption } = policySettingsOf(options);
  return { catalog, policy, disruption, planner: inlinePlanner, nowMs: systemClock.nowMs() };
}

export async function readFindings(options: InputOptions) {
  const manifests = await readInput(options);
  const catalog = await catalogFor(manifests, options);
  return findingsOf(manifests, termsOf(options, catalog)).finally(() => warnOf(manifests));
}

export async function makePlan(options: InputOptions) {
  const manifests = await readInput(options);
  const catalog = await catalogFor(manifests, options);
  // A one-off plan is over before optimizing most of it would pay, or the heap has grown. These save about a quarter.
  setFlagsFromString("--always-sparkplug");
  setFlagsFromString("--interrupt-budget=500000");
  setFlagsFromString("--semi-space-growth-factor=16");
  progress("Planning…");
  const startMs = systemClock.monotonicMs();
  const {
    cluster,
    plan: result,
    plannedBill,
    search,
  } = await assess(manifests, termsOf(options, catalog)).finally(() =>
    warnOf({ warnings: manifests.warnings }),
  );
  const solveSeconds = (systemClock.monotonicMs() - startMs) / 1000;
  return {
    manifests,
    cluster,
    catalog,
    result,
    plannedBill,
    search,
    fleet: search.fleet,
    disruptions: search.found,
    solveSeconds,
  };
}

export type Planned = Awaited<ReturnType<typeof makePlan>>;
