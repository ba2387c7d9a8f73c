// What default settings must never do to workloads with no PodDisruptionBudget. The rules of
// support/implied-budgets.ts are checked at every eviction as well.
import { describe, expect, test } from "vitest";
import { Deployments, NodeClaims, NodePools, Nodes, Pods } from "../../src/api/kinds.ts";
import { ApiError } from "../../src/kube/transport.ts";
import { conditionOf, taintKeys } from "../support/cluster.ts";
import {
  annotated,
  budgeted,
  deployment,
  HOST,
  job,
  near,
  NO_IMPLIED_BUDGET,
  oneOf,
  pod,
  POOL,
  pool,
  PROTECTED,
  statefulSet,
  TYPE,
  ZONE,
} from "../support/objects.ts";
import { disruptionsFor } from "../support/planning.ts";
import { HOUR, MINUTE, SECOND, simulate, withFleet } from "../support/simulating.ts";

const slow = (startup = "20s", more = {}) => ({
  cpu: "250m",
  annotations: { "joiner.sh/simulated-startup": startup },
  ...more,
});
const WHOLE_NODE = { cpu: "1500m" };
const small = (name = "general", more = {}) =>
  pool(name, { requirements: [oneOf(TYPE, "S")], ...more });
const drift = (sim, version = "2", name = "general") =>
  sim.patch("nodepools", name, { spec: { template: { metadata: { labels: { version } } } } });
const isRolled = (sim, version = "2") =>
  sim.nodes().every(({ metadata }) => metadata.labels.version === version);
const upToDate = (sim) => conditionOf(sim.find("nodepools", "general"), "NodesUpToDate");
const blockedBy = (sim) =>
  sim
    .events("DisruptionBlocked")
    .map(({ message }) => message)
    .join(" ");
const launches = (sim) => sim.changes("nodeclaims", "ADDED").length;

async function started(objects, options?) {
  const sim = simulate(objects, options);
  await sim.advance(5 * MINUTE);
  return sim;
}

/** Gives a function that tells the fewest Ready pods that the app has had since. */
function fewestReady(sim, app) {
  let fewest = sim.ready(app).length;
  sim.store.listeners.add(() => (fewest = Math.min(fewest, sim.ready(app).length)));
  return () => fewest;
}

/** Has the API server refuse the calls that `matches` picks, until the function that it gives is called. */
function refuse(sim, matches, status) {
  const { server } = sim.simulation.world;
  const handle = server.handle.bind(server);
  server.handle = (call) => {
    if (matches(call)) throw new ApiError(status, "a policy says no");
    return handle(call);
  };
  return () => (server.handle = handle);
}

describe("the implied budget", () => {
  test.each([
    ["a Deployment", deployment("web", 3, slow()), 2],
    ["a StatefulSet", statefulSet("web", 3, slow()), 2],
    ["a Deployment of eight", deployment("web", 8, slow()), 6],
    ["a single replica", deployment("web", 1, slow()), 1],
    ["a Deployment that opts out", annotated(deployment("web", 3, slow()), NO_IMPLIED_BUDGET), 0],
  ])("holds for %s, through consolidation and drift", async (_, app, least) => {
    const sim = await withFleet({ general: ["XL"] }, [pool(), app]);
    await sim.until("it is Ready", () => sim.ready().length === app.spec.replicas);
    const fewest = fewestReady(sim, "web");
    await sim.advance(10 * MINUTE);
    expect([sim.types(), fewest()]).toEqual([["S"], least]);

    drift(sim);
    await sim.advance(10 * MINUTE);
    expect([isRolled(sim), fewest(), sim.ready().length]).toEqual([true, least, app.spec.replicas]);
  });

  test("leaves pods that tolerate every taint for a saving, and never takes all of them for drift", async () => {
    const tolerant = slow("20s", { tolerations: [{ operator: "Exists" }] });
    const sim = await withFleet({ general: ["XL"] }, [pool(), deployment("web", 3, tolerant)]);
    await sim.advance(HOUR);
    expect([sim.types(), blockedBy(sim)]).toEqual([["XL"], expect.stringContaining("tolerates")]);
    const fewest = fewestReady(sim, "web");
    drift(sim);
    await sim.advance(10 * MINUTE);
    expect([isRolled(sim), fewest() > 0, sim.ready().length]).toEqual([true, true, 3]);
    expect(sim.evictions.length).toBeLessThanOrEqual(3);
  });

  test("does not evict for ever a pod that names its node", async () => {
    const sim = await withFleet({ general: ["XL"] }, [
      pool(),
      deployment("web", 1, { annotations: PROTECTED }),
    ]);
    sim.create(statefulSet("pinned", 2, slow("20s", { nodeName: sim.nodes()[0].metadata.name })));
    await sim.advance(MINUTE);
    sim.scale("web", 0);
    await sim.advance(HOUR);
    expect([sim.ready("pinned").length, sim.evictions.length < 30]).toEqual([2, true]);
  });

  test("is one count for all pools and moves", async () => {
    const open = budgeted("100%");
    const sim = await withFleet({ x: ["S", "S"], y: ["S", "S"] }, [
      small("x", open),
      small("y", open),
      deployment("web", 4, slow("20s", WHOLE_NODE)),
    ]);
    await sim.advance(MINUTE);
    const fewest = fewestReady(sim, "web");
    for (const name of ["x", "y"]) drift(sim, "2", name);
    await sim.advance(10 * MINUTE);
    expect([isRolled(sim), fewest(), sim.evictions.length]).toEqual([true, 3, 4]);
  });

  test("keeps a move waiting for half an hour, which says so and is not called off", async () => {
    const sim = await started([pool(), statefulSet("web", 7, slow("4m"))]);
    drift(sim);
    await sim.advance(35 * MINUTE);
    expect([isRolled(sim), sim.logged("called off a disruption"), launches(sim)]).toEqual([
      true,
      [],
      2,
    ]);
    expect(sim.events("DisruptionWaitingBudget")[0].message).toContain(
      "implied budget of StatefulSet default/web",
    );
  });

  test("lets a workload that was never Ready hold no node", async () => {
    const sim = await started([pool(), deployment("web", 3, slow("Never"))]);
    drift(sim);
    await sim.advance(5 * MINUTE);
    expect([isRolled(sim), upToDate(sim).status]).toEqual([true, "True"]);
  });

  test("holds at expiry, with no rotation ahead of it", async () => {
    const short = pool("general", budgeted("0"));
    short.spec.template.spec.expireAfter = "1h";
    const sim = await started([short, deployment("web", 3, slow())]);
    const fewest = fewestReady(sim, "web");
    await sim.advance(HOUR);
    expect([fewest(), sim.evictions.length]).toEqual([2, 3]);
  });
});

describe("a single replica", () => {
  test("that cannot be surged stays for a saving, and moves for drift once the new node is Ready", async () => {
    const sim = await withFleet({ general: ["XL"] }, [pool(), statefulSet("db", 1, slow())]);
    await sim.advance(HOUR);
    expect([sim.types(), sim.evictions, blockedBy(sim)]).toEqual([
      ["XL"],
      [],
      expect.stringContaining("only Ready replica"),
    ]);
    drift(sim);
    await sim.until("it is evicted", () => sim.evictions.length > 0);
    expect(conditionOf(sim.claims()[1], "Initialized").status).toBe("True");
    await sim.advance(MINUTE);
    expect([sim.types(), sim.ready().length]).toEqual([["S"], 1]);
  });

  async function surging() {
    const sim = await started([pool(), deployment("web", 1, slow("2m"))]);
    const [{ metadata }] = sim.pods();
    drift(sim);
    await sim.until("there is a successor", () => sim.pods().length === 2);
    await sim.advance(5 * SECOND);
    return { sim, metadata };
  }

  test("belongs to its Deployment while it is surged, so it is no stray and goes with that", async () => {
    const { sim, metadata } = await surging();
    expect(sim.find("pods", metadata.name).metadata.ownerReferences).toEqual([
      expect.objectContaining({ kind: "Deployment", name: "web", blockOwnerDeletion: false }),
    ]);
    sim.remove("deployments", "web");
    await sim.advance(MINUTE);
    expect(sim.pods()).toEqual([]);
  });

  test.each([0, 3])("follows an autoscaler that asks for %i meanwhile", async (replicas) => {
    const { sim } = await surging();
    const fewest = fewestReady(sim, "web");
    sim.scale("web", replicas);
    await sim.advance(15 * MINUTE);
    expect([sim.pods().length, fewest(), isRolled(sim)]).toEqual([
      replicas,
      Math.min(1, replicas),
      true,
    ]);
  });

  /** Its node drifts before any of its pods is Ready, and each asks for a surge. */
  async function surgingAtStart(replicas, startup) {
    const annotations = { "joiner.sh/simulated-startup": startup, "joiner.sh/surge": "true" };
    const sim = simulate([pool(), deployment("web", replicas, { cpu: "250m", annotations })]);
    await sim.until("its pods are bound", () => sim.pods().every(({ spec }) => spec.nodeName));
    await sim.advance(30 * SECOND);
    drift(sim);
    await sim.until("there is a successor", () => sim.pods().length > replicas);
    expect(sim.ready()).toEqual([]);
    return sim;
  }

  test.each([1, 4])(
    "of %i that were surged while they started stays until a successor is Ready",
    async (replicas) => {
      const sim = await surgingAtStart(replicas, "2m");
      const old = sim.pods().map(({ metadata }) => metadata.name)[0];
      await sim.until("one is Ready", () => sim.ready().length > 0);
      expect(sim.ready().map(({ metadata }) => metadata.name)).toContain(old);
      const fewest = fewestReady(sim, "web");
      sim.scale("web", 1);
      await sim.advance(15 * MINUTE);
      expect([sim.pods().length, fewest(), isRolled(sim)]).toEqual([1, 1, true]);
    },
  );

  test("that never becomes Ready does not hold its node for ever by a surge", async () => {
    const sim = await surgingAtStart(1, "10h");
    await sim.advance(9 * MINUTE);
    expect([sim.pods().length, isRolled(sim)]).toEqual([1, true]);
  });

  test.each([
    [
      "the drift is undone",
      (sim) =>
        sim.patch("nodepools", "general", {
          spec: { template: { metadata: { labels: { version: null } } } },
        }),
    ],
    ["Joiner is stopped", (sim) => sim.simulation.shutDown()],
  ])("is given back when %s", async (_, change) => {
    const {
      sim,
      metadata: { uid, labels, annotations, ownerReferences },
    } = await surging();
    change(sim);
    await sim.advance(10 * SECOND);
    expect(sim.pods().map(({ metadata }) => metadata)).toEqual([
      expect.objectContaining({ uid, labels, annotations, ownerReferences }),
    ]);
    expect(taintKeys(sim.nodes()[0])).toEqual([]);
  });
});

describe("work that would be lost", () => {
  test.each([
    ["a Job with no retries", job("work", 1, { backoffLimit: 0 }), "could fail its Job"],
    ["a bare pod", pod("work"), "Nothing would recreate pod default/work"],
  ])(
    "%s is never evicted by choice, no node is bought for it, and expiry takes it",
    async (_, work, why) => {
      const lasting = pool();
      lasting.spec.template.spec.expireAfter = "3h";
      const sim = await withFleet({ general: ["XL"] }, [lasting, work]);
      await sim.advance(HOUR);
      drift(sim);
      await sim.advance(1.9 * HOUR);
      expect([sim.evictions, sim.types(), blockedBy(sim)]).toEqual([
        [],
        ["XL"],
        expect.stringContaining(why),
      ]);
      await sim.advance(20 * MINUTE);
      expect([sim.pods(), sim.claims(), launches(sim)]).toEqual([[], [], 1]);
    },
  );

  test.each([
    ["has just begun", MINUTE, ["M"]],
    ["has run for hours", 4 * HOUR, ["XL"]],
  ])("a Job with retries that %s is priced by what it has done", async (_, ageMs, types) => {
    const sim = await withFleet({ general: ["XL"] }, [
      pool(),
      job("work", 1, { cpu: "3" }),
      deployment("web", 2, { cpu: "6" }),
    ]);
    await sim.advance(ageMs);
    sim.scale("web", 0);
    await sim.advance(10 * MINUTE);
    expect(sim.types()).toEqual(types);
  });
});

describe("a rollout of nodes whose pods are never Ready", () => {
  async function broken(...apps) {
    const sim = await started([small(), ...apps]);
    sim.inject({ fault: "PodsNeverReady", match: { version: "2" } });
    drift(sim);
    return sim;
  }

  test.each([
    ["", () => undefined],
    [", also for a new leader", (sim) => sim.simulation.start()],
  ])(
    "halts with a condition and an event%s, and goes on when the pool is put right",
    async (_, upset) => {
      const sim = await broken(deployment("web", 5, WHOLE_NODE));
      const fewest = fewestReady(sim, "web");
      await sim.until("a pod is evicted", () => sim.evictions.length > 0);
      upset(sim);
      await sim.advance(4 * MINUTE);
      expect(upToDate(sim)).toMatchObject({
        reason: "DriftHalted",
        message: expect.stringContaining("Deployment default/web"),
      });
      expect(sim.events("DriftHalted").length).toBeGreaterThan(0);
      await sim.advance(6 * HOUR);
      expect([fewest(), sim.evictions.length, sim.nodes().flatMap(taintKeys)]).toEqual([4, 1, []]);

      drift(sim, "3");
      await sim.advance(15 * MINUTE);
      expect([isRolled(sim, "3"), fewest(), sim.ready().length]).toEqual([true, 4, 5]);
      expect(sim.find("nodepools", "general").metadata.annotations).not.toHaveProperty([
        "joiner.sh/moved-workloads",
      ]);
    },
  );

  test.each([
    ["StatefulSets", statefulSet, 3],
    ["Deployments", deployment, 4],
  ])("takes at most one of four single %s down", async (_, workload, ready) => {
    const sim = await broken(...["a", "b", "c", "d"].map((name) => workload(name, 1, WHOLE_NODE)));
    await sim.until("it halts", () => upToDate(sim).reason === "DriftHalted", 15 * MINUTE);
    await sim.advance(3 * HOUR);
    expect(sim.ready()).toHaveLength(ready);
  });

  test("goes on by itself when the pods were only slow", async () => {
    const sim = await started([small(), deployment("web", 3, WHOLE_NODE)]);
    sim.inject({ fault: "SlowPull", image: "app", duration: "7m" });
    drift(sim);
    await sim.until("it halts", () => upToDate(sim).reason === "DriftHalted");
    await sim.advance(HOUR);
    expect([isRolled(sim), sim.evictions.length]).toEqual([true, 3]);
  });
});

describe("a deleted pool or node", () => {
  test("that is applied again drains under the budget, with replacements first", async () => {
    const sim = await started([small(), deployment("web", 8, slow("20s", WHOLE_NODE))]);
    const fewest = fewestReady(sim, "web");
    const first = sim.nodes().map(({ metadata }) => metadata.name);
    sim.remove("nodepools", "general");
    await sim.advance(3 * SECOND);
    expect(sim.evictions).toEqual([]);
    expect(
      sim
        .nodes()
        .filter(
          ({ metadata }) =>
            metadata.labels["node.kubernetes.io/exclude-from-external-load-balancers"],
        ),
    ).toEqual([]);
    sim.create(small());
    await sim.advance(5 * MINUTE);
    expect([fewest(), sim.ready().length, sim.nodes().length]).toEqual([6, 8, 8]);
    expect(sim.nodes().filter(({ metadata }) => first.includes(metadata.name))).toEqual([]);
  });

  test("that has opted out drains at once", async () => {
    const sim = await started([annotated(pool(), NO_IMPLIED_BUDGET), deployment("web", 3)]);
    sim.remove("nodepools", "general");
    await sim.advance(10 * SECOND);
    expect(sim.claims()).toEqual([]);
  });

  test("is held for ten minutes at most", async () => {
    const sim = await started([pool(), deployment("web", 3)]);
    sim.remove("nodepools", "general");
    await sim.advance(9.8 * MINUTE);
    expect(sim.ready()).toHaveLength(3);
    await sim.advance(MINUTE);
    expect(sim.claims()).toEqual([]);
  });

  test("waits for nothing after a spot notice", async () => {
    const sim = await started([pool(), deployment("web", 3, slow())]);
    const annotations = { "joiner.sh/simulated-notice": "spot_interrupted" };
    sim.patch("nodes", sim.nodes()[0].metadata.name, { metadata: { annotations } });
    await sim.advance(3 * SECOND);
    expect(sim.evictions).toHaveLength(3);
  });
});

describe("an eviction that an admission policy denies", () => {
  const isOfPinned = ({ path }) => /\/pinned-[^/]+\/eviction$/.test(path);
  const fleet = () =>
    started([
      small(),
      deployment("pinned", 2, { cpu: "750m" }),
      deployment("web", 2, { cpu: "2" }),
    ]);

  test("is told, and leaves neither the budget taken nor a replacement idle", async () => {
    const sim = await fleet();
    const allow = refuse(sim, isOfPinned, 422);
    drift(sim);
    await sim.advance(5 * MINUTE);
    expect(sim.events("FailedDraining")[0].message).toContain("a policy says no");
    expect([sim.claims().length, sim.nodes().flatMap(taintKeys), upToDate(sim).message]).toEqual([
      3,
      [],
      "1 of 3 nodes have drifted",
    ]);
    allow();
    await sim.advance(HOUR);
    expect(isRolled(sim)).toBe(true);
  });

  test("on a deleted node is told, and keeps no replacement", async () => {
    const sim = await started([
      small("general", budgeted("100%")),
      deployment("pinned", 2, { cpu: "750m" }),
    ]);
    refuse(sim, isOfPinned, 422);
    sim.remove("nodes", sim.nodes()[0].metadata.name);
    await sim.advance(HOUR);
    expect([
      sim.events("FailedDraining").length > 0,
      sim.claims().length,
      sim.ready().length,
    ]).toEqual([true, 1, 2]);
    expect(launches(sim)).toBeLessThan(4);
  });
});

describe("while a replacement never joins", () => {
  test.each([
    ["takes the room on the old node", { cpu: "500m" }, {}],
    ["gets a node of its own", WHOLE_NODE, {}],
    ["gets the room that it takes under a limit", WHOLE_NODE, { clusterLimits: { nodes: 2 } }],
  ])("a new pod %s", async (_, size, limits) => {
    const policy = { binding: true, clusterLimits: {}, ...limits };
    const sim = await started([small(), deployment("web", 2, { cpu: "500m" })], { policy });
    sim.inject({ fault: "NeverJoins" });
    drift(sim);
    await sim.until("there is a replacement", () => sim.claims()[1]?.status?.providerID);
    await sim.advance(5 * SECOND);
    sim.inject();
    sim.create(deployment("late", 1, size));
    await sim.advance(40 * SECOND);
    expect(sim.ready("late")).toHaveLength(1);
  });
});

test("a pod of high priority that comes during a move preempts nothing", async () => {
  const sim = await withFleet({ general: ["M", "M", "M"] }, [
    pool(),
    deployment("web", 2),
    deployment("batch", 1, { annotations: PROTECTED }),
  ]);
  const [batch] = sim.pods("batch");
  await sim.until("a pod is evicted", () => sim.evictions.length > 0);
  sim.create(deployment("urgent", 1, { priority: 1000 }));
  await sim.advance(SECOND);
  expect([sim.ready("urgent").length, sim.pods("batch")[0].metadata.uid]).toEqual([
    1,
    batch.metadata.uid,
  ]);
});

test.each([1, 2, 3, 4])(
  "services that arrive one by one are each on two nodes (seed %i)",
  async (seed) => {
    const sim = simulate([pool("general", { requirements: [oneOf(TYPE, "M", "L")] })], { seed });
    const apps = Array.from({ length: 12 }, (_, index) => `app${index}`);
    for (const [index, app] of apps.entries()) {
      sim.create(deployment(app, 3, { cpu: `${150 + 70 * index}m` }));
      await sim.advance(300);
    }
    await sim.until("all are Ready", () => sim.ready().length === 36);
    expect(
      apps.filter((app) => new Set(sim.pods(app).map(({ spec }) => spec.nodeName)).size < 2),
    ).toEqual([]);
  },
);

test.each([
  ["by default", {}, 2, 1],
  [
    "but not in a pool that only removes empty nodes",
    budgeted("1", { consolidationPolicy: "WhenEmpty" }),
    1,
    0,
  ],
])(
  "replicas that found room on one node only are parted once another has some, %s",
  async (_, spec, nodes, evictions) => {
    const sim = await withFleet({ general: ["M", "M"] }, [
      pool("general", { requirements: [oneOf(TYPE, "M")], ...spec }),
      deployment("big", 1, { cpu: "3", annotations: PROTECTED }),
      deployment("brief", 0, { affinity: near(HOST, "big").affinity }),
    ]);
    sim.create(deployment("kept", 1, { cpu: "1500m", annotations: PROTECTED }));
    sim.scale("brief", 1);
    await sim.advance(SECOND);
    sim.create(deployment("web", 2));
    await sim.advance(30 * SECOND);
    const nodesOfWeb = () => new Set(sim.ready("web").map(({ spec }) => spec.nodeName)).size;
    expect([nodesOfWeb(), sim.evictions]).toEqual([1, []]);
    sim.scale("brief", 0);
    await sim.advance(HOUR);
    expect([nodesOfWeb(), sim.evictions.length, launches(sim)]).toEqual([nodes, evictions, 2]);
  },
);

test("a pool keeps to three zones as it grows a pod at a time, and drifts", async () => {
  const sim = await started([small(), deployment("web", 0, WHOLE_NODE)]);
  const zones = () =>
    sim
      .nodes()
      .map(({ metadata }) => metadata.labels[ZONE])
      .toSorted((a, b) => a.localeCompare(b))
      .join("");
  for (let replicas = 1; replicas <= 6; replicas++) {
    sim.scale("web", replicas);
    await sim.advance(MINUTE);
  }
  expect(zones()).toBe("aabbcc");
  drift(sim);
  await sim.advance(15 * MINUTE);
  expect([isRolled(sim), zones()]).toEqual([true, "aabbcc"]);
});

test("a pool whose pods never rest, and whose move is slow, puts off no other pool's saving", async () => {
  const on = (name, more = {}) => ({ nodeSelector: { [POOL]: name }, ...more });
  const sim = await withFleet({ busy: ["XL", "S"], calm: ["XL"] }, [
    pool("busy"),
    pool("calm", budgeted("1", { consolidateAfter: "40s" })),
    deployment("slow", 6, on("busy", slow("15s"))),
    deployment("restless", 1, on("busy", { cpu: "10m" })),
    deployment("web", 2, on("calm")),
  ]);
  const isStarted = () =>
    sim.logged("disrupting nodes").some(({ nodeClaims }) => nodeClaims.includes("calm-0"));
  for (let second = 0; second < 24; second += 2) {
    sim.scale("restless", 1 + (second % 4));
    await sim.advance(2 * SECOND);
  }
  expect(isStarted()).toBe(true);
});

test("a move that version 1 left half done is taken over, with no node replaced and no taint left", async () => {
  const sim = await started([
    small(),
    deployment("web", 1, slow("20s", WHOLE_NODE)),
    deployment("api", 2, { cpu: "2" }),
  ]);
  sim.simulation.kill();
  const [solo] = sim.pods("web");
  const timeAdded = new Date(sim.clock.nowMs()).toISOString();
  const source = sim.claims().find(({ status }) => status.nodeName === solo.spec.nodeName);
  for (const {
    metadata: { name },
  } of sim.nodes()) {
    const key = name === solo.spec.nodeName ? "karpenter.sh/disrupted" : "joiner.sh/placing";
    const taints = [
      { key, effect: "NoSchedule", timeAdded },
      { key: "joiner.sh/leaving-soon", effect: "PreferNoSchedule" },
    ];
    sim.patch("nodes", name, { spec: { taints } });
  }
  const chosen = {
    type: "DisruptionReason",
    status: "True",
    reason: "Underutilized",
    lastTransitionTime: timeAdded,
  };
  sim.patch("nodeclaims", source.metadata.name, {
    status: { conditions: [...source.status.conditions, chosen] },
  });
  const { labels, ownerReferences: owners } = solo.metadata;
  const record = {
    version: 1,
    startedAtMs: sim.clock.nowMs(),
    deployment: "web",
    hash: labels["pod-template-hash"],
    owners,
  };
  sim.patch("pods", solo.metadata.name, {
    metadata: {
      labels: { "pod-template-hash": null },
      annotations: { "joiner.sh/surging": JSON.stringify(record) },
      ownerReferences: [],
    },
  });
  // Closing those nodes was the earlier version's doing.
  sim.violations.length = 0;
  await sim.advance(SECOND);

  const first = sim.claims().map(({ metadata }) => metadata.name);
  sim.simulation.start();
  await sim.advance(3 * SECOND);
  expect(sim.nodes().flatMap(taintKeys)).toEqual([]);
  await sim.advance(HOUR);
  expect([sim.claims().map(({ metadata }) => metadata.name), sim.evictions]).toEqual([first, []]);
  expect(sim.pods("web").map(({ metadata }) => [metadata.uid, metadata.ownerReferences])).toEqual([
    [solo.metadata.uid, owners],
  ]);
});

describe("replicas that are all on one node", () => {
  const stopsSlowly = { cpu: "250m", annotations: { "joiner.sh/simulated-shutdown": "20s" } };
  const nodesOf = (sim) => new Set(sim.ready("db").map(({ spec }) => spec.nodeName)).size;

  /** Two replicas on one node, beside a second node that has room and then gets these taints. */
  async function gathered(kind, taints) {
    const sim = await withFleet({ general: ["S", "S"] }, [small()]);
    // Pods that nothing recreates keep consolidation away from both nodes.
    for (const { metadata } of sim.nodes())
      sim.create(pod(`on-${metadata.name}`, { cpu: "100m", nodeName: metadata.name }));
    const { name } = sim.nodes()[0].metadata;
    sim.patch("nodes", name, { spec: { taints: [{ key: "later", effect: "NoSchedule" }] } });
    sim.create(kind("db", 2, stopsSlowly));
    await sim.until("both run", () => sim.ready("db").length === 2);
    expect(nodesOf(sim)).toBe(1);
    sim.patch("nodes", name, { spec: { taints } });
    await sim.advance(HOUR);
    return sim;
  }

  test.each([deployment, statefulSet])("are parted with one eviction (%o)", async (kind) => {
    const sim = await gathered(kind, []);
    expect([sim.evictions.length, nodesOf(sim)]).toEqual([1, 2]);
  });

  test.each([deployment, statefulSet])(
    "are left alone once one has come back (%o)",
    async (kind) => {
      const sim = await gathered(kind, [{ key: "avoid", effect: "PreferNoSchedule" }]);
      expect([sim.evictions.length, nodesOf(sim)]).toEqual([1, 1]);
    },
  );
});

test("a plan of the cluster says that a rollout has halted only once the controller does", async () => {
  const sim = await withFleet({ general: ["S", "S", "S"] }, [
    small(),
    deployment("web", 3, slow("20s", WHOLE_NODE)),
  ]);
  const isHaltedInPlan = () => {
    const objects = [NodePools, NodeClaims, Nodes, Pods, Deployments].flatMap(
      ({ apiVersion, kind, plural }) =>
        sim.store.list(plural).map((each) => ({ ...each, apiVersion, kind })),
    );
    return [...disruptionsFor(objects).blockers.values()]
      .flat()
      .some(({ code }) => code === "RolloutHalted");
  };
  await sim.advance(MINUTE);
  sim.inject({ fault: "PodsNeverReady", match: { version: "2" } });
  drift(sim);
  await sim.until("a pod has moved", () => sim.evictions.length > 0);
  await sim.advance(30 * SECOND);
  expect(isHaltedInPlan()).toBe(false);
  await sim.until("the rollout halts", () => upToDate(sim).reason === "DriftHalted");
  expect(isHaltedInPlan()).toBe(true);
});
