// The controller's dashboard in a browser, while what it depends on fails.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { browser, figureOn, openPage } from "../support/browser.ts";
import { startCluster, type TestCluster } from "../support/cluster.ts";
import { deployment, nodeClass, oneOf, pod, pool, TYPE } from "../support/objects.ts";
import { folderWith, serverWith } from "../support/scratch.ts";

const POLL = { timeout: 60_000 };
const GPU_OBJECTS = [
  pool("gpu", { requirements: [oneOf(TYPE, "g5.xlarge")] }),
  pod("notebook", { limits: { "nvidia.com/gpu": 1 }, labels: { team: "vision" } }),
];
let cluster: TestCluster;

async function started(route, ...flags) {
  const joiner = await cluster.startJoiner(...flags);
  onTestFinished(() => joiner.kill("SIGTERM"));
  const own = await openPage();
  await own.page.goto(`${joiner.dashboard}/#/${route}`);
  return { ...own, joiner };
}

describe.skipIf(browser.isSkipped)("the dashboard", () => {
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.apply(nodeClass(), pool("general", { requirements: [oneOf(TYPE, "m5.large")] }));
  });
  afterAll(() => cluster?.stop());

  test("keeps its decisions and costs through a change of leader", async () => {
    const first = await started("decisions");
    await cluster.apply(deployment("web", 1));
    await first.shows("Done");
    const second = await started("decisions");
    await second.shows("This replica is not leading.");
    const historyOf = async ({ joiner }) =>
      (await (await fetch(`${joiner.dashboard}/api/view`)).json()).history;
    const before = await historyOf(first);
    await first.joiner.kill("SIGTERM");
    await second.shows("Launch m5.large");
    await second.shows("Done");
    await expect
      .poll(async () => (await historyOf(second)).some(({ followsGap }) => followsGap), POLL)
      .toBe(true);
    expect((await historyOf(second)).slice(0, before.length)).toEqual(before);
  });

  test("says soon that the API server is frozen, since when, and no longer once it is not", async () => {
    const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
    const { port } = new URL(config.clusters[0].cluster.server);
    const sockets = new Set();
    let isFrozen = false;
    const proxy = createServer((near) => {
      const far = connect(Number(port), "127.0.0.1");
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        sockets.add(
          from
            .on("data", (data) => to.write(data))
            .on("close", () => to.destroy())
            .on("error", () => to.destroy()),
        );
        if (isFrozen) from.pause();
      }
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    onTestFinished(() => void proxy.close());
    config.clusters[0].cluster.server = `https://127.0.0.1:${proxy.address().port}`;
    const kubeconfig = `${folderWith({ config: JSON.stringify(config) })}/config`;
    const { page, shows, joiner } = await started(
      "overview",
      `--kubeconfig=${kubeconfig}`,
      "--disable-leader-election=true",
    );
    await shows("Cost per hour");

    const frozenAtMs = Date.now();
    isFrozen = true;
    for (const each of sockets) each.pause();
    await shows("Joiner has learnt nothing of the cluster since", "[role=alert]");
    const { staleSinceMs } = await (await fetch(`${joiner.dashboard}/api/view`)).json();
    // It is the time of a question that went unanswered, and not that at which a request gave up.
    expect(staleSinceMs).toBeGreaterThan(frozenAtMs - 5000);
    expect(staleSinceMs).toBeLessThan(Date.now() - 5000);
    isFrozen = false;
    for (const each of sockets) each.resume();
    await page.getByRole("alert").waitFor({ state: "detached" });
  });

  test("shows a warm slot that cannot be placed as that", async () => {
    const { page, shows } = await started("warm");
    const spec = { nodePool: "general", size: { fixed: 2 }, slot: { requests: { cpu: "64" } } };
    await cluster.apply({
      apiVersion: "joiner.sh/v1alpha1",
      kind: "WarmPool",
      metadata: { name: "huge" },
      spec,
    });
    await shows("the largest suitable node");
    const cell = (title) => page.locator(`td[data-title="${title}"]`).textContent();
    await expect
      .poll(async () => [await cell("Warming"), await cell("Cannot be placed")], POLL)
      .toEqual(["0", "2"]);
    await cluster.runKubectl("delete warmpool huge");
  });

  test.for(["dcgm-exporters", "prometheus-url"])(
    "calls no GPU busy while --%s fails or hangs",
    async (flag) => {
      let mode = "well";
      const labels = { pod: "notebook", namespace: "default", gpu: "0" };
      const url = await serverWith((request, response) => {
        if (mode === "hanging") return;
        if (mode === "failing") return void response.writeHead(503).end();
        const { start, end, step } = Object.fromEntries(
          new URL(request.url, "http://host").searchParams,
        );
        const values = Array.from({ length: Math.round((end - start) / step) + 1 }, (_, at) => [
          Number(start) + at * step,
          "0",
        ]);
        response.end(
          flag === "prometheus-url"
            ? JSON.stringify({ data: { result: [{ metric: labels, values }] } })
            : `DCGM_FI_DEV_GPU_UTIL{pod="notebook",namespace="default",gpu="0"} 0\n`,
        );
      });
      const { page, shows } = await started("gpus", `--${flag}=${url}`, "--gpu-idle-after=4s");
      if ((await cluster.pods("team=vision")).length === 0) await cluster.apply(...GPU_OBJECTS);
      await shows("vision", "td[data-title=Team]");
      const counts = async () => [
        await figureOn(page, "Busy"),
        await figureOn(page, "Held and idle"),
      ];
      expect(await counts()).toEqual(["0", "1"]);
      await page.locator("td a").first().click();
      await shows(/1, idle for/);
      await page.keyboard.press("2");
      await page.locator(".tile.idle").waitFor();
      await page.keyboard.press("6");

      for (const [next, text] of [
        ["failing", "GPU metrics cannot be read"],
        ["hanging", "has not answered"],
      ]) {
        mode = next;
        await shows(text);
        await expect.poll(counts, POLL).toEqual(["Unknown", "Unknown"]);
      }
    },
  );
});
