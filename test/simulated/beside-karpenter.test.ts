// A second Joiner that serves only EC2NodeClasses stands in for Karpenter. Like Karpenter, it launches for every pod that it can.
import { expect, test } from "vitest";
import { EC2NodeClasses, JoinerNodeClasses } from "../../src/cloud/ec2/class-kind.ts";
import { Link } from "../../src/simulation/link.ts";
import { Replica } from "../../src/simulation/replica.ts";
import {
  budgeted,
  deployment,
  nodeClass,
  oneOf,
  POOL,
  pool,
  PROTECTED,
  TYPE,
} from "../support/objects.ts";
import { MINUTE, SECOND, simulate } from "../support/simulating.ts";

const REFS = {
  joiner: { group: "joiner.sh", kind: "JoinerNodeClass", name: "default" },
  karpenter: { group: "karpenter.k8s.aws", kind: "EC2NodeClass", name: "default" },
};
const OWN_CLASS = {
  ...nodeClass(),
  apiVersion: JoinerNodeClasses.apiVersion,
  kind: JoinerNodeClasses.kind,
};
const on = (name, more = {}) => ({ cpu: "1500m", nodeSelector: { [POOL]: name }, ...more });

const isClosed = ({ spec }) => spec.taints?.some(({ key }) => key === "joiner.sh/handover");

function poolOf(owner, name, more = {}) {
  const made = pool(name, { requirements: [oneOf(TYPE, "S")], ...budgeted("1"), ...more });
  made.spec.template.spec.nodeClassRef = REFS[owner];
  return made;
}

function sideBySide(objects) {
  const sim = simulate([nodeClass(), OWN_CLASS, ...objects], { bootTimeMs: [40_000, 60_000] });
  const { simulation, clock, store } = sim;
  const { setup, world } = simulation;
  simulation.kill();
  /** Each write to a claim or node of the other's, as the writer, the method and the object's name. */
  const foreignWrites = [];
  function start(owner, kind) {
    const link = new Link(world.server, () => clock.sleep(2));
    const call = (request) => {
      const [, plural, name] = /\/(nodeclaims|nodes)\/([^/]+)/.exec(request.path) ?? [];
      const labels = name && request.method !== "GET" && store.find(plural, name)?.metadata.labels;
      if (labels && !(`${REFS[owner].group}/${kind.kind.toLowerCase()}` in labels))
        foreignWrites.push(`${owner} ${request.method} ${plural}`);
      // Karpenter lifts its own taint from a node that it is not removing, and leaves Joiner's.
      const isLifting =
        plural === "nodes" &&
        owner === "karpenter" &&
        request.body?.spec?.taints &&
        isClosed(store.find(plural, name)) &&
        !isClosed(request.body);
      return link.call(isLifting ? { method: "GET", path: request.path } : request);
    };
    const transport = new Proxy(link, {
      get: (_, key) => (key === "call" ? call : link[key].bind(link)),
    });
    const settings = {
      ...setup.settings,
      besideKarpenter: owner === "joiner",
      steering: owner === "joiner",
    };
    return new Replica({ ...setup, settings }, world, { transport, clock, served: [kind] });
  }
  start("karpenter", EC2NodeClasses);
  start("joiner", JoinerNodeClasses);
  const kindsIn = (name) => sim.claims(name).map(({ spec }) => spec.nodeClassRef.kind);
  const give = (name, owner) =>
    sim.patch("nodepools", name, { spec: { template: { spec: { nodeClassRef: REFS[owner] } } } });
  return { ...sim, foreignWrites, kindsIn, give };
}

test("under changing load each serves its own pool, and a pod that fits both gets one node", async () => {
  const sim = sideBySide([
    poolOf("karpenter", "general"),
    poolOf("joiner", "batch"),
    ...Object.entries({ web: on("general"), jobs: on("batch"), any: { cpu: "1500m" } }).map(
      ([name, spec]) => deployment(name, 0, spec),
    ),
  ]);
  let wanted = 0;
  for (const replicas of [2, 4, 5]) {
    for (const name of ["web", "jobs", "any"]) sim.scale(name, replicas);
    wanted = 3 * replicas;
    await sim.advance(3 * MINUTE);
    expect([sim.ready().length, sim.changes("nodeclaims", "ADDED").length]).toEqual([
      wanted,
      wanted,
    ]);
  }
  for (const name of ["web", "jobs", "any"]) sim.scale(name, 0);
  await sim.advance(20 * MINUTE);
  expect([sim.claims(), sim.foreignWrites]).toEqual([[], []]);
});

test("a pod that Karpenter leaves waiting gets a node of Joiner's after a while", async () => {
  const sim = sideBySide([
    poolOf("karpenter", "general", { limits: { cpu: "0" } }),
    poolOf("joiner", "batch"),
    deployment("any", 1),
  ]);
  await sim.advance(2 * MINUTE);
  expect(sim.claims()).toEqual([]);
  await sim.advance(3 * MINUTE);
  expect([sim.ready().length, sim.kindsIn("batch")]).toEqual([1, ["JoinerNodeClass"]]);
});

test("a pool moves over and back one node at a time, and its services stay up", async () => {
  const sim = sideBySide([
    poolOf("karpenter", "batch"),
    deployment("web", 3, on("batch")),
    deployment("one", 1, on("batch")),
  ]);
  await sim.advance(3 * MINUTE);
  // Karpenter launches for the pods of any Node that is being deleted. Its stand-in does so only for its own.
  const served = new Set();
  const launchForDeleted = () => {
    for (const { metadata } of sim.nodes())
      if (
        metadata.deletionTimestamp &&
        "joiner.sh/joinernodeclass" in metadata.labels &&
        !served.has(metadata.name)
      ) {
        served.add(metadata.name);
        const {
          spec,
          metadata: { annotations },
        } = sim.find("nodepools", "batch");
        const labels = { [POOL]: "batch", "karpenter.k8s.aws/ec2nodeclass": "default" };
        sim.create({
          apiVersion: "karpenter.sh/v1",
          kind: "NodeClaim",
          metadata: { name: `for-${metadata.name}`, labels, annotations },
          spec: spec.template.spec,
        });
      }
  };
  const isGoing = (node) => node.metadata.deletionTimestamp ?? isClosed(node);

  for (const owner of ["joiner", "karpenter"]) {
    sim.give("batch", owner);
    const isDone = () => sim.kindsIn("batch").every((kind) => kind === REFS[owner].kind);
    await sim.until(
      `the pool is ${owner}'s`,
      () => {
        launchForDeleted();
        expect(sim.nodes().filter(isGoing).length).toBeLessThanOrEqual(1);
        expect([sim.ready("web").length >= 2, sim.ready("one").length >= 1]).toEqual([true, true]);
        return isDone();
      },
      30 * MINUTE,
    );
    await sim.advance(5 * MINUTE);
    expect([sim.ready().length, sim.claims().length]).toEqual([4, 4]);
  }
  expect(sim.foreignWrites.filter((write) => write.startsWith("karpenter"))).toEqual([]);
});

test("a protected pod keeps Karpenter's node, and giving the pool back opens the one that was closed", async () => {
  const sim = sideBySide([
    poolOf("karpenter", "batch"),
    deployment("kept", 1, on("batch", { annotations: PROTECTED })),
    deployment("web", 1, on("batch")),
  ]);
  await sim.advance(3 * MINUTE);
  const closed = () =>
    sim
      .nodes()
      .filter(isClosed)
      .map(({ metadata }) => metadata.name);
  sim.give("batch", "joiner");
  await sim.advance(20 * SECOND);
  expect(closed()).toEqual([sim.pods("web")[0].spec.nodeName]);
  sim.give("batch", "karpenter");
  await sim.advance(20 * SECOND);
  expect([closed(), sim.evictions]).toEqual([[], []]);
});
