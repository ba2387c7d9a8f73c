import { describe, expect, test } from "vitest";
import {
  annotated,
  apartFrom,
  budgeted,
  daemonSet,
  deployment,
  HOST,
  instanceType,
  oneOf,
  podBudget,
  pool,
  PROTECTED,
  ZONE,
} from "../support/objects.ts";
import { HOUR, MINUTE, SECOND, simulate } from "../support/simulating.ts";

const CAPACITY = "karpenter.sh/capacity-type";
const withSpot = (type) => ({
  ...type,
  offerings: type.offerings.flatMap((each) => [
    each,
    { ...each, capacityType: "spot", price: each.price / 3 },
  ]),
});
// A move back to spot keeps several types to choose from.
const TYPES = Array.from({ length: 16 }, (_, index) =>
  withSpot(instanceType(`t${index}`, 2, 0.1 + index / 1000)),
);
const either = (annotations = {}, more = {}) =>
  annotated(
    pool("general", { requirements: [oneOf(CAPACITY, "spot", "on-demand")], ...more }),
    annotations,
  );
const alone = (replicas, more = {}) =>
  deployment("web", replicas, { ...apartFrom(HOST, "web"), ...more });

async function started(...objects) {
  const sim = simulate(objects, { types: TYPES });
  await sim.advance(MINUTE);
  const name = sim.nodes()[0].metadata.name;
  const notify = (kind, node = name) =>
    sim.patch("nodes", node, { metadata: { annotations: { "joiner.sh/simulated-notice": kind } } });
  return { sim, name, notify, isGone: () => !sim.store.find("nodes", name) };
}
const count = (sim, capacityType) =>
  sim.claims().filter(({ metadata }) => metadata.labels[CAPACITY] === capacityType).length;

describe("a spot warning", () => {
  test("starts the replacement at once, while the pod is still stopping", async () => {
    const slow = { annotations: { "joiner.sh/simulated-shutdown": "25s" } };
    const { sim, notify } = await started(either(), alone(1, slow));
    notify("spot_interrupted");
    await sim.advance(2 * SECOND);
    expect(sim.claims()).toHaveLength(2);
    await sim.advance(MINUTE);
    expect([sim.claims().length, sim.ready("web").length]).toEqual([1, 1]);
  });

  test.each([
    ["a PDB", {}, [podBudget("web", { maxUnavailable: 0 })]],
    ["do-not-disrupt", { annotations: PROTECTED }, []],
    [
      "a long grace period",
      {
        terminationGracePeriodSeconds: 3600,
        annotations: { "joiner.sh/simulated-shutdown": "Never" },
      },
      [],
    ],
  ])(
    "ends the drain within the two minutes, in spite of %s and a budget of 0",
    async (_, more, others) => {
      const { sim, name, notify } = await started(
        either({}, budgeted("0")),
        alone(1, more),
        ...others,
      );
      notify("spot_interrupted");
      await sim.advance(115 * SECOND);
      expect(sim.pods("web").filter(({ spec }) => spec.nodeName === name)).toEqual([]);
      expect(sim.ready("web")).toHaveLength(1);
    },
  );
});

test("a scheduled event has no deadline, so a PDB holds the drain", async () => {
  const { sim, notify, isGone } = await started(
    either(),
    alone(1),
    podBudget("web", { maxUnavailable: 0 }),
  );
  notify("scheduled_change");
  await sim.advance(HOUR);
  expect([isGone(), sim.evictions]).toEqual([false, []]);
  sim.remove("poddisruptionbudgets", "web");
  await sim.until("the node is gone", isGone);
});

describe("rebalance notices", () => {
  test("are only reported by default", async () => {
    const { sim, notify, isGone } = await started(either(), alone(1));
    await sim.advance(HOUR);
    notify("rebalance_recommendation");
    await sim.advance(HOUR);
    expect([isGone(), sim.events("SpotRebalanceRecommendation").length > 0]).toEqual([false, true]);
  });

  test("replace a node at most twice an hour, if every node gets one every minute", async () => {
    const { sim, notify } = await started(
      either({ "joiner.sh/replace-on-rebalance": "true" }),
      alone(1),
    );
    for (let minute = 0; minute < 120; minute++) {
      for (const { metadata } of sim.nodes()) notify("rebalance_recommendation", metadata.name);
      await sim.advance(MINUTE);
    }
    expect(sim.evictions.length).toBeGreaterThan(1);
    expect(sim.evictions.length).toBeLessThanOrEqual(4);
  });
});

describe("aws-node-termination-handler", () => {
  test("a node that it taints is replaced, and keeps the taint to the end", async () => {
    const { sim, name, isGone } = await started(either(), alone(1));
    const taint = { key: "aws-node-termination-handler/spot-itn", effect: "NoSchedule" };
    sim.patch("nodes", name, { spec: { taints: [taint] } });
    await sim.until("the node is gone", isGone);
    await sim.advance(MINUTE);
    expect(sim.changes("nodes", "DELETED")[0].object.spec.taints).toContainEqual(taint);
    expect(sim.ready("web")).toHaveLength(1);
  });

  test.each([
    ["aws-node-termination-handler", true],
    ["logs", false],
  ])("a cordoned spot node that runs %s is replaced: %s", async (daemon, isReplaced) => {
    const { sim, name, isGone } = await started(
      either(),
      alone(1),
      daemonSet(daemon, { cpu: "10m" }),
    );
    sim.patch("nodes", name, { spec: { unschedulable: true } });
    await sim.advance(20 * MINUTE);
    expect([isGone(), sim.ready("web").length]).toEqual([isReplaced, 1]);
  });
});

describe("spot share", () => {
  test.each([
    ["2", 2],
    ["30%", 3],
    ["50", 10],
  ])(
    "a floor of %s gives %i on-demand nodes of 10, and consolidation keeps them",
    async (floor, steady) => {
      const { sim } = await started(either({ "joiner.sh/on-demand-floor": floor }), alone(10));
      await sim.advance(2 * HOUR);
      expect([count(sim, "on-demand"), count(sim, "spot"), sim.evictions]).toEqual([
        steady,
        10 - steady,
        [],
      ]);
    },
  );

  test("a floor that is set later is reached, and so is one that a scale-down would break", async () => {
    const { sim } = await started(either(), alone(10));
    sim.patch("nodepools", "general", {
      metadata: { annotations: { "joiner.sh/on-demand-floor": "4" } },
    });
    await sim.advance(HOUR);
    expect([count(sim, "on-demand"), count(sim, "spot")]).toEqual([4, 6]);
    sim.scale("web", 5);
    await sim.advance(HOUR);
    expect([count(sim, "on-demand"), count(sim, "spot")]).toEqual([4, 1]);
  });

  test("pods that insist on spot are not moved for a floor", async () => {
    const { sim } = await started(
      either({ "joiner.sh/on-demand-floor": "2" }),
      alone(3, { nodeSelector: { [CAPACITY]: "spot" } }),
    );
    await sim.advance(HOUR);
    expect([count(sim, "spot"), sim.claims().length, sim.evictions]).toEqual([3, 3, []]);
  });

  test("nodes that fell back to on-demand return to spot, one at a time, once it is back", async () => {
    const sim = simulate([either({}, budgeted("1"))], { types: TYPES });
    sim.inject({ fault: "SoldOut", match: { [CAPACITY]: "spot" } });
    sim.create(alone(4, { nodeSelector: { [ZONE]: "a" } }));
    await sim.advance(HOUR);
    expect([count(sim, "on-demand"), sim.ready("web").length, sim.evictions]).toEqual([4, 4, []]);
    sim.inject();
    await sim.advance(3 * HOUR);
    expect([count(sim, "spot"), sim.claims().length, sim.evictions.length]).toEqual([4, 4, 4]);
  });
});
