// What a release stored must open in every later one. These samples are never edited; a new version
// of a format gets a new sample beside them.
import { expect, test } from "vitest";
import { NodePools } from "../src/api/kinds.ts";
import { readHistoryFile } from "../src/backtest/history-file.ts";
import { EC2NodeClasses } from "../src/cloud/ec2/class-kind.ts";
import { HyperpodNodeClasses } from "../src/cloud/hyperpod/class-kind.ts";
import { orderOf } from "../src/cloud/hyperpod/orders.ts";
import { recordOf } from "../src/cloud/simulated/instance-record.ts";
import { surgeOf } from "../src/controllers/nodeclaim/termination/surge.ts";
import { parseHistory } from "../src/insight/stored-history.ts";
import { clusterOfManifests } from "../src/manifests/cluster.ts";
import { Manifests } from "../src/manifests/manifests.ts";
import { buildSnapshot } from "../src/model/build-snapshot.ts";
import { observedOn, sizeKeyOf } from "../src/model/catalog/observed.ts";
import { changesOf } from "../src/model/demand/history.ts";
import { classStamp, poolStamp } from "../src/model/disruption/drift.ts";
import { movedWorkloadsOf } from "../src/model/disruption/moved-workloads.ts";
import { planOf } from "../src/model/nodes/claim-plan.ts";
import { typePinIn } from "../src/model/nodes/class-kind.ts";
import { nodeClass, pool } from "./support/objects.ts";
import { POLICY } from "./support/planning.ts";
import { folderWith } from "./support/scratch.ts";

const annotated = (key, text) => ({ metadata: { generation: 3, annotations: { [key]: text } } });

test("a claim's plan, version 1", () => {
  const text = `{"version":1,"offering":{"instanceType":"m5.large","zone":"a","capacityType":"spot"},"bind":true,"pods":{"0123456789abcdef":2}}`;
  expect(planOf(annotated("joiner.sh/plan", text))).toEqual(JSON.parse(text));
  expect(planOf(annotated("joiner.sh/plan", "{"))).toBeUndefined();
});

test("observed allocatable, version 1", () => {
  const text = `{"version":1,"generation":3,"types":{"m5.large":{"memory":7000000000}}}`;
  expect(observedOn(annotated("joiner.sh/observed-allocatable", text))).toEqual({
    "m5.large": { memory: 7e9 },
  });
});

test("a pod's surge, version 1", () => {
  const text = `{"version":1,"startedAtMs":1,"deployment":"web","hash":"abc","owners":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-abc","uid":"u","controller":true}]}`;
  expect(surgeOf(annotated("joiner.sh/surging", text))).toEqual(JSON.parse(text));
});

test("a pool's moved workloads, version 1", () => {
  const text = `{"version":1,"readyBefore":{"shop/Deployment/web":5}}`;
  expect(movedWorkloadsOf(annotated("joiner.sh/moved-workloads", text))).toEqual(
    new Map([["shop/Deployment/web", 5]]),
  );
});

test("a pool's demand, version 1", () => {
  const text = `{"version":1,"changes":[[29000000,4.5,1,0,3]]}`;
  expect(changesOf(annotated("joiner.sh/demand", text))).toEqual([[29_000_000, 4.5, 1, 0, 3]]);
});

test("an order for a HyperPod node, version 1", () => {
  const text = `{"version":1,"group":"gpu","instanceType":"ml.g5.xlarge","zone":"us-east-1a","isFlexible":false,"atMs":1,"logicalId":"abc"}`;
  expect(orderOf(annotated("joiner.sh/hyperpod-node", text))).toEqual(JSON.parse(text));
});

// If a hash changes without its version, an upgrade replaces every node.
test("the hashes of a pool and a class, version joiner1", () => {
  const taints = [{ key: "team", value: "a", effect: "NoSchedule" }];
  expect([
    poolStamp(NodePools.schema.parse(pool("p", { taints }))),
    classStamp(EC2NodeClasses, EC2NodeClasses.schema.parse(nodeClass())),
  ]).toMatchInlineSnapshot(`
    [
      {
        "karpenter.sh/nodepool-hash": "18149037780582131977",
        "karpenter.sh/nodepool-hash-version": "joiner1",
      },
      {
        "karpenter.k8s.aws/ec2nodeclass-hash": "123912000304231881",
        "karpenter.k8s.aws/ec2nodeclass-hash-version": "joiner1",
      },
    ]
  `);
});

test("a simulated instance, version 1", () => {
  const text = `{"version":1,"providerId":"simulated:///a/sim-1","token":"t","nodeName":"sim-1","imageId":"ami-simulated","classGeneration":1,"launchedAtMs":1,"bootMs":2,"labels":{"a":"b"},"taints":[{"key":"k","effect":"NoExecute"}],"capacity":{"cpu":2000},"allocatable":{"cpu":1930},"faults":[{"fault":"NoDevices"}]}`;
  expect(recordOf({ data: { "instance.json": text } })).toEqual(JSON.parse(text));
});

test("a snapshot, version 1", () => {
  const text = `{"apiVersion":"v1","kind":"List","joinerSnapshot":1,"items":[
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","namespace":"shop","uid":"1"},"spec":{"containers":[{"resources":{"requests":{"cpu":"250m"}}}]}},
{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","uid":"2"},"spec":{},"status":{"allocatable":{"cpu":"2"}}}
]}`;
  expect(
    buildSnapshot(clusterOfManifests(new Manifests([{ name: "snapshot", text }]), [], POLICY)),
  ).toMatchObject({
    pending: [{ pods: ["shop/a"], podClass: { requests: { cpu: 250 } } }],
    hosts: [{ name: "n", allocatable: { cpu: 2000 } }],
  });
});

test("an observed size is stored by instance group and type, and never by reservation", () => {
  const keyFor = (kind, name, labels) => sizeKeyOf({ name, pin: typePinIn(kind, labels) });
  const group = { "sagemaker.amazonaws.com/instance-group-name": "cpu" };
  const reservation = { "karpenter.k8s.aws/capacity-reservation-id": "cr-1" };
  expect(keyFor(HyperpodNodeClasses, "ml.m5.large", group)).toBe("cpu/ml.m5.large");
  expect(keyFor(EC2NodeClasses, "m5.large", reservation)).toBe("m5.large");
});

test("a history, version 1", async () => {
  const text = `{"joinerHistory":1,"fromMs":0,"untilMs":900000,"gaps":[{"fromMs":1,"untilMs":2}],"nodes":[{"fromMs":0,"untilMs":9,"name":"n","nodePool":"p","instanceType":"m5.large","zone":"a","capacityType":"spot"}],"workloads":[{"kind":"Deployment","namespace":"shop","name":"web","replicas":[[0,2],[5,null]],"backoffLimit":1,"template":{"spec":{"containers":[{"name":"c"}]}},"pods":[{"fromMs":0,"untilMs":9,"node":"n","boundAtMs":1,"requests":{"cpu":250},"owner":"web-1","hasSucceeded":true}]}],"evictions":[{"fromMs":3,"untilMs":4,"count":1}],"spotInterruptions":[],"hasWaits":true,"notes":["A note."],"snapshot":{"kind":"List","items":[]}}`;
  const { joinerHistory: _version, snapshot, ...stored } = JSON.parse(text);
  const { history, rules } = await readHistoryFile(`${folderWith({ file: text })}/file`);
  expect(history).toMatchObject(stored);
  expect(JSON.parse(rules.text)).toMatchObject(snapshot);
});

test("the dashboard's history, version 1", () => {
  const text = `{"version":1,"samples":[{"atMs":1,"costPerHour":2,"listCostPerHour":3,"lowerBoundPerHour":1,"followsGap":true,"evictions":4,"waitedSeconds":5,"waitedPods":6}],"decisions":[{"atMs":1,"reason":"Empty","removed":["n"],"launched":["m5.large"],"pods":0,"predictedPerHour":1,"reachedPerHour":1,"outcome":"done","detail":"it is empty"}]}`;
  expect({ version: 1, ...parseHistory(text) }).toEqual(JSON.parse(text));
});
