import { setFlagsFromString } from "node:v8";
import type { ConnectionSource } from "../kube/kubeconfig.ts";
import { clusterOfManifests } from "../manifests/cluster.ts";
import { fleetOfManifests } from "../manifests/fleet.ts";
import { Manifests } from "../manifests/manifests.ts";
import { readSources } from "../manifests/sources.ts";
import { buildSnapshot } from "../model/build-snapshot.ts";
import { planDisruptions } from "../planner/disruption/search.ts";
import { plan } from "../planner/plan.ts";
import { systemClock } from "../runtime/clock.ts";
import { catalogFor } from "./catalog.ts";
import { planAsJson, planAsText } from "./plan-output.ts";
import { disruptionPolicyOf, policyOf, type PolicyOptions } from "./run-flags.ts";
import { printable } from "./table.ts";

export interface PlanOptions extends PolicyOptions, ConnectionSource {
  readonly filename?: readonly string[];
  readonly live?: boolean;
  readonly catalog?: string;
  readonly output: "table" | "json";
}

export async function planCommand(options: PlanOptions): Promise<void> {
  const { result, disruptions, solveSeconds } = await makePlan(options);
  console.log(
    options.output === "json"
      ? JSON.stringify(planAsJson(result, disruptions.moves, solveSeconds), null, 2)
      : printable(planAsText(result, disruptions.moves)),
  );
}

export async function makePlan(options: PlanOptions) {
  const manifests = await readInput(options);
  const catalog = await catalogFor(manifests, options.catalog);
  try {
    // A one-off plan is over before V8 would think of compiling most of it. This saves about a tenth.
    setFlagsFromString("--always-sparkplug");
    const startMs = systemClock.monotonicMs();
    const cluster = clusterOfManifests(manifests, catalog, policyOf(options), systemClock.nowMs());
    // With no pod pending, the nodes make no difference to what is launched.
    const result = plan(
      buildSnapshot(cluster.pending.length > 0 ? cluster : { ...cluster, nodes: [], claims: [] }),
    );
    const { snapshot, fleet } = fleetOfManifests(manifests, cluster, {
      policy: disruptionPolicyOf(options),
      nowMs: systemClock.nowMs(),
      wanted: new Set(result.existingNodes.map(({ name }) => name)),
    });
    const disruptions = planDisruptions(snapshot, fleet);
    const solveSeconds = (systemClock.monotonicMs() - startMs) / 1000;
    return { manifests, result, fleet, disruptions, solveSeconds };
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
