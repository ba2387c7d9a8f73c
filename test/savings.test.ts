import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { browser, openPage } from "./support/browser.ts";
import { joiner } from "./support/command.ts";
import {
  annotated,
  deployment,
  node,
  nodeClass,
  pod,
  podBudget,
  POOL,
  pool,
  PROTECTED,
  SIZES,
  TYPE,
} from "./support/objects.ts";
import { folderWith } from "./support/scratch.ts";

const ago = (seconds) => new Date(Date.now() - 1000 * seconds).toISOString().slice(0, 19) + "Z";
const LONG = 10 * 86_400;
const [SMALL, , LARGE] = SIZES;

/** Two large nodes with two small replicas each. The arguments are ages in seconds, or replace parts. */
function fleet({ nodeAge = LONG, podAge = LONG, general = pool(), ready = "True", ...more } = {}) {
  const conditions = (age, ...types) =>
    types.map((type) => ({ type, status: "True", lastTransitionTime: ago(age) }));
  const members = ["one", "two"].flatMap((name) => {
    const labels = {
      [POOL]: "general",
      [TYPE]: LARGE.name,
      "karpenter.sh/capacity-type": "on-demand",
    };
    const own = node(name, { cpu: "8", labels, taints: more.taints, providerID: name });
    const claim = {
      apiVersion: "karpenter.sh/v1",
      kind: "NodeClaim",
      metadata: { ...own.metadata, creationTimestamp: ago(nodeAge + 60) },
      spec: { ...general.spec.template.spec, expireAfter: "720h" },
      status: {
        nodeName: name,
        providerID: name,
        capacity: own.status.capacity,
        lastPodEventTime: ago(podAge),
        conditions: conditions(
          nodeAge,
          "Launched",
          "Registered",
          "Initialized",
          ...(more.marks ?? []),
        ),
      },
    };
    const pods = [0, 1].map((index) => {
      const status = {
        phase: "Running",
        startTime: ago(podAge),
        conditions: [{ type: "Ready", status: ready, lastTransitionTime: ago(podAge) }],
      };
      const each = pod(`web-${name}-${index}`, {
        cpu: "200m",
        nodeName: name,
        labels: { app: "web" },
        annotations: more.annotations,
        status,
      });
      Object.assign(each.metadata, {
        uid: each.metadata.name,
        creationTimestamp: ago(podAge),
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "web" }],
      });
      return each;
    });
    return [own, claim, ...pods];
  });
  return [nodeClass(), general, ...members, ...(more.others ?? [])];
}

function run(objects, ...args) {
  const cwd = folderWith({
    "in.json": JSON.stringify(objects),
    "catalog.json": JSON.stringify({ instanceTypes: SIZES }),
  });
  return {
    cwd,
    ...joiner(["savings", "-f", "in.json", "--catalog", "catalog.json", ...args], { cwd }),
  };
}
const savingsOf = (objects) => JSON.parse(run(objects, "-o", "json").stdout);
const disrupting = (disruption) =>
  pool("general", { disruption: { consolidateAfter: "0s", ...disruption } });
const priceOf = ({ offerings }) => offerings[0].price;

describe("the same fleet saves the same", () => {
  const minute = Math.floor(Date.now() / 60_000);
  const changes = Array.from({ length: 30 }, (_, at) => [minute - 30 + at, 40, 40, 0, 50]);
  const laterToday = `0 ${(new Date().getUTCHours() + 6) % 24} * * *`;
  test.for([
    ["at rest", {}],
    ["a second after a pod came", { podAge: 1, general: disrupting({ consolidateAfter: "1h" }) }],
    ["on nodes that have just started", { podAge: 1, nodeAge: 2 }],
    ["just before they expire", { nodeAge: 719 * 3600 }],
    ["while pods start", { podAge: 5, ready: "False" }],
    [
      "while pods are protected for a time",
      { podAge: 5, annotations: { "karpenter.sh/do-not-disrupt": "1h" } },
    ],
    [
      "during a freeze",
      {
        general: disrupting({ budgets: [{ nodes: "0", schedule: "@daily", duration: "23h59m" }] }),
      },
    ],
    [
      "outside its window",
      {
        general: annotated(pool(), {
          "joiner.sh/disruption-windows": JSON.stringify([
            { schedule: laterToday, duration: "1h" },
          ]),
        }),
      },
    ],
    [
      "while demand swings",
      {
        general: annotated(pool(), { "joiner.sh/demand": JSON.stringify({ version: 1, changes }) }),
      },
    ],
    [
      "while a PodDisruptionBudget is used up",
      {
        others: [
          {
            ...podBudget("web", { maxUnavailable: 1 }),
            status: {
              disruptionsAllowed: 0,
              currentHealthy: 3,
              desiredHealthy: 3,
              expectedPods: 4,
            },
          },
        ],
      },
    ],
    [
      "while its nodes are being removed",
      {
        marks: ["DisruptionReason"],
        taints: [{ key: "karpenter.sh/disrupted", effect: "NoSchedule" }],
      },
    ],
  ])("%s", ([, moment]) => {
    const savings = savingsOf(fleet(moment));
    expect(savings.costPerHour).toBeCloseTo(2 * priceOf(LARGE));
    expect(savings.costWithJoinerPerHour).toBeCloseTo(priceOf(SMALL));
  });
});

test.for([
  ["BudgetClosed", { general: disrupting({ budgets: [{ nodes: "0" }] }) }],
  [
    "BudgetClosed",
    { general: disrupting({ budgets: [{ nodes: "0", schedule: "@daily", duration: "24h" }] }) },
  ],
  ["ConsolidateAfter", { general: disrupting({ consolidateAfter: "Never" }) }],
  ["PodProtected", { annotations: PROTECTED }],
  ["PodDisruptionBudget", { others: [podBudget("web", { maxUnavailable: 0 })] }],
])("what no waiting would end still blocks: %s", ([code, moment]) => {
  expect(savingsOf(fleet(moment))).toMatchObject({ savingPerHour: 0, blockers: [{ code }] });
});

test.for([
  [
    "no Nodes, no NodePools, and no NodeClaims",
    [deployment("web", 1), pod("web-1", { nodeName: "one" })],
  ],
  ["no Pods", [...fleet().filter(({ kind }) => kind !== "Pod"), deployment("web", 4)]],
])("an input with %s is refused, and not priced", ([missing, objects]) => {
  const { status, stdout, stderr } = run(objects);
  expect([status, stdout]).toEqual([2, ""]);
  expect(stderr).toContain(`in.json: the input has ${String(missing)}, so`);
  expect(stderr).toContain("joiner snapshot");
});

test.skipIf(browser.isSkipped)(
  "the report has the terminal's verdict, and names stay text",
  async () => {
    const name = "<img src=x>";
    const objects = JSON.parse(JSON.stringify(fleet()).replaceAll('"two"', `"${name}"`));
    const { cwd, stdout } = run(objects, "--report", "out.html");
    const { page, shows, complaints } = await openPage();
    await page.goto(`file://${cwd}/out.html`);
    expect(stdout).toMatch(/^If demand stayed as it is, Joiner would save \$\d/);
    expect(await page.locator("h2").first().textContent()).toBe(stdout.split("\n")[0]);
    await shows(name);
    expect(readFileSync(`${cwd}/out.html`, "utf8")).not.toContain("<img");
    expect(complaints).toEqual([]);
  },
);
