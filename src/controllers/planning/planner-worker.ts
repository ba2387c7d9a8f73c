/** The planner's thread. The build bundles it without the code that it never calls, as the API's schemas alone would double its memory. */
import { parentPort } from "node:worker_threads";
import type { Fleet, FleetNode } from "../../model/disruption/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { measure, plan, planDisruptions } from "../../planner/index.ts";
import { Receiver, type Delta } from "./mirror.ts";

/** Its numbers are of parts that deltas have brought. */
export interface Job {
  readonly snapshot: Omit<Snapshot, "catalogs" | "hosts">;
  readonly catalogs: readonly (readonly [name: string, number])[];
  readonly hosts: readonly number[];
  /** Without it, the job is to plan for the pending pods. */
  readonly fleet?: Omit<Fleet, "nodes"> & {
    readonly nodes: readonly (Omit<FleetNode, "pods"> & { pods: number })[];
  };
  readonly searched?: ReadonlySet<string>;
  readonly onlyMeasures?: boolean;
}

const known = new Receiver();

function work({ searched, onlyMeasures, ...job }: Job) {
  const snapshot = {
    ...job.snapshot,
    catalogs: new Map(job.catalogs.map(([name, number]) => [name, known.catalogs.get(number)!])),
    hosts: job.hosts.map((number) => known.hosts.get(number)!),
  };
  if (job.fleet === undefined) return plan(snapshot);
  const fleet = {
    ...job.fleet,
    nodes: job.fleet.nodes.map((node) => ({ ...node, pods: known.podSets.get(node.pods)! })),
  };
  return onlyMeasures ? measure(snapshot, fleet) : planDisruptions(snapshot, fleet, searched);
}

parentPort?.on("message", (message: Job | Delta) =>
  "parts" in message ? known.take(message) : parentPort?.postMessage(work(message)),
);
