import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startSandbox } from "../support/sandbox.ts";
import { folderWith } from "../support/scratch.ts";

test("the packed package plans, and runs the sandbox, in an empty folder", async () => {
  const cwd = folderWith({ "package.json": "{}" });
  const run = async (line, options = { cwd }) =>
    (await promisify(execFile)(line.split(" ")[0], line.split(" ").slice(1), options)).stdout;
  // Packing would build again, under the other tests' feet.
  const packed = (
    await run(`npm pack --silent --ignore-scripts --pack-destination ${cwd}`, {})
  ).trim();
  await run(`npm install --prefer-offline --no-audit --no-fund ./${packed}`);
  expect(await run("npx --no joiner plan -f node_modules/joiner/examples/shop.yaml")).toContain(
    "for 43 pods",
  );

  const { shown } = await startSandbox(
    ["--boot-time=1s", "-f", join(cwd, "node_modules/joiner/examples/shop.yaml")],
    {},
    join(cwd, "node_modules/.bin/joiner"),
  );
  expect(await shown(/43 of 43 running/)).not.toBeNull();
});
