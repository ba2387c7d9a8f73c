/** `joiner run` as a process of its own, against a replay server. */
import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { JOINER, until } from "../../test/support/cluster.ts";

const FLAGS = [
  "--provider=simulated",
  "--disable-kubelets",
  "--disable-leader-election",
  "--log-level=debug",
  ...["metrics", "health-probe", "dashboard"].map((what) => `--${what}-port=0`),
];
/** The process's own metrics come first. */
const HEAD_BYTES = 2 ** 17;

export const peakMibOf = ({ pid }) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

/** Of all its threads. Linux counts it in hundredths. */
export function cpuSecondsOf({ pid }) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15);
  return (Number(user) + Number(system)) / 100;
}

export const metricIn = (text, name) => Number(new RegExp(`^${name} (.*)`, "m").exec(text)[1]);

export async function startJoiner(server: string) {
  const folder = mkdtempSync(join(tmpdir(), "joiner-bench-"));
  const KUBECONFIG = join(folder, "kubeconfig");
  const config = {
    "current-context": "replay",
    contexts: [{ name: "replay", context: { cluster: "replay" } }],
    clusters: [{ name: "replay", cluster: { server } }],
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  const child = spawn(process.execPath, [JOINER, "run", ...FLAGS], {
    env: { KUBECONFIG },
    stdio: ["ignore", "pipe", "inherit"],
  });
  function stop() {
    child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  }
  process.once("SIGTERM", () => process.exit(1)).once("exit", stop);

  const logs = [];
  createInterface(child.stdout).on("line", (line) =>
    logs.push({ ...JSON.parse(line), atMs: performance.now() }),
  );
  const logged = (message) => logs.filter((line) => line.message === message);
  const { metricsPort, dashboard } = await until("Joiner starts", () => logged("starting")[0]);

  /** As Prometheus and an open dashboard would. The stall is the longest since the last scrape. */
  async function scrape() {
    let head = "";
    for await (const chunk of (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).body)
      if (head.length < HEAD_BYTES) head += Buffer.from(chunk).toString();
    await (await fetch(new URL("/api/view?nodes", dashboard))).arrayBuffer();
    return {
      stallMs: 1000 * metricIn(head, "nodejs_eventloop_lag_max_seconds"),
      residentMib: metricIn(head, "process_resident_memory_bytes") / 2 ** 20,
      heapMib: metricIn(head, "nodejs_heap_size_used_bytes") / 2 ** 20,
    };
  }
  return { child, logs, logged, scrape, stop, dashboard };
}
