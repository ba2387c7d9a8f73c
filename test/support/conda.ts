/** Programs from conda-forge that tests need. Each set is installed into a cache once. */
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "joiner");

export function condaPrograms(folder: string, packages: string[]) {
  const prefix = join(CACHE, folder);
  const installed = join(prefix, ".complete");
  function install() {
    if (existsSync(installed)) return;
    const failures = [];
    for (const manager of ["micromamba", "mamba", "conda"]) {
      try {
        rmSync(prefix, { recursive: true, force: true });
        const channel = ["--override-channels", "--channel", "conda-forge"];
        execFileSync(
          manager,
          ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...packages],
          { maxBuffer: 2 ** 26 },
        );
        return writeFileSync(installed, "");
      } catch (error) {
        failures.push(error.message);
      }
    }
    throw new Error(`These tests need micromamba, mamba or conda on PATH.\n${failures.join("\n")}`);
  }
  return { install, pathOf: (name) => join(prefix, "bin", name) };
}
