/** Labels, annotations, taints and finalizers with a fixed meaning. */

export const HOSTNAME = "kubernetes.io/hostname";
export const ZONE = "topology.kubernetes.io/zone";
export const REGION = "topology.kubernetes.io/region";
export const INSTANCE_TYPE = "node.kubernetes.io/instance-type";
export const ARCH = "kubernetes.io/arch";
export const OS = "kubernetes.io/os";
export const WINDOWS_BUILD = "node.kubernetes.io/windows-build";
export const EXCLUDE_FROM_LOAD_BALANCERS =
  "node.kubernetes.io/exclude-from-external-load-balancers";
export const POD_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";
export const POD_TEMPLATE_HASH = "pod-template-hash";
export const JOB_TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking";
export const JOB_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count";
export const NOT_READY_TAINT = "node.kubernetes.io/not-ready";
export const UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable";

export const NODE_POOL = "karpenter.sh/nodepool";
export const CAPACITY_TYPE = "karpenter.sh/capacity-type";
export const REGISTERED = "karpenter.sh/registered";
export const INITIALIZED = "karpenter.sh/initialized";
export const DO_NOT_SYNC_TAINTS = "karpenter.sh/do-not-sync-taints";
export const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";
export const MIN_VALUES_RELAXED = "karpenter.sh/nodeclaim-min-values-relaxed";
export const REQUESTED_DRIVERS = "karpenter.sh/requested-dra-drivers";
export const POOL_HASH = "karpenter.sh/nodepool-hash";
export const DRAIN_DEADLINE = "karpenter.sh/nodeclaim-termination-timestamp";
export const UNREGISTERED_TAINT = "karpenter.sh/unregistered";
/** Closes a node that Karpenter launched for a pool that is now Joiner's. Karpenter would lift its own taint. */
export const HANDOVER_TAINT = "joiner.sh/handover";
export const DISRUPTED_TAINT = "karpenter.sh/disrupted";
export const TERMINATION_FINALIZER = "karpenter.sh/termination";

export const PROVISIONER_NAME = "karpenter.sh/provisioner-name";
export const DO_NOT_EVICT = "karpenter.sh/do-not-evict";
export const DO_NOT_CONSOLIDATE = "karpenter.sh/do-not-consolidate";
export const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
export const DAEMONSET_POD = "cluster-autoscaler.kubernetes.io/daemonset-pod";
export const SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

export const AWS_GROUP = "karpenter.k8s.aws";
export const NODE_CLASS = "karpenter.k8s.aws/ec2nodeclass";
export const TENANCY = "karpenter.k8s.aws/instance-tenancy";
export const ZONE_ID = "topology.k8s.aws/zone-id";
export const RESERVATION_ID = "karpenter.k8s.aws/capacity-reservation-id";
export const RESERVATION_TYPE = "karpenter.k8s.aws/capacity-reservation-type";
export const RESERVATION_INTERRUPTIBLE = "karpenter.k8s.aws/capacity-reservation-interruptible";
export const PLACEMENT_GROUP_ID = "karpenter.k8s.aws/placement-group-id";
export const PLACEMENT_PARTITION = "karpenter.k8s.aws/placement-group-partition";
export const PROFILE_ANNOTATION = "karpenter.k8s.aws/instance-profile-name";
export const EFA = "vpc.amazonaws.com/efa";
export const WINDOWS_ADDRESS = "vpc.amazonaws.com/PrivateIPv4Address";

export const INSTANCE_GROUP = "sagemaker.amazonaws.com/instance-group-name";
export const COMPUTE_TYPE = "sagemaker.amazonaws.com/compute-type";
export const NODE_HEALTH = "sagemaker.amazonaws.com/node-health-status";

export const NVIDIA = "nvidia.com/";
export const GPU = "nvidia.com/gpu";
export const GPU_DRIVER = "gpu.nvidia.com";
export const PLUGIN_CONFIG = "nvidia.com/device-plugin.config";
export const MIG_CONFIG = "nvidia.com/mig.config";
export const OTHER_ACCELERATORS = ["amd.com/gpu", "aws.amazon.com/neuron", "habana.ai/gaudi"];
export const CONSUMED_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request";
export const OLDER_CONSUMED_REQUEST =
  "cluster-autoscaler.kubernetes.io/consume-provisioning-request";

export const ORDER_ANNOTATION = "joiner.sh/hyperpod-node";
export const DYNAMIC_ENI_ANNOTATION = "joiner.sh/dynamic-eni";
export const PROVISIONER_ANNOTATION = "joiner.sh/provisioner-name";
export const WARM_POOL = "joiner.sh/warm-pool";
export const WARMING = "joiner.sh/warming";
export const SLOT_HASH = "joiner.sh/slot-hash";
export const REQUEST_ANNOTATION = "joiner.sh/provisioning-request";
export const IDLE_EXEMPT_ANNOTATION = "joiner.sh/gpu-idle-exempt";
export const IDLE_WARNED_ANNOTATION = "joiner.sh/gpu-idle-warned";
export const PLACING_TAINT = "joiner.sh/placing";
export const LEAVING_SOON_TAINT = "joiner.sh/leaving-soon";
export const NOMINATED_TAINT = "joiner.sh/nominated";
export const SURPLUS_TAINT = "joiner.sh/surplus";
export const DELETION_COST_ANNOTATION = "joiner.sh/deletion-cost";
export const DEMAND_ANNOTATION = "joiner.sh/demand";
export const RELEASE_BRAKE_ANNOTATION = "joiner.sh/release-brake-until";
export const PAUSE_ANNOTATION = "joiner.sh/pause-disruption";
export const TIME_ZONE_ANNOTATION = "joiner.sh/budget-time-zone";
export const WINDOWS_ANNOTATION = "joiner.sh/disruption-windows";
export const IMPLIED_BUDGET_ANNOTATION = "joiner.sh/implied-budget";
export const MOVED_WORKLOADS_ANNOTATION = "joiner.sh/moved-workloads";
export const INTERRUPTED_ANNOTATION = "joiner.sh/interrupted";
export const SURGE_ANNOTATION = "joiner.sh/surge";
export const SURGING_ANNOTATION = "joiner.sh/surging";
export const LAUNCH_TEMPLATE_ANNOTATION = "joiner.sh/launch-template";
export const ON_DEMAND_FLOOR_ANNOTATION = "joiner.sh/on-demand-floor";
export const REBALANCE_ANNOTATION = "joiner.sh/replace-on-rebalance";
export const AT_RISK_ANNOTATION = "joiner.sh/at-risk";
export const NODE_COST_ANNOTATION = "joiner.sh/node-cost-per-hour";
export const SELFTEST = "joiner.sh/selftest";
export const LAUNCH_ANNOTATION = "joiner.sh/launch";
export const PLAN_ANNOTATION = "joiner.sh/plan";
export const CLASS_GENERATION_ANNOTATION = "joiner.sh/class-generation";
export const OBSERVED_ANNOTATION = "joiner.sh/observed-allocatable";

export const CAPACITY_TYPES = ["on-demand", "spot", "reserved"] as const;

export const AWS_LABELS: readonly string[] = [
  ...[
    "category",
    "family",
    "generation",
    "size",
    "capability-flex",
    "cpu",
    "cpu-manufacturer",
    "cpu-sustained-clock-speed-mhz",
    "memory",
    "hypervisor",
    "encryption-in-transit-supported",
    "local-nvme",
    "ebs-bandwidth",
    "network-bandwidth",
    "gpu-name",
    "gpu-manufacturer",
    "gpu-count",
    "gpu-memory",
    "accelerator-name",
    "accelerator-manufacturer",
    "accelerator-count",
    "tenancy",
  ].map((name) => `instance-${name}`),
  "capacity-reservation-id",
  "capacity-reservation-type",
  "capacity-reservation-interruptible",
  "placement-group-id",
  "placement-group-partition",
].map((name) => `${AWS_GROUP}/${name}`);

/** Labels that describe the machine. The cloud decides their values; a pool can only choose. */
export const MACHINE_LABELS: ReadonlySet<string> = new Set([
  ZONE,
  REGION,
  INSTANCE_TYPE,
  ARCH,
  OS,
  WINDOWS_BUILD,
  CAPACITY_TYPE,
  ZONE_ID,
  ...AWS_LABELS,
]);

/** Those of them that can differ between the offerings of one type. */
export const OFFERING_LABELS: ReadonlySet<string> = new Set([
  ZONE,
  ZONE_ID,
  CAPACITY_TYPE,
  RESERVATION_ID,
  RESERVATION_TYPE,
  RESERVATION_INTERRUPTIBLE,
]);

/** Older or driver-specific keys, and the label that each repeats. */
export const LABEL_ALIASES: ReadonlyMap<string, string> = new Map([
  ["failure-domain.beta.kubernetes.io/zone", ZONE],
  ["topology.ebs.csi.aws.com/zone", ZONE],
  ["failure-domain.beta.kubernetes.io/region", REGION],
  ["beta.kubernetes.io/arch", ARCH],
  ["beta.kubernetes.io/os", OS],
  ["beta.kubernetes.io/instance-type", INSTANCE_TYPE],
]);
