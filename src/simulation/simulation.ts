/** Joiner's real controllers over an in-memory cluster and the simulated cloud, on a virtual clock. */
import type { Registry } from "prom-client";
import { z } from "zod";
import { pluralOf } from "../api/kinds.ts";
import { SimulatedProvider } from "../cloud/simulated/provider.ts";
import type { Context } from "../controllers/context.ts";
import { KubeClient } from "../kube/client.ts";
import { stopSwitch } from "../runtime/async.ts";
import { ApiServer } from "./api-server.ts";
import { Chance } from "./chance.ts";
import { Link } from "./link.ts";
import { Replica } from "./replica.ts";
import { scheduler } from "./scheduler/scheduler.ts";
import type { Setup } from "./settings.ts";
import { VirtualClock } from "./virtual-clock.ts";
import { workloadControllers } from "./workloads.ts";
import { watchWorld, type World } from "./world.ts";

/** Each leg of Joiner's requests takes up to this long, so that each seed has races of its own. */
const LONGEST_DELAY_MS = 8;
const CLUSTER_WIDE =
  /^(Node.*|.*NodeClass|Namespace|PersistentVolume|StorageClass|VolumeAttachment|CSINode|ClusterPolicy|Commitment|WarmPool|PriorityClass)$/;

const manifest = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ namespace: z.string().default("default") }),
});

export class Simulation {
  readonly clock: VirtualClock;
  /** The cluster as it truly is, with a client that takes no time. */
  readonly world: World;
  readonly setup: Setup;
  readonly #stopping = stopSwitch();
  #joiner: { link: Link; replica: Replica } | undefined;

  constructor(setup: Setup) {
    this.setup = setup;
    const [clock, chance] = [new VirtualClock(setup.startMs), new Chance(setup.seed)];
    const server = new ApiServer(clock, chance);
    const client = new KubeClient(new Link(server, () => Promise.resolve()));
    const world = watchWorld({ server, client, clock, chance, log: setup.log });
    [this.clock, this.world] = [clock, world];
    for (const name of ["default", "kube-system"])
      this.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

    // The kubelets are not Joiner's, and go on while it is down.
    const machines = new SimulatedProvider({ ...setup, ...world, kubelets: "quiet" });
    for (const part of [
      ...world.informers,
      { run: (signal: AbortSignal) => machines.runKubelets(signal) },
      scheduler(world),
      ...workloadControllers(world),
    ])
      void part.run(this.#stopping.signal);
  }

  /** Those of the running Joiner. */
  get metrics(): Registry | undefined {
    return this.#joiner?.replica.registry;
  }

  create(object: unknown): void {
    const { apiVersion, kind, metadata } = manifest.parse(object);
    const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const within = CLUSTER_WIDE.test(kind)
      ? ""
      : `/namespaces/${encodeURIComponent(metadata.namespace)}`;
    this.world.server.handle({
      method: "POST",
      path: `${root}${within}/${pluralOf(kind)}`,
      body: object,
    });
  }

  /** Starts Joiner with nothing in memory. One that is running is killed first. */
  start(onLeading?: (context: Context) => void): void {
    this.kill();
    const [{ server, chance }, clock] = [this.world, this.clock];
    const link = new Link(server, () => clock.sleep(1 + chance.roll() * (LONGEST_DELAY_MS - 1)));
    const replica = new Replica(this.setup, this.world, { transport: link, clock, onLeading });
    this.#joiner = { link, replica };
  }

  /** As `kill -9` does: no request that is under way or yet to come has any effect. */
  kill(): void {
    this.#joiner?.link.cut();
    this.#joiner?.replica.stop();
    this.#joiner = undefined;
  }

  /** As SIGTERM does. */
  shutDown(): void {
    this.#joiner?.replica.stop();
  }

  stop(): void {
    this.kill();
    this.#stopping.abort();
  }
}
