// What the pages and reports say when Joiner does not know, has failed or has cut a list short.
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { inlinePlanner } from "../src/controllers/planning/planner-thread.ts";
import { findingsOf } from "../src/insight/assess.ts";
import { nodeView } from "../src/insight/node-view.ts";
import { Manifests } from "../src/manifests/manifests.ts";
import { catalogFileSchema, toCatalog } from "../src/cloud/ec2/catalog-file.ts";
import { DEFAULT_DISRUPTION_POLICY } from "../src/model/disruption/fleet.ts";
import { browser, figureOn, openPage } from "./support/browser.ts";
import { inBackground, joiner } from "./support/command.ts";
import {
  annotated,
  deployment,
  node,
  nodeClass,
  pod,
  POOL,
  pool,
  SIZES,
  TYPE,
} from "./support/objects.ts";
import { POLICY } from "./support/planning.ts";
import { folderWith } from "./support/scratch.ts";

const LONG_AGO = "2026-01-01T00:00:00Z";
const PAGES = [
  "overview",
  "fleet",
  "pending",
  "decisions",
  "budgets",
  "gpus",
  "warm",
  "cost",
  "node?name=n0",
];

/** An L with its claim, and one pod of a large Deployment. */
function member(name, cpu, memory = "100Ki") {
  const own = node(name, {
    cpu: "8",
    labels: { [POOL]: "general", [TYPE]: "L", "karpenter.sh/capacity-type": "on-demand" },
    providerID: name,
  });
  const conditions = ["Launched", "Registered", "Initialized"].map((type) => ({
    type,
    status: "True",
    lastTransitionTime: LONG_AGO,
  }));
  const claim = {
    apiVersion: "karpenter.sh/v1",
    kind: "NodeClaim",
    metadata: { ...own.metadata, creationTimestamp: LONG_AGO },
    spec: { ...pool().spec.template.spec, expireAfter: "Never" },
    status: { nodeName: name, providerID: name, capacity: own.status.capacity, conditions },
  };
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  const running = pod(`web-${name}`, { cpu, memory, nodeName: name, status });
  Object.assign(running.metadata, {
    creationTimestamp: LONG_AGO,
    ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "web", uid: "web" }],
  });
  return [own, claim, running];
}
const fleetOf = (count, cpu = "3m") =>
  Array.from({ length: count }, (_, at) => member(`n${at}`, cpu)).flat();

function inputOf(objects) {
  const cwd = folderWith({
    "in.json": JSON.stringify([nodeClass(), ...objects]),
    "catalog.json": JSON.stringify({ instanceTypes: SIZES }),
  });
  return { cwd, flags: ["-f", `${cwd}/in.json`, "--catalog", `${cwd}/catalog.json`] };
}

async function opened(objects, route, env?) {
  const shown = inBackground(["dashboard", "--dashboard-port=0", ...inputOf(objects).flags], env);
  const [[, address], own] = [await shown(/is at (\S+)\. /), await openPage()];
  const go = (to) => own.page.goto(`${address}/#/${to}`);
  await go(route);
  return { ...own, go };
}

test("a node that the search did not reach is searched when it is asked about, and the most wasteful is reached first", async () => {
  const objects = [nodeClass(), pool(), ...fleetOf(120, "7"), ...member("wasteful", "1500m")];
  const findingsAt = (effort) =>
    findingsOf(new Manifests([{ name: "in.json", text: JSON.stringify(objects) }]), {
      catalog: toCatalog(catalogFileSchema.parse({ instanceTypes: SIZES })),
      policy: POLICY,
      disruption: { ...DEFAULT_DISRUPTION_POLICY, effort },
      planner: inlinePlanner,
      nowMs: Date.UTC(2026, 1),
    });
  const findings = await findingsAt(3);
  const unreached = [...findings.search.found.blockers].filter(
    ([, [{ code }]]) => code === "NotSearchedYet",
  );
  expect(unreached.length).toBeGreaterThan(10);
  expect(unreached.map(([name]) => name)).not.toContain("wasteful");
  for (const [name] of unreached)
    expect((await nodeView(findings, name)).reasons.join()).toMatch(/^(?!.*limit of effort).+/);
});

test("a cluster whose nodes have no known price is not said to cost nothing", () => {
  const { cwd, flags } = inputOf([pool(), node("own", { cpu: "1" }), pod("new", { cpu: "7" })]);
  const { stdout } = joiner(["plan", ...flags, "--report", `${cwd}/out.html`]);
  const report = readFileSync(`${cwd}/out.html`, "utf8");
  for (const text of [stdout, report])
    expect(text).toContain("No node of the cluster has a known price. This plan adds $0.4");
  expect(report).not.toContain("Cost per hour now");
});

const EXAMPLES = readdirSync("examples", { recursive: true, encoding: "utf8" }).filter((path) =>
  /^(gpu\/)?[^/]+\.yaml$/.test(path),
);

test.for(EXAMPLES)("every command takes examples/%s", (path) => {
  const report = `${folderWith()}/out.html`;
  // Some have no pool of their own.
  const input = [
    "-f",
    `examples/${path}`,
    ...(/kind: NodePool/.test(readFileSync(`examples/${path}`, "utf8"))
      ? []
      : ["-f", "examples/shop.yaml"]),
  ];
  for (const command of [
    ["plan", "--report", report],
    ["top"],
    ["simulate", "--duration=2m", "--report", report],
  ]) {
    const { status, stderr } = joiner([...command, ...input]);
    expect({ command, status, stderr }).toMatchObject({ status: 0 });
  }
  expect(joiner(["savings", ...input]).stderr).toContain("the input has no Nodes");
});

describe.skipIf(browser.isSkipped)("in a browser", () => {
  test("a plan's report has the cost before and after, every launch, the warnings and its origin", async () => {
    const small = pool("general", {
      disruption: { consolidateAfter: "0s", budgets: [{ nodes: "1" }] },
    });
    const { cwd, flags } = inputOf([
      small,
      ...member("a", "1500m"),
      ...member("b", "7"),
      pod("typo", { cpu: "15", memory: "512m" }),
    ]);
    const { stdout } = joiner(["plan", ...flags, "--report", `${cwd}/out.html`]);
    const { clusterCost, nodes, disruptions } = JSON.parse(
      joiner(["plan", ...flags, "-o", "json"]).stdout,
    );
    expect(clusterCost).toMatchObject({ nowPerHour: 0.8, afterPerHour: 1.3 });
    const { page, shows } = await openPage();
    await page.goto(`file://${cwd}/out.html`);
    for (const text of [
      stdout.trim().split("\n").at(-1),
      "Did you mean 512Mi?",
      /Made from .*in\.json at 20/,
      "A replacement",
      "Nodes that stay",
    ])
      await shows(text);
    expect([await figureOn(page, "Cost per hour now"), await figureOn(page, "To launch")]).toEqual([
      "$0.800",
      `${nodes.length + disruptions[0].launch.length} nodes`,
    ]);
  });

  test("a freeze ends on a date in a zone, and a paused pool is promised nothing", async () => {
    const start = new Date(Date.now() - 86_400_000);
    const budgets = [
      {
        nodes: "0",
        schedule: `0 0 ${start.getUTCDate()} ${start.getUTCMonth() + 1} *`,
        duration: "312h",
      },
    ];
    const frozen = (name) => pool(name, { disruption: { consolidateAfter: "0s", budgets } });
    const { page, shows } = await opened(
      [
        frozen("general"),
        annotated(frozen("paused"), { "joiner.sh/pause-disruption": "true" }),
        ...fleetOf(1),
      ],
      "budgets",
    );
    await shows(/from \w+, \w+ \d+, 20\d\d.* (UTC|GMT|[A-Z]+T)/, "tr:has-text('general')");
    expect(await page.locator("tr:has-text('paused')").textContent()).toMatch(
      /^(?!.* from ).*until it is resumed/,
    );
  });

  test("search finds pending pods and pod/NAME, and says when it does not know", async () => {
    const { page, shows, go } = await opened(
      [pool(), ...fleetOf(3), pod("stuck", { cpu: "900" })],
      "cost",
    );
    await shows("Total");
    await page.keyboard.press("/");
    await page.locator("input:focus").waitFor();
    await (
      await page.context().newCDPSession(page)
    ).send("Emulation.setCPUThrottlingRate", { rate: 8 });
    await page.keyboard.type("pod/web-n1", { delay: 60 });
    await shows(/^1 node\./);
    expect(await page.getByLabel("Search").inputValue()).toBe("pod/web-n1");
    await page.getByLabel("Search").fill("stuck");
    await shows("1 pending pod, such as default/stuck");
    await page.getByLabel("Search").fill("nothing");
    await shows("No node or pod matches.");

    await page.route("**/api/pods*", () => undefined);
    await page.getByLabel("Search").fill("slow");
    await shows("Searching the pods…");
    await page.route("**/api/**", (route) => route.abort());
    await go("fleet?q=down");
    await shows("Pods have not been searched.");
    expect(await page.getByText("No node or pod matches.").count()).toBe(0);
  });

  test("a token is found inside curly quotes, and a wrong one is called so", async () => {
    const token = "a-token-of-some-length";
    const { page, shows } = await opened([pool(), ...fleetOf(1)], "", { DASHBOARD_TOKEN: token });
    await page.getByLabel("needs its token").fill("wrong “ token");
    await shows("That is not the token.");
    await page.reload();
    await page.getByLabel("needs its token").fill(` “${token}” `);
    await shows("$0.400");
    expect(await page.getByLabel("needs its token").count()).toBe(0);
  });

  test("while Joiner is down or fails, every page has its last data and its age", async () => {
    const { page, shows, go } = await opened([pool(), ...fleetOf(2)], "node?name=n0");
    await shows("0.003 of 8");
    await shows("102400 bytes");
    await page.waitForResponse(/api\/view$/);
    await page.route("**/api/**", (route) => route.abort());
    for (const route of PAGES) {
      await go(route);
      await shows(/^Disconnected.*as of .*s ago/, "[role=alert]");
      expect(await page.locator("main.outdated").textContent()).not.toMatch(
        /Loading|does not answer/,
      );
    }
    await go("node?name=n1");
    await shows("This is not known, as Joiner does not answer.");
    await page.route("**/api/**", (route) => route.fulfill({ status: 500 }));
    await shows(/^Joiner failed/, "[role=alert]");
  });

  test("Back leads to the same tile at the same height, and waste is ranked in dollars", async () => {
    const { page, shows } = await opened(
      [pool(), ...fleetOf(120, "7"), ...member("wasteful", "2")],
      "fleet",
    );
    await shows("Most waste");
    expect(await page.locator("tbody tr").first().textContent()).toBe("wasteful$0.300");
    const tile = page.locator(".tile").last();
    await tile.focus();
    const top = await page.evaluate(() => scrollY);
    await page.keyboard.press("Enter");
    await shows("Why it is still here");
    await page.goBack();
    await page.locator(".tile:focus").waitFor();
    expect([
      top > 0,
      await page.evaluate(() => scrollY),
      await page.locator(":focus").getAttribute("href"),
    ]).toEqual([true, top, await tile.getAttribute("href")]);
  });

  test("Pending has one fix for the whole workload, a merge names all its nodes, and no page is wider than a phone", async () => {
    const limited = pool("general", {
      limits: { cpu: "48" },
      disruption: { consolidateAfter: "0s", budgets: [{ nodes: "100%" }] },
    });
    const tainted = pool("other", { taints: [{ key: "other", effect: "NoSchedule" }] });
    const { page, shows, go, complaints } = await opened(
      [limited, tainted, ...fleetOf(6), deployment("big", 5, { cpu: "12" })],
      "pending",
    );
    await shows(/Raise spec.limits.cpu.*All 5 pods request 60/);
    expect(await page.getByText("has the taint other").isVisible()).toBe(false);
    await page.setViewportSize({ width: 375, height: 700 });
    for (const route of PAGES) {
      await go(route);
      await page.locator("main .card").first().waitFor();
      expect(await page.locator("main").textContent()).not.toMatch(/and \d+ more|NaN|undefined/);
      const widths = await page
        .locator("html, .scroll")
        .evaluateAll((all) => all.map((each) => each.scrollWidth - each.clientWidth));
      expect([route, Math.max(...widths)]).toEqual([route, 0]);
    }
    expect(complaints).toEqual([]);
  });
});
