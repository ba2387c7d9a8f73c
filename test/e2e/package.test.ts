import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { HELM } from "../support/helm.ts";
import { startSandbox } from "../support/sandbox.ts";
import { folderWith } from "../support/scratch.ts";

const { name, version } = JSON.parse(readFileSync("package.json", "utf8"));
const env = {
  ...process.env,
  PATH: `${dirname(HELM)}:${process.env.PATH}`,
  npm_config_prefer_offline: "true",
};
const run = async (line, cwd) =>
  (await promisify(execFile)("bash", ["-c", line], { cwd, env })).stdout;

/** The working tree as one commit, since building in place would pull `dist` from under the other tests. */
async function repository() {
  const cwd = folderWith();
  cpSync(".", cwd, {
    recursive: true,
    filter: (path) => !/^(\.git|node_modules|dist)$/.test(path),
  });
  await run(
    "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test",
    cwd,
  );
  return cwd;
}

async function expectToWork(source) {
  const cwd = folderWith({ "package.json": "{}" });
  await run(`npm install --no-audit --no-fund ${source}`, cwd);
  const home = join(cwd, "node_modules", name);
  expect(await run(`node_modules/.bin/joiner plan -f ${home}/examples/shop.yaml`, cwd)).toContain(
    "for 43 pods",
  );
  expect(
    ["docs/migrate.md", "charts/joiner/Chart.yaml"].filter((path) => !existsSync(join(home, path))),
  ).toEqual([]);
  const { shown } = await startSandbox(
    ["--tour", "--boot-time=1s"],
    {},
    join(cwd, "node_modules/.bin/joiner"),
  );
  expect(await shown(/2 of 4/)).not.toBeNull();
}

test("a release has its files and checksums, and its package plans and tours in an empty folder", async () => {
  const [cwd, out] = [await repository(), folderWith()];
  await expect(run(`.ci/release ${out} v99`, cwd)).rejects.toThrow("The tag is v99");
  await run(`.ci/release ${out} v${version}`, cwd);
  const packed = `${out}/joiner-sh-joiner-${version}.tgz`;
  expect(await run("sha256sum --check SHA256SUMS", out)).toBe(
    `${basename(packed)}: OK\njoiner-${version}.tgz: OK\njoiner-${version}.cdx.json: OK\n`,
  );
  const { components } = JSON.parse(readFileSync(`${out}/joiner-${version}.cdx.json`, "utf8"));
  expect(
    ["zod", "vitest"].map((wanted) => components.some((each) => each.name === wanted)),
  ).toEqual([true, false]);
  await expectToWork(packed);
});

test("an install from a git URL plans and tours", async () => {
  expect.hasAssertions();
  await expectToWork(`git+file://${await repository()}`);
});
