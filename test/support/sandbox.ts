/** `joiner sandbox` as a user runs it, with kubectl beside it. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { findBinaries } from "../../src/sandbox/binaries.ts";
import { JOINER, until } from "./cluster.ts";

export async function startSandbox(args: string[], env = {}, program = JOINER) {
  const child = spawn(process.execPath, [program, "sandbox", ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill();
    await closed;
  });
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  const shown = (pattern) => until(`it prints ${pattern}`, () => pattern.exec(output));
  const [, kubeconfig, exporters] = await shown(/export KUBECONFIG=(\S+)\n.*DCGM_EXPORTERS=(\S+)/);

  const run = async (file, rest) =>
    (
      await promisify(execFile)(file, rest, {
        env: { KUBECONFIG: kubeconfig, HOME: dirname(kubeconfig) },
      })
    ).stdout;
  const binaries = await findBinaries({ env: process.env, say: console.log });
  const kubectl = (line) => run(binaries.kubectl, line.split(" "));
  const get = async (what) => JSON.parse(await kubectl(`get ${what} -o json`)).items;
  return {
    child,
    shown,
    kubeconfig,
    exporters,
    kubectl,
    get,
    joiner: (...rest) => run(process.execPath, [JOINER, ...rest]),
    /** Waits until this many pods of the default namespace run, and returns them. */
    running: (count) =>
      until(
        `${count} pods run`,
        async () => {
          const pods = (await get("pods")).filter(({ status }) => status.phase === "Running");
          return pods.length === count && pods;
        },
        120_000,
        500,
      ),
  };
}
