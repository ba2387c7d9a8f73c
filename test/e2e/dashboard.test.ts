import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { browser, openPage } from "../support/browser.ts";
import { pod } from "../support/objects.ts";
import { startSandbox } from "../support/sandbox.ts";
import { folderWith } from "../support/scratch.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

test.skipIf(browser.isSkipped)(
  "npm start plays its tour, and every page of the dashboard shows what happened",
  async () => {
    const sandbox = await startSandbox(["--tour", "--boot-time=1s"]);
    const [, address] = await sandbox.shown(/Dashboard: (\S+)/);
    const { page, shows, complaints } = await openPage();
    for (const scene of [/1 of 4/, /2 of 4/, /3 of 4/, /4 of 4/, /That was the tour/])
      await sandbox.shown(scene);

    await page.goto(address);
    await shows(/^\$[\d.]+$/, ".figure");
    await page.locator("svg").first().waitFor();

    // The API server allows no markup in a pod's name or labels, but does in its owner's. dashboard-files.test.ts has the rest.
    const stuck = pod("stuck", { cpu: "9000" });
    stuck.metadata.ownerReferences = [
      { apiVersion: "example.com/v1", kind: "Thing", name: MARKUP, uid: "1" },
    ];
    const file = join(folderWith(), "stuck.json");
    writeFileSync(file, JSON.stringify(stuck));
    await sandbox.kubectl(`apply -f ${file} -f examples/warm-pool.yaml`);
    await page.getByRole("link", { name: "Pending", exact: true }).click();
    await shows(`default/Thing/${MARKUP}`);
    await shows("Stuck");
    expect(await page.locator("img").count()).toBe(0);

    await page.keyboard.press("4");
    for (const reason of ["Provisioned", "Spot interrupted", /Underutilized|Empty/])
      await shows(reason);
    await page.keyboard.press("5");
    await shows(/\d+ now/);
    await page.keyboard.press("6");
    await shows(/default\/forgotten-notebook/);
    await page.keyboard.press("7");
    await shows("notebooks");
    await page.keyboard.press("8");
    await shows("default");

    await page.keyboard.press("2");
    await page.getByLabel("Group by").selectOption("type");
    await page.locator("h1").click();
    await page.keyboard.press("/");
    await page.keyboard.type("forgotten");
    await shows(/^1 node\./);
    // The address alone brings the same view back.
    await page.reload();
    await shows(/^g\w+\./, ".group h2");
    await page.locator(".tile").press("Enter");
    await shows("Why it is still here");
    await shows(/default\/forgotten-notebook/);
    await page
      .locator(".card", { hasText: "Why it is still here" })
      .locator("p:not(.empty)")
      .first()
      .waitFor();

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.getByRole("button", { name: "Light or dark" }).click();
    expect(await background()).not.toBe(light);

    await page.keyboard.press("1");
    await shows("Recent decisions");
    await page.context().setOffline(true);
    await shows(/Disconnected from Joiner.*as of/, "[role=alert]");
    await shows("Recent decisions");
    await page.context().setOffline(false);
    await page.getByRole("alert").waitFor({ state: "detached" });

    const top = JSON.parse(await sandbox.joiner("top", "-o", "json"));
    expect(top.nodes.map(({ nodePool }) => nodePool)).toContain("general");
    sandbox.child.kill();
    await shows(/Disconnected from Joiner/, "[role=alert]");
    expect(complaints).toEqual([]);
  },
  420_000,
);
