import { Counter, Gauge, Histogram, type Registry } from "prom-client";

export type Metrics = ReturnType<typeof createMetrics>;

const MOVE_LABELS = ["decision", "reason", "consolidation_type"];
const IDLE_LABELS = ["namespace", "pod", "team"];

/** Those named `karpenter_` have Karpenter's meaning and labels. */
export function createMetrics(registry: Registry) {
  const describe = (name: string, help: string, labelNames: string[] = []) => ({
    name,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = (...args: Parameters<typeof describe>) => new Counter(describe(...args));
  const gauge = (...args: Parameters<typeof describe>) => new Gauge(describe(...args));
  return {
    claimsCreated: counter("karpenter_nodeclaims_created_total", "NodeClaims created.", [
      "reason",
      "nodepool",
      "min_values_relaxed",
    ]),
    claimsDisrupted: counter(
      "karpenter_nodeclaims_disrupted_total",
      "NodeClaims that the controller chose to delete.",
      ["reason", "nodepool", "capacity_type"],
    ),
    claimsTerminated: counter("karpenter_nodeclaims_terminated_total", "NodeClaims terminated.", [
      "nodepool",
      "capacity_type",
      "zone",
    ]),
    nodesCreated: counter("karpenter_nodes_created_total", "Nodes registered.", [
      "nodepool",
      "zone",
    ]),
    poolUsage: gauge("karpenter_nodepools_usage", "A pool's capacity.", [
      "nodepool",
      "resource_type",
    ]),
    poolLimit: gauge("karpenter_nodepools_limit", "A pool's limits.", [
      "nodepool",
      "resource_type",
    ]),
    planning: new Histogram(
      describe("karpenter_scheduler_scheduling_duration_seconds", "Time to make a plan.", [
        "controller",
      ]),
    ),
    poolAllowance: gauge(
      "karpenter_nodepools_allowed_disruptions",
      "Nodes that may start to leave now.",
      ["nodepool", "reason"],
    ),
    movesStarted: counter(
      "karpenter_voluntary_disruption_decisions_total",
      "Disruptions begun.",
      MOVE_LABELS,
    ),
    movesFailed: counter(
      "karpenter_voluntary_disruption_queue_failures_total",
      "Disruptions called off.",
      MOVE_LABELS,
    ),
    eligibleNodes: gauge(
      "karpenter_voluntary_disruption_eligible_nodes",
      "Nodes that nothing keeps from being disrupted.",
      ["reason"],
    ),
    interruptions: counter(
      "karpenter_interruption_received_messages_total",
      "Interruption notices received.",
      ["message_type"],
    ),
    poolDrifted: gauge("joiner_nodepools_drifted_nodes", "Drifted nodes yet to be replaced.", [
      "nodepool",
    ]),
    savings: gauge(
      "joiner_consolidation_saving_dollars_per_hour",
      "The sum over all consolidations, as predicted and as reached.",
      ["nodepool", "kind"],
    ),
    warmSlots: gauge("joiner_warmpool_slots", "Slots that are wanted, warming and warm.", [
      "warmpool",
      "state",
    ]),
    gpuIdleSeconds: gauge(
      "joiner_gpu_idle_seconds",
      "How long a pod's GPU has been idle.",
      IDLE_LABELS,
    ),
    gpuIdleCost: gauge(
      "joiner_gpu_idle_dollars_per_hour",
      "What a pod's idle GPU costs.",
      IDLE_LABELS,
    ),
    gpuIdleEvictions: counter("joiner_gpu_idle_evictions_total", "Pods evicted for an idle GPU."),
    gpuPodsUnmeasured: gauge(
      "joiner_gpu_pods_unmeasured",
      "GPU pods for which there are no metrics.",
    ),
    podsBound: counter("joiner_pods_bound_total", "Pods bound to their planned node."),
    podsUnplaceable: gauge(
      "joiner_pods_unplaceable",
      "Pending pods that the last plan could not place.",
    ),
  };
}
