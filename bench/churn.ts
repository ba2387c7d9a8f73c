// Keeps pods and nodes coming and going under the controller, and reports its memory as time goes by.
// Usage: npm run bench:churn -- [--seed N] [--minutes 30]
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { stopSwitch } from "../src/runtime/async.ts";
import { dice } from "../test/support/dice.ts";
import { median } from "./fresh-plan.ts";
import { startJoiner } from "./scale/controller.ts";
import { serveOverHttp } from "./scale/replay-server.ts";
import { resume, startWorld } from "./scale/world.ts";

const SCALE_EVERY_MS = 2000;
/** In these many scalings, a node is deleted once and the metrics are read once. */
const ROUND = 8;
const REPORT_EVERY_MS = 5 * 60_000;

const { values } = parseArgs({
  options: { seed: { type: "string", default: "1" }, minutes: { type: "string", default: "30" } },
});
const seed = Number(values.seed);
const { pick, upTo } = dice(seed);
const stop = stopSwitch();
const world = await startWorld({ nodes: 50, pods: 1500, seed }, stop.signal);
const http = await serveOverHttp(world.server);
const joiner = await startJoiner(http.url);
resume(world);

const made = { pods: 0, nodes: 0 };
for (const kind of ["pods", "nodes"]) world[kind].onNews((previous) => previous ?? made[kind]++);
const usual = world.replicaSets.all();
async function churn() {
  for (let step = 0; step < ROUND; step++) {
    const owner = pick(...usual);
    const replicas = Math.ceil(owner.spec.replicas / 2) + upTo(owner.spec.replicas);
    await world.replicaSets.patch(owner, { spec: { replicas } });
    await setTimeout(SCALE_EVERY_MS);
  }
  await world.claims.delete(pick(...world.claims.all()));
}

const startMs = performance.now();
for (
  let untilMs = REPORT_EVERY_MS;
  untilMs <= Number(values.minutes) * 60_000;
  untilMs += REPORT_EVERY_MS
) {
  const samples = [];
  while (performance.now() - startMs < untilMs) samples.push(await churn().then(joiner.scrape));
  const [resident, heap] = ["residentMib", "heapMib"].map((field) =>
    samples.map((each) => each[field]),
  );
  console.log(
    `${untilMs / 60_000} min: ${median(resident).toFixed(0)} MiB resident (median), ${Math.min(...heap).toFixed(0)} MiB of heap (least), ${made.pods} pods and ${made.nodes} nodes made, ${world.nodes.size} nodes now`,
  );
}
for (const line of joiner.logs.filter(({ level }) => level === "ERROR").slice(0, 5))
  console.log(line);
joiner.stop();
stop.abort();
http.close();
