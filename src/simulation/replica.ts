/** One process of Joiner in a simulation, wired as `joiner run` wires it. */
import { Registry } from "prom-client";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import type { CloudProvider } from "../cloud/provider.ts";
import { SimulatedProvider } from "../cloud/simulated/provider.ts";
import type { Context } from "../controllers/context.ts";
import { createContext, runControllers } from "../controllers/controllers.ts";
import { createMetrics } from "../controllers/metrics/metrics.ts";
import { inlinePlanner, type Planner } from "../controllers/planning/planner-thread.ts";
import { ClusterState } from "../controllers/state/cluster-state.ts";
import { KubeClient } from "../kube/client.ts";
import type { LeaderElection } from "../kube/leader-election.ts";
import { whileLeading } from "../kube/term.ts";
import type { Transport } from "../kube/transport.ts";
import type { ClassKind } from "../model/nodes/class-kind.ts";
import { stopSwitch, untilAborted } from "../runtime/async.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Setup } from "./settings.ts";
import type { World } from "./world.ts";

const PLANNING_MS = 30;
const FEATURES = { nodeOverlays: true, capacityBuffers: true, classKinds: CLASS_KINDS };

/** How the process sees the world, which need not be as it is. */
export interface Wiring {
  readonly transport: Transport;
  readonly clock: Clock;
  readonly election?: LeaderElection;
  /** The kinds of class that it serves. */
  readonly served?: readonly ClassKind[];
  readonly seeing?: (cloud: CloudProvider, cluster: ClusterState) => CloudProvider;
  readonly onLeading?: (context: Context) => void;
}

export class Replica {
  readonly registry = new Registry();
  /** Resolves once it has been stopped, or has lost its Lease. */
  readonly ended: Promise<void>;
  readonly #stopping = stopSwitch();

  constructor(setup: Setup, world: World, wiring: Wiring) {
    this.ended = this.#run(setup, world, wiring);
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #run(
    setup: Setup,
    world: World,
    {
      transport,
      clock,
      election,
      served = EC2_KINDS,
      seeing = (cloud) => cloud,
      onLeading,
    }: Wiring,
  ): Promise<void> {
    const [stop, watching, log] = [this.#stopping, stopSwitch(), setup.log.child({})];
    stop.signal.addEventListener("abort", () => (log.level = "silent"));
    const ports = { client: new KubeClient(transport), clock, log };
    const cluster = new ClusterState(ports, { ...FEATURES, served });
    const { nodes, pods, daemonSets } = cluster;
    const cloud = new SimulatedProvider({
      ...setup,
      ...ports,
      clock: world.clock,
      nodes,
      pods,
      daemonSets,
      served,
      kubelets: "elsewhere",
    });
    const think = () => clock.sleep(PLANNING_MS, watching.signal);
    const planner: Planner = {
      ...inlinePlanner,
      plan: (snapshot) => think().then(() => inlinePlanner.plan(snapshot)),
      disrupt: (...given) => think().then(() => inlinePlanner.disrupt(...given)),
    };

    void cluster.run(watching.signal);
    await Promise.race([cluster.synced(), untilAborted(stop.signal)]);
    await whileLeading({ election, stop, clock, log, silence: () => Promise.resolve() }, () => {
      const context = createContext({
        ...ports,
        settings: setup.settings,
        cluster,
        cloud: seeing(cloud, cluster),
        metrics: createMetrics(this.registry),
        nameSuffix: () => world.chance.letters(6),
      });
      onLeading?.(context);
      return runControllers(context, { provisioning: planner, disruption: planner }, stop.signal);
    });
    watching.abort();
  }
}
