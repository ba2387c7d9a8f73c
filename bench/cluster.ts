// Scales a workload up and down on a real control plane, with nodes that boot in 5 to 15 s.
// Usage: npm run bench:cluster -- [--seed N] [--disable-binding] SCENARIO|LIST.json
import { existsSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { NodeClaims, Pods } from "../src/api/kinds.ts";
import { builtInCatalog } from "../src/cloud/ec2/built-in-catalog.ts";
import { Informer } from "../src/kube/informer.ts";
import { isWorkload } from "../src/model/pods.ts";
import { systemClock as clock } from "../src/runtime/clock.ts";
import { createLog } from "../src/runtime/log.ts";
import { startCluster, until } from "../test/support/cluster.ts";
import { pod, TYPE } from "../test/support/objects.ts";
import { freshPlan, median } from "./fresh-plan.ts";
import { scenario } from "./scenarios.ts";

const LONE_PODS = 5;
const LONG_MS = 15 * 60_000;

const { values, positionals } = parseArgs({
  options: { seed: { type: "string", default: "1" }, "disable-binding": { type: "boolean" } },
  allowPositionals: true,
});
const [name = "shop-1k"] = positionals;
const items = existsSync(name)
  ? JSON.parse(readFileSync(name, "utf8")).items
  : scenario(name, +values.seed);
const deployments = items.filter(({ kind }) => kind === "Deployment");
const replicas = deployments.reduce((sum, { spec }) => sum + spec.replicas, 0);
const planned = freshPlan(items).costPerHour;
const prices = new Map(
  (await builtInCatalog()).map((type) => [type.name, type.offerings[0].price]),
);

const cluster = await startCluster();
const watching = new AbortController();
try {
  const log = createLog({ level: "error", outputPaths: ["stderr"] });
  const [pods, claims] = [Pods, NodeClaims].map(
    (kind) => new Informer(kind, { ...cluster, clock, log }),
  );
  for (const informer of [pods, claims]) void informer.run(watching.signal);
  const seenAtMs = new Map<string, number>();
  const note = (what) => seenAtMs.set(what, seenAtMs.get(what) ?? performance.now());
  const secondsTo = (what) => ((seenAtMs.get(what) - seenAtMs.get("start")) / 1000).toFixed(1);
  claims.onChange((previous) => previous ?? note("claim"));

  const flags = values["disable-binding"] ? ["--disable-binding"] : [];
  const joiner = await cluster.startJoiner("--boot-time=5s..15s", ...flags);
  await cluster.apply(...items.filter(({ kind }) => kind !== "Deployment"));
  await setTimeout(3000);

  // Deleting the pod and its claim each time keeps the next pod from finding room.
  const latencies = [];
  for (let index = 0; index < LONE_PODS; index++) {
    seenAtMs.clear();
    note("start");
    await cluster.apply(pod(`lone${index}`));
    await until("the lone pod has a claim", () => seenAtMs.has("claim"));
    latencies.push(Math.round(seenAtMs.get("claim") - seenAtMs.get("start")));
    await cluster.client.delete(Pods, pods.get(`default/lone${index}`));
    for (const claim of claims.all()) await cluster.client.delete(NodeClaims, claim);
    await until("its claim is gone", () => claims.all().length === 0);
    await setTimeout(1000);
  }
  console.log(
    `lone pod, created to claimed: median ${median(latencies)} ms of ${latencies.join(", ")}`,
  );

  seenAtMs.clear();
  note("start");
  await cluster.apply(...deployments);
  const workloads = () => pods.all().filter(isWorkload);
  const all = (test) => () => workloads().filter(test).length === replicas;
  await until(
    "every pod is bound",
    all(({ spec }) => spec.nodeName),
    LONG_MS,
  );
  note("bound");
  await until(
    "every pod runs",
    all(({ status }) => status?.phase === "Running"),
    LONG_MS,
  );
  const cost = claims
    .all()
    .reduce((sum, { metadata }) => sum + prices.get(metadata.labels[TYPE]), 0);
  const failed = pods.all().filter(({ status }) => status?.phase === "Failed").length;
  console.log(
    `first claim ${secondsTo("claim")} s, ${replicas} pods bound ${secondsTo("bound")} s, ${failed} failed`,
  );
  console.log(
    `${claims.all().length} nodes in ${joiner.logged("planned new nodes").length - LONE_PODS} rounds`,
  );
  console.log(
    `$${cost.toFixed(3)}/h, ${(cost / planned).toFixed(4)} times a fresh plan's $${planned}`,
  );

  seenAtMs.clear();
  note("start");
  for (const { metadata } of deployments) await cluster.scale(metadata.name, 0);
  await until("no claim is left", () => claims.all().length === 0, LONG_MS);
  note("empty");
  const [nodes, instances] = [await cluster.nodes(), await cluster.instances()];
  console.log(
    `scaled to zero in ${secondsTo("empty")} s: ${nodes.length} nodes, ${instances.length} instances`,
  );
  for (const line of joiner.logs.filter(({ level }) => level === "ERROR").slice(0, 10))
    console.log(line);
} finally {
  watching.abort();
  await cluster.stop();
}
