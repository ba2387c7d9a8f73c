/** moto and cfn-lint, from conda-forge. They are installed into a cache once. */
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const PACKAGES = ["moto=5.1.22", "flask", "flask-cors", "cfn-lint"];
const PREFIX = join(
  process.env.XDG_CACHE_HOME || join(homedir(), ".cache"),
  "joiner",
  "moto-5.1.22",
);
const INSTALLED = join(PREFIX, ".complete");

export const awsTool = (name) => join(PREFIX, "bin", name);

export default function install() {
  if (existsSync(INSTALLED)) return;
  const failures = [];
  for (const manager of ["micromamba", "mamba", "conda"]) {
    try {
      rmSync(PREFIX, { recursive: true, force: true });
      const channel = ["--override-channels", "--channel", "conda-forge"];
      execFileSync(
        manager,
        ["create", "--yes", "--quiet", "--prefix", PREFIX, ...channel, ...PACKAGES],
        { maxBuffer: 2 ** 26 },
      );
      return writeFileSync(INSTALLED, "");
    } catch (error) {
      failures.push(error.message);
    }
  }
  throw new Error(`The AWS tests need micromamba, mamba or conda on PATH.\n${failures.join("\n")}`);
}
