/** The planner's thread. It keeps catalogs between jobs, and with them their indexes. */
import { parentPort } from "node:worker_threads";
import type { Catalog } from "../../model/catalog.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { plan } from "../../planner/plan.ts";

export interface Job {
  readonly snapshot: Omit<Snapshot, "catalogs">;
  /** Undefined where the catalog is the same as in the last job. */
  readonly catalogs: ReadonlyMap<string, Catalog | undefined>;
}

let catalogs = new Map<string, Catalog>();

parentPort?.on("message", (job: Job) => {
  const known = catalogs;
  catalogs = new Map(
    Array.from(job.catalogs, ([name, sent]) => [name, sent ?? known.get(name) ?? []]),
  );
  parentPort?.postMessage(plan({ ...job.snapshot, catalogs }));
});
