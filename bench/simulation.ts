// Times `joiner simulate` on a day in which every workload follows a daily curve, from half its size to all of it.
// Usage: npm run bench:simulation -- [--seed N] [SCENARIO|LIST.json]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { JOINER } from "../test/support/cluster.ts";
import { itemsOf } from "./scenarios.ts";

const { values, positionals } = parseArgs({
  options: { seed: { type: "string", default: "1" } },
  allowPositionals: true,
});
const items = itemsOf(positionals[0] ?? "shop-1k", Number(values.seed));
const curves = items
  .filter(({ kind }) => kind === "Deployment")
  .map(({ metadata, spec }) => ({
    workload: metadata.name,
    min: Math.ceil(spec.replicas / 2),
    max: spec.replicas,
  }));

const folder = mkdtempSync(join(tmpdir(), "joiner-bench-"));
try {
  const timeline = join(folder, "day.json");
  writeFileSync(timeline, JSON.stringify({ curves }));
  const args = [JOINER, "simulate", "-f", "-", "--timeline", timeline, "-o", "json"];
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const startMs = performance.now();
  const [run] = JSON.parse(execFileSync(process.execPath, args, { input, encoding: "utf8" })).runs;
  console.log(
    `${((performance.now() - startMs) / 1000).toFixed(1)} s for a day: $${run.cost.toFixed(2)}, ${run.newPods} new pods, ${run.evictions} evictions, ${run.nodesLaunched} launches`,
  );
} finally {
  rmSync(folder, { recursive: true });
}
