// Takes a real control plane from nothing to 500 nodes and 5,000 pods, lets it rest, and takes it back.
// Usage: npm run bench:many-nodes -- [--nodes 500]
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { DaemonSets, NodeClaims, Nodes, Pods } from "../src/api/kinds.ts";
import { SimulatedProvider } from "../src/cloud/simulated/provider.ts";
import { Informer } from "../src/kube/informer.ts";
import { increment } from "../src/model/collections.ts";
import { stopSwitch } from "../src/runtime/async.ts";
import { systemClock as clock } from "../src/runtime/clock.ts";
import { createLog } from "../src/runtime/log.ts";
import { conditionOf, startCluster, until } from "../test/support/cluster.ts";
import { budgeted, deployment, instanceType, nodeClass, pool } from "../test/support/objects.ts";
import { metricIn, peakMibOf } from "./scale/controller.ts";

const [PODS_PER_NODE, DEPLOYMENTS] = [10, 10];
const [SETTLE_MS, REST_MS, LONG_MS] = [60_000, 60_000, 20 * 60_000];

const { values } = parseArgs({ options: { nodes: { type: "string", default: "500" } } });
const nodeCount = Number(values.nodes);
const apps = Array.from({ length: DEPLOYMENTS }, (_, index) => `app${index}`);

const cluster = await startCluster([instanceType("only", PODS_PER_NODE, 0.4)]);
const stop = stopSwitch();
const ports = {
  client: cluster.client,
  clock,
  log: createLog({ level: "error", outputPaths: [] }),
};
const [pods, nodes, claims, daemonSets] = [Pods, Nodes, NodeClaims, DaemonSets].map(
  (kind) => new Informer(kind, ports),
);

/** Calls by kind and verb. Those for ConfigMaps are the simulated cloud's. */
function callsIn(metrics: string) {
  const calls = new Map<string, number>();
  for (const [, labels, count] of metrics.matchAll(
    /^client_go_request_duration_seconds_count\{(.*)\} (\d+)/gm,
  )) {
    const [kind, verb] = ["kind", "verb"].map(
      (name) => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1],
    );
    if (!/configmap/i.test(kind)) increment(calls, `${verb} ${kind}`, Number(count));
  }
  return calls;
}

try {
  for (const informer of [pods, nodes, claims, daemonSets]) void informer.run(stop.signal);
  // The kubelets are played here, so that their work is not counted as Joiner's.
  void new SimulatedProvider({ ...ports, pods, nodes, daemonSets, kubelets: "full" }).runKubelets(
    stop.signal,
  );
  const joiner = await cluster.startJoiner("--disable-kubelets", "--boot-time=5s..15s");
  await cluster.apply(nodeClass(), pool("general", budgeted("100%")));

  async function phase(name, work) {
    const [before, startMs] = [await joiner.metrics(), performance.now()];
    await work();
    const [after, seconds] = [await joiner.metrics(), (performance.now() - startMs) / 1000];
    const cpu =
      metricIn(after, "process_cpu_seconds_total") - metricIn(before, "process_cpu_seconds_total");
    const earlier = callsIn(before);
    const calls = Array.from(callsIn(after), ([call, count]) => [
      call,
      count - (earlier.get(call) ?? 0),
    ]).filter(([, count]) => count > 0);
    const perNode = calls.reduce((sum, [, count]) => sum + count, 0) / nodeCount;
    console.log(
      `${name}: ${seconds.toFixed(0)} s, ${cpu.toFixed(0)} s of CPU, ${perNode.toFixed(1)} calls a node, ${claims.size} nodes at the end`,
    );
    console.log(`  ${calls.map(([call, count]) => `${count} ${call}`).join(", ")}`);
  }

  await phase("up", async () => {
    await cluster.apply(
      ...apps.map((name) => deployment(name, (nodeCount * PODS_PER_NODE) / DEPLOYMENTS)),
    );
    const running = () => pods.all().filter(({ status }) => status?.phase === "Running").length;
    const isReady = (claim) => conditionOf(claim, "Ready")?.status === "True";
    await until(
      "every pod runs",
      () => running() === nodeCount * PODS_PER_NODE && claims.all().every(isReady),
      LONG_MS,
      1000,
    );
  });
  await phase("settling", () => setTimeout(SETTLE_MS));
  await phase("at rest", () => setTimeout(REST_MS));
  await phase("down", async () => {
    for (const name of apps) await cluster.scale(name, 0);
    await until("no claim or node is left", () => claims.size + nodes.size === 0, LONG_MS, 1000);
  });
  console.log(
    `${peakMibOf(joiner.child).toFixed(0)} MiB at the peak, ${(await cluster.instances()).length} instances left`,
  );
  for (const line of joiner.logs.filter(({ level }) => level === "ERROR").slice(0, 10))
    console.log(line);
} finally {
  stop.abort();
  await cluster.stop();
}
