/** The controller's flags. */
import { DEFAULTS, type Settings } from "../../controllers/settings.ts";
import {
  choice,
  duration,
  durationRange,
  fraction,
  list,
  parseBoolean,
  plain,
  text,
  toggle,
  type,
  whole,
  type OptionsOf,
} from "./flag-types.ts";
import { IDLE_GPU_FLAGS, idleGpuSettingsOf, type TEAM_LABEL_FLAG } from "./gpu-flags.ts";
import { CONNECTION_FLAGS, POLICY_FLAGS, policySettingsOf } from "./input-flags.ts";

const [port, rate] = [whole(0, 65_535), whole(1, 1_000_000)];
const timeout = (help: string, ms: number) =>
  duration(help, ms % 60_000 ? `${ms / 1000}s` : `${ms / 60_000}m`);
const providers = type(
  "<names>",
  "aws, hyperpod, aws,hyperpod or simulated",
  (value) =>
    /^(simulated|aws|hyperpod|aws,hyperpod|hyperpod,aws)$/.test(value)
      ? value.split(",")
      : undefined,
  true,
);
// Strict, since a mistake must never leave a shadow free to act.
const shadow = type("[boolean]", "true or false", parseBoolean, true);

export const bootTimeFlag = (initial: string) => ({
  "boot-time": durationRange("how long a simulated node takes to be Ready", initial),
});

const CLUSTER_NAME = { "cluster-name": text("the EKS cluster's name (needed on AWS)") };
const PROFILE = {
  "default-instance-profile": text<string | undefined>(
    "for alpha objects that name none",
    process.env.AWS_DEFAULT_INSTANCE_PROFILE || undefined,
  ),
};
export const LEGACY_FLAGS = { ...CLUSTER_NAME, ...PROFILE };

export const AWS_TARGET_FLAGS = {
  ...CLUSTER_NAME,
  "interruption-queue": text("the name of the SQS queue with EC2's notices"),
  "hyperpod-cluster": text("the HyperPod cluster's name or ARN"),
};

export const DASHBOARD_FLAGS = {
  "dashboard-port": port("serves the dashboard; 0 picks a free port", "8082"),
  "dashboard-address": text("any other needs the variable DASHBOARD_TOKEN", "127.0.0.1"),
};
export type DashboardOptions = OptionsOf<typeof DASHBOARD_FLAGS & typeof TEAM_LABEL_FLAG>;

export const RUN_FLAGS = {
  provider: providers("where nodes come from: aws, hyperpod, aws,hyperpod or simulated", "aws"),
  ...AWS_TARGET_FLAGS,
  shadow: shadow("only report what would be launched and removed"),
  filename: plain<string[]>(
    "-f, -- <path...>",
    "with --shadow, pools and classes to lay over the cluster",
  ),
  "beside-karpenter": toggle(
    "serve only pools with a JoinerNodeClass, and leave the rest to Karpenter",
  ),
  "serve-alpha-api": toggle("serve Provisioners and AWSNodeTemplates"),
  ...PROFILE,
  "cluster-endpoint": text("the API server's address for nodes (default: from EKS)"),
  "cluster-ca-bundle": text("its certificate authority, in base64 (default: from EKS)"),
  "vm-memory-overhead-percent": fraction("the share of memory that a node does not see", "0.075"),
  "reserved-enis": whole(0, 100)("network interfaces that hold no pods", "0"),
  "ami-refresh-interval": duration("how often images are looked up", "1m"),
  "subnet-refresh-interval": duration("how often subnets are looked up", "1m"),
  "isolated-vpc": toggle("make no calls to the Pricing API, and clean up no profiles"),
  "eks-control-plane": toggle("take the Kubernetes version from EKS"),
  "disable-dry-run": toggle("do not try each class's permissions out"),
  "enable-zonal-shift": toggle("keep out of zones that the cluster has shifted away from"),
  ...CONNECTION_FLAGS,
  ...POLICY_FLAGS,
  ...IDLE_GPU_FLAGS,
  "gpu-idle-evict-after": duration(
    "evict a pod whose GPU has been idle for this long (default: never)",
  ),
  ...bootTimeFlag("5s..15s"),
  "disable-kubelets": toggle("leave simulated nodes to another process to play"),
  "surge-timeout": timeout(
    "how long a surged pod waits for its successor",
    DEFAULTS.surgeTimeoutMs,
  ),
  "batch-idle-duration": timeout("the longest wait for one more pending pod", DEFAULTS.batchIdleMs),
  "batch-max-duration": timeout("the longest that pending pods are gathered", DEFAULTS.batchMaxMs),
  "launch-timeout": timeout("when to give up on a launch", DEFAULTS.launchTimeoutMs),
  "registration-timeout": timeout(
    "when to give up on a node that has not joined",
    DEFAULTS.registrationTimeoutMs,
  ),
  "initialization-timeout": timeout(
    "when to give up on a node that joined but is unusable",
    DEFAULTS.initializationTimeoutMs,
  ),
  "garbage-collection-interval": timeout(
    "how often claims and instances are compared",
    DEFAULTS.garbageCollectionIntervalMs,
  ),
  "listen-address": text("for both ports (default: all in a pod, else 127.0.0.1)"),
  "metrics-port": port("serves /metrics; 0 picks a free port", "8080"),
  "health-probe-port": port("serves /healthz and /readyz; 0 picks a free port", "8081"),
  "disable-cluster-state-observability": toggle(
    "leave out the metrics of each pod, node and condition",
  ),
  ...DASHBOARD_FLAGS,
  "kube-client-qps": rate("requests a second to the API server", "200"),
  "kube-client-burst": rate("requests to the API server at once", "300"),
  "ignore-dra-requests": toggle("launch no nodes for pods with resource claims"),
  "disable-leader-election": toggle("act without holding the Lease"),
  "leader-election-name": text(
    "default: karpenter-leader-election, or beside it joiner-leader-election",
  ),
  "leader-election-namespace": text("default: the pod's own, else kube-system"),
  "log-level": choice("the least severe level to log", ["debug", "info", "error"], "info"),
  "log-output-paths": list("files, stdout or stderr, separated by commas", "stdout"),
};
export type RunOptions = OptionsOf<typeof RUN_FLAGS>;

/** Karpenter's remaining settings, so that its Deployment's arguments start Joiner unchanged. */
export const ignoredFlags = () =>
  [
    ...["disable-controller-warmup", "enable-profiling"].map(toggle("")),
    ...["log-error-output-paths", "memory-limit", "cpu-requests", "karpenter-service"].map(
      text(""),
    ),
  ].map((option) => option.hideHelp());

export function settingsOf(options: RunOptions): Settings {
  return {
    ...DEFAULTS,
    ...policySettingsOf(options),
    besideKarpenter: options.besideKarpenter,
    idleGpus: idleGpuSettingsOf(options),
    surgeTimeoutMs: options.surgeTimeout,
    batchIdleMs: options.batchIdleDuration,
    batchMaxMs: options.batchMaxDuration,
    launchTimeoutMs: options.launchTimeout,
    registrationTimeoutMs: options.registrationTimeout,
    initializationTimeoutMs: options.initializationTimeout,
    garbageCollectionIntervalMs: Math.max(1000, options.garbageCollectionInterval),
  };
}
