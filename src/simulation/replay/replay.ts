/** Sets the initial state up in a simulation, and plays a timeline on it. */
import * as kinds from "../../api/kinds.ts";
import { keyOf } from "../../api/kinds.ts";
import {
  CAPACITY_TYPE,
  INSTANCE_TYPE,
  NODE_POOL,
  PAUSE_ANNOTATION,
  ZONE,
} from "../../api/names.ts";
import { FAULTS_CONFIG_MAP, readFaults, type Fault } from "../../cloud/simulated/faults.ts";
import { NAMESPACE } from "../../cloud/simulated/instance-record.ts";
import { NOTICE } from "../../cloud/simulated/notices.ts";
import { newClaim } from "../../controllers/claims/new-claim.ts";
import type { Context } from "../../controllers/context.ts";
import { getOrCreate } from "../../model/collections.ts";
import { USUAL_DISCOUNT } from "../../model/commitments/recommend.ts";
import { PAUSE_NAMESPACE } from "../../model/disruption/blockers.ts";
import { requireLabels } from "../../model/labels.ts";
import type { Setup } from "../settings.ts";
import { Simulation } from "../simulation.ts";
import type { World } from "../world.ts";
import { appNamed, type App } from "./apps.ts";
import { runsOf } from "./batch.ts";
import { asResource, commitmentsOfRun } from "./commitments.ts";
import type { InitialState } from "./initial-state.ts";
import { Meter, type Outcome } from "./meter.ts";
import type { Timeline } from "./timeline-schema.ts";
import { Workloads } from "./workloads.ts";

/** In this time before the start the first pods get their nodes, and nothing is disrupted or measured. */
const WARM_UP_MS = 30 * 60_000;
const SAMPLES = 288;

type Step = readonly [atMs: number, act: () => unknown];

export async function replay(
  initial: InitialState,
  timeline: Timeline,
  setup: Omit<Setup, "startMs">,
  onProgress: (share: number) => void,
  savingsPlanDiscount = USUAL_DISCOUNT,
): Promise<Outcome> {
  const apps = new Map<string, App>();
  const scalings = timeline.scalings.map((each) => ({
    ...each,
    app: getOrCreate(apps, each.workload, () => appNamed(initial.apps, each)),
  }));
  const simulation = new Simulation({ ...setup, startMs: timeline.startMs - WARM_UP_MS });
  const { world, clock } = simulation;
  let joiner: Context | undefined;
  const meter = new Meter(world, setup.catalog, () => joiner);
  const pause = (value: string | null) =>
    world.client.patch(
      kinds.Namespaces,
      { name: PAUSE_NAMESPACE },
      { metadata: { annotations: { [PAUSE_ANNOTATION]: value } } },
    );
  const faults = faultsOf(world, timeline);
  const jobs = [...timeline.jobs, ...runsOf(initial.jobs, timeline)];
  const commitments = commitmentsOfRun(initial.commitments, setup.catalog);
  try {
    for (const object of [...initial.objects, ...commitments.map(asResource)])
      simulation.create(object);
    await Promise.all([pause("true"), faults.prepare()]);
    simulation.start((context) => (joiner = context));
    await clock.advance(10_000);
    const workloads = new Workloads(
      world,
      initial.policies,
      timeline,
      await launchNodes(simulation, initial),
    );
    const first = new Map(
      scalings.filter(({ atMs }) => atMs === 0).map(({ app, replicas }) => [app, replicas]),
    );
    // Jobs come first, as each has a node of its own to go to.
    for (const job of jobs.filter(({ atMs }) => atMs < 0)) await workloads.run(job);
    for (const app of initial.apps) await workloads.create(app, first.get(app) ?? app.replicas);
    for (const object of initial.spare) simulation.create(object);
    await clock.advance(timeline.startMs - clock.nowMs());
    world.nominationHints.clear();
    await Promise.all([pause(null), ...initial.apps.map((app) => workloads.keepOrder(app))]);
    meter.restart();

    const steps: Step[] = [
      ...Array.from({ length: SAMPLES + 1 }, (_, index): Step => [
        Math.round((index * timeline.durationMs) / SAMPLES),
        () => [meter.sample(), onProgress(index / SAMPLES)],
      ]),
      ...faults.steps,
      ...scalings.map(({ atMs, app, replicas }): Step => [
        atMs,
        () => workloads.scale(app, replicas),
      ]),
      ...timeline.rollouts.map((each): Step => [
        each.atMs,
        () => workloads.restart(appNamed(initial.apps, each), each.requests),
      ]),
      ...jobs.map((job): Step => [job.atMs, () => workloads.run(job)]),
      ...timeline.spotInterruptions.map((each): Step => [each.atMs, () => interrupt(world, each)]),
    ];
    for (const [atMs, act] of steps
      .filter(([at]) => at >= 0 && at <= timeline.durationMs)
      .toSorted(([a], [b]) => a - b)) {
      if (timeline.startMs + atMs > clock.nowMs())
        await clock.advance(timeline.startMs + atMs - clock.nowMs());
      await act();
    }
    return meter.outcome(
      initial.commitments.length > 0 ? commitments : undefined,
      savingsPlanDiscount,
    );
  } finally {
    simulation.stop();
  }
}

/** Gives each node of the input a twin. Returns their names by the old ones. */
async function launchNodes(
  { world, clock }: Simulation,
  { nodes }: InitialState,
): Promise<Map<string, string>> {
  const claims = [];
  for (const [
    index,
    {
      metadata: { labels = {} },
    },
  ] of nodes.entries()) {
    const pool = world.pools.get(labels[NODE_POOL]!)!;
    const pinned = Object.entries(labels).filter(([key]) =>
      [INSTANCE_TYPE, ZONE, CAPACITY_TYPE].includes(key),
    );
    const spec = {
      ...pool.spec.template.spec,
      requirements: requireLabels(Object.fromEntries(pinned)),
    };
    if (pool.spec.replicas === undefined)
      claims[index] = keyOf(
        await world.claims.create({ ...newClaim(pool, undefined, `${index}`), spec }),
      );
  }
  if (nodes.length > 0) await clock.advance(WARM_UP_MS / 3);
  return new Map(
    claims.flatMap((name, index) => [
      [keyOf(nodes[index]!), world.claims.get(name)?.status?.nodeName ?? ""] as const,
    ]),
  );
}

function faultsOf({ client, server }: World, { imagePullMs, soldOut }: Timeline) {
  const metadata = { name: FAULTS_CONFIG_MAP, namespace: NAMESPACE };
  let given: Fault[] = [];
  function dataAt(nowMs: number) {
    const faults = soldOut
      .filter(({ atMs, duration }) => atMs <= nowMs && nowMs < atMs + duration)
      .map((each) => ({
        fault: "SoldOut",
        match: {
          [ZONE]: each.zone,
          [CAPACITY_TYPE]: each.capacityType,
          [INSTANCE_TYPE]: each.instanceType,
        },
      }));
    const pulls =
      imagePullMs > 0 ? [{ fault: "SlowPull", image: "", duration: `${imagePullMs}ms` }] : [];
    return { "faults.yaml": JSON.stringify([...given, ...faults, ...pulls]) };
  }
  return {
    /** The input can have faults of its own. */
    prepare() {
      const own = server.store.find(kinds.ConfigMaps.plural, keyOf({ metadata }));
      if (own === undefined) return client.create(kinds.ConfigMaps, { metadata, data: dataAt(-1) });
      given = readFaults(kinds.ConfigMaps.schema.parse(own));
      return client.patch(kinds.ConfigMaps, metadata, { data: dataAt(-1) });
    },
    steps: soldOut
      .flatMap(({ atMs, duration }) => [atMs, atMs + duration])
      .map((atMs): Step => [
        atMs,
        () => client.patch(kinds.ConfigMaps, metadata, { data: dataAt(atMs) }),
      ]),
  };
}

async function interrupt(
  { nodes, chance }: World,
  wanted: Timeline["spotInterruptions"][number],
): Promise<void> {
  const spot = nodes
    .all()
    .filter(
      ({ metadata: { labels = {} } }) =>
        labels[CAPACITY_TYPE] === "spot" && labels[ZONE] === (wanted.zone ?? labels[ZONE]),
    );
  const drawn = spot
    .map((node) => ({ node, luck: chance.roll() }))
    .toSorted((a, b) => a.luck - b.luck);
  for (const { node } of drawn.slice(0, wanted.nodes))
    await nodes.patch(node, { metadata: { annotations: { [NOTICE]: "spot_interrupted" } } });
}
