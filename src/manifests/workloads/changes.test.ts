import { describe, expect, test } from "vitest";
import { deployment, job, pod, statefulSet } from "../../../test/support/objects.ts";
import {
  cronJob,
  custom,
  hpa,
  jobSet,
  jobTemplate,
  leaderSet,
  ownedBy,
  ray,
  rayCluster,
  rayJob,
  read,
  rollout,
  running,
  template,
  withMetadata,
} from "../../../test/support/workloads.ts";
import { PLANNED_KINDS } from "../manifests.ts";

describe("whose pod it is", () => {
  const web = deployment("web", 2);

  test("a pod that only has a Deployment's labels is not its pod", () => {
    expect(read([web, pod("probe", { labels: { app: "web" } })]).names).toEqual([
      "probe",
      "web-0",
      "web-1",
    ]);
  });

  test.for([
    ["a StatefulSet", statefulSet("w", 2), "StatefulSet/w", {}],
    ["a Deployment", deployment("w", 2), "ReplicaSet/w-5d9c7", {}],
    ["a Rollout", rollout("w", { template: template() }), "ReplicaSet/w-5d9c7", {}],
    ["a CronJob", cronJob("w", { jobTemplate: jobTemplate(1) }), "Job/w-29000000", {}],
    ["a RayJob", rayJob("w", { rayClusterSpec: ray() }), "RayCluster/w-raycluster-x7k2p", {}],
    [
      "a JobSet",
      jobSet("w", { replicatedJobs: [{ name: "a", template: jobTemplate(1) }] }),
      "Job/w-a-0",
      { "jobset.sigs.k8s.io/jobset-name": "w" },
    ],
    [
      "a LeaderWorkerSet",
      leaderSet("w", { leaderWorkerTemplate: { workerTemplate: template() } }),
      "StatefulSet/w-0",
      { "leaderworkerset.sigs.k8s.io/name": "w" },
    ],
  ])("%s with a pod in the input gets no more", ([, object, owner, labels]) => {
    const { names, podsByWorkload } = read([object, running("p", owner, { labels })]);
    expect(names).toEqual([]);
    expect([...podsByWorkload().values()]).toEqual([["default/p"]]);
  });

  test("a pod in another namespace is not its pod", () => {
    expect(
      read([web, running("p", "ReplicaSet/web-5d9c7", { namespace: "other" })]).names,
    ).toHaveLength(2);
  });

  test("a ReplicaSet that a Deployment owns is not planned beside it", () => {
    const set = ownedBy({ ...deployment("web-5d9c7", 2), kind: "ReplicaSet" }, "Deployment/web");
    expect(read([web, set]).names).toEqual(["web-0", "web-1"]);
  });

  test("a ReplicaSet with no owner is not a Deployment's, whatever its name", () => {
    const set = { ...deployment("web-canary", 1), kind: "ReplicaSet" };
    expect(read([web, set, running("p", "ReplicaSet/web-canary")]).names).toEqual([
      "web-0",
      "web-1",
    ]);
  });

  test("a Deployment's pods are not those of a Rollout with its name", () => {
    const old = running("p", "ReplicaSet/web-5d9c7", { labels: { "pod-template-hash": "5d9c7" } });
    const { pods } = read([web, old, rollout("web", { template: template() })]);
    expect(Object.values(pods)).toMatchObject([{ workload: "default/Rollout/web" }]);
  });

  test.for([
    ["a Deployment replaces", deployment("w", 1), "ReplicaSet/w-5d9c7", ["w-0"]],
    [
      "a CronJob runs again after",
      cronJob("w", { jobTemplate: jobTemplate(1) }),
      "Job/w-29000000",
      ["w-0"],
    ],
    ["a Job does not repeat", job("w", 1), "Job/w", []],
  ])("%s a pod that has ended", ([, object, owner, names]) => {
    expect(read([object, running("p", owner, { status: { phase: "Succeeded" } })]).names).toEqual(
      names,
    );
  });
});

describe("a file that is laid over a cluster", () => {
  const labels = { "pod-template-hash": "5d9c7" };
  const cluster = [
    deployment("web", 2),
    running("waits", "ReplicaSet/web-5d9c7", { labels, nodeName: undefined }),
    running("runs", "ReplicaSet/web-5d9c7", { labels }),
  ];

  test.for([
    ["more replicas are added", deployment("web", 3), ["waits", "web-2"], ["waits", "runs"]],
    ["fewer replicas lose the pending pod first", deployment("web", 1), [], ["runs"]],
    ["no count keeps the cluster's", deployment("web", undefined), ["waits"], ["waits", "runs"]],
    [
      "a new template replaces every pod",
      deployment("web", 2, { cpu: "2" }),
      ["web-0", "web-1"],
      [],
    ],
    ["a new autoscaler raises the count", hpa(3, 9), ["waits", "web-2"], ["waits", "runs"]],
  ])("%s", ([, file, names, given]) => {
    expect(read([file], cluster)).toMatchObject({ names, given });
  });

  test("added replicas are of the running revision", () => {
    expect(read([deployment("web", 3)], cluster).pods["web-2"].labels).toMatchObject(labels);
  });

  const members = (...ordinals) => ordinals.map((each) => running(`db-${each}`, "StatefulSet/db"));

  test("a StatefulSet loses its highest ordinals", () => {
    const { given } = read(
      [statefulSet("db", 2)],
      [statefulSet("db", 11), ...members(10, 0, 1, 2)],
    );
    expect(given).toEqual(["db-0", "db-1"]);
  });

  test("a StatefulSet gets the ordinals that it lacks", () => {
    const { names } = read([statefulSet("db", 4)], [statefulSet("db", 3), ...members(0, 2)]);
    expect(names).toEqual(["db-1", "db-3"]);
  });

  test("a StatefulSet counts from its first ordinal", () => {
    const made = statefulSet("db", 2);
    made.spec.ordinals = { start: 5 };
    expect(read([made]).names).toEqual(["db-5", "db-6"]);
  });

  test("an operator's kind with running pods goes by those, and says so", () => {
    expect(
      read([rayCluster("w", ray({ replicas: 5 }))], [running("p", "RayCluster/w")]),
    ).toMatchObject({
      names: [],
      said: [expect.stringMatching(/^NotPlanned RayCluster default\/w: It has pods already/)],
    });
  });

  test("operators' kinds are not asked of a cluster, which may not serve them", () => {
    expect(
      PLANNED_KINDS.filter(({ apiVersion }) => /ray|kueue|kubeflow|keda/.test(apiVersion)),
    ).toEqual([]);
  });
});

describe("autoscalers", () => {
  const keda = (spec, annotations?) =>
    withMetadata(
      custom("keda.sh/v1alpha1", "ScaledObject")("web", {
        scaleTargetRef: { name: "web" },
        ...spec,
      }),
      { annotations },
    );

  test.for([
    ["an HPA raises the count to its minimum", undefined, hpa(4, 9), 4],
    ["an HPA of an older version does too", 1, hpa(4, 9, "Deployment", "autoscaling/v1"), 4],
    ["an HPA lowers it to its maximum", 12, hpa(4, 9), 9],
    ["an HPA keeps a count in its range", 6, hpa(4, 9), 6],
    ["an HPA leaves zero alone", 0, hpa(4, 9), 0],
    ["an HPA for another kind has no say", 1, hpa(4, 9, "StatefulSet"), 1],
    [
      "an HPA in another namespace has no say",
      1,
      withMetadata(hpa(4, 9), { namespace: "other" }),
      1,
    ],
    ["KEDA raises zero to its minimum", 0, keda({ minReplicaCount: 3 }), 3],
    ["KEDA with no minimum keeps the count", 2, keda({}), 2],
    [
      "the target's kind may be in lower case",
      1,
      keda({ minReplicaCount: 3, scaleTargetRef: { kind: "deployment", name: "web" } }),
      3,
    ],
    [
      "KEDA can be paused at a count",
      5,
      keda({ minReplicaCount: 3 }, { "autoscaling.keda.sh/paused-replicas": "1" }),
      1,
    ],
    [
      "KEDA can be paused where it is",
      1,
      keda({ minReplicaCount: 3 }, { "autoscaling.keda.sh/paused": "true" }),
      1,
    ],
  ])("%s", ([, declared, autoscaler, expected]) => {
    expect(read([deployment("web", declared), autoscaler]).names).toHaveLength(expected);
  });

  test("KEDA wins over the HPA that it has made", () => {
    expect(
      read([deployment("web", 1), keda({ minReplicaCount: 2 }), hpa(5, 9)]).names,
    ).toHaveLength(2);
  });

  test.for([
    [rollout("web", { template: template() }), 3],
    [leaderSet("web", { leaderWorkerTemplate: { size: 2, workerTemplate: template() } }), 6],
  ])("an HPA scales an operator's kind: %#", ([object, expected]) => {
    expect(read([object, hpa(3, 9, object.kind)]).names).toHaveLength(expected);
  });

  test("a workload that KEDA holds at zero is named", () => {
    expect(read([deployment("web", 0), keda({})]).said).toEqual([
      "Assumed Deployment default/web: Planned at 0 replicas. ScaledObject web allows 0 to 100.",
    ]);
  });
});
