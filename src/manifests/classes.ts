/** The node classes that the input's pools use, and what their nodes hold. */
import { isTrue } from "../api/conditions.ts";
import { NodeClaims, NodePools, Nodes } from "../api/kinds.ts";
import { INSTANCE_TYPE } from "../api/names.ts";
import { classId, type NodeClass } from "../api/node-class.ts";
import type { NodePool } from "../api/node-pool.ts";
import type { ClassRef } from "../api/node-template.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import { pairUp } from "../model/nodes/members.ts";
import { typeNamed, type Catalog } from "../model/catalog/catalog.ts";
import { correctCatalog, observedOn, sizeKeyOf, withNode } from "../model/catalog/observed.ts";
import { classProblem } from "../model/nodes/class-problem.ts";
import { labelsOn, poolNameOf } from "../model/nodes/pools.ts";
import { toResources } from "../model/resources.ts";
import type { Manifests } from "./manifests.ts";

/** The catalog of each class in use, and what is wrong with each pool's class. One that has yet to be checked passes. */
export function readClasses(
  manifests: Manifests,
  classes: ReadonlyMap<string, NodeClass>,
  listed: Catalog,
) {
  const byClass = new Map<string, Catalog>();
  const problems = new Map<NodePool, string>();
  for (const { object: pool, isFromCluster } of manifests.entries(NodePools)) {
    const { nodeClassRef } = pool.spec.template.spec;
    const [id, nodeClass] = [classId(nodeClassRef), classes.get(classId(nodeClassRef))];
    // By the kind's name alone, as the id is: a pool with a misspelt group shares the entry.
    const kind = CLASS_KINDS.find((each) => each.kind === nodeClassRef.kind);
    const own = byClass.has(id) ? undefined : (kind?.catalogOf(nodeClass, listed) ?? listed);
    if (typeof own === "string")
      problems.set(pool, `${nodeClassRef.kind} ${nodeClassRef.name} ${own}`);
    else if (own) byClass.set(id, correctCatalog(own, observedIn(manifests, nodeClassRef, own)));

    const problem = classProblem(nodeClassRef, nodeClass);
    // Files need not have the class, and applying a pool puts a Terminating class back to work.
    const isExcused =
      !isFromCluster &&
      ["NodeClassNotFound", "NodeClassTerminating"].includes(problem?.reason ?? "");
    if (problem && problem.reason !== "NodeClassReadinessUnknown" && !isExcused)
      problems.set(pool, problem.message);
  }
  return { byClass, problems };
}

/** What the controller has recorded on the class, and what the class's nodes in the input show. */
function observedIn(manifests: Manifests, ref: ClassRef, catalog: Catalog) {
  const kind = CLASS_KINDS.find((each) => each.kind === ref.kind);
  const entry =
    kind && manifests.entries(kind).find(({ object }) => object.metadata.name === ref.name);
  let observed = entry ? observedOn(entry.object) : {};
  // The nodes were made from the class that this one was laid over.
  if (entry?.replaces) return observed;
  const pools = manifests
    .objects(NodePools)
    .filter(({ spec }) => classId(spec.template.spec.nodeClassRef) === classId(ref))
    .map(({ metadata }) => metadata.name);
  for (const member of pairUp(manifests.objects(NodeClaims), manifests.objects(Nodes))) {
    const { claim, node } = member;
    if (!node || !pools.includes(poolNameOf(member) ?? "")) continue;
    if (claim && isTrue(claim, "Drifted")) continue;
    const labels = labelsOn(member);
    const type = typeNamed(catalog, labels[INSTANCE_TYPE], labels);
    const real = toResources(node.status.allocatable);
    if (type) observed = withNode(observed, sizeKeyOf(type), { expected: type.allocatable, real });
  }
  return observed;
}
