import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import type { Fleet } from "../../model/disruption/fleet.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import {
  measure,
  plan,
  planDisruptions,
  type CostGap,
  type Disruptions,
  type Plan,
} from "../../planner/index.ts";
import { Sender } from "./mirror.ts";
import type { Job } from "./planner-worker.ts";

type Search = Pick<Job, "searched" | "onlyMeasures"> & { readonly fleet?: Fleet };

export interface Planner {
  plan(snapshot: Snapshot): Promise<Plan>;
  disrupt(
    snapshot: Snapshot,
    fleet: Fleet,
    searched: Disruptions["searched"],
  ): Promise<Disruptions>;
  measure(snapshot: Snapshot, fleet: Fleet): Promise<CostGap>;
}

/** For a command that has nothing else to do meanwhile. */
export const inlinePlanner: Planner = {
  plan: async (snapshot) => plan(snapshot),
  disrupt: async (...given) => planDisruptions(...given),
  measure: async (...given) => measure(...given),
};

/** Plans off the event loop, one snapshot at a time, so that leases and probes never wait. */
export class PlannerThread implements Planner {
  #thread: { worker: Worker; sender: Sender } | undefined;
  #last: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  plan(snapshot: Snapshot): Promise<Plan> {
    return this.#run(snapshot, {});
  }

  disrupt(
    snapshot: Snapshot,
    fleet: Fleet,
    searched: Disruptions["searched"],
  ): Promise<Disruptions> {
    return this.#run(snapshot, { fleet, searched });
  }

  measure(snapshot: Snapshot, fleet: Fleet): Promise<CostGap> {
    return this.#run(snapshot, { fleet, onlyMeasures: true });
  }

  #run<T>(snapshot: Snapshot, search: Search): Promise<T> {
    const result = this.#last.then(() => this.#send<T>(snapshot, search));
    this.#last = result.catch(() => undefined);
    return result;
  }

  async #send<T>(
    { catalogs, hosts, ...snapshot }: Snapshot,
    { fleet, ...search }: Search,
  ): Promise<T> {
    // The caller has just built the snapshot, which takes as long again.
    await setImmediate();
    if (this.#isClosed) throw new Error("the planner is closed");
    const { worker, sender } = (this.#thread ??= this.#start());
    const job: Job = {
      ...search,
      snapshot,
      catalogs: Array.from(catalogs, ([name, catalog]) => [name, sender.catalog(catalog)]),
      hosts: hosts.map((host) => sender.host(host)),
      fleet: fleet && {
        ...fleet,
        nodes: fleet.nodes.map((node) => ({ ...node, pods: sender.podSets(node.pods) })),
      },
    };
    for (const delta of sender.deltas()) {
      worker.postMessage(delta);
      await setImmediate();
    }
    return new Promise<T>((resolve, reject) => {
      const onExit = () => reject(new Error("the planner's thread ended"));
      if (this.#thread?.worker !== worker) return onExit();
      worker.once("error", reject).once("exit", onExit);
      worker.once("message", (result: T) => {
        worker.off("error", reject).off("exit", onExit);
        resolve(result);
      });
      worker.postMessage(job);
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#thread?.worker.terminate();
  }

  #start() {
    const worker = new Worker(new URL("./planner-worker.js", import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 12 },
    });
    // The job that was running is told, and the next one gets a new thread.
    const discard = () => {
      if (this.#thread?.worker === worker) this.#thread = undefined;
    };
    worker.on("error", discard).on("exit", discard);
    return { worker, sender: new Sender() };
  }
}
