import { isEC2ClassRef } from "../../api/kinds.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { buildSnapshot } from "../../model/build-snapshot.ts";
import type { PodClass, Snapshot } from "../../model/snapshot.ts";
import type { Context } from "../context.ts";
import { poolVerdicts } from "../pool-status/verdicts.ts";

export function liveSnapshot(context: Context, pending: readonly PodClass[]): Snapshot {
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
    catalogs: catalogs.all(),
    soldOut: history.soldOut(),
    whyUnusable,
    backingOff: ({ metadata }) => history.backingOff(metadata.name),
    binding: settings.binding,
    nowMs: clock.nowMs(),
    initializationTimeoutMs: settings.initializationTimeoutMs,
  });
}
