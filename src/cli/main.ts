// Commands are imported on use, so that --help and mistakes are answered at once.
import { readFileSync } from "node:fs";
import { Command, CommanderError, Option } from "commander";
import { codeOf, UserError } from "../runtime/errors.ts";
import type { PlanOptions } from "./plan.ts";
import { bootTimeFlag, catalogFlag, disableBindingFlag, runFlags } from "./run-flags.ts";
import type { RunOptions } from "./run-flags.ts";
import type { SandboxOptions } from "./sandbox.ts";
import { printable } from "./table.ts";

const packageJson = readFileSync(new URL("../../package.json", import.meta.url), "utf8");
const version = /"version": "(.+)"/.exec(packageJson)?.[1] ?? "unknown";

const program = new Command("joiner")
  .description("A Kubernetes node autoscaler that launches the cheapest nodes that fit.")
  .version(version)
  .exitOverride()
  .showHelpAfterError("Add --help to see the usage.");

program
  .command("plan")
  .description("show the nodes that a set of manifests needs, and their cost, offline")
  .requiredOption(
    "-f, --filename <path...>",
    "YAML or JSON files, folders, or - for standard input",
  )
  .addOption(catalogFlag())
  .addOption(new Option("-o, --output <format>").choices(["table", "json"]).default("table"))
  .addOption(disableBindingFlag())
  .addHelpText("after", "\nExample:\n  joiner plan -f examples/shop.yaml")
  .action(async (options: PlanOptions) => (await import("./plan.ts")).planCommand(options));

const run = program
  .command("run")
  .description("run the controller against a cluster")
  .addHelpText("after", "\nMost flags can be set as variables too: --log-level is LOG_LEVEL.")
  .action(async (options: RunOptions) => (await import("./run.ts")).runCommand(options, version));
for (const option of runFlags()) run.addOption(option);

program
  .command("sandbox")
  .description("try Joiner on a throwaway control plane with simulated nodes")
  .option("-f, --filename <path...>", "manifests to apply in place of the example")
  .addOption(catalogFlag())
  .addOption(bootTimeFlag("3s..8s"))
  .action(async (options: SandboxOptions) =>
    (await import("./sandbox.ts")).sandboxCommand(options),
  );

program
  .command("crds")
  .description("print the CustomResourceDefinitions, for kubectl create -f -")
  .action(async () => (await import("./crds.ts")).crdsCommand());

// A reader such as `head` may leave early.
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof UserError) {
    console.error(printable(error.message));
    process.exitCode = error.exitCode;
  } else throw error;
}
