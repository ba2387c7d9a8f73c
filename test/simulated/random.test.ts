// JOINER_SEEDS=1..500 runs more, and JOINER_SEEDS=7..7 replays one.
import { expect, test } from "vitest";
import { taintKeys } from "../support/cluster.ts";
import { dice } from "../support/dice.ts";
import {
  apartFrom,
  budgeted,
  daemonSet,
  deployment,
  HOST,
  instanceType,
  near,
  podBudget,
  pool,
  PROTECTED,
  spreadBy,
  ZONE,
} from "../support/objects.ts";
import { deletionFault, evictionFault } from "../support/safety.ts";
import { HOUR, MINUTE, SECOND, simulate } from "../support/simulating.ts";

const [from, to] = (process.env.JOINER_SEEDS ?? "1..20").split("..").map(Number);
const TYPES = [2, 4, 8, 16].flatMap((cpu) => [
  instanceType(`m${cpu}`, cpu, cpu * 0.05 + 0.01),
  instanceType(`c${cpu}`, cpu, cpu * 0.042 + 0.01, { memory: `${cpu * 2}Gi` }),
]);
const RULES = [
  () => ({}),
  () => ({}),
  (app) => spreadBy(ZONE, app),
  (app) => apartFrom(HOST, app),
  (app) => near(ZONE, app),
  (app) => spreadBy(HOST, app, { maxSkew: 2 }),
];

async function run(seed: number) {
  const { pick, times, upTo, chance } = dice(seed);
  const pools = times(1 + upTo(1), (index) =>
    pool(
      `pool${index}`,
      budgeted(pick("1", "2", "10%", "34%", "100%"), {
        consolidateAfter: pick("0s", "0s", "1m"),
        consolidationPolicy: pick(
          "WhenEmptyOrUnderutilized",
          "WhenEmptyOrUnderutilized",
          "Balanced",
        ),
      }),
    ),
  );
  const apps = times(3 + upTo(5), (index) => {
    const name = `app${index}`;
    const annotations = {
      ...(chance(0.12) ? PROTECTED : chance(0.15) && { "joiner.sh/surge": "true" }),
      "joiner.sh/simulated-startup": pick("0s", "5s", "40s"),
      "joiner.sh/simulated-shutdown": pick("0s", "0s", "20s"),
    };
    return deployment(name, 1 + upTo(8), {
      cpu: `${pick(200, 500, 900, 1700, 3000)}m`,
      memory: `${pick(1, 2, 5)}Gi`,
      annotations,
      ...pick(...RULES)(name),
    });
  });
  const budgets = apps
    .filter(() => chance(0.5))
    .map(({ metadata }) =>
      podBudget(
        metadata.name,
        pick(
          { maxUnavailable: 1 },
          { maxUnavailable: "30%" },
          { minAvailable: 1 },
          { minAvailable: "50%" },
        ),
      ),
    );
  const sim = simulate([...pools, daemonSet("agent", { cpu: "100m" }), ...apps, ...budgets], {
    seed,
    types: TYPES,
  });

  const anyApp = () => pick(...apps).metadata.name;
  const upsets = [
    () => sim.scale(anyApp(), upTo(10)),
    () => sim.scale(anyApp(), upTo(2)),
    () => sim.scale(anyApp(), upTo(2)),
    () =>
      sim.patch("nodepools", pick(...pools).metadata.name, {
        spec: { template: { metadata: { labels: { version: `${upTo(99)}` } } } },
      }),
    () => sim.simulation.start(),
  ];
  for (let step = 0; step < 20; step++) {
    await sim.advance(pick(2, 9, 30, 120) * SECOND);
    pick(...upsets)();
  }
  await sim.advance(3 * HOUR);
  return sim;
}

const seeds = Array.from({ length: to - from + 1 }, (_, index) => from + index);
test.each(seeds)("seed %i breaks no budget, PDB or protection, and comes to rest", async (seed) => {
  const sim = await run(seed);
  const { version } = sim.store;
  await sim.advance(3 * HOUR + MINUTE);
  const wanted = sim.store.list("deployments").reduce((sum, { spec }) => sum + spec.replicas, 0);
  expect({
    writes: sim.store.version - version,
    pods: [sim.ready().length, sim.pods().length],
    taints: sim.nodes().flatMap(taintKeys),
    instances: sim.store.list("configmaps").length,
    errors: sim.logs.filter(({ level }) => level >= 50),
  }).toEqual({
    writes: 0,
    pods: [wanted, wanted],
    taints: [],
    instances: sim.claims().length,
    errors: [],
  });
});

test("a seed replays to the same history, and another does not", async () => {
  const [first, again, other] = [await run(1), await run(1), await run(2)];
  expect(again.logs).toEqual(first.logs);
  expect(other.logs).not.toEqual(first.logs);
  expect(first.evictions.length + other.evictions.length).toBeGreaterThan(0);
});

test("the safety rules can fail", () => {
  const ready = { conditions: ["Ready", "Initialized"].map((type) => ({ type, status: "True" })) };
  const sole = { metadata: { name: "a", labels: { app: "a" } }, status: ready };
  expect(
    evictionFault(sole, {
      pods: [sole],
      budgets: [podBudget("a", { minAvailable: 1 })],
      deployments: [],
    }),
  ).toContain("left 0 Ready");

  const claims = ["x", "y"].map((name) => ({
    metadata: { name, labels: { "karpenter.sh/nodepool": "general" }, deletionTimestamp: "now" },
    status: {
      nodeName: name,
      conditions: [...ready.conditions, { type: "DisruptionReason", reason: "Empty" }],
    },
  }));
  const nodes = ["x", "y"].map((name) => ({ metadata: { name }, status: ready }));
  expect(
    deletionFault(claims[0], { claims, nodes, pods: [], pools: [pool("general", budgeted("1"))] }),
  ).toContain("over a budget of 1");
});
