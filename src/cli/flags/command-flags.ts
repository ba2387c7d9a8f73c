/** The flags of each command, in the order of its help. */
import { InvalidArgumentError } from "commander";
import { parseQuantity } from "../../api/values/quantity.ts";
import { USUAL_DISCOUNT } from "../../model/commitments/recommend.ts";
import {
  duration,
  notWith,
  oneOf,
  parseBoolean,
  percent,
  plain,
  type,
  whole,
  type Flag,
  type OptionsOf,
} from "./flag-types.ts";
import { HISTORY_FLAGS } from "./backtest-flags.ts";
import { IDLE_GPU_FLAGS, TEAM_LABEL_FLAG } from "./gpu-flags.ts";
import { CATALOG_FLAG, CONNECTION_FLAGS, INPUT_FLAGS } from "./input-flags.ts";
import {
  AWS_TARGET_FLAGS,
  bootTimeFlag,
  DASHBOARD_FLAGS,
  LEGACY_FLAGS,
  RUN_FLAGS,
} from "./run-flags.ts";

const output = oneOf("-o, -- <format>", "", ["table", "json"], "table");
const manifestOutput = oneOf("-o, -- <format>", "", ["yaml", "json"], "yaml");
const report = plain("-- <file>", "also write it as one HTML file");
const files = (help: string) => plain<string[]>("-f, -- <path...>", help);
const onOff = (help: string) => plain<boolean>("--", help);
const warmNamespace: Flag<string> = (name) =>
  plain("-- <name>", "where placeholders are to run")(name).default("joiner-warm");
const dollars = type("<dollars>", "an amount of dollars, such as 0.50", (value) =>
  /^\$?\d*\.?\d+$/.test(value) ? Number(value.replace("$", "")) : undefined,
);

const REPLAY_FLAGS = {
  seed: whole(1, 2 ** 31)("the same one gives the same result", "1"),
  ...bootTimeFlag("45s..75s"),
  save: plain("-- <file>", "write the history to a file for joiner backtest --history"),
};

function quantity(perUnit: 1 | 1000, help: string): Flag<number | undefined> {
  const parse = (value: string) => {
    const amount = parseQuantity(value, perUnit);
    if (amount !== undefined) return amount;
    throw new InvalidArgumentError("It must be a quantity, such as 4 or 16Gi.");
  };
  return (name) => plain("-- <quantity>", help)(name).argParser(parse);
}

export const COMMAND_FLAGS = {
  plan: { ...INPUT_FLAGS, output, report },
  explain: {
    namespace: plain("-n, -- <name>", "default: whichever has the pod or workload"),
    ...INPUT_FLAGS,
    output,
  },
  snapshot: CONNECTION_FLAGS,
  catalog: {
    live: onOff("ask AWS, in the region of the environment"),
    catalog: notWith(["live"], CATALOG_FLAG.catalog),
    "min-cpu": quantity(1000, "allocatable, in cores"),
    "min-memory": quantity(1, "allocatable, such as 16Gi"),
    "min-gpus": quantity(1, "of any make"),
    arch: oneOf("-- <name>", "", ["amd64", "arm64"]),
    output: oneOf(
      "-o, -- <format>",
      "json is what --catalog takes",
      ["table", "json", "built-in"],
      "table",
    ),
  },
  doctor: {
    ...AWS_TARGET_FLAGS,
    "node-pool": plain("-- <name>", "the pool for Spaces (default: all of HyperPod's)"),
    "warm-namespace": warmNamespace,
    "print-warm-pool": onOff("print a WarmPool for Spaces, in place of the checks"),
    all: onOff("also show what each check that passed has found"),
    output,
    ...CONNECTION_FLAGS,
  },
  selftest: {
    "node-class": plain(
      "-- <name>",
      "the EC2NodeClass to test (default: the only one, or default)",
    ),
    "interruption-queue": AWS_TARGET_FLAGS["interruption-queue"],
    "max-cost": dollars("it refuses to start if the nodes could cost more", "1"),
    deadline: duration("for the whole test, before the clean-up", "20m"),
    "join-timeout": duration("how long a node may take to become Ready", "8m"),
    image: plain("-- <name>", "of the test pod, for a cluster that cannot pull public images"),
    yes: onOff("do not ask before spending money"),
    clean: onOff("only remove what earlier runs have left"),
    output,
    ...CONNECTION_FLAGS,
  },
  migrate: {
    filename: files("files, folders, or - (default: read the cluster)"),
    "node-groups": notWith(["filename"], onOff("convert EKS node groups and Auto Scaling groups")),
    "from-karpenter": notWith(
      ["filename", "nodeGroups"],
      onOff("print Helm values and steps for the installed Karpenter v1"),
    ),
    image: plain("-- <name>", "with --from-karpenter, Joiner's image"),
    "beside-karpenter": onOff("with --from-karpenter, keep Karpenter and move one pool at a time"),
    pool: notWith(
      ["filename", "nodeGroups", "fromKarpenter"],
      plain("-- <name>", "print what moves this NodePool to the other controller"),
    ),
    to: oneOf("-- <controller>", "with --pool, where it goes", ["joiner", "karpenter"], "joiner"),
    ...LEGACY_FLAGS,
    output: manifestOutput,
    ...CONNECTION_FLAGS,
  },
  savings: { ...INPUT_FLAGS, output, report },
  top: {
    sort: oneOf(
      "-- <by>",
      "waste is the price of the unrequested share",
      ["cost", "waste", "name"],
      "cost",
    ),
    once: onOff("print it once, as when the output is no terminal"),
    ...INPUT_FLAGS,
    output,
  },
  dashboard: { ...DASHBOARD_FLAGS, ...TEAM_LABEL_FLAG, ...INPUT_FLAGS },
  simulate: {
    timeline: plain(
      "-- <file>",
      "what happens, in YAML, or replica counts from a spreadsheet, Prometheus or Grafana",
    ),
    compare: plain<string[]>("-- <path...>", "manifests to lay over the others, for a second run"),
    "compare-set": plain<string[]>(
      "-- <change...>",
      "the same for one field, as KIND/NAME:PATH=VALUE",
    ),
    "date-order": oneOf("-- <order>", "how a CSV's 01/02/2026 is meant", ["dmy", "mdy"]),
    duration: duration("default: the timeline's, else 1h"),
    ...REPLAY_FLAGS,
    "savings-plan-discount": percent(99)(
      "assumed for the Compute Savings Plan that it recommends",
      `${Math.round(100 * USUAL_DISCOUNT)}%`,
    ),
    report,
    ...INPUT_FLAGS,
    output,
  },
  backtest: {
    ...HISTORY_FLAGS,
    report,
    "what-if": type(
      "[boolean]",
      "true or false",
      parseBoolean,
    )("also measure the settings that could lower the bill (default: with --report)"),
    ...REPLAY_FLAGS,
    ...INPUT_FLAGS,
    output,
  },
  gpu: {},
  idle: { ...IDLE_GPU_FLAGS, output, ...CONNECTION_FLAGS, ...CATALOG_FLAG },
  run: RUN_FLAGS,
  sandbox: {
    filename: files("manifests to apply in place of the example"),
    tour: notWith(
      ["filename", "catalog"],
      onOff("play a short tour, in the simulator if no control plane can be had"),
    ),
    ...CATALOG_FLAG,
    ...bootTimeFlag("3s..8s"),
  },
  crds: {
    alpha: onOff("in their place, those of Provisioner and AWSNodeTemplate"),
    output: manifestOutput,
  },
  completion: {},
};

export type CommandName = keyof typeof COMMAND_FLAGS;
export type Options<Name extends CommandName> = OptionsOf<(typeof COMMAND_FLAGS)[Name]>;
