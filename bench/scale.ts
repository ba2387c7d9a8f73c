// Runs the controller, as a process of its own, against a replay server that holds a very large cluster.
// Usage: npm run bench:scale -- [--seed N] [--nodes 500,5000] [--moving-seconds 90]
import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { NodeClaims, Pods } from "../src/api/kinds.ts";
import { table } from "../src/cli/table.ts";
import { builtInCatalog } from "../src/cloud/ec2/built-in-catalog.ts";
import { SimulatedProvider } from "../src/cloud/simulated/provider.ts";
import { KubeClient } from "../src/kube/client.ts";
import { stopSwitch } from "../src/runtime/async.ts";
import { systemClock as clock } from "../src/runtime/clock.ts";
import { createLog } from "../src/runtime/log.ts";
import { ApiServer } from "../src/simulation/api-server.ts";
import { Chance } from "../src/simulation/chance.ts";
import { Link } from "../src/simulation/link.ts";
import { scheduler } from "../src/simulation/scheduler.ts";
import { collectGarbage, disruptionBudgets, replicaSets } from "../src/simulation/workloads.ts";
import { watchWorld } from "../src/simulation/world.ts";
import { JOINER, until } from "../test/support/cluster.ts";
import { dice } from "../test/support/dice.ts";
import { pod } from "../test/support/objects.ts";
import { median } from "./fresh-plan.ts";
import { populate } from "./scale/populate.ts";
import { serveOverHttp } from "./scale/replay-server.ts";

const PODS_PER_NODE = 30;
const LONE_PODS = 7;
/** How often each pod and node reports a status. In one report of ten, a pod fails its probe. */
const STATUS_EVERY_MS = { pods: 30 * 60_000, nodes: 5 * 60_000 };
const SCRAPE_EVERY_MS = 30_000;
const LONG_MS = 10 * 60_000;

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    nodes: { type: "string", default: "500,5000" },
    "moving-seconds": { type: "string", default: "90" },
  },
});
const seed = Number(values.seed);
const namespace = (name, annotations?) => ({ kind: "Namespace", metadata: { name, annotations } });

/** The cluster, with stand-ins for its scheduler, controllers and kubelets. Disruption is paused. */
async function startWorld(nodes: number, signal: AbortSignal) {
  const [chance, log] = [new Chance(seed), createLog({ level: "error", outputPaths: ["stderr"] })];
  const server = new ApiServer(clock, chance);
  server.store.create("namespaces", namespace("default"));
  server.store.create(
    "namespaces",
    namespace("kube-system", { "joiner.sh/pause-disruption": "true" }),
  );
  await populate(server, { nodes, pods: nodes * PODS_PER_NODE, seed });
  const client = new KubeClient(new Link(server, () => Promise.resolve()));
  const world = watchWorld({ server, client, clock, chance, log });
  for (const informer of world.informers) void informer.run(signal);
  await Promise.all(world.informers.map(({ synced }) => synced));
  const machines = {
    catalog: await builtInCatalog(),
    bootTimeMs: [5000, 15_000],
    kubelets: "quiet",
  };
  void new SimulatedProvider({ ...world, ...machines }).runKubelets(signal);
  // The stand-in for the DaemonSet controller would take a core of its own at this size.
  for (const part of [scheduler, replicaSets, disruptionBudgets]) void part(world).run(signal);
  collectGarbage(world);
  await setTimeout(3000);
  return world;
}

async function reportStatuses({ store }, signal: AbortSignal) {
  const { upTo, chance } = dice(seed);
  const kinds = Object.entries(STATUS_EVERY_MS).map(([plural, everyMs]) => {
    const keys = store
      .list(plural)
      .map(({ metadata }) => [metadata.namespace, metadata.name].filter(Boolean).join("/"));
    return { plural, keys, perTick: (keys.length * 100) / everyMs, owed: 0 };
  });
  for (let tick = 0; !signal.aborted; tick++, await clock.sleep(100, signal))
    for (const kind of kinds)
      for (kind.owed += kind.perTick; kind.owed >= 1; kind.owed--) {
        const object = store.find(kind.plural, kind.keys[upTo(kind.keys.length - 1)]);
        if (object === undefined) continue;
        const flips = kind.plural === "pods" && chance(0.1);
        const conditions = object.status.conditions?.map((each) =>
          flips && each.type === "Ready" ? { ...each, status: "False" } : each,
        );
        store.update(kind.plural, { ...object, status: { ...object.status, conditions, tick } });
      }
}

async function startJoiner(server: string, folder: string) {
  const KUBECONFIG = join(folder, "kubeconfig");
  const config = {
    "current-context": "replay",
    contexts: [{ name: "replay", context: { cluster: "replay" } }],
    clusters: [{ name: "replay", cluster: { server } }],
  };
  writeFileSync(KUBECONFIG, JSON.stringify(config));
  const flags =
    "--provider=simulated --disable-kubelets --disable-leader-election --log-level=debug --metrics-port=0 --health-probe-port=0 --dashboard-port=0";
  const child = spawn(
    process.execPath,
    [...(process.env.XFLAGS?.trim().split(" ") ?? []), JOINER, "run", ...flags.split(" ")],
    {
      env: { KUBECONFIG },
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  process.once("SIGTERM", () => process.exit(1)).once("exit", () => child.kill("SIGKILL"));
  const logs = [];
  createInterface(child.stdout).on("line", (line) =>
    logs.push({ ...JSON.parse(line), atMs: performance.now() }),
  );
  const logged = (message) => logs.filter((line) => line.message === message);
  const { metricsPort, dashboard } = await until("Joiner starts", () => logged("starting")[0]);

  let stallSeconds = 0;
  /** As Prometheus and an open dashboard would. Each scrape has the longest stall since the last. */
  async function scrape() {
    const reply = await fetch(`http://127.0.0.1:${metricsPort}/metrics`);
    let head = "";
    for await (const chunk of reply.body)
      if (head.length < 2 ** 17) head += Buffer.from(chunk).toString();
    const seconds = Number(/^nodejs_eventloop_lag_max_seconds (.*)/m.exec(head)[1]);
    if (process.env.V)
      console.log(
        "stall",
        seconds,
        /VmRSS.*/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[0],
      );
    stallSeconds = Math.max(stallSeconds, seconds);
    await (await fetch(new URL("/api/view?nodes", dashboard))).arrayBuffer();
    return stallSeconds;
  }
  const peakMib = () =>
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]) / 1024;
  return { child, logs, logged, scrape, peakMib };
}

/** From the moment at which each is found unschedulable to that of its claim. No running node has room for one. */
async function lonePods({ server: { store }, client, claims }) {
  const latencies = [];
  for (let index = 0; index < LONE_PODS; index++) {
    const seenAtMs = {};
    const listener = ({ plural, type, object }) => {
      if (object.metadata.name === `lone${index}` && object.status.conditions)
        seenAtMs.pod ??= performance.now();
      if (plural === NodeClaims.plural && type === "ADDED")
        Object.assign(seenAtMs, { claim: performance.now(), object });
    };
    store.listeners.add(listener);
    const lone = await client.create(Pods, pod(`lone${index}`, { cpu: "31" }));
    await until("the lone pod has a claim", () => seenAtMs.claim, LONG_MS, 20);
    store.listeners.delete(listener);
    latencies.push(seenAtMs.claim - seenAtMs.pod);
    await client.delete(Pods, lone);
    await client.delete(NodeClaims, seenAtMs.object);
    await until("its claim is gone", () => !claims.get(seenAtMs.object.metadata.name));
    await setTimeout(1500);
  }
  return latencies;
}

async function measure(nodes: number) {
  const [stop, folder] = [stopSwitch(), mkdtempSync(join(tmpdir(), "joiner-bench-"))];
  const world = await startWorld(nodes, stop.signal);
  const pods = world.pods.size;
  if (process.env.V) console.log("world", performance.now() / 1000);
  const http = await serveOverHttp(world.server);
  const startMs = performance.now();
  const joiner = await startJoiner(http.url, folder);
  try {
    const { atMs: syncedAtMs } = await until(
      "Joiner leads",
      () => joiner.logged("leading")[0],
      LONG_MS,
    );
    if (process.env.V) console.log("synced", (syncedAtMs - startMs) / 1000, joiner.peakMib());
    void reportStatuses(world.server, stop.signal);
    await until("Joiner has looked at the fleet", () => joiner.logged("searched")[0], LONG_MS);
    await joiner.scrape();
    const latencies = await lonePods(world);
    await joiner.scrape();

    if (process.env.V) console.log(latencies);
    joiner.logs.length = 0;
    const resumedAtMs = performance.now();
    const annotations = { "joiner.sh/pause-disruption": null };
    world.server.handle({
      method: "PATCH",
      path: "/api/v1/namespaces/kube-system",
      body: { metadata: { annotations } },
    });
    const pass = await until(
      "a pass is over",
      () => joiner.logged("searched").find(({ moves }) => moves > 0),
      LONG_MS,
    );
    if (!pass.isComplete) throw new Error("the pass was cut short");
    while (performance.now() < resumedAtMs + 1000 * Number(values["moving-seconds"])) {
      await setTimeout(SCRAPE_EVERY_MS);
      await joiner.scrape();
    }
    const stallSeconds = await joiner.scrape();
    for (const line of joiner.logs.filter(({ level }) => level === "ERROR").slice(0, 5))
      console.log(line);
    if (process.env.V)
      console.log(
        latencies,
        joiner
          .logged("searched")
          .map((l) => JSON.stringify([l.moves, l.seconds]))
          .join(" "),
        joiner
          .logged("called off a disruption")
          .map((l) => l.cause)
          .slice(0, 8),
        joiner.logged("called off a disruption").length,
        joiner.logged("disrupting nodes").length,
      );
    return {
      Pods: pods,
      "Synced (s)": ((syncedAtMs - startMs) / 1000).toFixed(1),
      "Peak resident (MiB)": joiner.peakMib().toFixed(0),
      "Longest stall (ms)": (1000 * stallSeconds).toFixed(0),
      "Pending pod to claim, median (ms)": median(latencies).toFixed(0),
      "Pending pod to claim, worst (ms)": Math.max(...latencies).toFixed(0),
      "Consolidation pass (s)": pass.seconds.toFixed(1),
      "Moves found": pass.moves,
      "Nodes removed meanwhile": joiner.logged("deleted nodeclaim").length,
    };
  } finally {
    joiner.child.kill(process.env.V ? "SIGTERM" : "SIGKILL");
    if (process.env.V) await new Promise((done) => joiner.child.on("exit", done));
    stop.abort();
    http.close();
    rmSync(folder, { recursive: true });
  }
}

const sizes = values.nodes.split(",");
const results = [];
for (const nodes of sizes) results.push(await measure(Number(nodes)));
const rows = Object.keys(results[0]).map((name) => [
  name,
  ...results.map((each) => `${each[name]}`),
]);
console.log(
  table(
    [["Nodes", ...sizes], ...rows],
    sizes.map((_, index) => index + 1),
  ),
);
