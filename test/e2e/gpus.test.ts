// The stories of docs/gpus.md, each in the sandbox.
import { expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../src/sandbox/control-plane.ts";
import { until } from "../support/cluster.ts";
import { GPU, POOL, TYPE } from "../support/objects.ts";
import { startPrometheus } from "../support/prometheus.ts";
import { startSandbox } from "../support/sandbox.ts";

const PRODUCT = "nvidia.com/gpu.product";
const files = (...names) => [
  "--boot-time=1s",
  "-f",
  ...["base", ...names].map((name) => `examples/gpu/${name}.yaml`),
];
const described = (nodes) =>
  nodes
    .map(
      ({ metadata: { labels }, status }) =>
        `${labels[POOL]} ${labels[TYPE]} ${labels[PRODUCT]} ${status.allocatable[GPU]}`,
    )
    .toSorted((a, b) => a.localeCompare(b));

test("a node that is shared by hand takes four pods, and the notebook gets an exclusive one", async () => {
  const { kubectl, get, running } = await startSandbox(files("one-pool"));
  const [
    {
      spec: { nodeName },
    },
  ] = await running(1);
  await kubectl(`label node ${nodeName} nvidia.com/device-plugin.config=four-way`);
  await until(
    "it advertises four",
    async () => (await get("nodes"))[0].status.allocatable[GPU] === "4",
  );
  await kubectl("scale deployment inference --replicas=4");
  await running(4);
  expect(await get("nodeclaims")).toHaveLength(1);

  await kubectl("create -f examples/gpu/notebook.yaml");
  await running(5);
  expect(described(await get("nodes"))).toEqual([
    "gpu g6.xlarge NVIDIA-L4 1",
    "gpu g6.xlarge NVIDIA-L4-SHARED 4",
  ]);
  expect((await get("nodeclaims")).map(({ status }) => status.capacity[GPU])).toEqual(["1", "1"]);

  await kubectl(`label node ${nodeName} nvidia.com/device-plugin.config-`);
  await until("both are exclusive", async () =>
    described(await get("nodes")).every((each) => each.endsWith("L4 1")),
  );
});

test("four pods launch one shared card, a fifth another, and a product is had from zero nodes", async () => {
  const { kubectl, get, running, joiner } = await startSandbox(files("two-pools"));
  await running(5);
  const [exclusive, shared] = [
    "gpu-exclusive g5.xlarge NVIDIA-A10G 1",
    "gpu-shared g6.xlarge NVIDIA-L4-SHARED 4",
  ];
  expect(described(await get("nodes"))).toEqual([exclusive, shared]);
  await kubectl("scale deployment small-model --replicas=5");
  await running(6);
  expect(described(await get("nodes"))).toEqual([exclusive, shared, shared]);
  expect(await get("nodeclaims")).toHaveLength(3);

  const { items } = JSON.parse(await joiner("snapshot"));
  expect(
    items.filter(({ kind }) => kind === "ConfigMap").map(({ metadata }) => metadata.name),
  ).toEqual(["gpu-configs"]);
});

test("Prometheus shows the notebook idle and the busy pod not, and the policy evicts it and frees its node", async () => {
  const [port] = await freePorts(1);
  const source = [`--prometheus-url=http://127.0.0.1:${port}`, "--gpu-idle-after=6s"];
  const sandbox = await startSandbox([
    ...files("one-pool", "notebook"),
    "--",
    ...source,
    "--gpu-idle-evict-after=12s",
  ]);
  const { kubectl, get, running, joiner, exporters } = sandbox;
  await running(2);
  await kubectl("annotate pod forgotten-notebook karpenter.sh/do-not-disrupt=true");
  onTestFinished(await startPrometheus(port, new URL(exporters)));

  const list = async (...flags) => JSON.parse(await joiner("gpu", "idle", "-o", "json", ...flags));
  const report = await until("it has been idle for longer than the policy allows", async () => {
    const found = await list(...source).catch(() => undefined);
    return found?.idle[0]?.idleSeconds > 16 && found;
  });
  expect(report).toMatchObject({
    idle: [
      { pod: "default/forgotten-notebook", team: "data-science", gpus: 1, dollarsPerHour: 0.8048 },
    ],
    unmeasured: [],
  });
  expect(report.idle[0].dollarsWasted).toBeCloseTo((0.8048 * report.idle[0].idleSeconds) / 3600, 3);
  expect(await joiner("gpu", "idle", ...source)).toMatch(
    /forgotten-notebook +- +data-science +1 +\w+ +0.80/,
  );
  expect((await list(`--dcgm-exporters=${exporters}`, "--gpu-idle-after=3s")).idle).toMatchObject([
    { pod: "default/forgotten-notebook" },
  ]);
  expect(await (await fetch(new URL("/metrics", exporters))).text()).toMatch(
    /joiner_gpu_idle_dollars_per_hour\{namespace="default",pod="forgotten-notebook",team="data-science"} 0.8048\n/,
  );

  await kubectl("annotate pod forgotten-notebook karpenter.sh/do-not-disrupt-");
  const [kept] = await running(1);
  await until("its node is gone", async () => (await get("nodes")).length === 1);
  expect([kept.metadata.labels.app, (await get("nodes"))[0].metadata.name]).toEqual([
    "inference",
    kept.spec.nodeName,
  ]);
  const reasons = (await get("events --field-selector=involvedObject.name=forgotten-notebook")).map(
    ({ reason }) => reason,
  );
  expect(reasons).toEqual(expect.arrayContaining(["GpuIdle", "GpuIdleEvictionPlanned", "Evicted"]));
});
