/** The sandbox's control plane, with Joiner as a separate process that can be killed. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { ConfigMaps, NodeClaims, Nodes, Pods } from "../../src/api/kinds.ts";
import { INSTANCE_LABEL, recordOf } from "../../src/cloud/simulated/instance-record.ts";
import { ignoring } from "../../src/kube/transport.ts";
import { getOrCreate } from "../../src/model/collections.ts";
import { createObject } from "../../src/sandbox/apply.ts";
import { findBinaries } from "../../src/sandbox/binaries.ts";
import { startControlPlane } from "../../src/sandbox/control-plane.ts";
import { installChart } from "./helm.ts";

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
/** Without steering's taint, which closes nothing and rightly stays on a node at rest. */
export const taintKeys = (node) =>
  (node.spec.taints ?? []).map(({ key }) => key).filter((key) => key !== "joiner.sh/surplus");

export type TestCluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster(instanceTypes?, env = {}) {
  const binaries = await findBinaries({ env: process.env, say: console.log });
  const plane = await startControlPlane(binaries);
  const { client, transport, folder, kubeconfig } = plane;
  const catalog = join(folder, "catalog.json");
  if (instanceTypes) await writeFile(catalog, JSON.stringify({ instanceTypes }));
  const running = new Set<() => Promise<unknown>>();
  const [faults, releases] = [new Map(), new Map()];
  let writingFaults = Promise.resolve();
  const get = (path) => transport.call({ method: "GET", path });

  async function apply(...objects) {
    for (const object of objects) await createObject(transport, object);
  }

  async function startJoiner(...flags) {
    const joiner = await spawnJoiner(...flags);
    await until("Joiner is ready", async () => (await joiner.probe("/readyz")).ok);
    return joiner;
  }

  /** Runs Joiner as the chart's pod would, with these flags after the chart's own. */
  async function spawnJoiner(...flags) {
    const valueOf = (name) => flags.find((flag) => flag.startsWith(`--${name}=`))?.split("=")[1];
    const settings = {
      provider: valueOf("provider") ?? "simulated",
      clusterName: valueOf("cluster-name"),
      serveAlphaApi: valueOf("serve-alpha-api") === "true",
    };
    const shadow = valueOf("shadow") === "true";
    const pod = await getOrCreate(releases, JSON.stringify([shadow, settings]), () =>
      installChart(plane, shadow ? "joiner-shadow" : "joiner", { shadow, settings }),
    );
    const args = [
      "--metrics-port=0",
      "--health-probe-port=0",
      "--dashboard-port=0",
      "--boot-time=1s..2s",
    ];
    if (instanceTypes) args.push(`--catalog=${catalog}`);
    const own = flags.filter(
      (flag) => !/^--(provider|cluster-name|serve-alpha-api|shadow)=/.test(flag),
    );
    const child = spawn(process.execPath, [JOINER, ...pod.args, ...args, ...own], {
      env: { ...pod.env, ...env },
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
    const { metricsPort, healthProbePort, dashboard } = await until(
      "Joiner starts",
      () => logged("starting")[0],
    );
    const fetchFrom = (port) => (path) => fetch(`http://127.0.0.1:${port}${path}`);
    const probe = fetchFrom(healthProbePort);
    const metrics = async () => (await fetchFrom(metricsPort)("/metrics")).text();
    return {
      child,
      exited,
      dashboard,
      env: pod.env,
      logs,
      logged,
      kill,
      probe,
      metrics,
      fetch: fetchFrom(metricsPort),
    };
  }

  const pods = (labelSelector?) => client.list(Pods, { labelSelector });
  return {
    ...plane,
    kubectl: binaries.kubectl,
    apply,
    /** Runs a command against the cluster, as its admin. */
    joiner: async (...args) =>
      (
        await promisify(execFile)(process.execPath, [JOINER, ...args], {
          env: { KUBECONFIG: kubeconfig, ...env },
          maxBuffer: 2 ** 26,
        })
      ).stdout,
    /** `input` goes to its standard input. */
    async runKubectl(line, input?) {
      const running = promisify(execFile)(binaries.kubectl, line.split(" "), {
        env: { KUBECONFIG: kubeconfig, HOME: folder },
      });
      running.child.stdin.end(input);
      return (await running).stdout;
    },
    get,
    startJoiner,
    spawnJoiner,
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
