/** Keeps each pool that has `replicas` at that many nodes. */
import { isTrue } from "../../api/conditions.ts";
import { createdAtMs, isDeleting, isEC2ClassRef, NodePools } from "../../api/kinds.ts";
import { NODE_POOL } from "../../api/names.ts";
import { nodeClaimSchema, type NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { pairUp } from "../../model/build-snapshot.ts";
import { sumOf } from "../../model/collections.ts";
import { evictionWeight, isEvictee, isProtected } from "../../model/eviction.ts";
import { expiresAtMs } from "../../model/lifetime.ts";
import { isLeaving, usageOf } from "../../model/pools.ts";
import { plus, toResources } from "../../model/resources.ts";
import { allFinished } from "../../runtime/async.ts";
import { deleteClaim, type Context, type Controller } from "../context.ts";
import { poolVerdicts } from "../pool-status/verdicts.ts";
import { createClaim } from "../provisioning/create-claim.ts";
import { newClaim } from "../provisioning/new-claim.ts";
import { Penalties } from "../state/penalties.ts";

const RECHECK_MS = 60_000;
/** Bounds the writes of one reconcile, whatever `replicas` says. */
const MOST_AT_ONCE = 100;

export function staticPools(context: Context): Controller {
  const { cluster, catalogs, settings, events, clock } = context;
  const failures = new Penalties(clock);
  const scaledDown = new Set<string>();

  async function reconcile(name: string): Promise<Next> {
    await cluster.catchUp();
    const pool = cluster.pools.get(name);
    if (pool?.spec.replicas === undefined || isDeleting(pool) || cluster.pools.unreadable.has(name))
      return undefined;
    if (!isEC2ClassRef(pool.spec.template.spec.nodeClassRef)) return undefined;
    const claims = cluster.claimsOf(name);
    const staying = claims.filter((claim) => !isLeaving({ claim }));
    const missing = pool.spec.replicas - staying.length;

    const surplus = missing < 0 ? firstToGo(staying).slice(0, -missing) : [];
    for (const { metadata } of surplus) scaledDown.add(metadata.uid);
    await allFinished(surplus.map((claim) => deleteClaim(context, claim, "scaled_down")));

    const penalty = failures.of(name);
    if (penalty !== undefined) return { afterMs: penalty.untilMs - clock.nowMs() };
    const isReady = Object.values(poolVerdicts(pool, cluster.classes)).every(
      (verdict) => verdict === true,
    );
    const spare = (toResources(pool.spec.limits).nodes ?? Infinity) - claims.length;
    const wanted = isReady ? Math.min(missing, spare, MOST_AT_ONCE) : 0;
    const count = wanted > 0 ? affordable(pool, wanted) : 0;
    await allFinished(
      Array.from({ length: count }, () => createClaim(context, pool, undefined, "provisioned")),
    );
    return missing === 0 ? undefined : { afterMs: RECHECK_MS };
  }

  /** How many of `wanted` more nodes the cluster's limits leave room for. */
  function affordable(pool: NodePool, wanted: number): number {
    const { catalogs: byPool } = catalogs.overlaid();
    const used = usageOf(pairUp(cluster.claims.all(), cluster.nodes.all()), byPool).cluster;
    const each = usageOf(
      [{ claim: nodeClaimSchema.parse(newClaim(pool, undefined, "")) }],
      byPool,
    ).cluster;
    const exceeded = (count: number) =>
      Object.entries(settings.policy.clusterLimits).find(
        ([resource, limit]) => (plus(used, each, count)[resource] ?? 0) > limit,
      );
    let count = wanted;
    while (count > 0 && exceeded(count)) count--;
    if (count < wanted) {
      const message = `Another node could exceed the cluster's limit on ${exceeded(count + 1)?.[0]}`;
      events.record(NodePools, pool, { type: "Warning", reason: "ClusterLimitReached", message });
    }
    return count;
  }

  /** Those that have not started, then idle ones, then by what is lost with them, protected ones last. */
  function firstToGo(claims: readonly NodeClaim[]): NodeClaim[] {
    const nowMs = clock.nowMs();
    const ranked = claims.map((claim) => {
      const pods = cluster.nodesOf(claim).flatMap(({ metadata }) => cluster.podsOn(metadata.name));
      const lifeLeft =
        (expiresAtMs(claim) - nowMs) / (expiresAtMs(claim) - createdAtMs(claim)) || 1;
      const evictees = pods.filter(isEvictee);
      const stages = ["Launched", "Initialized"].filter((type) => isTrue(claim, type)).length;
      const rank = pods.some((pod) => isProtected(pod, nowMs))
        ? 4
        : evictees.length > 0
          ? 3
          : stages;
      return { claim, rank, loss: lifeLeft * sumOf(evictees, evictionWeight) };
    });
    return ranked.toSorted((a, b) => a.rank - b.rank || a.loss - b.loss).map(({ claim }) => claim);
  }

  const queue = new WorkQueue({
    ...context,
    name: "static.provisioning",
    concurrency: 1,
    reconcile,
  });
  cluster.pools.onChange((_, next) => queue.add(next?.metadata.name));
  cluster.claims.onChange((previous, next) => {
    const { uid = "", labels } = (next ?? previous)?.metadata ?? {};
    const pool = labels?.[NODE_POOL];
    if (pool === undefined || cluster.pools.get(pool)?.spec.replicas === undefined) return;
    if (previous && !isTrue(previous, "Initialized") && !isDeleting(previous)) {
      if (next && isTrue(next, "Initialized")) failures.pardon(pool);
      else if ((!next || isDeleting(next)) && !scaledDown.has(uid))
        failures.strike(pool, createdAtMs(previous) + 999);
    }
    if (next === undefined) scaledDown.delete(uid);
    queue.add(pool);
  });
  return queue;
}
