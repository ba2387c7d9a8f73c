import { describe, expect, test } from "vitest";
import {
  apartFrom,
  claimSpec,
  deployment,
  HOST,
  job,
  limitRange,
  node,
  pod,
  pool,
  statefulSet,
  storageClass,
  volume,
  volumeClaim,
  ZONE,
} from "../../../test/support/objects.ts";
import { planFor } from "../../../test/support/planning.ts";
import {
  cronJob,
  custom,
  ended,
  hpa,
  jobSet,
  jobTemplate,
  leaderSet,
  ray,
  rayCluster,
  rayJob,
  read,
  rollout,
  template,
  withMetadata,
  withSpec,
  zonesOf,
} from "../../../test/support/workloads.ts";

describe("how many pods a workload makes", () => {
  const replicated = (apiVersion, kind) =>
    custom(apiVersion, kind)("w", { replicas: 2, template: template() });
  const tasks = [
    { name: "a", template: template() },
    { name: "b", replicas: 2, template: template() },
  ];

  test.for([
    ["a Deployment", deployment("w", 2), "w-0 w-1"],
    ["a Deployment with no count", deployment("w", undefined), "w-0"],
    ["a Deployment at zero", deployment("w", 0), ""],
    ["a StatefulSet", statefulSet("w", 2), "w-0 w-1"],
    ["a ReplicaSet", replicated("apps/v1", "ReplicaSet"), "w-0 w-1"],
    ["a ReplicationController", replicated("v1", "ReplicationController"), "w-0 w-1"],
    ["a CloneSet", replicated("apps.kruise.io/v1alpha1", "CloneSet"), "w-0 w-1"],
    ["OpenKruise's StatefulSet", replicated("apps.kruise.io/v1beta1", "StatefulSet"), "w-0 w-1"],
    ["a Rollout", replicated("argoproj.io/v1alpha1", "Rollout"), "w-0 w-1"],
    ["a Job", job("w", 3), "w-0 w-1 w-2"],
    ["a Job with few completions", withSpec(job("w", 3), { completions: 2 }), "w-0 w-1"],
    ["a Job with many completions", withSpec(job("w", undefined), { completions: 9 }), "w-0"],
    ["a complete Job", { ...job("w", 3), ...ended("Complete") }, ""],
    ["a Job that has not failed", { ...job("w", 1), ...ended("Failed", "False") }, "w-0"],
    ["a CronJob", cronJob("w", { jobTemplate: jobTemplate(2) }), "w-0 w-1"],
    [
      "a ScaledJob",
      custom("keda.sh/v1alpha1", "ScaledJob")("w", {
        jobTargetRef: jobTemplate(2).spec,
        minReplicaCount: 2,
      }),
      "w-0 w-1 w-2 w-3",
    ],
    [
      "a ScaledJob with no minimum",
      custom("keda.sh/v1alpha1", "ScaledJob")("w", { jobTargetRef: jobTemplate(1).spec }),
      "w-0",
    ],
    [
      "a JobSet",
      jobSet("w", {
        replicatedJobs: [
          { name: "a", template: jobTemplate(1) },
          { name: "b", replicas: 2, template: jobTemplate(2) },
        ],
      }),
      "w-a-0-0 w-b-0-0 w-b-0-1 w-b-1-0 w-b-1-1",
    ],
    [
      "a completed JobSet",
      jobSet(
        "w",
        { replicatedJobs: [{ name: "a", template: jobTemplate(1) }] },
        ended("Completed"),
      ),
      "",
    ],
    [
      "a LeaderWorkerSet",
      leaderSet("w", {
        replicas: 2,
        leaderWorkerTemplate: { size: 3, workerTemplate: template() },
      }),
      "w-0 w-0-1 w-0-2 w-1 w-1-1 w-1-2",
    ],
    [
      "a Volcano Job",
      custom("batch.volcano.sh/v1alpha1", "Job")("w", { tasks }),
      "w-a-0 w-b-0 w-b-1",
    ],
    [
      "an aborted Volcano Job",
      custom("batch.volcano.sh/v1alpha1", "Job")(
        "w",
        { tasks },
        { status: { state: { phase: "Aborted" } } },
      ),
      "",
    ],
    [
      "a HyperPodPyTorchJob with a spare",
      custom("sagemaker.amazonaws.com/v1", "HyperPodPyTorchJob")("w", {
        replicaSpecs: [{ ...tasks[1], spares: 1 }],
      }),
      "w-b-0 w-b-1 w-b-2",
    ],
    ["a RayCluster", rayCluster("w", ray({ replicas: 1 })), "w-head-0 w-small-worker-0"],
    [
      "a RayService",
      custom("ray.io/v1", "RayService")("w", { rayClusterConfig: ray({ replicas: 1 }) }),
      "w-head-0 w-small-worker-0",
    ],
    ["a RayJob", rayJob("w", { rayClusterSpec: ray() }), "w-head-0 w-submitter-0"],
    [
      "a RayJob sent by HTTP",
      rayJob("w", { rayClusterSpec: ray(), submissionMode: "HTTPMode" }),
      "w-head-0",
    ],
    ["a RayJob for a running cluster", rayJob("w", { clusterSelector: {} }), "w-submitter-0"],
    [
      "a complete RayJob",
      rayJob("w", { rayClusterSpec: ray() }, { status: { jobDeploymentStatus: "Complete" } }),
      "",
    ],
  ])("%s", ([, object, names]) => {
    expect(read([object]).names.join(" ")).toBe(names);
  });

  test.for([
    ["PyTorchJob", "pytorch", "v1"],
    ["TFJob", "tf", "v1"],
    ["MPIJob", "mpi", "v2beta1"],
    ["XGBoostJob", "xgb", "v1"],
    ["JAXJob", "jax", "v1"],
    ["PaddleJob", "paddle", "v1"],
    ["MXJob", "mx", "v1"],
  ])("a %s", ([kind, prefix, version]) => {
    const specs = {
      Master: { template: template() },
      Worker: { replicas: 2, template: template({ cpu: "3" }) },
    };
    const object = custom(`kubeflow.org/${version}`, kind)("w", {
      [`${prefix}ReplicaSpecs`]: specs,
    });
    const { names, pods } = read([object]);
    expect(names).toEqual(["w-master-0", "w-worker-0", "w-worker-1"]);
    expect(pods["w-worker-1"]).toMatchObject({
      requests: { cpu: 3000 },
      labels: {
        "training.kubeflow.org/job-name": "w",
        "training.kubeflow.org/replica-type": "worker",
      },
    });
    expect(read([{ ...object, ...ended("Succeeded") }]).names).toEqual([]);
  });

  test.for([
    [job("w", 500_001), "spec.parallelism brings the number of pending pods above the limit"],
    [
      leaderSet("w", { leaderWorkerTemplate: { size: 500_001, workerTemplate: template() } }),
      "spec.leaderWorkerTemplate.size brings the number",
    ],
    [
      cronJob("w", { jobTemplate: jobTemplate(1, { requests: { gpu: 1 } }) }),
      "spec.jobTemplate.spec.template.spec.containers[0].resources.requests.gpu is not a resource",
    ],
    [
      leaderSet("w", {
        leaderWorkerTemplate: { workerTemplate: template({ requests: { mem: 1 } }) },
      }),
      "spec.leaderWorkerTemplate.workerTemplate.spec.containers[0]",
    ],
    [rayCluster("w", ray({ replica: 2 })), "workerGroupSpecs[0].replica is not a known field"],
    [custom("batch/v1", "Cronjob")("w", {}), "is not a known kind"],
    [hpa(5, 2), "spec.minReplicas is 5, but must not be more than maxReplicas"],
  ])("bad input is refused at its field: %#", ([object, message]) => {
    expect(() => read([object])).toThrow(message);
  });
});

describe("the names of pods", () => {
  test("workloads of different kinds that share a name keep their pods apart", () => {
    const { names, pods } = read([
      deployment("db", 1),
      job("db", 1),
      statefulSet("db", 2, { cpu: "2" }),
    ]);
    expect(names).toEqual(["db-0", "db-1", "db-deployment-0", "db-job-0"]);
    expect(pods["db-0"].requests.cpu).toBe(2000);
  });

  test("a given pod keeps its name", () => {
    expect(read([pod("web-1"), deployment("web", 2)]).names).toEqual(["web-0", "web-1", "web-2"]);
  });

  test("each object with a generateName is a new one", () => {
    const generated = { ...job("x", 1), metadata: { generateName: "run-" } };
    expect(read([generated, generated])).toMatchObject({
      names: ["run-1-0", "run-2-0"],
      warnings: [],
    });
  });
});

describe("what controllers and admission add to a pod", () => {
  test("a rule with matchLabelKeys counts only its own Deployment's pods", () => {
    const apart = apartFrom(HOST, "web", { matchLabelKeys: ["pod-template-hash"] });
    const sets = ["blue", "green"].map((name) =>
      deployment(name, 2, { labels: { app: "web" }, ...apart }),
    );
    expect(planFor([pool(), ...sets]).nodes.map(({ pods }) => pods.length)).toEqual([2, 2]);
  });

  test("a rule can select one pod of a StatefulSet", () => {
    const labelSelector = { matchLabels: { "statefulset.kubernetes.io/pod-name": "db-1" } };
    const term = { topologyKey: HOST, labelSelector };
    const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const { nodes } = planFor([pool(), statefulSet("db", 3), pod("backup", { affinity })]);
    expect(nodes.find(({ pods }) => pods.includes("default/backup"))?.pods).toContain(
      "default/db-1",
    );
  });

  test("pods that no rule tells apart share a class", () => {
    expect(new Set(Object.values(read([statefulSet("db", 3)]).pods)).size).toBe(1);
  });

  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claimSpec() }];
  const bound = (name, zone) => {
    const claim = volumeClaim(name, { volumeName: name });
    return [claim, volume(name, zone, claim)];
  };

  test("a claim template takes the place of the volume with its name", () => {
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
    const db = withSpec(statefulSet("db", 2, { volumes }), { volumeClaimTemplates });
    const zones = zonesOf([
      db,
      storageClass("disks", { zones: ["b"] }),
      ...bound("data-db-1", "c"),
    ]);
    expect(zones).toEqual({ "db-0": "b", "db-1": "c" });
  });

  test("a LeaderWorkerSet's pods have claims too", () => {
    const set = leaderSet("w", {
      leaderWorkerTemplate: { size: 2, workerTemplate: template(), volumeClaimTemplates },
    });
    const zones = zonesOf([
      set,
      storageClass("disks", { zones: ["b"] }),
      ...bound("data-w-0-1", "c"),
    ]);
    expect(zones).toEqual({ "w-0": "b", "w-0-1": "c" });
  });

  test("admission applies to an operator's pods", () => {
    const { pods, said } = read([
      limitRange("default", { defaultRequest: { memory: "1Ki" } }),
      {
        apiVersion: "scheduling.k8s.io/v1",
        kind: "PriorityClass",
        metadata: { name: "high" },
        value: 7,
      },
      {
        apiVersion: "node.k8s.io/v1",
        kind: "RuntimeClass",
        metadata: { name: "vm" },
        overhead: { podFixed: { cpu: "250m" } },
      },
      custom("batch.volcano.sh/v1alpha1", "Job")("w", {
        priorityClassName: "high",
        tasks: [{ name: "a", template: template({ runtimeClassName: "vm" }) }],
      }),
    ]);
    expect(said).toEqual([]);
    expect(pods["w-a-0"]).toMatchObject({
      requests: { cpu: 1250, memory: 1024 },
      priority: 7,
      bindable: false,
      labels: { "volcano.sh/job-name": "w", "volcano.sh/task-spec": "a" },
    });
  });

  test("a LeaderWorkerSet's leader has its own template, and worker index 0", () => {
    const leaderWorkerTemplate = {
      size: 2,
      leaderTemplate: template({ cpu: "2" }),
      workerTemplate: template(),
    };
    expect(read([leaderSet("w", { leaderWorkerTemplate })]).pods).toMatchObject({
      "w-0": {
        requests: { cpu: 2000 },
        labels: { "leaderworkerset.sigs.k8s.io/worker-index": "0" },
      },
      "w-0-1": {
        requests: { cpu: 1000 },
        labels: { "leaderworkerset.sigs.k8s.io/group-index": "0" },
      },
    });
  });

  const ofJobSet = { "alpha.jobset.sigs.k8s.io/exclusive-topology": ZONE };
  const jobs = (metadata?) => ({
    replicatedJobs: [{ name: "a", replicas: 2, template: { metadata, ...jobTemplate(2) } }],
  });
  test.for([
    ["a JobSet", withMetadata(jobSet("w", jobs()), { annotations: ofJobSet })],
    ["one of a JobSet's replicated jobs", jobSet("w", jobs({ annotations: ofJobSet }))],
    [
      "a LeaderWorkerSet",
      withMetadata(
        leaderSet("w", {
          replicas: 2,
          leaderWorkerTemplate: { size: 2, workerTemplate: template() },
        }),
        {
          annotations: { "leaderworkerset.sigs.k8s.io/exclusive-topology": ZONE },
        },
      ),
    ],
  ])("exclusive topology on %s gives each group a zone of its own", ([, object]) => {
    const zones = zonesOf([object]);
    const [a, alsoA, b, alsoB] = read([object]).names.map((name) => zones[name]);
    expect(Object.keys(zones)).toHaveLength(4);
    expect([alsoA, alsoB]).toEqual([a, b]);
    expect(a).not.toBe(b);
  });
});

describe("hooks", () => {
  const [HELM, ARGO] = ["helm.sh/hook", "argocd.argoproj.io/hook"];

  test.for([
    [HELM, "test", "NotPlanned", "Helm runs at test"],
    [HELM, "pre-delete", "NotPlanned", "not when installing"],
    [HELM, "post-rollback", "NotPlanned", "not when installing"],
    [HELM, "pre-install", "Assumed", "planned beside the rest"],
    [HELM, "test, post-upgrade", "Assumed", "at test and post-upgrade"],
    [ARGO, "PreSync", "Assumed", "Argo CD runs at PreSync"],
    [ARGO, "SyncFail", "NotPlanned", "not when installing"],
    [ARGO, "PostDelete", "NotPlanned", "not when installing"],
    [ARGO, "Skip", "NotPlanned", "Argo CD is told to skip it"],
  ])("%s: %s is %s", ([key, events, code, words]) => {
    const hooks = [pod("p"), job("j", 1)].map((each) =>
      withMetadata(each, { annotations: { [key]: events } }),
    );
    const { names, notes } = read(hooks);
    const note = { code, message: expect.stringContaining(words) };
    expect(names).toEqual(code === "Assumed" ? ["j-0", "p"] : []);
    expect(notes).toMatchObject([note, note]);
  });

  test("a test hook that a cluster has made needs a node like any pod", () => {
    const hook = withMetadata(pod("p"), { uid: "1", annotations: { [HELM]: "test" } });
    expect(read([hook])).toMatchObject({ names: ["p"], notes: [] });
  });
});

describe("notes", () => {
  test("a note has the object and the pods that it is about", () => {
    expect(read([deployment("web", 1), hpa(2, 5), deployment("plain", 1)]).notes).toEqual([
      {
        code: "Assumed",
        object: "Deployment default/web",
        pods: ["default/web-0", "default/web-1"],
        message: "Planned at 2 replicas. HorizontalPodAutoscaler web allows 2 to 5.",
      },
    ]);
  });

  const inTurn = [
    { name: "a", template: jobTemplate(1) },
    { name: "b", dependsOn: [{ name: "a", status: "Complete" }], template: jobTemplate(1) },
  ];
  test.for([
    ["One run is planned", cronJob("w", { jobTemplate: jobTemplate(1) })],
    [
      "KEDA may start more",
      custom("keda.sh/v1alpha1", "ScaledJob")("w", { jobTargetRef: jobTemplate(1).spec }),
    ],
    ["Ray's autoscaler may add more", rayCluster("w", ray({}, { enableInTreeAutoscaling: true }))],
    ["planned at once", jobSet("w", { replicatedJobs: inTurn })],
    ["RuntimeClass vm is not in the input", deployment("w", 1, { runtimeClassName: "vm" })],
  ])("assumed: %s", ([words, object]) => {
    const { names, notes } = read([object]);
    const pods = names.map((name) => `default/${name}`);
    expect(notes).toMatchObject([
      { code: "Assumed", pods, message: expect.stringContaining(words) },
    ]);
  });

  const pytorch = custom("kubeflow.org/v1", "PyTorchJob");
  test.for([
    ["It is suspended.", withSpec(job("w", 1), { suspend: true })],
    ["It is suspended.", cronJob("w", { suspend: true, jobTemplate: jobTemplate(1) })],
    [
      "It is suspended.",
      cronJob("w", { jobTemplate: withSpec(jobTemplate(1), { suspend: true }) }),
    ],
    ["It is suspended.", jobSet("w", { suspend: true, replicatedJobs: inTurn })],
    ["It is suspended.", rayCluster("w", ray({}, { suspend: true }))],
    ["It is suspended.", rayJob("w", { suspend: true, rayClusterSpec: ray() })],
    [
      "It is suspended.",
      pytorch("w", {
        runPolicy: { suspend: true },
        pytorchReplicaSpecs: { Worker: { template: template() } },
      }),
    ],
    [
      "It is suspended.",
      custom("trainer.kubeflow.org/v1alpha1", "TrainJob")("w", {
        suspend: true,
        runtimeRef: { name: "x" },
      }),
    ],
    ["It has no replica specs.", pytorch("w", {})],
    ["It has no pod template.", rollout("w", {})],
    ["Its pods name their node themselves.", deployment("w", 1, { nodeName: "n" })],
  ])("not planned: %s %#", ([message, object]) => {
    expect(read([node("n"), object])).toMatchObject({
      names: [],
      said: [`NotPlanned ${object.kind} default/w: ${message}`],
    });
  });

  test.for([
    ["a pod template", { template: template() }],
    ["a template in a list", { steps: [{ container: { name: "a" } }] }],
    ["a count of replicas", { replicas: 3 }],
    ["an image", { server: { image: "db:1" } }],
    ["requests", { server: { resources: { requests: { cpu: 1 } } } }],
  ])("an unknown kind with %s is named", ([, spec]) => {
    expect(read([custom("example.com/v1", "Widget")("w", spec)])).toMatchObject({
      names: [],
      notes: [{ code: "NotPlanned", object: "Widget w", pods: [] }],
    });
  });

  test("another project's Job is named, and not read as Kubernetes' own", () => {
    const { names, notes } = read([custom("example.com/v1", "Job")("w", { template: template() })]);
    expect([names, notes]).toMatchObject([[], [{ code: "NotPlanned", object: "Job w" }]]);
  });

  test("objects that make no pods get no note", () => {
    const { notes } = read([
      custom("v1", "Service")("w", { ports: [{ port: 80 }] }),
      custom("example.com/v1", "Disk")("w", { resources: { requests: { storage: "1Gi" } } }),
      custom("apiextensions.k8s.io/v1", "CustomResourceDefinition")("w", {
        schema: { container: {} },
      }),
    ]);
    expect(notes).toEqual([]);
  });
});
