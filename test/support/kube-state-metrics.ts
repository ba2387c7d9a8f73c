/** A history as kube-state-metrics and Karpenter would have recorded it, in OpenMetrics' text. */
import type { History } from "../../src/simulation/replay/history.ts";

/** `scrapers` are the Prometheus servers that write to one store, each with its labels and outages. */
export function* openMetricsOf(history: History, { everyMs = 60_000, scrapers = [{}] } = {}) {
  function* series(name, labels, { fromMs, untilMs }, valueAt = () => 1) {
    for (const { labels: own = {}, offsetMs = 0, outages = [] } of scrapers) {
      const text = Object.entries({ ...labels, ...own })
        .filter(([, value]) => value !== undefined)
        .map(([label, value]) => `${label}=${JSON.stringify(value)}`)
        .join();
      const firstMs =
        Math.ceil((Math.max(fromMs, history.fromMs - everyMs) - offsetMs) / everyMs) * everyMs +
        offsetMs;
      const lastMs = untilMs < history.untilMs ? untilMs : history.untilMs + everyMs;
      let lines = "";
      for (let atMs = firstMs; atMs < lastMs; atMs += everyMs) {
        const value = valueAt(atMs) ?? null;
        if (value !== null && !outages.some((each) => each.fromMs <= atMs && atMs < each.untilMs))
          lines += `${name}{${text}} ${value} ${atMs / 1000}\n`;
      }
      yield lines;
    }
  }

  for (const [index, node] of history.nodes.entries()) {
    yield* series(
      "kube_node_info",
      { node: node.name, provider_id: `aws:///${node.zone}/i-${index}` },
      node,
    );
    const labels = {
      node: node.name,
      label_karpenter_sh_nodepool: node.nodePool,
      label_node_kubernetes_io_instance_type: node.instanceType,
      label_karpenter_sh_capacity_type: node.capacityType,
    };
    yield* series("kube_node_labels", labels, node);
  }
  for (const { kind, namespace, name, replicas, pods } of history.workloads) {
    const metric = {
      Deployment: "kube_deployment_spec_replicas",
      StatefulSet: "kube_statefulset_replicas",
    }[kind];
    if (replicas)
      yield* series(
        metric,
        { namespace, [kind.toLowerCase()]: name },
        history,
        (atMs) => replicas.findLast(([fromMs]) => fromMs <= atMs)?.[1],
      );
    for (const [index, pod] of pods.entries()) {
      const own = { namespace, pod: `${name}-${index}`, uid: `${namespace}-${name}-${index}` };
      const { boundAtMs = Infinity, node } = pod;
      const bound = { fromMs: boundAtMs, untilMs: pod.untilMs };
      const ownerKind = { Deployment: "ReplicaSet", CronJob: "Job" }[kind] ?? kind;
      const owner = { ...own, created_by_kind: ownerKind, created_by_name: pod.owner };
      // A Job's pod stays for a while after it has succeeded.
      const after = {
        fromMs: pod.untilMs,
        untilMs: pod.untilMs + (pod.hasSucceeded ? 3 * everyMs : 0),
      };
      const pending = { fromMs: pod.fromMs, untilMs: Math.min(boundAtMs, pod.untilMs) };
      yield* series("kube_pod_info", owner, pending);
      yield* series("kube_pod_info", { ...owner, node }, { ...bound, untilMs: after.untilMs });
      yield* series("kube_pod_status_phase", { ...own, phase: "Pending" }, pending);
      yield* series("kube_pod_status_phase", { ...own, phase: "Running" }, bound);
      const first = {
        fromMs: boundAtMs,
        untilMs: Math.min(after.untilMs, Math.max(boundAtMs, history.fromMs) + 2 * everyMs),
      };
      yield* series("kube_pod_created", own, first, () => pod.fromMs / 1000);
      yield* series("kube_pod_start_time", own, first, () => boundAtMs / 1000);
      if (pod.hasSucceeded) {
        yield* series("kube_pod_status_phase", { ...own, phase: "Succeeded" }, after);
        yield* series("kube_pod_completion_time", own, after, () => pod.untilMs / 1000);
      }
      for (const [resource, amount] of Object.entries(pod.requests))
        if (resource !== "pods")
          yield* series(
            "kube_pod_container_resource_requests",
            { ...own, container: "main", resource: resource.replaceAll(/\W/g, "_") },
            pod,
            () => (resource === "cpu" ? amount / 1000 : amount),
          );
    }
  }
  const { evictions = [] } = history;
  yield* series("karpenter_build_info", {}, history);
  yield* series(
    "karpenter_pods_drained_total",
    { reason: "Underutilized" },
    history,
    (atMs) =>
      evictions.reduce((sum, { untilMs, count }) => sum + (untilMs <= atMs ? count : 0), 0) || null,
  );
  yield "# EOF\n";
}
