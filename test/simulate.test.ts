import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { inBackground, joiner } from "./support/command.ts";
import {
  deployment,
  instanceType,
  node,
  nodeClass,
  oneOf,
  pod,
  POOL,
  pool,
  SIZES,
  statefulSet,
  TYPE,
  warmPool,
} from "./support/objects.ts";
import { folderWith } from "./support/scratch.ts";

const BURSTS = "time,web\n00:00,1\n00:10,9\n00:15,1\n00:20,9\n00:25,1\n00:55,1\n";

function simulate(files, ...flags) {
  const objects = [nodeClass(), pool(), deployment("web", 1, { cpu: "1500m" })];
  const cwd = folderWith({
    "in.json": JSON.stringify(objects),
    "catalog.json": JSON.stringify({ instanceTypes: SIZES }),
    "day.csv": BURSTS,
    ...files,
  });
  const timeline = "day.yaml" in files ? "day.yaml" : "day.csv";
  const args = [
    "simulate",
    "-f",
    "in.json",
    "--catalog",
    "catalog.json",
    "--timeline",
    timeline,
    "-o",
    "json",
    ...flags,
  ];
  const { status, stdout, stderr } = joiner(args, { cwd });
  return { cwd, status, stderr, ...(status === 0 && JSON.parse(stdout)) };
}

test("the same seed gives the same result, and another does not", () => {
  const [first, again, other] = ["1", "1", "2"].map((seed) => simulate({}, "--seed", seed).runs);
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
  expect(first[0]).toMatchObject({ newPods: 16, podsStillWaiting: 0, finalCostPerHour: 0.1 });
});

test("a longer consolidateAfter costs money and buys less waiting, and the report has both", () => {
  const change = "NodePool/general:spec.disruption.consolidateAfter=10m";
  const {
    cwd,
    runs: [eager, patient],
  } = simulate({}, "--compare-set", change, "--report", "day.html");
  expect(patient.cost).toBeGreaterThan(eager.cost);
  expect(patient.waitSeconds.mean).toBeLessThan(eager.waitSeconds.mean);
  expect(patient.nodesLaunched).toBeLessThan(eager.nodesLaunched);
  expect(readFileSync(join(cwd, "day.html"), "utf8")).toMatch(/As given[^]*Changed[^]*<svg/);
});

test("so does a warm pool", () => {
  const warm = warmPool("general", {
    slot: { from: { kind: "Deployment", name: "web" } },
    size: { fixed: 8 },
  });
  const {
    runs: [cold, warmed],
  } = simulate({ "warm.json": JSON.stringify(warm) }, "--compare", "warm.json");
  expect(warmed.cost).toBeGreaterThan(cold.cost);
  expect(warmed.waitSeconds.median).toBeLessThan(cold.waitSeconds.median / 10);
});

test("a snapshot's nodes are where the day starts", () => {
  const labels = { [POOL]: "general", [TYPE]: "XL", "karpenter.sh/capacity-type": "on-demand" };
  const running = ["web-1", "web-2"].map((name) => pod(name, { nodeName: "big" }));
  for (const { metadata } of running)
    metadata.ownerReferences = [
      { apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "1" },
    ];
  const files = {
    "in.json": JSON.stringify([pool(), node("big", { cpu: "16", labels }), ...running]),
    "day.yaml": "duration: 1h",
  };
  const [run] = simulate(files).runs;
  expect([run.samples[0].costPerHour, run.finalCostPerHour, run.evictions]).toEqual([0.8, 0.1, 2]);
});

test("jobs, spot interruptions and sold-out zones each leave their mark", () => {
  const type = instanceType("S", 2, 0.1, { zones: ["a"] });
  type.offerings.push({ zone: "a", capacityType: "spot", price: 0.04 });
  const run = (timeline) =>
    simulate({
      "catalog.json": JSON.stringify({ instanceTypes: [type] }),
      "day.yaml": JSON.stringify({ duration: "2h", ...timeline }),
    }).runs[0];
  const job = { name: "report", at: "10m", pods: 2, duration: "20m", requests: { cpu: 2 } };
  expect(run({ jobs: [job] })).toMatchObject({ newPods: 2, nodesLaunched: 2, nodesRemoved: 2 });
  expect(run({ spotInterruptions: [{ at: "10m" }] }).evictions).toBeGreaterThan(0);
  expect(
    run({ jobs: [job], soldOut: [{ zone: "a", duration: "40m" }] }).waitSeconds.max,
  ).toBeGreaterThan(30 * 60);
});

test("a workload that the input lacks is named, with its line", () => {
  const { status, stderr } = simulate({ "day.csv": "time,wob\n00:00,1\n01:00,2\n" });
  expect([status, stderr]).toEqual([2, expect.stringMatching(/day\.csv:2.*wob/)]);
});

test("a workload that is gone is named, and the rest is played", () => {
  const { status, stderr, runs } = simulate({ "day.csv": "time,old,web\n00:00,3,1\n00:10,3,2\n" });
  expect([status, runs[0].samples.at(-1).pods]).toEqual([0, 2]);
  expect(stderr).toMatch(/day\.csv:2: the input has no workload "old"/);
});

test("pods that fit no node are reported apart, and are not in the mean wait", () => {
  const objects = [pool(), deployment("web", 1), deployment("huge", 2, { cpu: "99" })];
  const files = { "in.json": JSON.stringify(objects), "day.csv": "time,web\n00:00,1\n01:00,3\n" };
  const [{ unplaceable, podsStillWaiting, newPods, waitSeconds }] = simulate(files).runs;
  expect(unplaceable).toEqual([
    { workload: "default/Deployment/huge", pods: 2, reason: expect.stringContaining("99") },
  ]);
  expect([podsStillWaiting, newPods]).toEqual([2, 2]);
  expect(waitSeconds.max).toBeLessThan(120);
});

test("the input's faults stand beside the timeline's", () => {
  const metadata = { name: "joiner-simulated-faults", namespace: "kube-system" };
  const data = { "faults.yaml": "- { fault: SlowPull, image: app, duration: 5m }" };
  const faults = { apiVersion: "v1", kind: "ConfigMap", metadata, data };
  const { runs } = simulate({ "faults.json": JSON.stringify(faults) }, "-f", "faults.json");
  expect(runs[0].waitSeconds.max).toBeGreaterThanOrEqual(300);
});

test("with no control plane, the tour says so and plays in the simulator", async () => {
  const shown = inBackground(["sandbox", "--tour", "--boot-time=1s"], {
    JOINER_SANDBOX_BIN: folderWith(),
  });
  await shown(/the tour plays in the simulator/);
  const [, address] = await shown(/Dashboard: (\S+)/);
  await shown(/2 of 4/);
  const { mode, view } = await (await fetch(`${address}/api/view`)).json();
  expect([mode, view.totals.spotShare > 0]).toEqual(["simulation", true]);
}, 120_000);

test("the bill includes a pool's fixed cost for each node", () => {
  const dear = pool();
  dear.metadata.annotations = { "joiner.sh/node-cost-per-hour": "10" };
  const [plain, fixed] = [pool(), dear].map((each) => {
    const objects = [nodeClass(), each, deployment("web", 1, { cpu: "1500m" })];
    const files = { "in.json": JSON.stringify(objects), "day.csv": "time,web\n00:00,1\n00:10,1\n" };
    return simulate(files).runs[0].finalCostPerHour;
  });
  expect(fixed - plain).toBeCloseTo(10);
});

test("workloads that share a name all run, even if the next free name looks taken", () => {
  const objects = [pool(), deployment("web", 1), deployment("web-2", 1), statefulSet("web", 1)];
  const files = { "in.json": JSON.stringify(objects), "day.csv": "time,web\n00:00,1\n00:10,1\n" };
  expect(simulate(files).runs[0].samples.at(-1).pods).toBe(3);
});

test("a rollout replaces each pod, and surges onto a new node while they start", () => {
  const timeline = "duration: 30m\npodStartup: 1m\nrollouts: [{ workload: web, at: 5m }]\n";
  const [{ newPods, evictions, nodesLaunched, samples }] = simulate({ "day.yaml": timeline }).runs;
  expect([newPods, evictions, nodesLaunched]).toEqual([1, 0, 1]);
  const secondsWithTwo = samples.filter(({ pods }) => pods === 2).length * samples[1].seconds;
  expect(secondsWithTwo).toBeGreaterThan(60);
  expect(simulate({ "day.yaml": timeline.replace("web", "wep") }).stderr).toMatch(
    /day.yaml:3:\d+.*\n.*Did you mean web/,
  );
});

test.each([
  [0, 1],
  [6, 0],
])("a job with %i retries and an interrupted node counts as %i failed", (backoffLimit, failed) => {
  const spot = instanceType("S", 2, 1);
  spot.offerings = spot.offerings.map((each) => ({ ...each, capacityType: "spot" }));
  const jobs = [{ name: "train", duration: "40m", requests: { cpu: 1 }, backoffLimit }];
  const { runs } = simulate({
    "catalog.json": JSON.stringify({ instanceTypes: [spot] }),
    "day.yaml": JSON.stringify({
      duration: "30m",
      jobs,
      spotInterruptions: [{ at: "10m", nodes: 9 }],
    }),
  });
  expect(runs[0].jobsFailed).toBe(failed);
});

describe("the parts of the cost", () => {
  // A node costs a cent a second, and each pod asks for half of its CPU and half of its memory.
  const type = instanceType("S", 2, 36, { zones: ["a"] });
  type.offerings[0].capacityType = "spot";
  const jobs = [{ name: "train", at: "1m", duration: "20m", requests: { cpu: 1, memory: "4Gi" } }];
  const files = (more = {}) => ({
    "in.json": JSON.stringify([pool("general", { disruption: { consolidateAfter: "5m" } })]),
    "catalog.json": JSON.stringify({ instanceTypes: [type] }),
    "day.yaml": JSON.stringify({ duration: "1h", jobs, ...more }),
  });
  const about = (dollars) => expect.closeTo(dollars, 0.5);

  test("follow a node from its boot through a job to its removal", () => {
    const [{ cost, costParts }] = simulate(files(), "--boot-time=60s").runs;
    expect(costParts).toEqual({
      boot: about(0.6),
      pods: about(6),
      fragments: about(6),
      idle: about(3),
      daemons: 0,
      overlap: 0,
      lostWork: 0,
    });
    expect(Object.values(costParts).reduce((sum, each) => sum + each)).toBeCloseTo(cost, 9);
  });

  test("have the first try of an interrupted job as lost work", () => {
    const interrupted = files({ spotInterruptions: [{ at: "12m" }] });
    const [{ costParts }] = simulate(interrupted, "--boot-time=60s").runs;
    expect(costParts).toMatchObject({ boot: about(1.2), pods: about(6) });
    // It ran for ten minutes until the notice, and for at most two more.
    expect(costParts.lostWork).toBeGreaterThan(2.95);
    expect(costParts.lostWork).toBeLessThan(3.6);
    expect(costParts.overlap).toBeGreaterThan(0);
  });

  test("are in the table, where their cents add up, and in the report", () => {
    const cwd = folderWith(files());
    const flags = "-f in.json --catalog catalog.json --timeline day.yaml --report day.html";
    const { stdout } = joiner(["simulate", ...flags.split(" ")], { cwd });
    const [cost, , ...parts] = stdout.match(/(?<=\$)[\d.]+/g).map(Number);
    expect(parts).toHaveLength(7);
    expect(parts.reduce((sum, each) => sum + each)).toBeCloseTo(cost, 9);
    expect(readFileSync(join(cwd, "day.html"), "utf8")).toMatch(/Where the money goes.*Lost work/s);
  });
});

test("pods that replace evicted ones are counted apart from new ones, and those that still wait are named", () => {
  const cwd = folderWith({
    "in.json": JSON.stringify([
      pool("general", { requirements: [oneOf("karpenter.sh/capacity-type", "spot")] }),
      deployment("web", 2),
    ]),
    "web.csv": "time,web\n0s,2\n590s,40",
    "day.json": JSON.stringify({
      duration: "10m",
      csv: "web.csv",
      spotInterruptions: [{ at: "1m" }],
    }),
  });
  const args = ["simulate", "-f", "in.json", "--timeline", "day.json"];
  const [run] = JSON.parse(joiner([...args, "-o", "json"], { cwd }).stdout).runs;
  expect([run.arrivals.pods, run.successors.pods]).toEqual([38, run.evictions]);
  expect(run.evictions).toBeGreaterThan(0);
  expect(run.waitSeconds.total).toBeCloseTo(
    run.arrivals.waitSeconds.total + run.successors.waitSeconds.total,
    0,
  );
  expect(joiner(args, { cwd }).stdout).toMatch(
    /Still waiting at the end: default\/Deployment\/web, \d+ pods: It waits for a node[^]*New pods +38/,
  );
});
