import { NodePools } from "../../api/kinds.ts";
import { MIN_VALUES_RELAXED } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { hasStatus } from "../../kube/transport.ts";
import type { PlannedNode } from "../../planner/roster.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Context } from "../context.ts";
import { newClaim } from "./new-claim.ts";

/**
 * Makes a claim for a planned node, or with no `node` for whatever the pool allows. Returns
 * undefined if the API server refuses it, which is told on the pool.
 */
export async function createClaim(
  { cluster, events, metrics, nameSuffix, log }: Context,
  pool: NodePool,
  node: PlannedNode | undefined,
  reason: string,
): Promise<NodeClaim | undefined> {
  const NodePool = { name: pool.metadata.name };
  try {
    const claim = await cluster.claims.create(newClaim(pool, node, nameSuffix()));
    const { name, annotations } = claim.metadata;
    const relaxed = annotations?.[MIN_VALUES_RELAXED] ?? "false";
    metrics.claimsCreated.inc({ reason, nodepool: NodePool.name, min_values_relaxed: relaxed });
    const { instanceType, zone, capacityType, pricePerHour, pods } = node ?? {};
    const fields = { reason, instanceType, zone, capacityType, pricePerHour, pods: pods?.length };
    log.info({ NodeClaim: { name }, NodePool, ...fields }, "created nodeclaim");
    return claim;
  } catch (error) {
    if (!hasStatus(error, 400, 403, 422)) {
      cluster.markBehind();
      throw error;
    }
    const message = `Cannot create a NodeClaim: ${messageOf(error)}`;
    events.record(NodePools, pool, { type: "Warning", reason: "FailedCreate", message });
    log.error({ NodePool, error: messageOf(error) }, "cannot create nodeclaim");
    return undefined;
  }
}
