import { spawn, spawnSync } from "node:child_process";
import { onTestFinished } from "vitest";
import { JOINER, until } from "./cluster.ts";
import { folderWith } from "./scratch.ts";

/** Runs the built command to its end, with no kubeconfig. */
export function joiner(args, { input = "", env = {}, cwd } = {}) {
  return spawnSync(process.execPath, [JOINER, ...args], {
    input,
    cwd,
    encoding: "utf8",
    env: { HOME: folderWith(), ...env },
  });
}

/** Leaves it running until the test ends. Returns a function that waits for some of its output. */
export function inBackground(args, env = {}) {
  const child = spawn(process.execPath, [JOINER, ...args], {
    env: { HOME: folderWith(), ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void child.kill());
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  return (pattern) => until(`it prints ${pattern}`, () => pattern.exec(output));
}
