import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/cluster.ts";
import { startSandbox } from "../support/sandbox.ts";

async function started() {
  const folder = mkdtempSync(join(tmpdir(), "joiner-test-"));
  const own = join(folder, "own-kubeconfig");
  writeFileSync(own, "the user's own");
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const { child, shown, kubeconfig } = await startSandbox(["--boot-time=1s"], {
    KUBECONFIG: own,
    TMPDIR: folder,
  });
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
  const { child, own, shown, kubeconfig, isListening } = await started();
  await shown(/launching .* an hour/);
  await shown(/43 of 43 running/);

  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([0, null]);
  expect(await isListening()).toBe(false);
  expect(existsSync(dirname(kubeconfig))).toBe(false);
  expect(readFileSync(own, "utf8")).toBe("the user's own");
});

test("its servers do not outlive a kill -9", async () => {
  const { child, isListening } = await started();
  expect(await isListening()).toBe(true);
  child.kill("SIGKILL");
  await until("the API server is gone", async () => !(await isListening()));
});
