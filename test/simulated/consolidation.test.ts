import { describe, expect, test } from "vitest";
import { scenario } from "../../bench/scenarios.ts";
import { builtInCatalog } from "../../src/cloud/ec2/built-in-catalog.ts";
import { ApiError } from "../../src/kube/transport.ts";
import { conditionOf, taintKeys } from "../support/cluster.ts";
import {
  annotated,
  apartFrom,
  budgeted,
  deployment,
  HOST,
  instanceType,
  pod,
  podBudget,
  pool,
  PROTECTED,
  TYPE,
} from "../support/objects.ts";
import { HOUR, MINUTE, pause, SECOND, simulate, withFleet } from "../support/simulating.ts";

const DISRUPTED = "karpenter.sh/disrupted";
const isMarked = (node) => taintKeys(node).includes(DISRUPTED);
const oversized = (more = [], options?) =>
  withFleet({ general: ["XL"] }, [pool(), deployment("web", 3), ...more], options);

test("a halved workload is repacked with pods arriving as planned, and then comes to rest", async () => {
  const items = scenario("shop-200", 3);
  const sim = simulate(items, { catalog: await builtInCatalog() });
  await sim.advance(5 * MINUTE);
  const before = sim.cost();
  expect(sim.evictions).toEqual([]);

  for (const { kind, metadata, spec } of items)
    if (kind === "Deployment") sim.scale(metadata.name, Math.ceil(spec.replicas / 2));
  await sim.advance(10 * MINUTE);
  expect(sim.cost()).toBeLessThan(0.65 * before);
  expect(sim.evictions.length).toBeLessThan(sim.pods().length);
  const savings = sim.logged("checked a saving");
  expect(savings.map((each) => each.reachedPerHour.toFixed(6))).toEqual(
    savings.map((each) => each.predictedPerHour.toFixed(6)),
  );

  // Horizons grow with the pods' age until then, and each step can make another move pay.
  await sim.advance(17 * HOUR);
  expect(sim.evictions.length).toBeLessThan(sim.pods().length);
  const { version } = sim.store;
  await sim.advance(24 * HOUR);
  expect([sim.store.version, sim.ready().length]).toEqual([version, sim.pods().length]);
});

test("a replacement is Ready before any pod is evicted, and the steps are told", async () => {
  const sim = await oversized();
  await sim.until("a pod is evicted", () => sim.evictions.length > 0);
  const [old, fresh] = sim.claims();
  expect([
    conditionOf(old, "DisruptionReason").reason,
    conditionOf(fresh, "Initialized").status,
  ]).toEqual(["Underutilized", "True"]);
  await sim.advance(MINUTE);
  expect([sim.cost(), sim.ready().length, sim.nodes().flatMap(taintKeys)]).toEqual([0.2, 3, []]);
  const steps = [
    "ConsolidationCandidate",
    "DisruptionLaunching",
    "DisruptionWaitingReadiness",
    "DisruptionTerminating",
    "Evicted",
  ];
  expect(steps.filter((reason) => sim.events(reason).length > 0)).toEqual(steps);
  expect(await sim.simulation.metrics.metrics()).toContain(
    'decisions_total{decision="replace",reason="underutilized",consolidation_type="single"} 1',
  );
});

test("two nodes are merged under a budget of one, and no pod moves twice", async () => {
  const types = [instanceType("small", 2, 0.3), instanceType("double", 4, 0.4)];
  const sim = await withFleet(
    { general: ["small", "small"] },
    [pool("general", budgeted("1")), deployment("web", 4)],
    { types },
  );
  await sim.advance(5 * MINUTE);
  expect([sim.types(), sim.evictions.length]).toEqual([["double"], 4]);
});

test("consolidateAfter counts from the last pod that came or left, also for a new leader", async () => {
  const sim = await withFleet({ general: ["XL"] }, [
    pool("general", budgeted("1", { consolidateAfter: "10m" })),
    deployment("web", 4),
  ]);
  await sim.advance(8 * MINUTE);
  sim.scale("web", 3);
  await sim.advance(MINUTE);
  sim.simulation.start();
  await sim.advance(8.5 * MINUTE);
  expect([sim.types(), conditionOf(sim.claims()[0], "Consolidatable")]).toEqual([
    ["XL"],
    undefined,
  ]);
  await sim.advance(2 * MINUTE);
  expect(sim.cost()).toBe(0.2);
});

test("a cheaper type that is always sold out causes no eviction, no leftover taint, and growing gaps", async () => {
  const types = [instanceType("old", 4, 0.4), instanceType("new", 4, 0.2)];
  const sim = await withFleet({ general: ["old"] }, [pool(), deployment("web", 3)], { types });
  sim.inject({ fault: "SoldOut", match: { [TYPE]: "new" } });
  await sim.advance(HOUR);
  const tries = sim.logged("disrupting nodes").map(({ atMs }) => atMs);
  const gaps = tries.slice(1).map((atMs, index) => atMs - tries[index]);
  expect(gaps.length).toBeGreaterThan(3);
  expect(gaps.every((gap, index) => index === 0 || gap > 1.5 * gaps[index - 1])).toBe(true);
  expect([sim.evictions, sim.nodes().flatMap(taintKeys), sim.types()]).toEqual([[], [], ["old"]]);
});

describe("a removal is called off, and its taint lifted", () => {
  const late = (nodeName) => pod("late", { cpu: "100m", nodeName, annotations: PROTECTED });
  test.each([
    [
      "when a protected pod binds just as the node is tainted",
      (sim, name) => sim.create(late(name)),
    ],
    [
      "when the node is protected",
      (sim, name) => sim.patch("nodes", name, { metadata: { annotations: PROTECTED } }),
    ],
    ["when disruption is paused", (sim) => pause(sim, "true")],
    [
      "when the budget is closed",
      (sim) => sim.patch("nodepools", "general", { spec: budgeted("0") }),
    ],
    ["when a budget pins its pods", (sim) => sim.create(podBudget("web", { maxUnavailable: 0 }))],
  ])("%s", async (_, change) => {
    const sim = await oversized();
    await sim.until("the node is tainted", () => sim.nodes().some(isMarked));
    change(sim, sim.nodes()[0].metadata.name);
    await sim.advance(5 * MINUTE);
    expect([sim.evictions, sim.types(), sim.nodes().flatMap(taintKeys)]).toEqual([[], ["XL"], []]);
    expect(conditionOf(sim.claims()[0], "DisruptionReason")).toBeUndefined();
  });

  test("when a protected pod binds to an empty node at the last moment", async () => {
    const sim = await withFleet({ general: ["S"] }, [pool()]);
    await sim.until("the node is tainted", () => sim.nodes().some(isMarked));
    await sim.advance(1400);
    sim.create(late(sim.nodes()[0].metadata.name));
    await sim.advance(MINUTE);
    expect([sim.ready().length, sim.nodes().flatMap(taintKeys)]).toEqual([1, []]);
  });

  test("when the room that it counted on is taken", async () => {
    const sim = await withFleet({ general: ["S", "S"] }, [pool(), deployment("web", 2)]);
    await sim.until("a node is tainted", () => sim.nodes().some(isMarked));
    sim.create(
      pod("rival", { nodeName: sim.nodes().find((each) => !isMarked(each)).metadata.name }),
    );
    await sim.advance(MINUTE);
    expect([sim.evictions, sim.logged("called off a disruption")[0].cause]).toEqual([
      [],
      expect.stringContaining("no longer room"),
    ]);
  });
});

test.each([1, 3, 8, 14, 16, 17, 18, 20])(
  "a crash %i s into a move leaves it finished or undone",
  async (seconds) => {
    const sim = await oversized([podBudget("web", { maxUnavailable: 1 })], { seed: seconds });
    await sim.until("the node is tainted", () => sim.nodes().some(isMarked));
    await sim.advance(seconds * SECOND);
    sim.simulation.kill();
    await sim.advance(15 * SECOND);
    sim.simulation.start();
    await sim.advance(10 * MINUTE);
    expect([sim.cost(), sim.ready().length, sim.nodes().flatMap(taintKeys)]).toEqual([0.2, 3, []]);
    expect(sim.store.list("configmaps")).toHaveLength(sim.claims().length);
  },
);

test("a pool backs off when a move saves far less than was predicted", async () => {
  const sim = await withFleet({ general: ["S", "S"] }, [pool(), deployment("web", 2)]);
  await sim.until("a pod is evicted", () => sim.evictions.length > 0);
  // A pod that takes the nominated room makes the evicted one buy a node.
  sim.create(pod("rival", { nodeName: sim.nodes().find((each) => !isMarked(each)).metadata.name }));
  await sim.until("the miss is told", () => sim.events("SavingMissed").length > 0);
  sim.remove("pods", "rival");
  await sim.advance(4 * MINUTE);
  expect(sim.evictions).toHaveLength(1);
  await sim.advance(3 * MINUTE);
  expect(sim.types()).toEqual(["S"]);
});

test("a window holds removals back, and the pool shows when it opens", async () => {
  const annotations = {
    "joiner.sh/budget-time-zone": "Asia/Tokyo",
    "joiner.sh/disruption-windows": '[{"schedule": "0 12 * * *", "duration": "1h"}]',
  };
  const sim = await withFleet({ general: ["S"] }, [annotated(pool(), annotations)]);
  await sim.advance(2.9 * HOUR);
  expect(conditionOf(sim.find("nodepools", "general"), "DisruptionAllowed")).toMatchObject({
    status: "False",
    message: expect.stringContaining("Empty: 0 now, up to 1 from 2026-01-05T03:00:00Z"),
  });
  await sim.advance(0.1 * HOUR);
  expect(sim.claims()).toEqual([]);
});

test("a budget that cannot be read fails a condition that names it, and the pool still launches", async () => {
  const budgets = [{ nodes: "1", schedule: "0 25 * * *", duration: "1h" }];
  const sim = simulate([pool("general", budgeted("1", { budgets })), deployment("web", 1)]);
  await sim.advance(MINUTE);
  expect(conditionOf(sim.find("nodepools", "general"), "DisruptionAllowed")).toMatchObject({
    reason: "InvalidBudget",
    message: expect.stringContaining("budgets[0]"),
  });
  expect(sim.ready()).toHaveLength(1);
});

describe("a single replica that opts in", () => {
  const solo = (more = {}) =>
    deployment("solo", 1, {
      annotations: { "joiner.sh/surge": "true", "joiner.sh/simulated-startup": "15s" },
      ...more,
    });
  async function watched(objects) {
    const sim = await withFleet({ general: ["XL"] }, [
      pool(),
      podBudget("solo", { minAvailable: 1 }),
      ...objects,
    ]);
    const [readyCounts, writes] = [new Set(), []];
    sim.store.listeners.add((change) => {
      readyCounts.add(sim.ready("solo").length);
      if (change.plural === "deployments" || change.plural === "replicasets") writes.push(change);
    });
    return { sim, readyCounts, writes };
  }

  test.each([
    ["consolidation", () => undefined],
    ["a deleted node", (sim) => sim.remove("nodeclaims", "general-0")],
    [
      "a crash half way",
      async (sim) => {
        await sim.until("there is a successor", () => sim.pods("solo").length === 2);
        sim.simulation.start();
      },
    ],
  ])("is never without a Ready pod under %s, and its Deployment is not written", async (_, act) => {
    const { sim, readyCounts, writes } = await watched([solo()]);
    await act(sim);
    await sim.advance(5 * MINUTE);
    expect([
      sim.types(),
      sim.pods("solo").length,
      [...readyCounts].toSorted((a, b) => a - b),
      writes,
    ]).toEqual([["S"], 1, [1, 2], []]);
  });

  test("does not take a canary for its successor", async () => {
    const { sim, readyCounts } = await watched([
      solo(),
      pod("canary", { cpu: "100m", labels: { app: "solo" }, annotations: PROTECTED }),
    ]);
    sim.remove("nodeclaims", "general-0");
    await sim.advance(5 * MINUTE);
    expect([Math.min(...readyCounts), sim.evictions.length]).toEqual([2, 1]);
  });

  test("gets its pod back as it was when the successor is never Ready", async () => {
    const { sim, readyCounts } = await watched([solo()]);
    const [{ metadata }] = sim.pods("solo");
    sim.inject({ fault: "PodsNeverReady" });
    await sim.advance(14 * MINUTE);
    const { uid, labels, annotations, ownerReferences } = metadata;
    expect(sim.pods("solo").map((each) => each.metadata)).toEqual([
      expect.objectContaining({ uid, labels, annotations, ownerReferences }),
    ]);
    expect([[...readyCounts], sim.events("SurgeFailed").length]).toEqual([[1], 1]);
    expect(sim.nodes().filter(isMarked)).toEqual([]);
  });

  test("is left alone if its Deployment may never run two pods", async () => {
    const recreating = solo(apartFrom(HOST, "solo"));
    recreating.spec.strategy = { type: "Recreate" };
    const { sim } = await watched([recreating]);
    await sim.advance(5 * MINUTE);
    expect([sim.evictions, sim.events("SurgeFailed")[0].message]).toEqual([
      [],
      expect.stringContaining("Recreate"),
    ]);
  });
});

test("a node whose deletion is refused holds up no other", async () => {
  const sim = await withFleet({ stuck: ["XL"], other: ["S"] }, [pool("stuck"), pool("other")]);
  const { server } = sim.simulation.world;
  const handle = server.handle.bind(server);
  let refusals = 0;
  server.handle = (call) => {
    if (call.method !== "DELETE" || !call.path.endsWith("/stuck-0")) return handle(call);
    refusals++;
    throw new ApiError(403, "a webhook says no");
  };
  await sim.advance(30 * MINUTE);
  expect([sim.types(), refusals < 10]).toEqual([["XL"], true]);
});

test("a pod that costs nothing to evict is not chased from node to node", async () => {
  const sim = simulate([
    pool(),
    deployment("filler", 1, {
      annotations: { "controller.kubernetes.io/pod-deletion-cost": "-2147483647" },
    }),
  ]);
  await sim.advance(HOUR);
  expect([sim.evictions, sim.ready().length]).toEqual([[], 1]);
});
