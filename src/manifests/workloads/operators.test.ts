import { describe, expect, test } from "vitest";
import {
  deployment,
  GPU,
  job,
  limitRange,
  oneOf,
  onNodes,
  pool,
  ZONE,
} from "../../../test/support/objects.ts";
import { outcomeOf, planFor } from "../../../test/support/planning.ts";
import {
  cronJob,
  custom,
  ray,
  rayCluster,
  read,
  rollout,
  template,
  withMetadata,
  withSpec,
} from "../../../test/support/workloads.ts";

describe("a Rollout with a workloadRef", () => {
  const base = deployment("base", 1, { cpu: "3" });
  const referring = (more = {}) =>
    rollout("w", {
      replicas: 2,
      template: { metadata: {}, spec: { containers: null } },
      workloadRef: { kind: "Deployment", name: "base", ...more },
    });

  test("has the Deployment's template, and runs beside it", () => {
    const { names, pods } = read([base, referring()]);
    expect(names).toEqual(["base-0", "w-0", "w-1"]);
    expect(pods["w-0"].requests.cpu).toBe(3000);
  });

  test("can scale the Deployment down", () => {
    expect(read([base, referring({ scaleDown: "onsuccess" })])).toMatchObject({
      names: ["w-0", "w-1"],
      said: [
        "Assumed Deployment default/base: Planned at 0 replicas, as Rollout w scales it down.",
      ],
    });
  });

  test("can refer to a PodTemplate", () => {
    const shared = {
      apiVersion: "v1",
      kind: "PodTemplate",
      metadata: { name: "base" },
      template: template(),
    };
    expect(read([shared, referring({ kind: "PodTemplate" })]).names).toEqual(["w-0", "w-1"]);
  });

  test("asks for a Deployment that is missing", () => {
    expect(read([referring()]).said).toEqual([
      "NotPlanned Rollout default/w: Its template is that of Deployment base. Add that to the input.",
    ]);
  });
});

describe("Ray", () => {
  test.for([
    [{ minReplicas: 2 }, 2],
    [{ replicas: 1, minReplicas: 3 }, 3],
    [{ replicas: 9, maxReplicas: 4 }, 4],
    [{ replicas: 2, numOfHosts: 3 }, 6],
    [{ replicas: 2, suspend: true }, 0],
  ])("a worker group with %j has %i pods", ([group, workers]) => {
    expect(read([rayCluster("w", ray(group))]).names).toHaveLength(1 + workers);
  });

  test.for([
    [{}, 1000],
    [{ enableInTreeAutoscaling: true }, 1500],
    [
      { enableInTreeAutoscaling: true, autoscalerOptions: { resources: { limits: { cpu: 2 } } } },
      3000,
    ],
  ])("with %j the head requests %im", ([options, cpu]) => {
    expect(read([rayCluster("w", ray({}, options))]).pods["w-head-0"].requests.cpu).toBe(cpu);
  });

  test("a small worker is as large as the container that waits for the head", () => {
    const { pods } = read([
      rayCluster("w", ray({ replicas: 1, template: template({ cpu: "50m" }) })),
    ]);
    expect(pods["w-small-worker-0"].requests).toMatchObject({ cpu: 200, memory: 256 * 2 ** 20 });
  });

  test("a template can change KubeRay's labels, except those that say what the pod is", () => {
    const labels = { "app.kubernetes.io/name": "mine", "ray.io/group": "mine" };
    const { pods } = read([rayCluster("w", ray({ replicas: 1, template: template({ labels }) }))]);
    expect(pods["w-head-0"].labels).toMatchObject({
      "app.kubernetes.io/name": "kuberay",
      "ray.io/node-type": "head",
    });
    expect(pods["w-small-worker-0"].labels).toMatchObject({
      "app.kubernetes.io/name": "mine",
      "ray.io/group": "small",
      "ray.io/cluster": "w",
      "ray.io/is-ray-node": "yes",
    });
  });
});

describe("a TrainJob", () => {
  const API = "trainer.kubeflow.org/v1alpha1";
  const step = (name, ancestor?, spec = {}) => ({
    name,
    template: {
      metadata: { labels: ancestor && { "trainer.kubeflow.org/trainjob-ancestor-step": ancestor } },
      spec: {
        template: {
          spec: { containers: [{ name: "node", resources: { requests: { cpu: 1 } } }], ...spec },
        },
      },
    },
  });
  const runtime = (mlPolicy, replicatedJobs, kind = "ClusterTrainingRuntime") =>
    custom(API, kind)("base", { mlPolicy, template: { spec: { replicatedJobs } } });
  const trainJob = (spec = {}) =>
    custom(API, "TrainJob")("w", { runtimeRef: { name: "base" }, ...spec });
  const trainer = { numNodes: 3, resourcesPerNode: { limits: { [GPU]: 8 } } };
  const gpusOf = ({ pods }) =>
    Object.fromEntries(Object.keys(pods).map((name) => [name, pods[name].requests[GPU] ?? 0]));

  test("sizes the job that its runtime marks as the trainer", () => {
    const base = runtime({ numNodes: 1 }, [
      step("fetch", "dataset-initializer"),
      step("fit", "trainer"),
    ]);
    expect(gpusOf(read([base, trainJob({ trainer })]))).toEqual({
      "w-fetch-0-0": 0,
      "w-fit-0-0": 8,
      "w-fit-0-1": 8,
      "w-fit-0-2": 8,
    });
  });

  test("falls back on a namespaced runtime's size and resources", () => {
    const base = runtime({ numNodes: 2 }, [step("node", "trainer")], "TrainingRuntime");
    const { names, pods } = read([
      base,
      trainJob({ runtimeRef: { kind: "TrainingRuntime", name: "base" } }),
    ]);
    expect(names.map((name) => pods[name].requests.cpu)).toEqual([1000, 1000]);
  });

  test("counts an MPI launcher that trains as one of its nodes", () => {
    const base = runtime({ mpi: { runLauncherAsNode: true } }, [
      step("launcher", "trainer"),
      step("node"),
    ]);
    expect(gpusOf(read([base, trainJob({ trainer })]))).toEqual({
      "w-launcher-0-0": 8,
      "w-node-0-0": 8,
      "w-node-0-1": 8,
    });
  });

  const patch = {
    spec: { nodeSelector: { card: "big" }, tolerations: [{ key: "gpu", operator: "Exists" }] },
  };
  const replicatedJobs = [{ name: "node", template: { spec: { template: patch } } }];
  test.for(
    Object.entries({
      podTemplateOverrides: [{ targetJobs: [{ name: "node" }], ...patch }],
      runtimePatches: [
        { manager: "me", trainingRuntimeSpec: { template: { spec: { replicatedJobs } } } },
      ],
    }),
  )("applies its %s to the jobs that they name", ([field, value]) => {
    const base = runtime({}, [
      step("fetch"),
      step("node", "trainer", { nodeSelector: { team: "a" } }),
    ]);
    expect(read([base, trainJob({ [field]: value })]).pods).toMatchObject({
      "w-fetch-0-0": { nodeTerms: [[]], tolerations: [] },
      "w-node-0-0": {
        nodeTerms: [[oneOf("card", "big"), oneOf("team", "a")]],
        tolerations: patch.spec.tolerations,
      },
    });
  });

  test("is planned by its own fields if its runtime is missing, and says so", () => {
    const result = read([trainJob({ trainer })]);
    expect(Object.values(gpusOf(result))).toEqual([8, 8, 8]);
    expect(result.said).toEqual([expect.stringContaining("Its runtime base is not in the input")]);
  });

  test("says when its runtime marks no trainer", () => {
    expect(read([runtime({}, [step("node")]), trainJob({ trainer })])).toMatchObject({
      names: ["w-node-0-0"],
      said: [expect.stringContaining("none is sized as the trainer")],
    });
  });
});

describe("Kueue", () => {
  const API = "kueue.x-k8s.io/v1beta1";
  const labels = { "kueue.x-k8s.io/queue-name": "team" };
  const queued = (name, pods, options = {}) =>
    withMetadata(withSpec(job(name, pods, options), { suspend: true }), { labels });
  const flavor = (name, spec = {}) =>
    custom(API, "ResourceFlavor")(name, { nodeLabels: { tier: name }, ...spec });
  const group = (resource, quotas) => ({
    coveredResources: [resource],
    flavors: Object.entries(quotas).map(([name, nominalQuota]) => ({
      name,
      resources: [{ name: resource, nominalQuota }],
    })),
  });
  const queues = (...resourceGroups) => [
    custom(API, "LocalQueue")("team", { clusterQueue: "all" }),
    custom(API, "ClusterQueue")("all", { resourceGroups }),
  ];
  const twoTiers = (first = {}) => [
    ...queues(group("cpu", { one: 4, two: 8 })),
    flavor("one", first),
    flavor("two"),
  ];
  const tierOf = ({ nodeTerms }) => nodeTerms[0].find(({ key }) => key === "tier")?.values[0];
  const taint = { key: "scarce", effect: "NoSchedule" };
  const tolerations = [{ key: "scarce", operator: "Exists" }];

  test.for([
    ["the first flavor that has quota", queued("j", 4), {}, "one"],
    ["the next flavor when the first is too small", queued("j", 5), {}, "two"],
    [
      "the flavor that its selector asks for",
      queued("j", 1, { nodeSelector: { tier: "two" } }),
      {},
      "two",
    ],
    [
      "the flavor that its affinity allows",
      queued("j", 1, onNodes([{ key: "tier", operator: "NotIn", values: ["one"] }])),
      {},
      "two",
    ],
    [
      "any flavor if its affinity is for other labels",
      queued("j", 1, onNodes([oneOf(ZONE, "a")])),
      {},
      "one",
    ],
    ["no flavor whose taint it does not tolerate", queued("j", 1), { nodeTaints: [taint] }, "two"],
    [
      "a flavor whose taint it tolerates",
      queued("j", 1, { tolerations }),
      { nodeTaints: [taint] },
      "one",
    ],
  ])("a job gets %s", ([, object, first, tier]) => {
    const { pods, said } = read([...twoTiers(first), object]);
    expect(tierOf(pods["j-0"])).toBe(tier);
    expect(said).toEqual([
      `Assumed Job default/j: Planned as Kueue would admit it from queue team, with the ResourceFlavor ${tier}.`,
    ]);
  });

  test("a flavor's labels and tolerations bring the job to its NodePool", () => {
    const pools = [pool(), pool("scarce", { labels: { tier: "one" }, taints: [taint] })];
    const gated = queued("j", 1, { schedulingGates: [{ name: "kueue.x-k8s.io/admission" }] });
    const outcome = outcomeOf(planFor([...pools, ...twoTiers({ tolerations }), gated]));
    expect(outcome).toMatchObject({ pools: ["scarce"], pending: [] });
  });

  test("jobs share the queue's quota", () => {
    const { pods } = read([...twoTiers(), queued("a", 3), queued("b", 3), queued("c", 1)]);
    expect(["a-0", "b-0", "c-0"].map((name) => tierOf(pods[name]))).toEqual(["one", "two", "one"]);
  });

  test("a LimitRange's defaults count against the quota", () => {
    const defaults = limitRange("default", { defaultRequest: { cpu: "5" } });
    expect(tierOf(read([...twoTiers(), defaults, queued("j", 1, { cpu: "" })]).pods["j-0"])).toBe(
      "two",
    );
  });

  test("a job gets a flavor only for the resources that it requests", () => {
    const setup = [
      ...queues(group("cpu", { one: 9 }), group(GPU, { card: 9 })),
      flavor("one"),
      flavor("card", { nodeLabels: { card: "big" } }),
    ];
    const { pods } = read([...setup, queued("a", 1), queued("b", 1, { limits: { [GPU]: 1 } })]);
    expect(pods["a-0"].nodeTerms).toEqual([[oneOf("tier", "one")]]);
    expect(pods["b-0"].nodeTerms).toEqual([[oneOf("card", "big"), oneOf("tier", "one")]]);
  });

  test.for([
    [
      "its queue is missing",
      [queued("j", 1)],
      "no ResourceFlavor. For a flavor's labels, add the LocalQueue",
    ],
    [
      "its flavor is missing",
      [...queues(group("cpu", { one: 4 })), queued("j", 1)],
      "ResourceFlavors to the input",
    ],
    ["it is over quota", [...twoTiers(), queued("j", 9)], "must borrow or wait"],
    [
      "no flavor suits it",
      [...twoTiers(), queued("j", 1, { nodeSelector: { tier: "three" } })],
      "Kueue would keep it waiting",
    ],
  ])("a job is priced with a warning when %s", ([, objects, words]) => {
    const { names, notes } = read(objects);
    expect(names).toContain("j-0");
    expect(notes).toMatchObject([{ code: "Assumed", message: expect.stringContaining(words) }]);
  });

  test("a CronJob names its queue in its job template, and stays off if it is suspended itself", () => {
    const nightly = cronJob("j", {
      jobTemplate: { metadata: { labels }, spec: queued("j", 1).spec },
    });
    expect(tierOf(read([...twoTiers(), nightly]).pods["j-0"])).toBe("one");
    expect(read([...twoTiers(), withSpec(nightly, { suspend: true })]).names).toEqual([]);
  });

  test("a job that waits in the cluster is named, but not priced", () => {
    expect(read([], [queued("j", 1)])).toMatchObject({
      names: [],
      said: [
        "NotPlanned Job default/j: It waits in Kueue's queue team. To price it, give it with -f.",
      ],
    });
  });
});
