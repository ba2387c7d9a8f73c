import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CapacityBuffers, ProvisioningRequests, WarmPools } from "../../src/api/kinds.ts";
import { conditionOf, startCluster, until, type TestCluster } from "../support/cluster.ts";
import {
  budgeted,
  buffer,
  deployment,
  nodeClass,
  oneOf,
  pod,
  podTemplate,
  POOL,
  pool,
  provisioningRequest,
  SIZES,
  TYPE,
  warmPool,
} from "../support/objects.ts";
import { startSandbox } from "../support/sandbox.ts";

test("a notebook waits for neither a boot nor a pull, and the pool refills and shrinks", async () => {
  const { kubectl, get, running } = await startSandbox([
    "--boot-time=3s",
    "-f",
    "examples/warm-pool.yaml",
  ]);
  const reaches = (wanted, warming, warm) =>
    until(
      `${warm} of ${wanted} slots are warm and ${warming} warming`,
      async () => {
        const [{ status } = {}] = await get("warmpools");
        return (
          status?.wanted === wanted && status.warming === warming && status.warm === warm && status
        );
      },
      120_000,
      500,
    );
  const warmNodes = async () =>
    (await get("pods -n joiner-warm -l !joiner.sh/warming")).map(({ spec }) => spec.nodeName);
  await reaches(1, 1, 0);
  await until("its node has come", async () => (await get("pods -n joiner-warm"))[0].spec.nodeName);
  expect((await get("warmpools"))[0].status.warm).toBe(0);
  expect((await reaches(1, 0, 1)).costPerHour).toBe("0.1920");

  for (const replicas of [1, 2]) {
    const [warm, before] = [await warmNodes(), await get("pods")];
    await kubectl(`scale deployment notebook --replicas=${replicas}`);
    const started = (await running(replicas)).find(
      ({ metadata }) => !before.some((each) => each.metadata.uid === metadata.uid),
    );
    // The slot that takes its place needs a boot and a pull, and is still at it.
    expect([warm, await warmNodes()]).toEqual([[started.spec.nodeName], []]);
    await until("it is warm", async () => (await warmNodes()).length === replicas);
    await reaches(replicas, 0, replicas);
    expect(await get("nodeclaims")).toHaveLength(2 * replicas);
  }

  await kubectl("scale deployment notebook --replicas=0");
  await reaches(1, 0, 1);
  await until("one node is left", async () => (await get("nodeclaims")).length === 1);
  expect(await warmNodes()).toEqual([(await get("nodeclaims"))[0].status.nodeName]);
});

describe.concurrent("on the real control plane", () => {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = await startCluster(SIZES);
    await cluster.apply(nodeClass());
    await cluster.startJoiner("--feature-gates=CapacityBuffer=true");
  });
  afterAll(() => cluster?.stop());

  const small = (name) => pool(name, { requirements: [oneOf(TYPE, "S")], ...budgeted("100%") });
  const on = (name, more = {}) => ({ cpu: "2", nodeSelector: { [POOL]: name }, ...more });
  const claimCount = async (name) => (await cluster.claims(`${POOL}=${name}`)).length;
  const statusOf = async (kind, name, namespace?) =>
    (await cluster.client.get(kind, { name, namespace })).status;

  test("a pod preempts the slot that is warm, and not a newer one that is still pulling", async ({
    expect,
  }) => {
    await cluster.apply(
      small("steer"),
      warmPool("steer", { images: ["example.com/big"], size: { fixed: 1 } }),
    );
    await until("a slot is warm", async () => (await statusOf(WarmPools, "steer"))?.warm === 1);
    const [warm] = await cluster.pods("joiner.sh/warm-pool=steer");
    await cluster.inject("steer", {
      fault: "SlowPull",
      image: "big",
      duration: "1h",
      match: { [POOL]: "steer" },
    });
    await cluster.client.patch(WarmPools, { name: "steer" }, { spec: { size: { fixed: 4 } } });
    await until("the others are pulling", async () => {
      const claims = await cluster.claims(`${POOL}=steer`);
      return claims.filter((claim) => conditionOf(claim, "Ready")?.status === "True").length === 4;
    });
    await cluster.apply(pod("steered", on("steer")));
    expect((await cluster.running("steered"))[0].spec.nodeName).toBe(warm.spec.nodeName);
  });

  test("hand-made placeholders get nodes, and a preempted one gets the next", async ({
    expect,
  }) => {
    const priority = {
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "low" },
      value: -1000,
      preemptionPolicy: "Never",
    };
    await cluster.apply(small("kit"), priority);
    await cluster.apply(
      deployment(
        "kit",
        1,
        on("kit", { priorityClassName: "low", terminationGracePeriodSeconds: 0 }),
      ),
    );
    const [first] = await cluster.running("kit");
    await until(
      "its node is open",
      async () => (await cluster.nodes(`${POOL}=kit`))[0].spec.taints === undefined,
    );
    await cluster.apply(pod("space", on("kit")));
    expect((await cluster.running("space"))[0].spec.nodeName).toBe(first.spec.nodeName);
    await cluster.running("kit");
    expect(await claimCount("kit")).toBe(2);
  });

  test("a CapacityBuffer keeps a node, and refills when a pod takes it", async ({ expect }) => {
    await cluster.apply(
      small("spare"),
      podTemplate("spare", on("spare")),
      buffer("spare", { podTemplateRef: { name: "spare" }, replicas: 1 }),
    );
    const isFull = async () =>
      conditionOf({ status: await statusOf(CapacityBuffers, "spare", "default") }, "Provisioning")
        ?.reason === "FitsExistingCapacity";
    await until("it has room", isFull);
    const [{ status }] = await cluster.claims(`${POOL}=spare`);
    await cluster.apply(pod("taker", on("spare")));
    expect((await cluster.running("taker"))[0].spec.nodeName).toBe(status.nodeName);
    await until("it has refilled", async () => (await claimCount("spare")) === 2 && isFull());
  });

  test("a ProvisioningRequest is Provisioned once its nodes are there, and its pods need no more", async ({
    expect,
  }) => {
    await cluster.apply(
      small("gang"),
      podTemplate("gang", on("gang")),
      provisioningRequest("gang", { gang: 3 }),
    );
    await until(
      "it is provisioned",
      async () =>
        conditionOf(
          { status: await statusOf(ProvisioningRequests, "gang", "default") },
          "Provisioned",
        )?.status === "True",
    );
    expect(await cluster.nodes(`${POOL}=gang`)).toHaveLength(3);
    const annotations = { "autoscaling.x-k8s.io/consume-provisioning-request": "gang" };
    await cluster.apply(deployment("gang", 3, on("gang", { annotations })));
    await cluster.running("gang", 3);
    expect(await claimCount("gang")).toBe(3);
  });
});
