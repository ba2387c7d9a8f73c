// Commands are imported on use, so that --help and mistakes are answered at once.
import { readFileSync } from "node:fs";
import { Argument, Command } from "commander";
import { COMMAND_FLAGS, type CommandName, type Options } from "./flags/command-flags.ts";
import { completionScript } from "./flags/completion.ts";
import type { Flag } from "./flags/flag-types.ts";
import { ignoredFlags } from "./flags/run-flags.ts";
import { keepHeapSmall } from "./wiring/heap.ts";

const packageJson = readFileSync(new URL("../../package.json", import.meta.url), "utf8");
const version = /"version": "(.+)"/.exec(packageJson)?.[1] ?? "unknown";

export const program = new Command(
  /kubectl-joiner/.test(process.argv[1] ?? "") ? "kubectl joiner" : "joiner",
)
  .description("A Kubernetes node autoscaler that launches the cheapest nodes that fit.")
  .version(version)
  .addHelpText(
    "after",
    "\nExamples:\n  joiner sandbox --tour\n  joiner savings\n  joiner plan --help",
  )
  .exitOverride()
  .showHelpAfterError("Add --help to see the usage.");

function command(name: CommandName, description: string, help: string, parent = program): Command {
  const added = parent.command(name).description(description).addHelpText("after", `\n${help}`);
  const flags: Record<string, Flag<unknown>> = COMMAND_FLAGS[name];
  for (const [flagName, flag] of Object.entries(flags)) added.addOption(flag(flagName));
  return added;
}

command(
  "plan",
  "show the nodes to launch and to remove, and what that costs and saves",
  "Examples:\n  joiner plan -f examples/shop.yaml --report plan.html\n  joiner plan --live -f bigger-deployment.yaml",
).action(async (options: Options<"plan">) =>
  (await import("./commands/plan.ts")).planCommand(options),
);

command(
  "explain",
  "say what becomes of a pod, a workload, a node, a NodeClaim or a NodePool, and why",
  "Examples:\n  joiner explain pod/web-7d4b9c8f6d-x2x2x\n  joiner explain deployment/web -f examples/shop.yaml\n  joiner explain node/ip-10-0-1-23.ec2.internal",
)
  .argument("<KIND/NAME>")
  .action(async (target: string, options: Options<"explain">) =>
    (await import("./commands/explain/explain.ts")).explainCommand(target, options),
  );

command(
  "snapshot",
  "print the cluster as one file for offline plans, with no secrets or environment values",
  "Example:\n  joiner snapshot > cluster.json && joiner plan -f cluster.json",
).action(async (options: Options<"snapshot">) =>
  console.log((await (await import("./wiring/read-cluster.ts")).readCluster(options)).text),
);

command(
  "catalog",
  "search or export instance types and their prices",
  "Examples:\n  joiner catalog m7g 'c7*.xlarge'\n  joiner catalog --min-gpus 1 --min-memory 60Gi\n  joiner catalog --live -o json > catalog.json",
)
  .argument("[pattern...]", "types or families, with * for any text")
  .action(async (patterns: string[], options: Options<"catalog">) =>
    (await import("./commands/catalog.ts")).catalogCommand(patterns, options),
  );

command(
  "doctor",
  "check the cluster, and AWS or HyperPod, for what keeps autoscaling from working. It changes nothing",
  "Examples:\n  joiner doctor --cluster-name shop\n  joiner doctor --hyperpod-cluster lab\n  joiner doctor --print-warm-pool | kubectl apply -f -",
).action(async (options: Options<"doctor">) =>
  (await import("./commands/doctor.ts")).doctorCommand(options),
);

command(
  "selftest",
  "prove an installation on EC2 with a temporary pool. It spends a few cents, and asks first",
  "Examples:\n  joiner selftest\n  joiner selftest --node-class gpu --yes -o json\n  joiner selftest --clean",
).action(async (options: Options<"selftest">) =>
  (await import("./commands/selftest.ts")).selftestCommand(options, version),
);

command(
  "migrate",
  "print what it takes to move from Karpenter or from node groups. It changes nothing",
  "Examples:\n  joiner migrate --from-karpenter --image REGISTRY/joiner > joiner-values.yaml\n  joiner migrate --pool batch > batch.yaml\n  joiner migrate -f provisioner.yaml --cluster-name shop > pools.yaml\n  joiner migrate --node-groups --cluster-name shop > pools.yaml",
).action(async (options: Options<"migrate">) =>
  (await import("./commands/migrate.ts")).migrateCommand(options),
);

command(
  "savings",
  "show what the fleet costs, what it would under Joiner, and what blocks more. It changes nothing",
  "Examples:\n  joiner savings\n  joiner savings -f cluster.json --catalog prices.json",
).action(async (options: Options<"savings">) =>
  (await import("./commands/savings.ts")).savingsCommand(options),
);

command(
  "top",
  "show the fleet live, with how full each node is and what it costs",
  "Examples:\n  joiner top --sort waste\n  joiner top -f cluster.json",
).action(async (options: Options<"top">) =>
  (await import("./commands/top.ts")).topCommand(options),
);

command(
  "dashboard",
  "serve a read-only dashboard of a cluster or a snapshot",
  "Examples:\n  joiner dashboard --context prod\n  joiner dashboard -f cluster.json",
).action(async (options: Options<"dashboard">) =>
  (await import("./commands/dashboard.ts")).dashboardCommand(options),
);

command(
  "simulate",
  "replay a timeline through the real controllers in virtual time, and compare two configurations",
  "Examples:\n  joiner simulate -f examples/shop.yaml --timeline examples/timelines/day.yaml --report day.html\n  joiner simulate -f cluster.json --timeline traffic.csv --compare warm-pool.yaml\n  joiner simulate --timeline traffic.csv --compare-set NodePool/general:spec.disruption.consolidateAfter=10m",
).action(async (options: Options<"simulate">) =>
  (await import("./commands/simulate.ts")).simulateCommand(options),
);

command(
  "backtest",
  "replay your cluster's history from Prometheus, and compare what happened with what Joiner would have done. It only reads",
  "Examples:\n  joiner backtest --prometheus-url http://localhost:9090 --since 7d --report week.html\n  joiner backtest --prometheus-url https://thanos.example.com --selector cluster=prod --save week.json\n  joiner backtest --history examples/backtest/history.json --what-if",
).action(async (options: Options<"backtest">) =>
  (await import("./commands/backtest.ts")).backtestCommand(options),
);

const gpu = command(
  "gpu",
  "look at the cluster's GPUs",
  "Example:\n  joiner gpu idle --prometheus-url http://localhost:9090",
);
command(
  "idle",
  "list the pods that hold a GPU and do not use it",
  "Examples:\n  joiner gpu idle --prometheus-url http://localhost:9090\n  joiner gpu idle --dcgm-exporters http://localhost:9400/metrics --gpu-idle-after 2m",
  gpu,
).action(async (options: Options<"idle">) =>
  (await import("./commands/gpu-idle.ts")).gpuIdleCommand(options),
);

const run = command(
  "run",
  "run the controller against a cluster",
  "Most flags can be set as variables too: --log-level is LOG_LEVEL.\n\nExamples:\n  joiner run --cluster-name shop --interruption-queue Joiner-shop\n  joiner run --shadow\n  joiner run --provider simulated",
).action(async (options: Options<"run">) => {
  keepHeapSmall();
  return options.shadow
    ? (await import("./commands/shadow.ts")).shadowCommand(options, version)
    : (await import("./commands/run.ts")).runCommand(options, version);
});
for (const option of ignoredFlags()) run.addOption(option);

command(
  "sandbox",
  "try Joiner on a throwaway control plane with simulated nodes",
  "Examples:\n  joiner sandbox --tour\n  joiner sandbox -f pools.yaml apps/ -- --eviction-cost 0",
)
  .argument("[flag...]", "after --, more flags for joiner run")
  .action(async (flags: string[], options: Options<"sandbox">) =>
    (await import("./commands/sandbox.ts")).sandboxCommand(flags, options),
  );

command(
  "crds",
  "print the CustomResourceDefinitions",
  "Example:\n  joiner crds | kubectl create -f -",
).action(async (options: Options<"crds">) =>
  (await import("./commands/crds.ts")).crdsCommand(options),
);

command(
  "completion",
  "print a script that completes commands and flags",
  "Examples:\n  source <(joiner completion bash)\n  joiner completion fish | source",
)
  .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
  .action((shell: string) => console.log(completionScript(program, shell)));
