import { afterEach, beforeEach, expect, test } from "vitest";
import { Leases, Nodes } from "../../src/api/kinds.ts";
import {
  conditionOf,
  startCluster,
  taintKeys,
  until,
  type TestCluster,
} from "../support/cluster.ts";
import {
  deployment,
  instanceType,
  nodeClass,
  oneOf,
  pod,
  pool,
  SIZES,
  spreadBy,
  TYPE,
  ZONE,
} from "../support/objects.ts";

const ALONE = "--disable-leader-election";
const PLACING = "joiner.sh/placing";
let cluster: TestCluster;

beforeEach(async () => {
  cluster = await startCluster([...SIZES, instanceType("S2", 2, 0.12)]);
  await cluster.apply(nodeClass());
});
afterEach(() => cluster?.stop());

const sorted = (values) => values.toSorted((a, b) => a.localeCompare(b));
const firstNode = () => until("a node joins", async () => (await cluster.nodes())[0]);

test("kill -9 between the cloud's launch and the status write launches nothing twice", async () => {
  await cluster.inject("test", { fault: "SlowReply", duration: "10m" });
  await cluster.apply(
    pool("general", { requirements: [oneOf(TYPE, "M")] }),
    deployment("big", 6, { cpu: "2500m" }),
    deployment("small", 6, { cpu: "1500m", ...spreadBy(ZONE, "small") }),
  );
  await until("every pod is pending", async () => {
    const pods = await cluster.pods();
    return pods.filter((each) => conditionOf(each, "PodScheduled")).length === 12;
  });
  const first = await cluster.startJoiner(ALONE, "--boot-time=4s");
  await until("the instances exist", async () => (await cluster.instances()).length === 6);
  await first.kill();
  const tokens = sorted((await cluster.instances()).map(({ token }) => token));
  expect((await cluster.claims()).filter(({ status }) => status?.providerID)).toEqual([]);

  // The second dies with nodes half started, and the third finishes the job.
  const second = await cluster.startJoiner(ALONE);
  await until("a node registers", () => second.logged("registered nodeclaim").length > 0);
  await second.kill();
  await cluster.startJoiner(ALONE);
  await cluster.running("big", 6);
  await cluster.running("small", 6);

  expect(sorted((await cluster.instances()).map(({ token }) => token))).toEqual(tokens);
  expect(sorted((await cluster.claims()).map(({ metadata }) => metadata.uid))).toEqual(tokens);
  expect(await cluster.nodes()).toHaveLength(6);
});

test("of two replicas only the leader acts, and the other takes over when it dies", async () => {
  await cluster.apply(pool());
  const leader = await cluster.startJoiner();
  await until("the first leads", () => leader.logged("leading").length > 0);
  const standby = await cluster.startJoiner();
  await cluster.apply(pod("first", { cpu: "1500m" }));
  await cluster.running("first");
  expect(standby.logs.map(({ message }) => message)).toEqual(["starting"]);
  expect(await standby.metrics()).toContain("joiner_leader 0");

  await leader.kill();
  await cluster.apply(pod("second", { cpu: "1500m" }));
  await cluster.running("second");
  expect(standby.logged("created nodeclaim")).toHaveLength(1);
  expect(await cluster.instances()).toHaveLength(2);

  expect(await standby.kill("SIGTERM")).toBe(0);
  const ref = { namespace: "kube-system", name: "karpenter-leader-election" };
  expect((await cluster.client.get(Leases, ref)).spec.holderIdentity ?? "").toBe("");
});

test("a startup taint that an agent removed before registration stays off", async () => {
  const startupTaints = [{ key: "agent.example.com/starting", effect: "NoSchedule" }];
  await cluster.inject("test", { fault: "SlowReply", duration: "10m" });
  await cluster.apply(pool("general", { startupTaints }), pod("app"));
  // The slow reply holds the claim back, so the agent is sure to come first.
  const first = await cluster.startJoiner(ALONE);
  await until("the agent removes the taint", async () => {
    const node = await firstNode();
    expect(taintKeys(node)).toContain(startupTaints[0].key);
    const taints = node.spec.taints.filter(({ key }) => key !== startupTaints[0].key);
    return cluster.client.update(Nodes, node, { spec: { taints } }).catch(() => undefined);
  });
  await first.kill();

  await cluster.startJoiner(ALONE);
  await cluster.running("app");
  await until(
    "it initializes",
    async () => conditionOf((await cluster.claims())[0], "Ready").status === "True",
  );
  expect(taintKeys(await firstNode())).toEqual([]);
});

test("a node's real memory is learned, survives a restart, and ends the launches", async () => {
  await cluster.inject("test", { fault: "LessMemory", by: "1Gi" });
  const hungry = { cpu: "100m", memory: "7680Mi", ...spreadBy("kubernetes.io/hostname", "hungry") };
  await cluster.apply(pool(), deployment("hungry", 1, hungry));
  const types = (joiner) =>
    joiner.logged("created nodeclaim").map(({ instanceType }) => instanceType);

  const first = await cluster.startJoiner(ALONE);
  await cluster.running("hungry");
  expect(types(first)).toEqual(["S", "M"]);
  await first.kill();

  const second = await cluster.startJoiner(ALONE);
  await cluster.scale("hungry", 2);
  await cluster.running("hungry", 2);
  expect(types(second)).toEqual(["M"]);
});

test("a closed node is opened on shutdown, and by the next leader once it is overdue", async () => {
  const startupTaints = [{ key: "agent.example.com/never-ready", effect: "NoSchedule" }];
  await cluster.apply(pool("general", { startupTaints }), pod("app"));
  const first = await cluster.startJoiner();
  await until("the node is closed", async () => taintKeys(await firstNode()).includes(PLACING));
  expect((await cluster.pods())[0].spec.nodeName).toBeUndefined();
  expect(await first.kill("SIGTERM")).toBe(0);
  expect(taintKeys(await firstNode())).not.toContain(PLACING);

  const closedLongAgo = { key: PLACING, effect: "NoSchedule", timeAdded: "2020-01-01T00:00:00Z" };
  await cluster.client.patch(Nodes, (await firstNode()).metadata, {
    spec: { taints: [...startupTaints, closedLongAgo] },
  });
  await cluster.startJoiner();
  await until("the node is open", async () => !taintKeys(await firstNode()).includes(PLACING));
});
