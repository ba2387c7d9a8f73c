import { expect, test } from "vitest";
import { apartFrom, budgeted, deployment, HOST, POOL, pool } from "../support/objects.ts";
import { HOUR, MINUTE, simulate } from "../support/simulating.ts";

const alone = (name, replicas, more = {}) =>
  deployment(name, replicas, { ...apartFrom(HOST, name), ...more });
const names = (sim) => sim.claims().map(({ metadata }) => metadata.name);
const release = (sim, until) =>
  sim.patch("namespaces", "kube-system", {
    metadata: { annotations: { "joiner.sh/release-brake-until": until } },
  });

async function started(objects, options?) {
  const sim = simulate(objects, options);
  await sim.advance(2 * MINUTE);
  const first = names(sim);
  return { sim, survivors: () => names(sim).filter((name) => first.includes(name)).length };
}

test.each([
  ["half of the fleet", undefined, 8],
  ["all of it once the brake is released", "2100-01-01T00:00:00Z", 16],
  ["half of it again once a release has run out", "2020-01-01T00:00:00Z", 8],
])("with no budget to stop it, drift takes %s at once", async (_, until, most) => {
  const { sim, survivors } = await started([pool("general", budgeted("100%")), alone("web", 16)]);
  if (until) release(sim, until);
  sim.inject({ fault: "NeverJoins" });
  sim.patch("nodepools", "general", {
    spec: { template: { metadata: { labels: { version: "2" } } } },
  });
  await sim.advance(MINUTE);
  expect(
    sim
      .nodes()
      .filter(({ spec }) => spec.taints?.some(({ key }) => key === "karpenter.sh/disrupted")),
  ).toHaveLength(most);
  expect(sim.events("BrakeEngaged").length > 0).toBe(most < 16);

  sim.inject();
  await sim.advance(3 * HOUR);
  expect([survivors(), sim.ready().length]).toEqual([0, 16]);
});

test("repair stops when every pool is within its share and most of the fleet is ill", async () => {
  const tenants = Array.from({ length: 8 }, (_, index) => `team${index}`).flatMap((name) => [
    pool(name),
    deployment(name, 1, { nodeSelector: { [POOL]: name } }),
  ]);
  const { sim, survivors } = await started(tenants, { nodeRepair: true });
  const illness = {
    type: "KernelReady",
    status: "False",
    lastTransitionTime: new Date(sim.clock.nowMs()).toISOString(),
  };
  for (const { metadata, status } of sim.nodes())
    sim.patch("nodes", metadata.name, { status: { conditions: [...status.conditions, illness] } });
  await sim.advance(HOUR);
  expect(survivors()).toBe(8);
  expect(sim.events("BrakeEngaged")[0].message).toContain(
    "Node repair would remove 8 of 8 machines",
  );

  release(sim, "2100-01-01T00:00:00Z");
  await sim.advance(10 * MINUTE);
  expect([survivors(), sim.ready().length]).toEqual([0, 8]);
});

test.each([
  [3, 7],
  [10, 10],
])("when %i of 10 instances seem to be gone, %i claims are kept", async (lost, kept) => {
  const { sim, survivors } = await started([pool("general", budgeted("0")), alone("web", 10)], {
    garbageCollectionIntervalMs: MINUTE,
  });
  sim.inject({ fault: "SoldOut" });
  for (const { metadata } of sim.nodes().slice(0, lost))
    sim.remove("configmaps", `kube-system/${metadata.name}`);
  await sim.advance(5 * MINUTE);
  expect([survivors(), sim.events("BrakeEngaged").length > 0]).toEqual([kept, kept === 10]);
});
