/** Removes nodes that run nothing but daemons. */
import { isTrue } from "../../api/conditions.ts";
import type { Node } from "../../api/core.ts";
import { parseDurationMs } from "../../api/duration.ts";
import { isDeleting, NodeClaims } from "../../api/kinds.ts";
import { DISRUPTED_TAINT, DO_NOT_DISRUPT, NODE_POOL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { Pod } from "../../api/pod.ts";
import type { Index } from "../../kube/store.ts";
import { WorkQueue, type Next } from "../../kube/work-queue.ts";
import { isNodeReady } from "../../model/hosts.ts";
import { isWorkload } from "../../model/pods.ts";
import { DISRUPTED } from "../../model/taints.ts";
import { allFinished } from "../../runtime/async.ts";
import { deleteClaim, isOurs, type Context, type Controller } from "../context.ts";
import { isProtected, isStuck } from "../termination/drain.ts";
import { livePodsOn } from "../termination/terminate.ts";
import { hasTaint, removeTaint } from "../writes.ts";
import { allowedDisruptions } from "./budgets.ts";

/** Even with `consolidateAfter: 0s`, a pod that is being replaced gets time to come back. */
const LEAST_EMPTY_MS = 10_000;
/** Lets a binding that kube-scheduler chose before the taint reach the API server. */
const TAINT_SETTLE_MS = 1000;
const RECHECK_MS = 2000;

interface Member {
  readonly claim: NodeClaim;
  readonly node: Node;
}

export class Emptiness implements Controller {
  readonly #context: Context;
  readonly #claimsOf: Index<NodeClaim>;
  /** Keyed by pool name. */
  readonly #queue: WorkQueue;
  /** By node name, on the monotonic clock. A new leader starts every wait again. */
  readonly #lastUsedMs = new Map<string, number>();
  #signal = AbortSignal.abort();

  constructor(context: Context) {
    this.#context = context;
    this.#claimsOf = context.cluster.claims.index(({ metadata }) => metadata.labels?.[NODE_POOL]);
    const reconcile = (pool: string) => this.#sweep(pool);
    this.#queue = new WorkQueue({ ...context, name: "emptiness", concurrency: 16, reconcile });
  }

  run(signal: AbortSignal): Promise<void> {
    const { cluster, clock } = this.#context;
    this.#signal = signal;
    cluster.pools.onChange((_, next) => this.#queue.add(next?.metadata.name));
    cluster.claims.onChange((previous, next) => {
      if (next === undefined) this.#queue.add(previous?.metadata.labels?.[NODE_POOL]);
    });
    cluster.nodes.onChange((previous, next) => {
      if (previous && !next) this.#lastUsedMs.delete(previous.metadata.name);
    });
    cluster.pods.onChange((previous) => {
      const nodeName = previous?.spec.nodeName ?? "";
      if (previous && this.#lastUsedMs.has(nodeName) && isWorkload(previous)) {
        this.#lastUsedMs.set(nodeName, clock.monotonicMs());
      }
    });
    return this.#queue.run(signal);
  }

  async #sweep(poolName: string): Promise<Next> {
    const { cluster } = this.#context;
    const pool = cluster.pools.get(poolName);
    if (pool === undefined) return undefined;
    const members = this.#members(poolName);

    // No removal is under way between sweeps, so such a taint was left by a crash.
    const stale = members.filter(
      (each) => hasTaint(each.node, DISRUPTED_TAINT) && !isLeaving(each),
    );
    await allFinished(stale.map(({ node }) => removeTaint(cluster.nodes, node, DISRUPTED_TAINT)));
    if (stale.length > 0) return { afterMs: 0 };

    const idle = members.filter((member) => this.#isIdle(pool, member));
    const allowed = this.#allowed(pool, members);
    if (allowed === 0 && !members.some(isLeaving)) {
      const message = "The node is empty, but the pool's disruption budgets allow no removal now";
      for (const { claim } of idle) {
        this.#context.events.record(NodeClaims, claim, {
          type: "Normal",
          reason: "DisruptionBlocked",
          message,
        });
      }
    }
    await allFinished(idle.slice(0, allowed).map((member) => this.#remove(poolName, member)));
    return { afterMs: RECHECK_MS };
  }

  #members(poolName: string): Member[] {
    const { cluster, cloud } = this.#context;
    return this.#claimsOf(poolName)
      .filter((claim) => isOurs(cloud, claim) && isTrue(claim, "Initialized"))
      .filter((claim) => !isTrue(claim, "InstanceTerminating"))
      .flatMap((claim) => cluster.nodesOf(claim).map((node) => ({ claim, node })));
  }

  #allowed({ spec }: NodePool, members: readonly Member[]): number {
    const unavailable = members.filter((each) => isLeaving(each) || !isNodeReady(each.node)).length;
    const fleet = { total: members.length, unavailable };
    return allowedDisruptions(spec.disruption.budgets, "Empty", fleet, this.#context.clock.nowMs());
  }

  #isIdle(pool: NodePool, member: Member): boolean {
    const { cluster, clock, wantedUntilMs } = this.#context;
    const { name, annotations } = member.node.metadata;
    const nowMs = clock.monotonicMs();
    if (!this.#lastUsedMs.has(name)) this.#lastUsedMs.set(name, nowMs);
    const afterMs = parseDurationMs(pool.spec.disruption.consolidateAfter) ?? Infinity;
    return (
      pool.spec.replicas === undefined &&
      !cluster.pools.unreadable.has(pool.metadata.name) &&
      !isLeaving(member) &&
      annotations?.[DO_NOT_DISRUPT] !== "true" &&
      nowMs >= (wantedUntilMs.get(member.claim.metadata.name) ?? 0) &&
      nowMs - this.#lastUsedMs.get(name)! >= Math.max(afterMs, LEAST_EMPTY_MS) &&
      this.#isEmpty(cluster.podsOn(name))
    );
  }

  #isEmpty(pods: readonly Pod[]): boolean {
    const nowMs = this.#context.clock.nowMs();
    return !pods.some(
      (pod) => (isWorkload(pod) && !isStuck(pod, nowMs)) || isProtected(pod, nowMs),
    );
  }

  /** Closes the node, looks again, and only then deletes. */
  async #remove(poolName: string, { claim, node }: Member): Promise<void> {
    const { cluster, clock } = this.#context;
    await cluster.nodes.update(node, {
      spec: { taints: [...(node.spec.taints ?? []), DISRUPTED] },
    });
    await clock.sleep(TAINT_SETTLE_MS, this.#signal);
    const isEmpty = !this.#signal.aborted && this.#isEmpty(await livePodsOn(this.#context, node));

    const [pool, members] = [cluster.pools.get(poolName), this.#members(poolName)];
    const now = members.find((each) => each.claim.metadata.uid === claim.metadata.uid);
    if (now === undefined || isLeaving(now)) return;
    if (isEmpty && pool && this.#isIdle(pool, now) && this.#allowed(pool, members) > 0) {
      await deleteClaim(this.#context, now.claim, "empty");
    } else {
      await removeTaint(cluster.nodes, now.node, DISRUPTED_TAINT);
    }
  }
}

function isLeaving({ claim, node }: Member): boolean {
  return isDeleting(claim) || isDeleting(node);
}
