import { isTrue } from "../../api/conditions.ts";
import { NodePools } from "../../api/kinds.ts";
import { CAPACITY_TYPE, MIN_VALUES_RELAXED, NODE_POOL } from "../../api/names.ts";
import { nodeClaimSchema, type NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { EventRecorder } from "../../kube/events.ts";
import { BURST_WRITES } from "../../kube/rate-limiter.ts";
import { hasStatus } from "../../kube/transport.ts";
import { usageOf } from "../../model/nodes/pools.ts";
import { isWorkload } from "../../model/pods/pods.ts";
import { toResources, type Resources } from "../../model/resources.ts";
import { atMost } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../metrics/metrics.ts";
import type { Catalogs } from "../planning/catalogs.ts";
import type { Settings } from "../settings.ts";
import type { ClusterState } from "../state/cluster-state.ts";
import type { Journal } from "../state/journal.ts";
import { newClaim, type ClaimRequest } from "./new-claim.ts";

interface Ports {
  readonly settings: Settings;
  readonly cluster: ClusterState;
  readonly catalogs: Catalogs;
  readonly journal: Journal;
  readonly events: EventRecorder;
  readonly metrics: Metrics;

  readonly nameSuffix: () => string;
  readonly clock: Clock;
  readonly log: Log;
}

const STAGES: ReadonlySet<string> = new Set(["Launched", "Registered", "Initialized"]);

/** Creates and deletes claims for every controller. */
export class ClaimWriter {
  readonly #ports: Ports;
  /** Claims whose create is under way, by name. */
  readonly #creating = new Map<string, NodeClaim>();
  readonly #write = atMost(BURST_WRITES);

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  /** Makes a claim for a planned node, or with no `node` for whatever the pool allows. A refusal is told on the pool. */
  async create(
    pool: NodePool,
    node: ClaimRequest | undefined,
    reason: string,
  ): Promise<NodeClaim | "overLimit" | "refused"> {
    const { cluster, events, metrics, nameSuffix, log } = this.#ports;
    const NodePool = { name: pool.metadata.name };
    const warn = (message: string) => events.warn(NodePools, pool, "FailedCreate", message);
    await cluster.catchUp();
    const body = newClaim(pool, node, nameSuffix());
    const { name, annotations } = body.metadata;
    const { data: unsaved } = nodeClaimSchema.safeParse(body);
    if (unsaved !== undefined) this.#creating.set(name, unsaved);
    try {
      const limit = this.#exceededLimit(pool);
      if (limit !== undefined) {
        warn(`Another node could exceed ${limit}`);
        return "overLimit";
      }
      const claim = await this.#write(() => cluster.claims.create(body));
      metrics.claimsCreated.inc({
        reason,
        nodepool: NodePool.name,
        min_values_relaxed: annotations?.[MIN_VALUES_RELAXED] ?? "false",
      });
      const { instanceType, zone, capacityType, pricePerHour, pods } = node ?? {};
      const fields = { reason, instanceType, zone, capacityType, pricePerHour, pods: pods?.length };
      log.info({ NodeClaim: { name }, NodePool, ...fields }, "created nodeclaim");
      return claim;
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      warn(`Cannot create a NodeClaim: ${messageOf(error)}`);
      log.error({ NodePool, error: messageOf(error) }, "cannot create nodeclaim");
      return "refused";
    } finally {
      this.#creating.delete(name);
    }
  }

  /** Starts a claim's termination. It fails with a 409 if the claim has changed since it was judged. */
  async delete(claim: NodeClaim, reason: string): Promise<undefined> {
    const { cluster, journal, metrics, clock, log } = this.#ports;
    await cluster.claims.delete(claim, { ifUnchanged: true });
    const { name, labels = {} } = claim.metadata;
    const nodepool = labels[NODE_POOL] ?? "";
    metrics.claimsDisrupted.inc({ reason, nodepool, capacity_type: labels[CAPACITY_TYPE] ?? "" });
    const cause = claim.status?.conditions?.find(
      ({ type, status }) => STAGES.has(type) && status !== "True",
    )?.message;
    const wasStarting = journal.started(
      name,
      [reason.replaceAll("_", " "), cause].filter(Boolean).join(". "),
    );
    // A launch and a move, with its replacements, are in the journal already.
    if (
      !wasStarting &&
      !isTrue(claim, "DisruptionReason") &&
      reason !== "called_off" &&
      claim.status?.nodeName
    )
      journal.recordRemoval(name, {
        atMs: clock.nowMs(),
        reason,
        removed: [claim.status.nodeName],
        launched: [],
        pods: cluster.podsOn(claim.status.nodeName).filter(isWorkload).length,
      });
    // One with no finalizer has gone already.
    if (!cluster.claims.get(name)) journal.gone(name);
    log.info({ NodeClaim: { name }, reason }, "deleting nodeclaim");
  }

  /** Each plan keeps within the limits, but several controllers make plans, and any may have spent the room since. */
  #exceededLimit({ metadata, spec }: NodePool) {
    const { cluster, catalogs, settings } = this.#ports;
    const [ofPool, ofCluster] = [toResources(spec.limits), settings.policy.clusterLimits];
    if (Object.keys({ ...ofPool, ...ofCluster }).length === 0) return undefined;
    const unseen = [...this.#creating]
      .filter(([name]) => !cluster.claims.get(name))
      .map(([, claim]) => claim);
    const usage = usageOf(
      [...cluster.members(), ...unseen.map((claim) => ({ claim }))],
      catalogs.overlaid().catalogs,
    );
    const over = (limits: Resources, used: Resources = {}) =>
      Object.keys(limits).find((name) => (used[name] ?? 0) > limits[name]! + 1e-9);
    const [own, shared] = [
      over(ofPool, usage.byPool.get(metadata.name)),
      over(ofCluster, usage.cluster),
    ];
    return own ? `the pool's limit on ${own}` : shared && `the cluster's limit on ${shared}`;
  }
}
