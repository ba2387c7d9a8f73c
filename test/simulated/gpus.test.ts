import { afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { builtInCatalog } from "../../src/cloud/ec2/built-in-catalog.ts";
import { dcgmMetrics } from "../../src/cloud/simulated/dcgm.ts";
import {
  clusterPolicy,
  CONFIG,
  configMap,
  devicePlugin,
  gpuJob,
  gpuPool,
  slicing,
} from "../support/gpus.ts";
import { GPU, pod, podBudget, PROTECTED, warmPool } from "../support/objects.ts";
import { HOUR, MINUTE, pause, simulate } from "../support/simulating.ts";

let catalog;
beforeAll(async () => {
  catalog = (await builtInCatalog()).filter(({ name }) =>
    ["g6.xlarge", "p4d.24xlarge"].includes(name),
  );
});
const launches = (sim) => sim.changes("nodeclaims", "ADDED").length;

test.each([
  [
    "renamed slices",
    "g6.xlarge",
    { [CONFIG]: "own" },
    slicing(4, { renameByDefault: true }),
    `${GPU}.shared`,
    8,
    2,
  ],
  [
    "MIG slices",
    "p4d.24xlarge",
    { "nvidia.com/mig.config": "all-3g.20gb" },
    "",
    "nvidia.com/mig-3g.20gb",
    16,
    1,
  ],
])(
  "pods that ask for %s run on as many nodes as were planned",
  async (_, type, labels, own, resource, pods, nodes) => {
    const setup = [
      clusterPolicy({ mig: { strategy: "mixed" } }),
      configMap({ own }),
      devicePlugin(),
    ];
    const sim = simulate([...setup, gpuPool(type, labels), gpuJob(pods, { [resource]: 1 })], {
      catalog,
    });
    await sim.advance(HOUR);
    expect([sim.ready("job").length, launches(sim), sim.evictions]).toEqual([pods, nodes, []]);
  },
);

test("a node that advertises less than was expected corrects the next launches", async () => {
  const sim = simulate(
    [configMap({ own: slicing(4) }), gpuPool("g6.xlarge", { [CONFIG]: "own" }), gpuJob(4)],
    { catalog },
  );
  await sim.until("one is launched", () => sim.claims()[0]?.status?.providerID);
  sim.patch("configmaps", "gpu-operator/configs", { data: { own: slicing(2) } });
  await sim.advance(10 * MINUTE);
  expect([sim.ready("job").length, sim.claims().map(({ status }) => status.capacity[GPU])]).toEqual(
    [4, ["4", "2"]],
  );
});

test("an edit counts for new nodes, whatever the old ones still advertise", async () => {
  const sim = simulate(
    [
      configMap({ own: slicing(2) }),
      gpuPool("g6.xlarge", { [CONFIG]: "own" }, { disruption: { consolidateAfter: "Never" } }),
      gpuJob(2),
    ],
    { catalog },
  );
  await sim.advance(MINUTE);
  sim.patch("configmaps", "gpu-operator/configs", { data: { own: slicing(6) } });
  sim.scale("job", 8);
  await sim.advance(10 * MINUTE);
  expect([sim.ready("job").length, sim.nodes().map(({ status }) => status.capacity[GPU])]).toEqual([
    8,
    ["2", "6"],
  ]);
});

describe("the idle policy", () => {
  afterEach(() => vi.unstubAllGlobals());
  const idleGpus = {
    dcgmExporters: ["http://127.0.0.1:1/metrics"],
    threshold: 0.05,
    idleAfterMs: 30 * MINUTE,
    evictAfterMs: HOUR,
    teamLabel: "team",
  };
  const notebook = (annotations?) => pod("notebook", { limits: { [GPU]: 1 }, annotations });
  function watched(objects, settings = {}) {
    const sim = simulate([gpuPool("g6.xlarge"), ...objects], {
      catalog,
      idleGpus: { ...idleGpus, ...settings },
    });
    const { nodes, podsOn } = sim.simulation.world;
    const exporter = { isUp: true };
    vi.stubGlobal("fetch", async () => ({
      ok: exporter.isUp,
      status: 503,
      text: async () => dcgmMetrics(nodes.all(), podsOn),
    }));
    return { sim, exporter };
  }

  test("warns after half an hour and evicts after an hour", async () => {
    const { sim } = watched([notebook()]);
    await sim.advance(29 * MINUTE);
    expect(sim.events("GpuIdle")).toEqual([]);
    await sim.advance(30 * MINUTE);
    expect([sim.events("GpuIdleEvictionPlanned").length, sim.evictions]).toEqual([1, []]);
    await sim.advance(5 * MINUTE);
    expect([sim.evictions.length, sim.claims()]).toEqual([1, []]);
  });

  test.each([
    ["it is not turned on", [notebook()], { evictAfterMs: undefined }],
    ["the pod has do-not-disrupt", [notebook(PROTECTED)]],
    ["the pod is exempt", [notebook({ "joiner.sh/gpu-idle-exempt": "true" })]],
    [
      "its namespace is exempt",
      [notebook()],
      {},
      (sim) =>
        sim.patch("namespaces", "default", {
          metadata: { annotations: { "joiner.sh/gpu-idle-exempt": "true" } },
        }),
    ],
    ["disruption is paused", [notebook()], {}, (sim) => pause(sim, "true")],
    ["a PDB forbids it", [notebook(), podBudget("notebook", { minAvailable: 1 })]],
    ["a Deployment would make it again", [gpuJob(1)]],
  ])("only reports when %s", async (_, objects, settings?, prepare?) => {
    const { sim } = watched(objects, settings);
    prepare?.(sim);
    await sim.advance(2 * HOUR);
    expect([sim.events("GpuIdle").length > 0, sim.evictions]).toEqual([true, []]);
  });

  test("says nothing of a warm slot", async () => {
    const { sim } = watched([warmPool("gpu", { slot: { requests: { [GPU]: 1 } } })]);
    await sim.advance(2 * HOUR);
    expect([sim.find("warmpools", "gpu").status.warm, sim.events("GpuIdle")]).toEqual([1, []]);
  });

  test.each([
    [
      "work",
      (sim, _, isOn) =>
        sim.patch("pods", "notebook", {
          metadata: { annotations: { "joiner.sh/simulated-gpu-utilization": isOn ? "50" : "0" } },
        }),
    ],
    ["missing metrics", (_, exporter, isOn) => (exporter.isUp = !isOn)],
  ])("a spell of %s after the warning takes a new wait and a new warning", async (_, set) => {
    const { sim, exporter } = watched([notebook()]);
    await sim.advance(58 * MINUTE);
    set(sim, exporter, true);
    await sim.advance(10 * MINUTE);
    set(sim, exporter, false);
    await sim.advance(59 * MINUTE);
    expect([sim.events("GpuIdleEvictionPlanned").length, sim.evictions]).toEqual([2, []]);
    await sim.until("it is evicted", () => sim.evictions.length === 1);
  });
});
