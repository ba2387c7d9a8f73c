import { dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { objectsIn, type Listed } from "../manifests/objects.ts";
import { readSources } from "../manifests/sources.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { InputError, messageOf } from "../runtime/errors.ts";
import { createLog } from "../runtime/log.ts";
import { quoted } from "../runtime/shell.ts";
import { createObject } from "../sandbox/apply.ts";
import { findBinaries, type Binaries } from "../sandbox/binaries.ts";
import { freePorts, startControlPlane, type ControlPlane } from "../sandbox/control-plane.ts";
import { narrate } from "../sandbox/narrator.ts";
import { loadCatalog } from "./catalog.ts";
import { stopOnSignals } from "./signals.ts";
import { printable } from "./table.ts";

const EXAMPLE = fileURLToPath(new URL("../../examples/shop.yaml", import.meta.url));
const JOINER = fileURLToPath(new URL("../../bin/joiner.js", import.meta.url));

export interface SandboxOptions {
  readonly filename?: readonly string[];
  readonly catalog?: string;
  readonly bootTime: readonly [number, number];
}

export async function sandboxCommand(
  runFlags: readonly string[],
  options: SandboxOptions,
): Promise<void> {
  const startedAtMs = clock.monotonicMs();
  const say = (line: string) => {
    const seconds = ((clock.monotonicMs() - startedAtMs) / 1000).toFixed(0);
    console.log(printable(`${seconds.padStart(4)}s  ${line}`));
  };
  const paths = options.filename ?? [EXAMPLE];
  const objects: Listed[] = [];
  for (const path of paths) {
    for (const source of await readSources(path)) objects.push(...objectsIn(source, say));
  }
  const catalog = await loadCatalog(options.catalog);

  const stop = stopOnSignals();
  let cluster: ControlPlane | undefined;
  try {
    const binaries = await findBinaries({ env: process.env, say, signal: stop.signal });
    say("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback");
    cluster = await startControlPlane(binaries, stop.signal);
    const { processes, client, transport, folder, kubeconfig } = cluster;
    const [metricsPort = 0] = await freePorts(1);
    const exporters = `http://127.0.0.1:${metricsPort}/simulated/dcgm`;
    processes.start("joiner", [
      ...controllerCommand(options, kubeconfig, metricsPort),
      `--dcgm-exporters=${exporters}`,
      ...runFlags,
    ]);
    say(`Started Joiner with simulated nodes. Logs are in ${folder}`);
    console.log(`\n${connectingHelp(kubeconfig, exporters, binaries)}\n`);

    say(`Applying ${paths.join(", ")}`);
    for (const { value, locate, kind } of objects) {
      await createObject(transport, value).catch((error: unknown) => {
        const problem = `the API server refused this ${kind}: ${messageOf(error)}`;
        throw new InputError(locate([]), problem, "Correct it, or leave it out.");
      });
    }
    let hint = options.filename ? undefined : "kubectl scale deployment web --replicas 100";
    const onSettled = () => {
      if (hint) console.log(`\nEvery pod is running. Try: ${hint}\nCtrl-C stops and cleans up.\n`);
      hint = undefined;
    };
    const log = createLog({ level: "error", outputPaths: [resolve(folder, "sandbox.log")] });
    processes.failure.addEventListener("abort", () => stop.abort());
    processes.failure.throwIfAborted();
    await narrate({ client, clock, log }, catalog, { say, onSettled }, stop.signal);
    processes.failure.throwIfAborted();
  } catch (error) {
    if (!stop.signal.aborted || cluster?.processes.failure.aborted) throw error;
  } finally {
    await cluster?.stop();
  }
  say("Stopped. Nothing is left running.");
}

function controllerCommand(
  { bootTime, catalog }: SandboxOptions,
  kubeconfig: string,
  metricsPort: number,
): string[] {
  return [
    process.execPath,
    JOINER,
    "run",
    "--provider=simulated",
    `--kubeconfig=${kubeconfig}`,
    `--boot-time=${bootTime.map((ms) => `${ms}ms`).join("..")}`,
    `--metrics-port=${metricsPort}`,
    "--feature-gates=CapacityBuffer=true,NodeOverlay=true,StaticCapacity=true",
    "--health-probe-port=0",
    ...(catalog === undefined ? [] : [`--catalog=${resolve(catalog)}`]),
  ];
}

function connectingHelp(kubeconfig: string, exporters: string, { kubectl }: Binaries): string {
  const lines = [
    "To look around, in another terminal:",
    `  export KUBECONFIG=${quoted(kubeconfig)}`,
    `  export DCGM_EXPORTERS=${exporters}  # for joiner gpu idle`,
  ];
  if (kubectl)
    lines.push(`  export PATH="$PATH":${quoted(dirname(kubectl))}  # if you have no kubectl`);
  return [...lines, "  kubectl get nodeclaims,nodes,pods"].join("\n");
}
