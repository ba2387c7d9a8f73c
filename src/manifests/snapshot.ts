import * as kinds from "../api/kinds.ts";
import { keyOf } from "../api/kinds.ts";
import { poolProblems } from "../api/pool-problems.ts";
import { buildSnapshot } from "../model/build-snapshot.ts";
import type { Catalog } from "../model/catalog.ts";
import { catalogForClass } from "../model/class-catalog.ts";
import { groupBy } from "../model/collections.ts";
import { toDaemon } from "../model/daemons.ts";
import { correctCatalog, observedOn } from "../model/observed.ts";
import { daemonSetOf, newest } from "../model/pods.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { Manifests } from "./manifests.ts";
import { fault } from "./validate.ts";
import { pendingClasses } from "./workloads.ts";

export function snapshotOfManifests(
  manifests: Manifests,
  catalog: Catalog,
  { binding }: Pick<Snapshot, "binding">,
): Snapshot {
  for (const entry of manifests.entries(kinds.NodePools)) {
    const [problem] = poolProblems(entry.object);
    if (problem) throw fault(entry, problem.path, problem.message, "Correct or remove it.");
  }
  const nodePools = manifests.objects(kinds.NodePools);
  const classNames = nodePools.map(({ spec }) => spec.template.spec.nodeClassRef.name);
  const catalogs = new Map(classNames.map((name) => [name, catalog]));
  for (const nodeClass of manifests.objects(kinds.EC2NodeClasses)) {
    if (!catalogs.has(nodeClass.metadata.name)) continue;
    const own = correctCatalog(catalogForClass(catalog, nodeClass), observedOn(nodeClass));
    catalogs.set(nodeClass.metadata.name, own);
  }

  const policies = {
    limitRanges: manifests.objects(kinds.LimitRanges),
    runtimeClasses: manifests.objects(kinds.RuntimeClasses),
    priorityClasses: manifests.objects(kinds.PriorityClasses),
  };
  const pods = manifests.objects(kinds.Pods);
  const podsByNode = groupBy(pods, ({ spec }) => spec.nodeName);
  const podsByDaemonSet = groupBy(pods, daemonSetOf);
  return buildSnapshot({
    nodePools,
    catalogs,
    binding,
    claims: manifests.objects(kinds.NodeClaims),
    nodes: manifests.objects(kinds.Nodes),
    podsOn: (name) => podsByNode.get(name) ?? [],
    pending: pendingClasses(manifests, policies),
    daemons: manifests
      .objects(kinds.DaemonSets)
      .map((each) => toDaemon(each, policies, newest(podsByDaemonSet.get(keyOf(each)) ?? []))),
    namespaces: new Map(
      manifests
        .objects(kinds.Namespaces)
        .map(({ metadata }) => [metadata.name, metadata.labels ?? {}]),
    ),
    whyUnusable: ({ spec }) =>
      kinds.isEC2ClassRef(spec.template.spec.nodeClassRef)
        ? undefined
        : "its nodeClassRef is not an EC2NodeClass",
    backingOff: () => new Set(),
    soldOut: new Set(),
    // Files have no "now": claims that are still starting will finish, and taints are there to stay.
    nowMs: Number.MAX_SAFE_INTEGER,
    initializationTimeoutMs: Infinity,
  });
}
