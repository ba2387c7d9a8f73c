import { expect, test } from "vitest";
import { dice } from "../../../test/support/dice.ts";
import { deployment, instanceType, pod, pool } from "../../../test/support/objects.ts";
import { planFor } from "../../../test/support/planning.ts";

test("the bound counts the room that large pods cannot use", () => {
  const plan = planFor([pool(), deployment("big", 30, { cpu: "5" })], {
    types: [instanceType("L", 8, 0.4)],
  });
  expect(plan.costPerHour).toBeCloseTo(12);
  expect(plan.lowerBoundPerHour).toBeCloseTo(12, 1);
});

test("the bound pays for whole nodes", () => {
  const plan = planFor([pool(), deployment("small", 36, { cpu: "500m" })], {
    types: [instanceType("L", 8, 0.4), instanceType("M", 4, 0.25)],
  });
  expect(plan.lowerBoundPerHour).toBeCloseTo(0.4 + 0.4 + 0.25);
});

test("a type that costs nothing and holds only some of the pods leaves the bound true", () => {
  const workloads = [deployment("small", 30, { cpu: "500m" }), deployment("big", 3, { cpu: "5" })];
  const plan = planFor([pool(), ...workloads], {
    types: [instanceType("L", 8, 0.4), instanceType("free", 1, 0)],
  });
  expect(plan.lowerBoundPerHour).toBeGreaterThan(0.7);
  expect(plan.lowerBoundPerHour).toBeLessThanOrEqual(1.2 + 1e-9);
});

/** Tries every way to fill the next node. */
function leastCost(sizes, machines) {
  const known = new Map([[sizes.map(() => 0).join(), 0]]);
  const fills = (left, at, cpu, gib) => {
    if (cpu < 0 || gib < 0) return [];
    if (at === left.length) return [[]];
    return Array.from({ length: left[at] + 1 }, (_, taken) =>
      fills(left, at + 1, cpu - taken * sizes[at].cpu, gib - taken * sizes[at].gib).map((rest) => [
        left[at] - taken,
        ...rest,
      ]),
    ).flat();
  };
  const costOf = (left) => {
    if (!known.has(left.join())) {
      known.set(left.join(), Infinity);
      const costs = machines.flatMap(({ cpu, gib, price }) =>
        fills(left, 0, cpu, gib).map((rest) => price + costOf(rest)),
      );
      known.set(left.join(), Math.min(...costs));
    }
    return known.get(left.join());
  };
  return costOf(sizes.map(({ count }) => count));
}

test.each([
  { pods: "large", cpus: [2, 7], gibs: [2, 22], counts: [3, 5] },
  { pods: "small", cpus: [1, 1], gibs: [1, 4], counts: [4, 3] },
])("for $pods pods the bound is never above the cheapest packing, and mostly near it", (range) => {
  const ratios = Array.from({ length: 60 }, (_, index) => {
    const { times, upTo } = dice(index + 1);
    const among = ([least, more]) => least + upTo(more);
    const sizes = times(3, () => ({
      cpu: among(range.cpus),
      gib: among(range.gibs),
      count: among(range.counts),
    }));
    const machines = times(3, (at) => {
      const [cpu, gib] = at === 0 ? [10, 24] : [4 + upTo(12), 8 + upTo(40)];
      return { cpu, gib, price: (4 * cpu + gib + upTo(20)) / 100 };
    });
    const workloads = sizes.map(({ cpu, gib, count }, at) =>
      deployment(`w${at}`, count, { cpu: `${cpu}`, memory: `${gib}Gi` }),
    );
    const types = machines.map(({ cpu, gib, price }, at) =>
      instanceType(`t${at}`, cpu, price, { memory: `${gib}Gi` }),
    );
    return (
      planFor([pool(), ...workloads], { types }).lowerBoundPerHour / leastCost(sizes, machines)
    );
  }).toSorted((a, b) => a - b);
  expect(ratios.at(-1)).toBeLessThanOrEqual(1 + 1e-9);
  expect(ratios[30]).toBeGreaterThan(0.97);
});

const different = Array.from({ length: 5200 }, (_, at) =>
  pod(`p${at}`, { cpu: `${100 + (at % 900)}m`, memory: `${200 + Math.floor(at / 900)}Mi` }),
);

test("thousands of different pods are each packed once, and tightly", () => {
  const plan = planFor([pool(), ...different]);
  expect(new Set(plan.nodes.flatMap(({ pods }) => pods)).size).toBe(different.length);
  expect(plan.nodes.filter(({ requests, allocatable }) => requests.cpu > allocatable.cpu)).toEqual(
    [],
  );
  expect(plan.costPerHour / plan.lowerBoundPerHour).toBeLessThan(1.02);
});

test("they stay within their pool's limit, and use it up", () => {
  const { nodes, unschedulable } = planFor([
    pool("general", { limits: { cpu: "2000" } }),
    ...different,
  ]);
  expect(nodes.reduce((sum, { allocatable }) => sum + allocatable.cpu, 0)).toBe(2_000_000);
  expect([...nodes, ...unschedulable].flatMap(({ pods }) => pods)).toHaveLength(different.length);
});
