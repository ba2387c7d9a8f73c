// The controller's own account of what it decided, and of what the fleet could cost.
import { expect, onTestFinished, test } from "vitest";
import { inlinePlanner } from "../../src/controllers/planning/planner-thread.ts";
import { withSample } from "../../src/insight/cost-history.ts";
import { LiveFindings } from "../../src/insight/live.ts";
import { viewOf } from "../../src/insight/view.ts";
import { Chance } from "../../src/simulation/chance.ts";
import { budgeted, deployment, pool } from "../support/objects.ts";
import { DAY, MINUTE, pause, SECOND, simulate } from "../support/simulating.ts";

function watched(objects, options?) {
  const sim = simulate(objects, options);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  let live;
  sim.simulation.start(
    (context) =>
      void (live = new LiveFindings(context, sim.simulation.setup.catalog, inlinePlanner)).run(
        stop.signal,
      ),
  );
  return { ...sim, findings: () => live.current() };
}

test.for([1, 2, 3, 4, 5, 6])(
  "the drawn bound never exceeds the cost at its moment, with seed %i",
  async (seed) => {
    const chance = new Chance(seed);
    const upTo = (most) => Math.floor(chance.roll() * (most + 1));
    const names = ["a", "b", "c"];
    const sim = watched(
      [
        pool("general", budgeted("100%")),
        ...names.map((name) => deployment(name, 5, { cpu: `${300 + upTo(3000)}m` })),
      ],
      { seed },
    );
    const costs = new Map();
    const note = () =>
      void costs.set(sim.clock.nowMs(), Math.max(costs.get(sim.clock.nowMs()) ?? 0, sim.cost()));
    for (let step = 0; step < 12; step++) {
      for (const name of names) sim.scale(name, step % 3 === 2 ? upTo(1) : upTo(14));
      await sim.advance((10 + upTo(90)) * SECOND, note);
    }
    const drawn = sim.findings().history.filter(({ lowerBoundPerHour }) => lowerBoundPerHour > 0);
    expect(drawn.length).toBeGreaterThan(20);
    expect(
      drawn.filter(
        (each) => each.lowerBoundPerHour > Math.min(each.costPerHour, costs.get(each.atMs)) + 1e-9,
      ),
    ).toEqual([]);
  },
);

test("the gap is not given while nodes start, and holds still at rest", async () => {
  const sim = watched([pool(), deployment("web", 1)]);
  const totals = async () => (await viewOf(sim.findings(), "")).totals;
  await sim.advance(MINUTE);
  const { gap } = await totals();
  expect(gap).toBeGreaterThanOrEqual(0);
  await sim.advance(MINUTE);
  expect((await totals()).gap).toBe(gap);
  sim.scale("web", 12);
  await sim.advance(4 * SECOND);
  expect(await totals()).toMatchObject({ gapState: "changing", gap: undefined });
});

test("a launch is under way until its node has started, and one that is refused has failed and cost nothing", async () => {
  const sim = watched([pool(), deployment("web", 1)]);
  await sim.advance(3 * SECOND);
  expect(sim.findings().decisions).toMatchObject([{ outcome: "underWay" }]);
  await sim.advance(MINUTE);
  expect(sim.findings().decisions).toMatchObject([{ outcome: "done", reachedPerHour: -0.1 }]);
  sim.inject({ fault: "SoldOut" });
  sim.scale("web", 3);
  await sim.advance(20 * SECOND);
  const [last] = sim.findings().decisions;
  expect(last).toMatchObject({ reason: "Provisioned", outcome: "failed", reachedPerHour: 0 });
  expect(last.detail).toContain("did not start: insufficient capacity");
});

test("drift says what drifted, and a move that is called off is not also done", async () => {
  const sim = watched([pool("general", budgeted("100%")), deployment("web", 2)], {
    bootTimeMs: [30_000, 30_000],
  });
  await sim.advance(2 * MINUTE);
  sim.patch("nodepools", "general", {
    spec: { template: { metadata: { labels: { edition: "2" } } } },
  });
  await sim.advance(10 * SECOND);
  expect(sim.findings().decisions[0].detail).toContain("its NodePool's template has changed");
  pause(sim, "true");
  await sim.advance(2 * MINUTE);
  expect(sim.findings().decisions.map(({ reason, outcome }) => `${reason} ${outcome}`)).toEqual([
    "Drifted calledOff",
    "Provisioned done",
  ]);
});

test("the history keeps a day in 720 samples", () => {
  let history = [];
  for (let atMs = 0; atMs < 2 * DAY; atMs += 30 * SECOND)
    history = withSample(history, { atMs, costPerHour: 1 });
  expect(history.length).toBeLessThanOrEqual(720);
  expect(history.at(-1).atMs - history[0].atMs).toBeGreaterThan(DAY - 10 * MINUTE);
  expect(Math.max(...history.slice(1).map(({ atMs }, at) => atMs - history[at].atMs))).toBeLessThan(
    10 * MINUTE,
  );
});
