/** The sandbox's control plane, with Joiner as a separate process that can be killed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ConfigMaps, NodeClaims, Nodes, Pods } from "../../src/api/kinds.ts";
import { INSTANCE_LABEL, recordOf } from "../../src/cloud/simulated/instance-record.ts";
import { ignoring } from "../../src/kube/transport.ts";
import { createObject } from "../../src/sandbox/apply.ts";
import { findBinaries } from "../../src/sandbox/binaries.ts";
import { startControlPlane } from "../../src/sandbox/control-plane.ts";

export const JOINER = fileURLToPath(new URL("../../bin/joiner.js", import.meta.url));

/** Polls until `check` returns something truthy, and returns that. */
export async function until(what, check, timeoutMs = 120_000, everyMs = 150) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await setTimeout(everyMs)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`timed out waiting until ${what}`);
}

export const conditionOf = (object, type) =>
  object?.status?.conditions?.find((each) => each.type === type);
export const taintKeys = (node) => (node.spec.taints ?? []).map(({ key }) => key);

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster(instanceTypes?, env = {}) {
  const binaries = await findBinaries({ env: process.env, say: console.log });
  const plane = await startControlPlane(binaries);
  const { client, transport, folder, kubeconfig } = plane;
  const catalog = join(folder, "catalog.json");
  if (instanceTypes) await writeFile(catalog, JSON.stringify({ instanceTypes }));
  const running = new Set<() => Promise<unknown>>();
  const faults = new Map();
  let writingFaults = Promise.resolve();
  const get = (path) => transport.call({ method: "GET", path });

  async function apply(...objects) {
    for (const object of objects) await createObject(transport, object);
  }

  async function startJoiner(...flags) {
    const args = [
      "--provider=simulated",
      "--metrics-port=0",
      "--health-probe-port=0",
      "--boot-time=1s..2s",
    ];
    if (instanceTypes) args.push(`--catalog=${catalog}`);
    const child = spawn(process.execPath, [JOINER, "run", ...args, ...flags], {
      env: { KUBECONFIG: kubeconfig, ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(child, "close");
    const logs: Record<string, unknown>[] = [];
    createInterface(child.stdout).on("line", (line) => logs.push(JSON.parse(line)));
    const logged = (message) => logs.filter((line) => line.message === message);
    const kill = async (signal: NodeJS.Signals = "SIGKILL") => {
      child.kill(signal);
      return (await exited)[0];
    };
    running.add(kill);
    const { metricsPort, healthProbePort } = await until(
      "Joiner starts",
      () => logged("starting")[0],
    );
    const fetchFrom = (port) => (path) => fetch(`http://127.0.0.1:${port}${path}`);
    const probe = fetchFrom(healthProbePort);
    await until("Joiner is ready", async () => (await probe("/readyz")).ok);
    const metrics = async () => (await fetchFrom(metricsPort)("/metrics")).text();
    return { child, exited, logs, logged, kill, probe, metrics };
  }

  const pods = (labelSelector?) => client.list(Pods, { labelSelector });
  return {
    ...plane,
    kubectl: binaries.kubectl,
    apply,
    get,
    startJoiner,
    pods,
    claims: (labelSelector?) => client.list(NodeClaims, { labelSelector }),
    nodes: (labelSelector?) => client.list(Nodes, { labelSelector }),
    instances: async () =>
      (await client.list(ConfigMaps, { labelSelector: INSTANCE_LABEL })).map(recordOf),
    events: async (reason) => (await get(`/api/v1/events?fieldSelector=reason=${reason}`)).items,
    scale(name, replicas) {
      const path = `/apis/apps/v1/namespaces/default/deployments/${name}`;
      return transport.call({ method: "PATCH", path, body: { spec: { replicas } } });
    },
    /** Waits until `count` of the app's pods run, and returns them. */
    running: (app, count = 1) =>
      until(`${count} pods of ${app} run`, async () => {
        const found = (await pods(`app=${app}`)).filter(
          ({ status }) => status?.phase === "Running",
        );
        return found.length === count && found;
      }),
    /** Replaces the faults that `owner` has injected, leaving other tests' alone. */
    inject(owner, ...own) {
      faults.set(owner, own);
      const metadata = { name: "joiner-simulated-faults", namespace: "kube-system" };
      writingFaults = writingFaults.then(async () => {
        const data = { "faults.yaml": JSON.stringify([...faults.values()].flat()) };
        await client.create(ConfigMaps, { metadata, data }).catch(ignoring(409));
        await client.patch(ConfigMaps, metadata, { data });
      });
      return writingFaults;
    },
    async stop() {
      await Promise.all([...running].map((kill) => kill()));
      await plane.stop();
    },
  };
}
