/** The planner's thread. It keeps catalogs between jobs, and with them their indexes. */
import { parentPort } from "node:worker_threads";
import type { Catalog } from "../../model/catalog.ts";
import type { Fleet } from "../../model/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { planDisruptions } from "../../planner/disruption/search.ts";
import { plan } from "../../planner/plan.ts";
import { measure } from "../../planner/yardstick.ts";

export interface Job {
  readonly snapshot: Omit<Snapshot, "catalogs">;
  /** Undefined where the catalog is the same as in the last job. */
  readonly catalogs: ReadonlyMap<string, Catalog | undefined>;
  /** With this, the job is to find disruptions. */
  readonly search?: {
    readonly fleet: Fleet;
    readonly searched?: ReadonlySet<string>;
    readonly onlyMeasures?: boolean;
  };
}

let catalogs = new Map<string, Catalog>();

parentPort?.on("message", ({ search, ...job }: Job) => {
  const known = catalogs;
  catalogs = new Map(
    Array.from(job.catalogs, ([name, sent]) => [name, sent ?? known.get(name) ?? []]),
  );
  const snapshot = { ...job.snapshot, catalogs };
  if (search?.onlyMeasures) return parentPort?.postMessage(measure(snapshot, search.fleet));
  parentPort?.postMessage(
    search ? planDisruptions(snapshot, search.fleet, search.searched) : plan(snapshot),
  );
});
