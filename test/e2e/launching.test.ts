// Faults that autoscaler users have met while launching. The cases share one cluster and run at
// once, each on pools of its own, which also shows that none of them stalls another.
import { afterAll, beforeAll, describe, test } from "vitest";
import { ConfigMaps, NodeClaims, NodePools, Nodes } from "../../src/api/kinds.ts";
import { instanceName, toConfigMap } from "../../src/cloud/simulated/instance-record.ts";
import {
  conditionOf,
  startCluster,
  taintKeys,
  until,
  type TestCluster,
} from "../support/cluster.ts";
import {
  daemonSet,
  deployment,
  GPU,
  instanceType,
  nodeClass,
  oneOf,
  pod,
  POOL,
  pool,
  SIZES,
  TYPE,
  ZONE,
} from "../support/objects.ts";

let cluster: TestCluster;
let joiner;

beforeAll(async () => {
  cluster = await startCluster([
    ...SIZES,
    instanceType("S2", 2, 0.12),
    instanceType("G", 4, 1, { [GPU]: "1" }),
  ]);
  await cluster.apply(nodeClass());
  joiner = await cluster.startJoiner(
    "--initialization-timeout=15s",
    "--registration-timeout=30s",
    "--garbage-collection-interval=2s",
  );
});
afterAll(() => cluster?.stop());

const on = (name) => ({ nodeSelector: { case: name } });
const poolFor = (name, options = {}, poolName = name) =>
  pool(poolName, { labels: { case: name }, ...options });
const created = (poolName) =>
  joiner.logged("created nodeclaim").filter(({ NodePool }) => NodePool.name === poolName);
const nodeOf = (name) =>
  until(`${name} has a node`, async () => (await cluster.nodes(`case=${name}`))[0]);
const initialized = (name) =>
  until(`${name} is initialized`, async () =>
    (await cluster.claims(`case=${name}`)).find(
      (claim) => conditionOf(claim, "Ready")?.status === "True",
    ),
  );
const poolCondition = async (name, type) =>
  conditionOf(await cluster.client.get(NodePools, { name }), type);
const deleteInstance = async ({ metadata: { uid } }) => {
  const ref = { namespace: "kube-system", name: instanceName(uid) };
  await cluster.client.delete(ConfigMaps, await cluster.client.get(ConfigMaps, ref));
};

async function lift(name, key) {
  await until(`the taint ${key} is lifted`, async () => {
    const node = await nodeOf(name);
    const taints = node.spec.taints.filter((taint) => taint.key !== key);
    return cluster.client.update(Nodes, node, { spec: { taints } }).catch(() => undefined);
  });
}

describe.concurrent("launching", () => {
  test.for(["SoldOut", "LaunchError"])(
    "a lighter pool takes over from one whose every launch is %s",
    async (fault, { expect }) => {
      const name = fault.toLowerCase();
      await cluster.inject(name, { fault, match: { [POOL]: `${name}-first` } });
      // A type that is sold out is sold out for every pool, so each case has types of its own.
      const requirements = [oneOf(TYPE, fault === "SoldOut" ? "XL" : "L")];
      await cluster.apply(
        poolFor(name, { weight: 100, requirements }, `${name}-first`),
        poolFor(name, { weight: 10 }, `${name}-second`),
      );
      await until(
        "the pools are ready",
        async () => (await poolCondition(`${name}-second`, "Ready"))?.status === "True",
      );
      await cluster.apply(pod(name, on(name)));

      await cluster.running(name);
      expect((await nodeOf(name)).metadata.labels[POOL]).toBe(`${name}-second`);
      expect(created(`${name}-first`)).toHaveLength(1);
      expect(created(`${name}-second`)).toHaveLength(1);
      expect(await cluster.claims(`case=${name}`)).toHaveLength(1);
    },
  );

  test("a claim falls back to another type when its first choice is sold out", async ({
    expect,
  }) => {
    await cluster.inject("fallback", {
      fault: "SoldOut",
      match: { case: "fallback", [TYPE]: "S" },
    });
    const requirements = [oneOf(TYPE, "S", "S2"), oneOf(ZONE, "c")];
    await cluster.apply(poolFor("fallback", { requirements }), pod("fallback", on("fallback")));

    await cluster.running("fallback");
    expect((await nodeOf("fallback")).metadata.labels[TYPE]).toBe("S2");
    expect(created("fallback")).toHaveLength(1);
  });

  test("a node that never advertises its GPU is replaced, with growing gaps", async ({
    expect,
  }) => {
    await cluster.inject("no-gpu", { fault: "NoDevices", match: { case: "no-gpu" } });
    await cluster.apply(
      poolFor("no-gpu"),
      pod("no-gpu", { ...on("no-gpu"), limits: { [GPU]: 1 } }),
    );

    const health = await until("the pool shows the failures", async () => {
      const condition = await poolCondition("no-gpu", "NodeRegistrationHealthy");
      return condition?.status === "False" && condition;
    });
    expect(health.message).toContain(GPU);
    expect(created("no-gpu")).toHaveLength(2);
    await until("the pod is told why it waits", async () =>
      (await cluster.events("FailedScheduling")).some(
        ({ involvedObject, message }) =>
          involvedObject.name === "no-gpu" && message.includes("waits before"),
      ),
    );
  });

  test("an undeclared taint costs no second node, and an event names it", async ({ expect }) => {
    const taint = { key: "agent.example.com/busy", effect: "NoSchedule" };
    await cluster.inject("surprise", { fault: "ExtraTaint", taint, match: { case: "surprise" } });
    await cluster.apply(poolFor("surprise"), pod("surprise", on("surprise")));

    await until("an event names the taint", async () =>
      (await cluster.events("UndeclaredTaint")).some(({ message }) => message.includes(taint.key)),
    );
    const rounds = async () =>
      Number(
        /scheduling_duration_seconds_count.*"provisioner"} (\d+)/.exec(await joiner.metrics())[1],
      );
    const before = await rounds();
    await until("the pod has been planned again", async () => (await rounds()) >= before + 6);
    await lift("surprise", taint.key);
    await cluster.running("surprise");
    expect(created("surprise")).toHaveLength(1);
  });

  test("a new instance that reuses a dead node's name gets its own Node", async ({ expect }) => {
    await cluster.inject("reuse", {
      fault: "NodeName",
      name: "ip-10-0-0-1",
      match: { case: "reuse" },
    });
    await cluster.apply(poolFor("reuse"), deployment("reuse", 1, { ...on("reuse"), cpu: "1500m" }));
    await cluster.running("reuse");
    const dead = await initialized("reuse");

    await cluster.scale("reuse", 2);
    await until(
      "a second instance takes the name",
      async () =>
        (await cluster.claims("case=reuse")).filter(({ status }) => status?.providerID).length ===
        2,
    );
    await cluster.inject("reuse");
    await deleteInstance(dead);

    await until("the name belongs to the new instance", async () => {
      const node = await cluster.client.get(Nodes, { name: "ip-10-0-0-1" });
      return (
        node?.metadata.labels["karpenter.sh/initialized"] &&
        node.spec.providerID !== dead.status.providerID
      );
    });
    const owned = (await cluster.claims("case=reuse")).map(({ metadata }) => metadata.uid);
    const instances = (await cluster.instances()).filter(({ labels }) => labels.case === "reuse");
    expect(owned).not.toContain(dead.metadata.uid);
    expect(instances.filter(({ token }) => !owned.includes(token))).toEqual([]);
  });

  test("an instance that never joins is terminated after the timeout", async ({ expect }) => {
    await cluster.inject("lost", { fault: "NeverJoins", match: { case: "lost" } });
    await cluster.apply(poolFor("lost"), pod("lost", on("lost")));
    const instances = async () =>
      (await cluster.instances()).filter(({ labels }) => labels.case === "lost");
    await until("it is launched", async () => (await instances()).length === 1);

    await until("it is terminated", async () => (await instances()).length === 0);
    expect(await joiner.metrics()).toContain('reason="registration_timeout",nodepool="lost"');
  });

  test("garbage goes both ways: an unowned instance, and a claim whose instance is gone", async ({
    expect,
  }) => {
    await cluster.apply(poolFor("garbage"), pod("garbage", on("garbage")));
    const claim = await initialized("garbage");
    const real = (await cluster.instances()).find(({ token }) => token === claim.metadata.uid);
    const providerId = `simulated:///a/${instanceName("orphan")}`;
    const orphan = { ...real, token: "orphan", providerId, nodeName: "orphan", labels: {} };
    await cluster.client.create(ConfigMaps, toConfigMap(orphan));
    await deleteInstance(claim);

    await until("both are collected", async () => {
      const names = (await cluster.nodes()).map(({ metadata }) => metadata.name);
      return (
        !(await cluster.client.get(NodeClaims, claim.metadata)) &&
        !(await cluster.instances()).some(({ token }) => token === "orphan") &&
        !names.includes("orphan") &&
        !names.includes(claim.status.nodeName)
      );
    });
    expect(await joiner.metrics()).toContain('reason="garbage_collected",nodepool="garbage"');
  });

  test("a node stays open when it needs a device plugin that closing would shut out", async ({
    expect,
  }) => {
    const tolerations = [{ key: GPU, operator: "Exists" }];
    await cluster.apply(
      daemonSet("gpu-helper", { ...on("plugin"), cpu: "10m", tolerations }),
      poolFor("plugin", { taints: [{ key: GPU, effect: "NoSchedule" }] }),
      pod("plugin", { ...on("plugin"), tolerations, limits: { [GPU]: 1 } }),
    );
    await cluster.running("plugin");
    const { metadata } = await initialized("plugin");
    expect(JSON.parse(metadata.annotations["joiner.sh/plan"]).bind).toBe(false);
    expect(taintKeys(await nodeOf("plugin"))).toEqual([GPU]);
  });
});
