import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Processes } from "../../src/sandbox/processes.ts";
import { condaPrograms } from "./conda.ts";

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
