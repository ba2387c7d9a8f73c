import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { JOINER, until } from "../support/cluster.ts";

async function startSandbox() {
  const folder = mkdtempSync(join(tmpdir(), "joiner-test-"));
  const own = join(folder, "own-kubeconfig");
  writeFileSync(own, "the user's own");
  const child = spawn(process.execPath, [JOINER, "sandbox", "--boot-time=1s"], {
    env: { ...process.env, KUBECONFIG: own, TMPDIR: folder },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => {
    child.kill();
    rmSync(folder, { recursive: true, force: true });
  });
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  const shown = (pattern) => until(`it prints ${pattern}`, () => pattern.exec(output));
  const [, kubeconfig] = await shown(/export KUBECONFIG=(\S+)\n/);
  const { port } = new URL(JSON.parse(readFileSync(kubeconfig, "utf8")).clusters[0].cluster.server);
  const isListening = () => {
    const socket = connect(Number(port), "127.0.0.1");
    return once(socket, "connect").then(
      () => Boolean(socket.destroy()),
      () => false,
    );
  };
  return { child, own, shown, kubeconfig, isListening };
}

test("the sandbox runs its example, and Ctrl-C leaves nothing behind", async () => {
  const { child, own, shown, kubeconfig, isListening } = await startSandbox();
  await shown(/launching .* an hour/);
  await shown(/43 of 43 running/);

  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([0, null]);
  expect(await isListening()).toBe(false);
  expect(existsSync(dirname(kubeconfig))).toBe(false);
  expect(readFileSync(own, "utf8")).toBe("the user's own");
});

test("its servers do not outlive a kill -9", async () => {
  const { child, isListening } = await startSandbox();
  expect(await isListening()).toBe(true);
  child.kill("SIGKILL");
  await until("the API server is gone", async () => !(await isListening()));
});
