// A provider is its own folder, here support/acme, and an entry in the list of class kinds.
import { expect, test, vi } from "vitest";
import { customResourceDefinitions } from "../../src/api/crds.ts";
import { CLASS_KINDS } from "../../src/cloud/class-kinds.ts";
import { Link } from "../../src/simulation/link.ts";
import { Replica } from "../../src/simulation/replica.ts";
import { AcmeNodeClasses, RACK } from "../support/acme/class-kind.ts";
import { acmeProvider } from "../support/acme/provider.ts";
import { conditionOf } from "../support/cluster.ts";
import { deployment, pool } from "../support/objects.ts";
import { planFor } from "../support/planning.ts";
import { MINUTE, simulate } from "../support/simulating.ts";

vi.mock("../../src/cloud/class-kinds.ts", async (original) => ({
  CLASS_KINDS: [
    ...(await original()).CLASS_KINDS,
    (await import("../support/acme/class-kind.ts")).AcmeNodeClasses,
  ],
}));

const acmeClass = {
  apiVersion: "acme.example/v1",
  kind: "AcmeNodeClass",
  metadata: { name: "racks" },
  spec: { image: "one", racks: { north: 2, south: 1 } },
};
const acmePool = pool();
acmePool.spec.template.spec.nodeClassRef = {
  group: "acme.example",
  kind: "AcmeNodeClass",
  name: "racks",
};
const web = deployment("web", 2, { cpu: "3" });

test("its class gets a CRD", () => {
  const names = customResourceDefinitions(CLASS_KINDS).map(({ metadata }) => metadata.name);
  expect(names).toContain("acmenodeclasses.acme.example");
});

test("files are planned with its catalog, and each node is pinned to its rack", () => {
  const labels = { [RACK]: "south", "acme.example/acmenodeclass": "racks" };
  const node = { instanceType: "box", pricePerHour: 1, labels };
  expect(planFor([acmeClass, acmePool, web]).nodes).toMatchObject([node, node]);
  expect(planFor([acmePool, web]).unschedulable[0].reasons).toMatchObject([
    { code: "PoolUnusable", cause: "AcmeNodeClass racks is not in the input" },
  ]);
});

test("the controllers launch, replace and remove its nodes", async () => {
  const sim = simulate([acmeClass, acmePool, web]);
  const { simulation, clock } = sim;
  simulation.kill();
  const cloud = acmeProvider(simulation);
  const replica = new Replica(simulation.setup, simulation.world, {
    transport: new Link(simulation.world.server, () => clock.sleep(1)),
    clock,
    served: [AcmeNodeClasses],
    seeing: () => cloud,
  });
  const fleet = async () =>
    (await cloud.list()).map(({ imageId, labels }) => `${imageId} ${labels[RACK]}`);
  const edit = async (spec) => {
    sim.patch("acmenodeclasses", "racks", { spec });
    await sim.advance(30 * MINUTE);
  };

  await sim.until("the pods run", () => sim.ready("web").length === 2);
  expect(await fleet()).toEqual(["one south", "one south"]);
  expect(conditionOf(sim.find("acmenodeclasses", "racks"), "Ready").status).toBe("True");
  expect(sim.find("acmenodeclasses", "racks").metadata.finalizers).toEqual([
    "acme.example/termination",
  ]);

  await edit({ image: "two" });
  expect(await fleet()).toEqual(["two south", "two south"]);
  await edit({ racks: { south: null } });
  expect(await fleet()).toEqual(["two north", "two north"]);
  const drifts = sim.logged("nodeclaim has drifted").map(({ reason }) => reason);
  expect(new Set(drifts)).toEqual(new Set(["NodeClassDrift", "RackDrift"]));

  sim.scale("web", 0);
  await sim.advance(10 * MINUTE);
  expect([await fleet(), sim.nodes()]).toEqual([[], []]);
  expect(sim.logs.filter(({ error }) => error)).toEqual([]);
  replica.stop();
});
