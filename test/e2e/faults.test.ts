// One cluster goes through every fault in turn. A launch that is cut short, and failover, are in crashes.test.ts.
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { customResourceDefinitions } from "../../src/api/crds.ts";
import { Namespaces, NodeClaims, NodePools } from "../../src/api/kinds.ts";
import { CLASS_KINDS } from "../../src/cloud/class-kinds.ts";
import {
  conditionOf,
  startCluster,
  taintKeys,
  until,
  type TestCluster,
} from "../support/cluster.ts";
import {
  apartFrom,
  budgeted,
  deployment,
  HOST,
  NO_IMPLIED_BUDGET,
  nodeClass,
  oneOf,
  podBudget,
  POOL,
  pool,
  SIZES,
  TYPE,
} from "../support/objects.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
let cluster: TestCluster;
const started = [];

beforeAll(async () => {
  cluster = await startCluster(SIZES);
  await cluster.apply(nodeClass());
});
afterEach(() => Promise.all(started.splice(0).map((joiner) => joiner.kill())));
afterAll(() => cluster?.stop());

async function start(...flags) {
  started.push(await cluster.startJoiner("--disable-leader-election", ...flags));
  return started.at(-1);
}

/** A pool, and a Deployment whose pods keep to it. */
const tenant = (name, replicas, options = {}, poolOptions = {}) => [
  pool(name, { ...budgeted("100%", { consolidateAfter: "Never" }), ...poolOptions }),
  deployment(name, replicas, { nodeSelector: { [POOL]: name }, ...options }),
];
const ofPool = (name) => `${POOL}=${name}`;
const sorted = (values) => values.toSorted((a, b) => a.localeCompare(b));
const uidsOf = (objects) => sorted(objects.map(({ metadata }) => metadata.uid));

/** Waits until every instance has one claim and one open node, and nothing is on its way in or out. */
const atRest = () =>
  until("claims, instances and nodes agree", async () => {
    const [claims, instances, nodes] = [
      await cluster.claims(),
      await cluster.instances(),
      await cluster.nodes(),
    ];
    return (
      `${uidsOf(claims)}` === `${sorted(instances.map(({ token }) => token))}` &&
      nodes.length === claims.length &&
      nodes.every((node) => taintKeys(node).length === 0) &&
      claims.every(
        (claim) =>
          !claim.metadata.deletionTimestamp && conditionOf(claim, "Ready")?.status === "True",
      )
    );
  });

test("a CRD that is missing at the start is named, and waited for", async () => {
  await (await start()).kill();
  const crd = customResourceDefinitions(CLASS_KINDS).find(
    ({ spec }) => spec.names.kind === "NodeClaim",
  );
  await cluster.runKubectl("delete validatingadmissionpolicybinding joiner");
  await until("the chart's protection has ended", () =>
    cluster.runKubectl(`delete crd ${crd.metadata.name}`).then(
      () => true,
      () => false,
    ),
  );
  await cluster.apply(...tenant("early", 1));

  const joiner = await cluster.spawnJoiner("--disable-leader-election");
  started.push(joiner);
  const complaint = await until("it complains", () => joiner.logged("watch failed")[0]);
  expect(complaint).toMatchObject({
    kind: "NodeClaim",
    hint: expect.stringContaining("joiner crds"),
  });
  expect([(await joiner.probe("/healthz")).ok, (await joiner.probe("/readyz")).ok]).toEqual([
    true,
    false,
  ]);
  await cluster.apply(crd);
  await cluster.running("early");
});

test("a malformed pool is reported and keeps its nodes, and the other pools go on", async () => {
  const path = `${CRDS}/nodepools.karpenter.sh`;
  const { versions } = (await cluster.get(path)).spec;
  const anything = {
    openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  };
  const define = (own) =>
    cluster.transport.call({ method: "PATCH", path, body: { spec: { versions: own } } });
  const edit = (spec) =>
    cluster.transport.call({
      method: "PATCH",
      path: "/apis/karpenter.sh/v1/nodepools/early",
      body: { spec },
    });
  await define(
    versions.map((each) => ({ ...each, schema: anything, additionalPrinterColumns: [] })),
  );
  await until("the server takes nonsense", () => edit({ weight: "heavy" }).catch(() => false));
  const before = await cluster.claims(ofPool("early"));

  const joiner = await start("--garbage-collection-interval=1s");
  await cluster.apply(...tenant("sound", 1, { annotations: NO_IMPLIED_BUDGET }));
  await cluster.running("sound");
  expect(joiner.logged("cannot read object")[0]).toMatchObject({
    name: "early",
    error: expect.stringContaining("weight"),
  });
  expect(uidsOf(await cluster.claims(ofPool("early")))).toEqual(uidsOf(before));

  await edit({ weight: null });
  await define(versions);
  await cluster.scale("early", 3);
  await cluster.running("early", 3);
});

test("kill -9 of the leader during a drain: the next one finishes it, within the PodDisruptionBudget", async () => {
  const leader = await start("--disable-leader-election=false");
  await start("--disable-leader-election=false");
  const annotations = { "joiner.sh/simulated-startup": "3s" };
  await cluster.apply(
    ...tenant("drained", 3, { annotations }, { requirements: [oneOf(TYPE, "M")] }),
    podBudget("drained", { maxUnavailable: 1 }),
  );
  const ready = async () =>
    (await cluster.pods("app=drained")).filter(
      (each) => !each.metadata.deletionTimestamp && conditionOf(each, "Ready")?.status === "True",
    );
  await until("its pods are Ready", async () => (await ready()).length === 3);
  const [[claim], first] = [await cluster.claims(ofPool("drained")), uidsOf(await ready())];

  await cluster.client.delete(NodeClaims, claim);
  await until("one pod is evicted", async () => (await ready()).length === 2);
  await leader.kill();
  expect(uidsOf(await ready()).filter((uid) => first.includes(uid))).toHaveLength(2);
  await until("the claim is gone", async () => {
    expect((await ready()).length).toBeGreaterThanOrEqual(2);
    return !(await cluster.client.get(NodeClaims, claim.metadata));
  });
  await cluster.running("drained", 3);
  await atRest();
});

test("kill -9 during a consolidation: the next leader leaves no taint and no spare node, and makes the saving", async () => {
  const first = await start("--boot-time=3s");
  await cluster.apply(...tenant("shrunk", 14, {}, { requirements: [oneOf(TYPE, "XL")] }));
  await cluster.running("shrunk", 14);
  await cluster.scale("shrunk", 1);
  const spec = { template: { spec: { requirements: [] } }, disruption: { consolidateAfter: "0s" } };
  await cluster.client.patch(NodePools, { name: "shrunk" }, { spec });
  await until(
    "the move has begun",
    () => first.logged("disrupting nodes").length > 0,
    undefined,
    20,
  );
  await first.kill();
  expect((await cluster.nodes(ofPool("shrunk"))).flatMap(taintKeys)).toContain(
    "joiner.sh/leaving-soon",
  );
  expect(await cluster.claims(ofPool("shrunk"))).toHaveLength(2);

  await start();
  await until("one small node is left", async () => {
    const claims = await cluster.claims(ofPool("shrunk"));
    return claims.map(({ metadata }) => metadata.labels[TYPE]).join() === "S";
  });
  await cluster.running("shrunk");
  await atRest();
});

async function restartApiServer(meanwhile?) {
  const command = await cluster.processes.kill("kube-apiserver");
  await meanwhile?.(command);
  cluster.processes.start("kube-apiserver", command);
  await until("the API server is back", () => cluster.claims().catch(() => false));
}

test("an API server that restarts during a scale-up loses no node and doubles none", async () => {
  const joiner = await start("--boot-time=4s", "--garbage-collection-interval=1s");
  const before = uidsOf(await cluster.claims());
  await cluster.apply(...tenant("restarted", 4, apartFrom(HOST, "restarted")));
  await until(
    "a claim is made",
    () => joiner.logged("created nodeclaim").length > 0,
    undefined,
    20,
  );
  await restartApiServer();
  await cluster.running("restarted", 4);
  await atRest();
  expect(await cluster.claims(ofPool("restarted"))).toHaveLength(4);
  expect(uidsOf(await cluster.claims())).toEqual(expect.arrayContaining(before));
  expect(joiner.logged("deleting nodeclaim")).toEqual([]);
});

test("watches whose history etcd has compacted away start afresh, and miss nothing", async () => {
  const joiner = await start("--log-level=debug");
  joiner.child.kill("SIGSTOP");
  await restartApiServer();
  await cluster.apply(...tenant("compacted", 1));
  await cluster.client.delete(NodePools, await cluster.client.get(NodePools, { name: "sound" }));
  const { resourceVersion: revision } = (await cluster.get("/api/v1/pods")).metadata;
  await restartApiServer(async (command) => {
    const etcd = command.find((flag) => flag.startsWith("--etcd-servers=")).split("=")[1];
    const body = JSON.stringify({ revision, physical: true });
    expect((await fetch(`${etcd}/v3/kv/compaction`, { method: "POST", body })).status).toBe(200);
  });
  joiner.child.kill("SIGCONT");

  await cluster.running("compacted");
  await until(
    "the deleted pool's node is gone",
    async () => (await cluster.nodes(ofPool("sound"))).length === 0,
  );
  expect(joiner.logged("watch failed").some(({ error }) => error.includes("HTTP 410"))).toBe(true);
  await atRest();
});

test("when every NodeClaim is lost, the brake keeps the instances until it is released", async () => {
  const count = (await cluster.instances()).length;
  for (const { metadata } of await cluster.claims())
    await cluster.client.patch(NodeClaims, metadata, { metadata: { finalizers: null } });
  await cluster.runKubectl("delete nodeclaims --all --cascade=orphan");

  const joiner = await start("--garbage-collection-interval=1s");
  const event = await until(
    "the brake is on",
    async () => (await cluster.events("BrakeEngaged"))[0],
  );
  expect(event.message).toContain(`Garbage collection would remove ${count} of ${count} machines`);
  expect(await joiner.metrics()).toContain('joiner_brake_engaged{cause="garbage_collection"} 1');
  expect(await cluster.instances()).toHaveLength(count);

  const annotations = { "joiner.sh/release-brake-until": "2100-01-01T00:00:00Z" };
  await cluster.client.patch(Namespaces, { name: "kube-system" }, { metadata: { annotations } });
  await until(
    "they are terminated",
    () => joiner.logged("terminated an instance that no nodeclaim owns").length === count,
  );
});
