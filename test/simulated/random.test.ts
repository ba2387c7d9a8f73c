import { expect, test } from "vitest";
import { dice } from "../support/dice.ts";
import { budgeted, podBudget, pool } from "../support/objects.ts";
import { randomFleet, seedsToRun, TYPES } from "../support/random-fleet.ts";
import { deletionFault, evictionFault, unrest } from "../support/safety.ts";
import { HOUR, SECOND, simulate } from "../support/simulating.ts";

async function run(seed: number) {
  const { pick, upTo, ...rest } = dice(seed);
  const { pools, apps, others } = randomFleet({ pick, upTo, ...rest });
  const sim = simulate([...pools, ...apps, ...others], { seed, types: TYPES });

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

test.each(seedsToRun(20))(
  "seed %i breaks no budget, PDB or protection, and comes to rest",
  async (seed) => {
    const sim = await run(seed);
    expect(await unrest(sim)).toBeUndefined();
    expect(sim.logs.filter(({ level }) => level >= 50)).toEqual([]);
  },
);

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
