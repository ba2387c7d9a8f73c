import { expect, test } from "vitest";
import { replicasOf, revisionsOf, runsOf } from "../src/backtest/demand.ts";
import { Scope } from "../src/backtest/scope.ts";
import { joiner } from "./support/command.ts";
import { deployment, nodeClass, oneOf, pool, TYPE } from "./support/objects.ts";
import { folderWith } from "./support/scratch.ts";
import {
  during,
  historyOf,
  HOUR,
  MINUTE,
  pastNode,
  pastPod,
  pastWorkload,
  RULES,
  START,
} from "./support/week.ts";

const ALL = during(0, 4 * HOUR);
const scopeOf = (history) => new Scope(history, new Set(["general"]), () => ({ price: 1 }));

test("through a gap the last known replicas hold, and those outside NodePools do not count", () => {
  const nodes = [pastNode("other", "m5.large", ALL, { nodePool: undefined })];
  const web = pastWorkload("Deployment", "web", [pastPod("other", ALL)], {
    replicas: [
      [START, 5],
      [START + HOUR, null],
      [START + 2 * HOUR, 8],
    ],
  });
  const history = historyOf(4 * HOUR, nodes, [web], { gaps: [during(HOUR, 2 * HOUR)] });
  expect(replicasOf(web, history, scopeOf(history))).toEqual([
    { atMs: START, replicas: 4 },
    { atMs: START + 2 * HOUR, replicas: 7 },
  ]);
});

test("a new ReplicaSet is a rollout, and a canary or a replaced pod is none", () => {
  const pods = (count, period, owner, cpu = 1) =>
    Array.from({ length: count }, () => pastPod("n", period, { owner, cpu }));
  const web = pastWorkload("Deployment", "web", [
    ...pods(3, during(0, HOUR), "old"),
    ...pods(3, during(HOUR, 3 * HOUR + MINUTE), "old"),
    ...pods(1, during(90 * MINUTE, 2 * HOUR), "canary"),
    ...pods(3, during(3 * HOUR, 4 * HOUR), "new", 2),
  ]);
  expect(revisionsOf(web, historyOf(4 * HOUR, [], [web]))).toMatchObject([
    { atMs: START, requests: { cpu: 1000 } },
    { atMs: START + 3 * HOUR, requests: { cpu: 2000 } },
  ]);
});

test("a Job's pod that was lost with its node and started again runs once", () => {
  const retry = pastPod("second", during(HOUR, 3 * HOUR), { owner: "train", hasSucceeded: true });
  const lost = pastPod("first", during(10 * MINUTE, HOUR), { owner: "train" });
  const job = pastWorkload("Job", "train", [lost, retry]);
  const nodes = [
    pastNode("first", "m5.large", during(0, HOUR + MINUTE)),
    pastNode("second", "m5.large", ALL),
  ];
  const history = historyOf(4 * HOUR, nodes, [job]);
  expect(runsOf(job, history, scopeOf(history))).toMatchObject([{ pod: retry, atMs: lost.fromMs }]);
});

/** One node of `type` runs one pod of `cpu` for three hours, from the second hour on. */
function backtest(type, cpu, rules, ...args) {
  const period = during(HOUR, 4 * HOUR);
  const web = pastWorkload("Deployment", "web", [pastPod("n", period, { cpu })]);
  const history = historyOf(4 * HOUR, [pastNode("n", type, period)], [web]);
  const snapshot = { kind: "List", items: rules };
  const cwd = folderWith({ file: JSON.stringify({ joinerHistory: 1, ...history, snapshot }) });
  return joiner(["backtest", "--history", "file", ...args], { cwd }).stdout;
}
const onlyOf = (type) => [
  nodeClass(),
  pool("general", {
    requirements: [oneOf(TYPE, type), oneOf("karpenter.sh/capacity-type", "on-demand")],
  }),
  deployment("web", 1, { namespace: "shop" }),
];

test.for([
  ["Cheaper", /^Joiner would have saved \$/, "m5.4xlarge", 1, RULES],
  ["Dearer", /^Joiner would have (cost|been) .*(more|dearer)/, "m5.large", 1, onlyOf("m5.4xlarge")],
  ["NotComparable", /Pods that found no node:\n.*web/, "m5.4xlarge", 8, onlyOf("m5.large")],
])("the verdict %s is in the JSON and in words", ([verdict, words, ...story]) => {
  expect(JSON.parse(backtest(...story, "-o", "json"))).toMatchObject({ verdict });
  expect(backtest(...story)).toMatch(words);
});

test("a Savings Plan that both fleets fit under leaves nothing to save", () => {
  const plan = {
    apiVersion: "joiner.sh/v1alpha1",
    kind: "Commitment",
    metadata: { name: "plan" },
    spec: { savingsPlan: { type: "Compute", dollarsPerHour: 2, discountPercent: 27 } },
  };
  const result = JSON.parse(backtest("m5.4xlarge", 1, [...RULES, plan], "-o", "json"));
  expect(result).toMatchObject({ verdict: "Level", actual: { cost: 8 }, joiner: { cost: 8 } });
});

test("the bundled history is replayed with no server", () => {
  const { stdout } = joiner(["backtest", "--history", "examples/backtest/history.json"]);
  expect(stdout).toMatch(/^Joiner would have saved \$/);
});
