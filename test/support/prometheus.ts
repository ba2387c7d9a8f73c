import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePorts } from "../../src/sandbox/control-plane.ts";
import { Processes } from "../../src/sandbox/processes.ts";
import { until } from "./cluster.ts";
import { condaPrograms } from "./conda.ts";
import { systemProgram } from "./programs.ts";

const { install, pathOf } = condaPrograms("prometheus-2.34.0", ["prometheus=2.34.0"]);
export default install;

/** It labels the target with a pod of its own, as the exporter's chart has it do, so that the card's pod is renamed. */
export async function startPrometheus(port: number, exporter: URL) {
  const folder = await mkdtemp(join(tmpdir(), "joiner-prometheus-"));
  const target = {
    targets: [exporter.host],
    labels: { namespace: "gpu-operator", pod: "dcgm-exporter-1" },
  };
  const job = { job_name: "dcgm", metrics_path: exporter.pathname, static_configs: [target] };
  await writeFile(
    join(folder, "config.json"),
    JSON.stringify({ global: { scrape_interval: "500ms" }, scrape_configs: [job] }),
  );
  const processes = new Processes(folder);
  processes.start("prometheus", [
    pathOf("prometheus"),
    `--config.file=${folder}/config.json`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=127.0.0.1:${port}`,
  ]);
  return async () => {
    await processes.stop();
    await rm(folder, { recursive: true });
  };
}

export const promtool = systemProgram("promtool");

/** A server that has these samples, given in OpenMetrics' text, and scrapes nothing. */
export async function prometheusWith(text: Iterable<string>, flags: string[] = []) {
  const folder = await mkdtemp(join(tmpdir(), "joiner-prometheus-"));
  await writeFile(join(folder, "samples.txt"), text);
  await writeFile(join(folder, "config.json"), "{}");
  const backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h"];
  await promisify(execFile)(promtool.path, [
    ...backfill,
    `${folder}/samples.txt`,
    `${folder}/data`,
  ]);
  const [processes, port] = [new Processes(folder), (await freePorts(1))[0]];
  processes.start("prometheus", [
    pathOf("prometheus"),
    `--config.file=${folder}/config.json`,
    `--storage.tsdb.path=${folder}/data`,
    "--storage.tsdb.retention.time=100y",
    `--web.listen-address=127.0.0.1:${port}`,
    ...flags,
  ]);
  const url = `http://127.0.0.1:${port}`;
  await until("Prometheus is ready", () =>
    fetch(`${url}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  async function stop() {
    await processes.stop();
    await rm(folder, { recursive: true });
  }
  return { url, stop };
}
