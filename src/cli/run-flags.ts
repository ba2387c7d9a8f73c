/** The controller's settings. Each flag has a variable: its name in capitals, with underscores. */
import { InvalidArgumentError, Option } from "commander";
import { parseDurationMs } from "../api/duration.ts";

export interface RunOptions {
  readonly provider: "simulated";
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly catalog?: string;
  readonly bootTime: readonly [number, number];
  readonly listenAddress?: string;
  readonly metricsPort: number;
  readonly healthProbePort: number;
  readonly kubeClientQps: number;
  readonly kubeClientBurst: number;
  readonly batchIdleDuration: number;
  readonly batchMaxDuration: number;
  readonly launchTimeout: number;
  readonly registrationTimeout: number;
  readonly initializationTimeout: number;
  readonly garbageCollectionInterval: number;
  readonly disableBinding: boolean;
  readonly disableLeaderElection: boolean;
  readonly leaderElectionName: string;
  readonly leaderElectionNamespace?: string;
  readonly logLevel: "debug" | "info" | "error";
  readonly logOutputPaths: readonly string[];
}

interface Type<T> {
  readonly placeholder: string;
  readonly expected: string;
  parse(text: string): T | undefined;
}

const text: Type<string> = { placeholder: "<text>", expected: "text", parse: (value) => value };
const list: Type<string[]> = { ...text, placeholder: "<list>", parse: (value) => value.split(",") };
const duration: Type<number> = {
  placeholder: "<duration>",
  expected: "a duration, such as 500ms, 10s or 1m30s",
  parse: parseDurationMs,
};
const toggle: Type<boolean> = {
  placeholder: "[boolean]",
  expected: "true or false",
  parse: (value) =>
    /^(1|t|true)$/i.test(value) ? true : /^(0|f|false)$/i.test(value) ? false : undefined,
};
const whole = (least: number, most: number): Type<number> => ({
  placeholder: "<number>",
  expected: `a whole number from ${least} to ${most}`,
  parse: (value) => (/^\d+$/.test(value) && +value >= least && +value <= most ? +value : undefined),
});
const durationRange: Type<[number, number]> = {
  placeholder: "<min..max>",
  expected: "a duration or a range, such as 5s..15s",
  parse(value) {
    const [from = "", to = from, ...extra] = value.split("..");
    const [least = NaN, most = NaN] = [from, to].map(parseDurationMs);
    return least <= most && extra.length === 0 ? [least, most] : undefined;
  },
};

const variableOf = (name: string) => name.toUpperCase().replaceAll("-", "_");

function flag<T>(name: string, type: Type<T>, initial: string | undefined, help: string): Option {
  const option = new Option(`--${name} ${type.placeholder}`, help).argParser((value) => {
    const parsed = type.parse(value);
    if (parsed === undefined) throw new InvalidArgumentError(`It must be ${type.expected}.`);
    return parsed;
  });
  if (type.placeholder === toggle.placeholder) option.preset("true");
  // Karpenter runs on with the default when a variable is empty or malformed, so charts rely on it.
  const variable = process.env[variableOf(name)];
  const given = variable && type.parse(variable) !== undefined ? variable : initial;
  return given === undefined ? option : option.default(type.parse(given), given);
}

function choice(
  name: string,
  choices: string[],
  initial: string | undefined,
  help: string,
): Option {
  const option = new Option(`--${name} <name>`, help).choices(choices).default(initial);
  return process.env[variableOf(name)] ? option.env(variableOf(name)) : option;
}

export const catalogFlag = () =>
  new Option("--catalog <file>", "instance types and prices (default: EC2 in us-east-1)");
export const bootTimeFlag = (initial: string) =>
  flag("boot-time", durationRange, initial, "how long a simulated node takes to be Ready");
export const disableBindingFlag = () =>
  flag(
    "disable-binding",
    toggle,
    "false",
    "leave every pod to kube-scheduler, and plan with slack",
  );

const port = whole(0, 65_535);
const rate = whole(1, 1_000_000);

export function runFlags(): Option[] {
  return [
    choice("provider", ["simulated"], undefined, "where nodes come from").makeOptionMandatory(),
    new Option("--kubeconfig <file>", "default: $KUBECONFIG, ~/.kube/config, or the pod's account"),
    new Option("--context <name>", "default: the kubeconfig's current context"),
    catalogFlag(),
    bootTimeFlag("5s..15s"),
    disableBindingFlag(),
    flag("batch-idle-duration", duration, "1s", "the longest wait for one more pending pod"),
    flag("batch-max-duration", duration, "10s", "the longest that pending pods are gathered"),
    flag("launch-timeout", duration, "5m", "when to give up on a launch"),
    flag("registration-timeout", duration, "15m", "when to give up on a node that has not joined"),
    flag(
      "initialization-timeout",
      duration,
      "15m",
      "when to give up on a node that joined but is unusable",
    ),
    flag(
      "garbage-collection-interval",
      duration,
      "30s",
      "how often claims and instances are compared",
    ),
    flag(
      "listen-address",
      text,
      undefined,
      "for both ports (default: all in a pod, else 127.0.0.1)",
    ),
    flag("metrics-port", port, "8080", "serves /metrics; 0 picks a free port"),
    flag("health-probe-port", port, "8081", "serves /healthz and /readyz; 0 picks a free port"),
    flag("kube-client-qps", rate, "200", "requests a second to the API server"),
    flag("kube-client-burst", rate, "300", "requests to the API server at once"),
    flag("disable-leader-election", toggle, "false", "act without holding the Lease"),
    flag("leader-election-name", text, "karpenter-leader-election", "the Lease's name"),
    flag("leader-election-namespace", text, undefined, "default: the pod's own, else kube-system"),
    choice("log-level", ["debug", "info", "error"], "info", "the least severe level to log"),
    flag("log-output-paths", list, "stdout", "files, stdout or stderr, separated by commas"),
    ...acceptedFlags().map((option) => option.hideHelp()),
  ];
}

/** Karpenter's remaining settings, so that its Deployment's arguments start Joiner unchanged. */
function acceptedFlags(): Option[] {
  const each = <T>(type: Type<T>, names: string) =>
    names.split(" ").map((name) => flag(name, type, undefined, ""));
  return [
    choice("preference-policy", ["Respect", "Ignore"], "Respect", ""),
    choice("min-values-policy", ["Strict", "BestEffort"], "Strict", ""),
    ...each(toggle, "ignore-dra-requests disable-controller-warmup enable-profiling"),
    ...each(toggle, "disable-cluster-state-observability isolated-vpc eks-control-plane"),
    ...each(toggle, "disable-dry-run enable-zonal-shift"),
    ...each(
      text,
      "feature-gates log-error-output-paths memory-limit cpu-requests karpenter-service",
    ),
    ...each(
      text,
      "cluster-name cluster-endpoint cluster-ca-bundle interruption-queue reserved-enis",
    ),
    ...each(text, "vm-memory-overhead-percent ami-refresh-interval subnet-refresh-interval"),
  ];
}
