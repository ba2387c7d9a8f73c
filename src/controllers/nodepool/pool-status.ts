import type { Gauge } from "prom-client";
import { AWAITING, conditionOf, nextConditions } from "../../api/conditions.ts";
import { NodePools } from "../../api/kinds.ts";
import { NODE_POOL } from "../../api/names.ts";
import { POOL_READY_INPUTS } from "../../api/node-pool.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { PAUSE_NAMESPACE } from "../../model/disruption/blockers.ts";
import { BUDGET_REASONS } from "../../model/disruption/budgets.ts";
import { isNodeReady } from "../../model/nodes/hosts.ts";
import { usageOf } from "../../model/nodes/pools.ts";
import { toResourceList, toResources, type Resources } from "../../model/resources.ts";
import { describeHalt } from "../../planner/index.ts";
import type { Controller, PortsOf } from "../context.ts";
import { isOnlySampled, isOnlyStirred } from "../steering/own-writes.ts";
import { writeStatus } from "../writes.ts";
import { poolVerdicts, registrationHealth } from "./conditions.ts";
import { disruptionStatus } from "./disruption-status.ts";
import { reportRequirements, SATISFIABLE } from "./requirements.ts";
import { shiftTeller } from "./zonal-shifts.ts";

type Ports = PortsOf<
  "settings" | "cloud" | "catalogs" | "history" | "evictions" | "poolBackoff" | "events" | "metrics"
>;

const HEALTHY = "NodeRegistrationHealthy";
const ALWAYS_SHOWN = { cpu: 0, memory: 0, pods: 0, "ephemeral-storage": 0, nodes: 0 };
/** One write serves all the claims that changed in this time. */
const GATHER_MS = 500;

/** Keeps each pool's totals and conditions current. */
export function poolStatus(ports: Ports): Controller {
  const { cluster, cloud, catalogs, history, poolBackoff, evictions, events, metrics, clock } =
    ports;
  const [showUsage, showLimits] = [perResource(metrics.poolUsage), perResource(metrics.poolLimit)];
  const tellOfShifts = shiftTeller(ports);

  async function reconcile(name: string): Promise<Next> {
    await clock.ownTurn();
    const pool = cluster.pools.get(name);
    if (pool === undefined || !cloud.serves(pool.spec.template.spec.nodeClassRef)) {
      history.forgetOutcomes(name);
      showUsage(name, {});
      showLimits(name, {});
      metrics.poolDrifted.remove({ nodepool: name });
      for (const reason of BUDGET_REASONS)
        metrics.allowedDisruptions.remove({ nodepool: name, reason });
      return undefined;
    }
    tellOfShifts(pool);
    const members = cluster.membersOf(name);
    const usage = {
      ...ALWAYS_SHOWN,
      ...usageOf(members, catalogs.overlaid().catalogs).byPool.get(name),
    };
    showUsage(name, usage);
    showLimits(name, toResources(pool.spec.limits));

    const nodeClass = cluster.classOf(pool.spec.template.spec.nodeClassRef);
    const nodeClassObservedGeneration = nodeClass?.metadata.generation ?? 0;
    const wasEdited =
      conditionOf(pool, HEALTHY)?.observedGeneration !== pool.metadata.generation ||
      pool.status?.nodeClassObservedGeneration !== nodeClassObservedGeneration;
    if (wasEdited) history.forgetOutcomes(name);
    const health = wasEdited ? AWAITING : registrationHealth(history.outcomes(name));
    const workload = evictions.haltedBy(pool);
    const halt = workload
      ? { cause: describeHalt(workload), untilMs: Infinity, isOfPods: true }
      : poolBackoff.haltOf(pool);
    const disruption = disruptionStatus(pool, {
      members,
      pauseNamespace: cluster.namespaces.get(PAUSE_NAMESPACE),
      halt,
      nowMs: clock.nowMs(),
    });
    metrics.poolDrifted.set({ nodepool: name }, disruption.drifted);
    for (const { reason, allowed } of disruption.allowedByReason)
      metrics.allowedDisruptions.set({ nodepool: name, reason }, allowed);
    const verdicts = {
      ...disruption.verdicts,
      ...poolVerdicts(pool, cluster),
      ...reportRequirements(ports, pool),
      ...(health && { [HEALTHY]: health }),
    };

    // A merge patch only drops the resources that it names.
    const dropped = Object.keys(pool.status?.resources ?? {}).map((key) => [key, null] as const);
    await writeStatus(cluster.pools, pool, {
      resources: { ...Object.fromEntries(dropped), ...toResourceList(usage) },
      nodes: usage.nodes,
      nodeClassObservedGeneration,
      conditions: nextConditions(
        pool,
        [...POOL_READY_INPUTS, SATISFIABLE],
        verdicts,
        clock.nowMs(),
      ),
    });
    const [before, after] = [pool, cluster.pools.get(name) ?? pool].map((each) =>
      conditionOf(each, "NodesUpToDate"),
    );
    if (after?.reason === "DriftHalted" && before?.reason !== after.reason)
      events.warn(NodePools, pool, after.reason, after.message ?? "");
    // A catalog changes without an event.
    const { classRefreshIntervalMs } = ports.settings;
    return {
      afterMs: Math.min(
        disruption.changesAtMs - clock.nowMs(),
        evictions.untilLateMs(pool),
        classRefreshIntervalMs,
      ),
    };
  }

  const queue = new WorkQueue({ ...ports, name: "nodepool.status", concurrency: 4, reconcile });
  cluster.pools.onChange(
    (previous, next) =>
      isOnlySampled(previous, next) || queue.add((next ?? previous)?.metadata.name),
  );
  const addAll = () => cluster.pools.all().forEach(({ metadata }) => queue.add(metadata.name));
  cluster.onClassChange(addAll);
  cluster.namespaces.onChange((_, next) => next?.metadata.name === PAUSE_NAMESPACE && addAll());
  cluster.nodes.onChange((previous, next) => {
    const pool = next?.metadata.labels?.[NODE_POOL];
    if (pool && previous && isNodeReady(previous) !== isNodeReady(next))
      queue.addAfter(pool, GATHER_MS);
  });
  cluster.claims.onChange((previous, next) => {
    const pool = (next ?? previous)?.metadata.labels?.[NODE_POOL];
    if (pool !== undefined && !isOnlyStirred(previous, next)) queue.addAfter(pool, GATHER_MS);
  });
  return queue;
}

/** Sets a pool's series of a gauge, and removes those that it no longer has. */
function perResource(gauge: Gauge) {
  const shown = new Map<string, string[]>();
  return (nodepool: string, resources: Resources) => {
    const labelsOf = (name: string) => ({ nodepool, resource_type: name.replaceAll("-", "_") });
    for (const name of shown.get(nodepool) ?? []) gauge.remove(labelsOf(name));
    shown.set(nodepool, Object.keys(resources));
    for (const [name, amount] of Object.entries(resources)) {
      gauge.set(labelsOf(name), name === "cpu" ? amount / 1000 : amount);
    }
  };
}
