import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { ConfigMaps } from "../../src/api/kinds.ts";
import { startCluster, until, type TestCluster } from "../support/cluster.ts";
import { CHART, helm } from "../support/helm.ts";
import { budgeted, deployment, nodeClass, oneOf, pool, SIZES, TYPE } from "../support/objects.ts";
import { systemProgram } from "../support/programs.ts";

const promtool = systemProgram("promtool");
const ALERTS = join(CHART, "files/alerts.yaml");
let cluster: TestCluster;
let joiner;

beforeAll(async () => {
  cluster = await startCluster(SIZES);
  await cluster.apply(
    nodeClass(),
    pool("general", { requirements: [oneOf(TYPE, "S", "L")], ...budgeted("100%") }),
  );
});
afterAll(() => cluster?.stop());

const rendered = async (values) =>
  parseAllDocuments(await helm(cluster, ["template", "joiner", CHART], values)).map((each) =>
    each.toJS(),
  );
const podOf = async (values) =>
  (await rendered(values)).find(({ kind }) => kind === "Deployment").spec.template.spec;
const variablesOf = async (values) =>
  Object.fromEntries(
    (await podOf(values)).containers[0].env.map(({ name, value }) => [name, value]),
  );
const NAMED = { settings: { clusterName: "shop" } };

test("helm lint passes with everything on, and the chart's CRDs are current", async () => {
  const on = { enabled: true };
  const values = {
    settings: { clusterName: "shop", serveAlphaApi: true },
    serviceMonitor: on,
    prometheusRule: on,
    grafanaDashboard: on,
  };
  expect(await helm(cluster, ["lint", "--strict", CHART], values)).toContain("0 chart(s) failed");
  expect(readFileSync(join(CHART, "crds/crds.yaml"), "utf8"), "npm run generate").toBe(
    await cluster.joiner("crds"),
  );
  expect(readFileSync(join(CHART, "files/alpha-crds.yaml"), "utf8"), "npm run generate").toBe(
    await cluster.joiner("crds", "--alpha"),
  );
});

test("Karpenter's values of each age become variables, and each is one that Joiner reads", async () => {
  const settings = {
    clusterName: "new",
    clusterCABundle: "Y2E=",
    reservedENIs: "1",
    isolatedVPC: true,
    vmMemoryOverheadPercent: 0.05,
    batchMaxDuration: "7s",
  };
  const env = await variablesOf({
    settings: { ...settings, featureGates: { spotToSpotConsolidation: true } },
  });
  const help = execFileSync(process.execPath, ["bin/joiner.js", "run", "--help"], {
    env,
    encoding: "utf8",
  }).replaceAll(/\s+/g, " ");
  for (const value of ["new", "Y2E=", "1", "true", "0.05", "7s", "SpotToSpotConsolidation=true"])
    expect(help).toMatch(new RegExp(`default: ${value}[,)]`));

  const older = {
    CLUSTER_NAME: "old",
    CLUSTER_ENDPOINT: "https://old",
    DEFAULT_INSTANCE_PROFILE: "nodes",
  };
  const given = { clusterName: "old", clusterEndpoint: "https://old" };
  expect(await variablesOf({ ...given, aws: { defaultInstanceProfile: "nodes" } })).toMatchObject(
    older,
  );
  expect(
    await variablesOf({
      settings: { aws: { ...given, defaultInstanceProfile: "nodes", interruptionQueueName: "q" } },
    }),
  ).toMatchObject({ ...older, INTERRUPTION_QUEUE: "q" });
});

test("a misspelt or missing setting is refused", async () => {
  await expect(rendered({ settings: { clustername: "shop" } })).rejects.toThrow("clustername");
  await expect(rendered({})).rejects.toThrow("Set settings.clusterName");
});

test("the user's own affinity cannot put it on its own nodes, and a shadow's role only reads", async () => {
  const nodeSelectorTerms = [{ matchExpressions: [oneOf("team", "ops")] }];
  const { affinity } = await podOf({
    ...NAMED,
    affinity: {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    },
  });
  expect(
    affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms,
  ).toEqual([
    {
      matchExpressions: [
        oneOf("team", "ops"),
        { key: "karpenter.sh/nodepool", operator: "DoesNotExist" },
      ],
    },
  ]);
  const verbs = (await rendered({ shadow: true, shadowManifests: "a: b" })).flatMap(
    ({ rules = [] }) => rules.flatMap((rule) => rule.verbs),
  );
  expect(new Set(verbs)).toEqual(new Set(["get", "list", "watch"]));
});

test("a shadow reports what it would launch, and launches nothing", async () => {
  await cluster.apply(deployment("web", 8));
  const shadow = await cluster.startJoiner("--shadow=true");
  const report = await until("all pods are planned", async () => {
    const found = await (await shadow.fetch("/shadow")).json();
    return found.nodes.flatMap(({ pods }) => pods).length === 8 && found;
  });
  expect(report.costPerHour).toBe(0.4);
  expect(shadow.logged("would launch nodes").at(-1).pods).toBe(8);
  expect([
    await shadow.kill("SIGTERM"),
    await cluster.claims(),
    shadow.logs.filter(({ level }) => level === "ERROR"),
  ]).toEqual([0, [], []]);
});

test("beside the controller a shadow sees what could go, savings promises it, and the controller reaches it", async () => {
  joiner = await cluster.startJoiner();
  await cluster.running("web", 8);
  const pause = (value) =>
    cluster.runKubectl(`annotate namespace kube-system joiner.sh/pause-disruption${value}`);
  const savings = async () =>
    JSON.parse(
      await cluster.joiner(
        "savings",
        "-o",
        "json",
        "--catalog",
        join(cluster.folder, "catalog.json"),
      ),
    );
  await pause("=true");
  await cluster.scale("web", 1);
  await until("the pause is the blocker", async () =>
    (await savings()).blockers.some(({ code }) => code === "Paused"),
  );
  await joiner.kill("SIGTERM");
  await pause("-");

  const shadow = await cluster.startJoiner("--shadow=true");
  await until("it would save", async () =>
    /^joiner_shadow_saving_dollars_per_hour 0\.3/m.test(await shadow.metrics()),
  );
  expect(shadow.logged("would remove nodes")).not.toEqual([]);
  expect(await savings()).toMatchObject({ costPerHour: 0.4, costWithJoinerPerHour: 0.1 });
  joiner = await cluster.startJoiner();
  await until(
    "it is reached",
    async () => (await cluster.claims()).length === 1 && (await savings()).costPerHour === 0.1,
  );
});

test("the log level follows config-logging", async () => {
  const metadata = { name: "config-logging", namespace: "kube-system" };
  await cluster.client.create(ConfigMaps, { metadata, data: { "loglevel.controller": "debug" } });
  await until("it changes", () => joiner.logged("changed the log level").length === 1);
  await cluster.client.patch(ConfigMaps, metadata, { data: { "loglevel.controller": "loud" } });
  await until("it objects", () =>
    joiner.logs.some((line) => line["loglevel.controller"] === "loud"),
  );
  await cluster.client.delete(ConfigMaps, await cluster.client.get(ConfigMaps, metadata));
  await until("it changes back", () => joiner.logged("changed the log level").length === 2);
  expect(joiner.logged("changed the log level").map((line) => line["loglevel.controller"])).toEqual(
    ["debug", "info"],
  );
});

test.skipIf(promtool.isSkipped)(
  "promtool accepts the metrics, rules and dashboard, which name only metrics that exist",
  async () => {
    const metrics = await until("the bound is known, and the moved pod runs", async () => {
      const text = await joiner.metrics();
      const runs = /^karpenter_pods_state\{name="web-.*phase="Running".*nodepool="general"/m;
      return text.includes("\njoiner_cost_gap_ratio ") && runs.test(text) && text;
    });
    const { status, stderr } = spawnSync(promtool.path, ["check", "metrics"], {
      input: metrics,
      encoding: "utf8",
    });
    // Karpenter's own names end in _count without being histograms, which promtool frowns on.
    const remarks = stderr
      .split("\n")
      .filter(
        (line) =>
          line &&
          !/^(karpenter_cluster_state_node|operator_\w+_condition)_count non-histogram/.test(line),
      );
    expect([status, remarks]).toEqual([3, []]);

    const { panels } = JSON.parse(
      readFileSync(join(CHART, "files/grafana-dashboard.json"), "utf8"),
    );
    const rules = panels
      .flatMap(({ targets }) => targets)
      .map(({ expr }, index) => ({ record: `panel${index}`, expr }));
    writeFileSync(
      join(cluster.folder, "panels.json"),
      JSON.stringify({ groups: [{ name: "panels", rules }] }),
    );
    expect(
      execFileSync(promtool.path, ["check", "rules", ALERTS, join(cluster.folder, "panels.json")], {
        encoding: "utf8",
      }),
    ).toContain("SUCCESS");
    const used = [...rules, ...parse(readFileSync(ALERTS, "utf8")).groups[0].rules].flatMap(
      ({ expr }) => expr.match(/\b(karpenter|joiner|operator)_(?!shadow)\w+/g),
    );
    expect(
      used.filter((name) => !metrics.includes(`# TYPE ${name.replace(/_bucket$/, "")} `)),
    ).toEqual([]);
    expect(metrics).toMatch(
      /^karpenter_nodes_total_pod_requests\{.*instance_type="S".*resource_type="cpu"\} 1$/m,
    );
    expect(metrics).toMatch(
      /^joiner_nodepools_cost_dollars_per_hour\{nodepool="general",capacity_type="on-demand"\} 0.1$/m,
    );
  },
);

test("its own pods get no node from it, and uninstalling removes no CRD and no node", async () => {
  await helm(cluster, ["upgrade", "joiner", CHART], { settings: { provider: "simulated" } });
  await until("both are found unplaceable", async () =>
    /^joiner_pods_unplaceable 2$/m.test(await joiner.metrics()),
  );
  const present = async () => [
    await cluster.runKubectl("get crds,nodes,nodeclaims,nodepools -o name"),
  ];
  const before = await present();
  await joiner.kill("SIGTERM");
  await helm(cluster, ["uninstall", "joiner", "--namespace=kube-system"]);
  expect([await present(), (await cluster.claims()).length]).toEqual([before, 1]);
});

test("on a cluster with none, it installs the CRDs", async () => {
  await cluster.runKubectl("delete crd warmpools.joiner.sh");
  await helm(cluster, ["install", "joiner", CHART], {
    settings: { clusterName: "shop", serveAlphaApi: true },
  });
  await helm(cluster, ["uninstall", "joiner", "--namespace=kube-system"]);
  expect(await cluster.runKubectl("get crds -o name")).toMatch(
    /provisioners\.karpenter\.sh[^]*warmpools\.joiner\.sh/,
  );
});
