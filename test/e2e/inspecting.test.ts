import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { NodeOverlays } from "../../src/api/kinds.ts";
import { conditionOf, JOINER, startCluster, until, type TestCluster } from "../support/cluster.ts";
import {
  deployment,
  mounting,
  nodeClass,
  oneOf,
  overlay,
  pod,
  pool,
  savingsPlan,
  SIZES,
  storageClass,
  TYPE,
  volume,
  volumeClaim,
  ZONE,
} from "../support/objects.ts";

let cluster: TestCluster;
let controller;

const SECRET = "hunter2";
const web = (replicas, cpu = "1") => deployment("web", replicas, { cpu });

beforeAll(async () => {
  cluster = await startCluster(SIZES);
  const leaky = web(2);
  Object.assign(leaky.spec.template.spec.containers[0], {
    env: [{ name: "KEY", value: SECRET }],
    args: [SECRET],
  });
  leaky.metadata.annotations = { "kubectl.kubernetes.io/last-applied-configuration": SECRET };
  leaky.spec.template.metadata.annotations = { token: SECRET };
  await cluster.apply(
    nodeClass("default", { userData: SECRET }),
    pool(),
    leaky,
    deployment("huge", 3, { cpu: "20" }),
  );
  controller = await cluster.startJoiner("--feature-gates=NodeOverlay=true,Unknown=false");
  await cluster.running("web", 2);
  await until("the node has started", async () =>
    (await cluster.claims()).every((claim) => conditionOf(claim, "Initialized")?.status === "True"),
  );
});
afterAll(() => cluster?.stop());

function joiner(args, input?) {
  const catalog =
    args[0] === "snapshot" ? [] : [`--catalog=${join(cluster.folder, "catalog.json")}`];
  const env = { KUBECONFIG: cluster.kubeconfig };
  return execFileSync(process.execPath, [JOINER, ...args, ...catalog], {
    env,
    input: JSON.stringify(input),
    encoding: "utf8",
  });
}
const planned = (args, input?) => ({
  ...JSON.parse(joiner(["plan", "-o", "json", ...args], input)),
  solveSeconds: 0,
});

test("explain and one Event for the whole workload give the same reason", async () => {
  const [{ metadata }] = await cluster.pods("app=huge");
  const told = await until("an event says why", async () => {
    // On a slow start, an earlier event says that the class has not been checked yet.
    const own = (await cluster.events("FailedScheduling")).filter(
      ({ source, message }) => source.component === "karpenter" && message.includes("20 of cpu"),
    );
    return own.length > 0 && own;
  });
  expect(told).toHaveLength(1);
  expect(told[0].message).toContain("Request 4 less");
  expect(joiner(["explain", `pod/${metadata.name}`])).toContain(told[0].message);
});

test("files laid over the live cluster show what a change would cost", () => {
  const costOf = (change) => planned(["--live", "-f", "-"], change).costPerHour;
  expect(planned([]).costPerHour).toBe(0);
  expect(costOf(web(2))).toBe(0);
  expect(costOf(web(6))).toBe(0.2);
  expect(costOf(web(2, "2"))).toBe(0.1);
});

test("a snapshot holds no secrets, and plans as the live cluster does", () => {
  const snapshot = joiner(["snapshot"]);
  expect(snapshot).not.toContain(SECRET);
  const file = join(cluster.folder, "snapshot.json");
  writeFileSync(file, snapshot);
  expect(planned(["-f", file, "-f", "-"], web(6))).toEqual(planned(["--live", "-f", "-"], web(6)));
});

test("the controller launches into a volume's zone, relaxing a preference with a log line", async () => {
  const claim = volumeClaim("data", { volumeName: "data" });
  const preferred = [{ weight: 1, preference: { matchExpressions: [oneOf(ZONE, "b")] } }];
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: preferred } };
  await cluster.apply(
    storageClass("disks"),
    volume("data", "c", claim),
    claim,
    pod("db", { affinity, ...mounting("data") }),
  );
  const [{ spec }] = await cluster.running("db");
  expect((await cluster.nodes(`${ZONE}=c`)).map(({ metadata }) => metadata.name)).toEqual([
    spec.nodeName,
  ]);
  expect(controller.logged("relaxed a preference")).toMatchObject([
    { Pod: { name: "default/db" } },
  ]);
});

test("overlays steer launches, and one in conflict says so", async () => {
  const cheap = (name, price) => overlay(name, [oneOf(TYPE, "XL")], { price });
  await cluster.apply(cheap("a", "5"), cheap("b", "0.01"));
  const reasonOf = async (name) =>
    conditionOf(await cluster.client.get(NodeOverlays, { name }), "ValidationSucceeded")?.reason;
  await until(
    "both are judged",
    async () =>
      (await reasonOf("a")) === "Conflict" && (await reasonOf("b")) === "ValidationSucceeded",
  );

  await cluster.apply(pod("bargain", { cpu: "2" }));
  await cluster.running("bargain");
  expect(await cluster.nodes(`${TYPE}=XL`)).toHaveLength(1);
});

test("the controller and its shadow bill a Savings Plan, and bound the real cost", async () => {
  expect(await controller.metrics()).not.toContain("joiner_cost_real");
  // It is far more than the nodes need, so it is the whole bill.
  await cluster.apply(savingsPlan(50));
  for (const each of [controller, await cluster.startJoiner("--shadow=true")]) {
    const text = await until("the bound has the plan", async () => {
      const metrics = await each.metrics();
      return /^joiner_cost_lower_bound_dollars_per_hour 50$/m.test(metrics) && metrics;
    });
    const gauge = (name) => Number(new RegExp(`^joiner_${name} (.+)$`, "m").exec(text)[1]);
    const labels = `{commitment="plan-compute",kind="ComputeSavingsPlan"}`;
    const used = gauge(`commitment_used_ratio${labels}`);
    expect(gauge("cost_list_dollars_per_hour")).toBeGreaterThan(0);
    expect(used).toBeGreaterThan(0);
    expect(gauge("cost_real_dollars_per_hour")).toBeCloseTo(50, 6);
    expect(gauge("commitments_coverage_ratio")).toBeCloseTo(1, 6);
    expect(gauge(`commitment_unused_dollars_per_hour${labels}`)).toBeCloseTo(50 * (1 - used), 6);
  }
});
