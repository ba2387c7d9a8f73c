import { conditionOf } from "../../api/conditions.ts";
import type { EC2NodeClass } from "../../api/ec2-node-class.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { CloudProvider } from "../../cloud/provider.ts";
import type { Store } from "../../kube/store.ts";
import type { Catalog } from "../../model/catalog.ts";
import { correctCatalog, observedOn } from "../../model/observed.ts";

/** Why nodes cannot be launched with a class, as a pool's NodeClassReady condition has it. */
export function classProblem(name: string, nodeClass: EC2NodeClass | undefined) {
  const problem = (reason: string, state: string) => ({
    reason,
    message: `EC2NodeClass ${name} ${state}`,
  });
  if (nodeClass === undefined) return problem("NodeClassNotFound", "does not exist");
  if (isDeleting(nodeClass)) return problem("NodeClassTerminating", "is being deleted");
  const ready = conditionOf(nodeClass, "Ready");
  if (ready?.status === "False")
    return problem(ready.reason ?? "NotReady", `is not ready: ${ready.message}`);
  const isCurrent = ready?.observedGeneration === nodeClass.metadata.generation;
  if (ready?.status === "True" && isCurrent) return undefined;
  return problem("NodeClassReadinessUnknown", "has not been checked yet");
}

/** Each class's instance types, corrected by what its nodes have reported. */
export class Catalogs {
  readonly #cloud: CloudProvider;
  readonly #classes: Store<EC2NodeClass>;
  readonly #corrected = new WeakMap<Catalog, { observed: string; catalog: Catalog }>();

  constructor(cloud: CloudProvider, classes: Store<EC2NodeClass>) {
    this.#cloud = cloud;
    this.#classes = classes;
  }

  of(nodeClass: EC2NodeClass): Catalog {
    const [listed, observations] = [this.#cloud.instanceTypes(nodeClass), observedOn(nodeClass)];
    const observed = JSON.stringify(observations);
    let cached = this.#corrected.get(listed);
    if (cached?.observed !== observed) {
      cached = { observed, catalog: correctCatalog(listed, observations) };
      this.#corrected.set(listed, cached);
    }
    return cached.catalog;
  }

  all(): Map<string, Catalog> {
    return new Map(this.#classes.all().map((each) => [each.metadata.name, this.of(each)]));
  }
}
