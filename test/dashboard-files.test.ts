// The dashboard, `top` and the plan's report on files, where names and labels can be anything.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { request } from "undici";
import { expect, test } from "vitest";
import { browser, openPage } from "./support/browser.ts";
import { inBackground, joiner } from "./support/command.ts";
import { node, pod, POOL, pool, SIZES, TYPE } from "./support/objects.ts";
import { folderWith } from "./support/scratch.ts";

const MARKUP = `<img src=x onerror=alert(1)>"'&\u001B[31m`;
const SHOWN = MARKUP.split("\u001B")[0];
const TOKEN = "a-token-of-some-length";

function files() {
  const labels = {
    [POOL]: "general",
    [TYPE]: "M",
    "karpenter.sh/capacity-type": "on-demand",
    note: MARKUP,
  };
  const objects = [
    pool(),
    node("worker", { cpu: "4", labels }),
    pod(`running${MARKUP}`, { cpu: "3", nodeName: "worker", labels: { team: MARKUP } }),
    pod(`waiting${MARKUP}`, { cpu: "3" }),
    pod(`stuck${MARKUP}`, { nodeSelector: { wanted: MARKUP } }),
  ];
  const folder = folderWith({
    "in.json": JSON.stringify(objects),
    "catalog.json": JSON.stringify({ instanceTypes: SIZES }),
  });
  return {
    folder,
    flags: ["-f", join(folder, "in.json"), "--catalog", join(folder, "catalog.json")],
  };
}

async function serve(env?) {
  const shown = inBackground(["dashboard", "--dashboard-port=0", ...files().flags], env);
  return (await shown(/is at (\S+)\. /))[1];
}

test.skipIf(browser.isSkipped)(
  "a pod that is named and labelled with markup stays text on every page",
  async () => {
    const [address, { page, shows, complaints }] = [await serve(), await openPage()];
    for (const [route, text] of [
      ["overview", "$0.20"],
      ["pending", `stuck${SHOWN}`],
      ["cost", SHOWN],
      ["node?name=worker", `running${SHOWN}`],
      [`fleet?q=${encodeURIComponent(SHOWN)}`, "1 node."],
      [`node?name=${encodeURIComponent(SHOWN)}`, "There is no such node"],
      ["gpus", "No node has a GPU."],
      ["warm", "There is no WarmPool."],
    ]) {
      await page.goto(`${address}/#/${route}`);
      await shows(text);
      expect(await page.locator("img").count()).toBe(0);
    }
    expect(complaints).toEqual([]);
  },
);

test("the dashboard only reads, and only under a loopback name", async () => {
  const address = await serve();
  const statusOf = async (options) => (await request(`${address}/api/view`, options)).statusCode;
  expect(await statusOf({})).toBe(200);
  expect(await statusOf({ headers: { host: "rebound.example.com" } })).toBe(403);
  expect(await statusOf({ method: "POST" })).toBe(405);

  const { status, stderr } = joiner(["dashboard", "--dashboard-address=0.0.0.0", ...files().flags]);
  expect([status, stderr]).toEqual([2, expect.stringContaining("DASHBOARD_TOKEN")]);
});

test.skipIf(browser.isSkipped)("with a token, it shows nothing until that is given", async () => {
  const [address, { page, shows }] = [await serve({ DASHBOARD_TOKEN: TOKEN }), await openPage()];
  const wrong = await request(`${address}/api/view`, {
    headers: { authorization: "Bearer wrong" },
  });
  expect(wrong.statusCode).toBe(401);
  await page.goto(address);
  await page.getByLabel("This dashboard needs its token.").fill(TOKEN);
  await shows("$0.20");
});

test.skipIf(browser.isSkipped)("plan --report is one file that shows the plan", async () => {
  const { folder, flags } = files();
  const report = join(folder, "plan.html");
  expect(joiner(["plan", "--report", report, ...flags]).status).toBe(0);
  const { page, shows, complaints } = await openPage();
  await page.goto(pathToFileURL(report).href);
  await shows(`stuck${SHOWN}`, "body");
  await shows("$0.20", "body");
  expect([await page.locator("img, script, link[rel=stylesheet]").count(), complaints]).toEqual([
    0,
    [],
  ]);
});

test("top shows each node's use and cost, as text and as JSON", () => {
  const { flags } = files();
  const { stdout } = joiner(["top", ...flags]);
  expect(stdout).toMatch(/^\$0\.200 an hour[^]*\nworker +general +M +0\.2000 +█{8}░░ +75%/);
  expect(stdout).not.toContain("\u001B");
  expect(JSON.parse(joiner(["top", "-o", "json", ...flags]).stdout)).toMatchObject({
    costPerHour: 0.2,
    pending: 2,
    nodes: [{ name: "worker", instanceType: "M", pricePerHour: 0.2, pods: 1 }],
  });
});
