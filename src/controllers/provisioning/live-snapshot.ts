import { isEC2ClassRef } from "../../api/kinds.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { buildSnapshot } from "../../model/build-snapshot.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Context } from "../context.ts";
import { poolVerdicts } from "../pool-status/verdicts.ts";

import type { ClusterState } from "../state/cluster-state.ts";

export function liveSnapshot(
  context: Context,
  { classes: pending, storage }: ReturnType<ClusterState["pending"]>,
): Snapshot {
  const { cluster, catalogs, history, settings, clock } = context;
  const whyUnusable = (pool: NodePool) => {
    if (cluster.pools.unreadable.has(pool.metadata.name))
      return "its latest version cannot be read";
    const verdicts = Object.values(poolVerdicts(pool, cluster.classes));
    return verdicts.find((verdict) => verdict !== true)?.message;
  };
  return buildSnapshot({
    nodePools: cluster.pools
      .all()
      .filter(({ spec }) => isEC2ClassRef(spec.template.spec.nodeClassRef)),
    claims: cluster.claims.all(),
    nodes: cluster.nodes.all(),
    podsOn: (name) => cluster.podsOn(name),
    pending,
    daemons: cluster.daemons(),
    namespaces: cluster.namespaceLabels(),
    catalogs: catalogs.overlaid().catalogs,
    storage,
    csiNodes: cluster.csiNodes.all(),
    soldOut: history.soldOut(),
    whyUnusable,
    backingOff: ({ metadata }) => history.backingOff(metadata.name),
    policy: settings.policy,
    nowMs: clock.nowMs(),
    initializationTimeoutMs: settings.initializationTimeoutMs,
  });
}
