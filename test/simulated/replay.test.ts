// What real clusters hold, played from manifests.
import { expect, test } from "vitest";
import { catalogFileSchema, toCatalog } from "../../src/cloud/ec2/catalog-file.ts";
import { Manifests } from "../../src/manifests/manifests.ts";
import { initialStateOf } from "../../src/simulation/replay/initial-state.ts";
import { replay } from "../../src/simulation/replay/replay.ts";
import { readTimeline } from "../../src/simulation/replay/timeline.ts";
import { SIMULATED_SETTINGS } from "../../src/simulation/settings.ts";
import {
  claimSpec,
  deployment,
  instanceType,
  job,
  pool,
  SIZES,
  spreadBy,
  statefulSet,
  storageClass,
  ZONE,
} from "../support/objects.ts";
import { folderWith, silentLog } from "../support/scratch.ts";
import { HOUR, MINUTE } from "../support/simulating.ts";

const DURATION = "joiner.sh/simulated-duration";

async function play(objects, given, { types = SIZES, csv = "" } = {}) {
  const folder = folderWith({
    "day.json": JSON.stringify({ ...given, csv: csv ? "day.csv" : undefined }),
    "day.csv": csv,
  });
  const { timeline } = await readTimeline(`${folder}/day.json`, {});
  const initial = initialStateOf(
    new Manifests([{ name: "in.json", text: JSON.stringify([pool(), ...objects]) }]),
  );
  const catalog = toCatalog(catalogFileSchema.parse({ instanceTypes: types }));
  const setup = {
    seed: 1,
    catalog,
    settings: SIMULATED_SETTINGS,
    bootTimeMs: [30_000, 30_000],
    log: silentLog,
  };
  const outcome = await replay(initial, timeline, setup, () => undefined);
  const { nodes, workloads } = outcome.history;
  const podsOf = (name) =>
    workloads
      .filter((each) => each.name.startsWith(name))
      .flatMap(({ pods }) => pods)
      .map((pod) => ({
        ...pod,
        from: Math.round((pod.fromMs - timeline.startMs) / MINUTE),
        ran: Math.round((pod.untilMs - pod.boundAtMs) / MINUTE),
        zone: nodes.find((node) => node.name === pod.node)?.zone,
      }));
  return { ...outcome, podsOf, warnings: initial.warnings };
}

function withDisks(object) {
  object.spec.volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claimSpec() }];
  return object;
}

test.each([[[storageClass("disks")]], [[]]])(
  "a StatefulSet's pod waits for its volume's zone while that is sold out: %#",
  async (classes) => {
    const spot = instanceType("S", 2, 0.1);
    for (const offering of spot.offerings) offering.capacityType = "spot";
    const db = withDisks(
      statefulSet("db", 3, {
        cpu: "2",
        ...spreadBy(ZONE, "db", { whenUnsatisfiable: "ScheduleAnyway" }),
      }),
    );
    const timeline = {
      duration: "2h",
      spotInterruptions: [{ at: "10m", nodes: 3 }],
      soldOut: [{ zone: "a", at: "5m", duration: "1h" }],
    };
    const { podsOf, warnings, waitSeconds } = await play([...classes, db], timeline, {
      types: [spot],
    });
    const zonesOf = (pods) => pods.map(({ zone }) => zone).toSorted();
    expect(zonesOf(podsOf("db").filter(({ from }) => from < 0))).toEqual(["a", "b", "c"]);
    expect(zonesOf(podsOf("db").filter(({ from }) => from > 0))).toEqual(["a", "b", "c"]);
    expect(waitSeconds.max).toBeGreaterThan(50 * 60);
    expect(warnings).toEqual([]);
  },
);

test("a StatefulSet grows and rolls one pod at a time, and can go to zero and back", async () => {
  const csv = "time,db\n0m,1\n10m,3\n60m,0\n70m,1";
  const timeline = {
    duration: "90m",
    podStartup: "5m",
    rollouts: [{ workload: "db", at: "30m", requests: { cpu: "200m" } }],
  };
  const { podsOf } = await play([statefulSet("db", 1, { cpu: "100m" })], timeline, { csv });
  expect(
    podsOf("db")
      .slice(1)
      .map(({ from, requests }) => [from, requests.cpu]),
  ).toEqual([
    [10, 100],
    [15, 100],
    [30, 200],
    [35, 200],
    [40, 200],
    [expect.closeTo(70, -1), 200],
  ]);
});

test("a PDB of a StatefulSet keeps its node", async () => {
  const budget = {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "db" },
    spec: { maxUnavailable: 0, selector: { matchLabels: { app: "db" } } },
  };
  const objects = [statefulSet("db", 2, { cpu: "500m" }), deployment("web", 1, { cpu: "14" })];
  const run = (more) =>
    play([...objects, ...more], { duration: "3h" }, { csv: "time,web\n0m,1\n10m,0" });
  expect((await run([])).evictions).toBeGreaterThan(0);
  expect((await run([budget])).evictions).toBe(0);
});

test.each([
  ["Allow", [0, 30, 60, 90]],
  ["Forbid", [0, 60]],
])("a CronJob with the policy %s fires on its schedule", async (concurrencyPolicy, starts) => {
  const { spec } = job("report", 1, { annotations: { [DURATION]: "40m" } });
  const cronJob = {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name: "report" },
    spec: {
      schedule: "*/30 1-2 * * *",
      timeZone: "Europe/Berlin",
      concurrencyPolicy,
      jobTemplate: { spec },
    },
  };
  const { podsOf, warnings } = await play([cronJob], { duration: "3h" });
  expect(podsOf("report").map(({ from, ran }) => [from, ran])).toEqual(
    starts.map((from) => [from, 40]),
  );
  expect(warnings).toEqual([]);
});

test("a Job's manifest runs to its completions, and an assumed run time is named", async () => {
  const etl = job("etl", 2);
  etl.spec.completions = 4;
  const { podsOf, warnings, finalCostPerHour } = await play([etl], { duration: "1h" });
  expect(podsOf("etl").map(({ ran }) => ran)).toEqual([10, 10, 10, 10]);
  expect([warnings, finalCostPerHour]).toEqual([
    [expect.stringMatching(/Job default\/etl .* 10 minutes/)],
    0,
  ]);
});

test("a timeline's job can be protected by an annotation, and one that is nearly done is left alone", async () => {
  const run = (bigFor, annotations?) =>
    play([], {
      duration: "7h",
      jobs: [
        { name: "train", duration: "6h", requests: { cpu: 2 }, annotations },
        { name: "etl", duration: bigFor, requests: { cpu: 13 } },
      ],
    });
  expect((await run("20m")).evictions).toBe(1);
  expect((await run("20m", { "karpenter.sh/do-not-disrupt": "true" })).evictions).toBe(0);
  const late = await run("5h50m");
  expect([late.evictions, late.podsOf("train")[0].ran]).toEqual([0, (6 * HOUR) / MINUTE]);
});
