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

test("for large pods the bound is never above the cheapest packing, and mostly near it", () => {
  const ratios = Array.from({ length: 60 }, (_, index) => {
    const { times, upTo } = dice(index + 1);
    const sizes = times(3, () => ({ cpu: 2 + upTo(7), gib: 2 + upTo(22), count: 3 + upTo(5) }));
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
