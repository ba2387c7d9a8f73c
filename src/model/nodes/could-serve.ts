import type { NodePool } from "../../api/node-pool.ts";
import { offeringLabels, type Catalog } from "../catalog/catalog.ts";
import { MACHINE_LABELS } from "../../api/names.ts";
import { allows, asStarted, meetsAll, withCanonicalKeys } from "../labels.ts";
import type { PodClass } from "../pods/pod-class.ts";
import { shortfall } from "../resources.ts";
import { untolerated } from "../taints.ts";
import { poolLabels } from "./pools.ts";

/** Whether the pod alone would fit some node of another controller's pool. It errs toward yes. */
export function couldServe(pool: NodePool, podClass: PodClass, catalog: Catalog): boolean {
  const { requirements, taints = [] } = pool.spec.template.spec;
  if (pool.spec.replicas !== undefined || untolerated(podClass.tolerations, taints)) return false;
  const ofPool = withCanonicalKeys(requirements);
  return podClass.nodeTerms.some((term) => {
    const rules = [...ofPool, ...term];
    const [ofMachine, others] = [true, false].map((is) =>
      rules.filter(({ key }) => MACHINE_LABELS.has(key) === is),
    );
    // A node gets any value that its pool's requirements allow for a label of the user's own.
    const chosen = ofPool.flatMap(({ key }) => {
      const own = others!.filter((rule) => rule.key === key);
      const value = own
        .flatMap(({ values = [] }) => values)
        .find((each) => own.every((rule) => allows(rule, each)));
      return value === undefined ? [] : [[key, value] as const];
    });
    const labels = asStarted({ ...Object.fromEntries(chosen), ...poolLabels(pool) });
    return (
      meetsAll(labels, others!) &&
      catalog.some(
        (type) =>
          shortfall(podClass.requests, type.allocatable) === undefined &&
          type.offerings.some((each) => meetsAll(offeringLabels(type, each), ofMachine!)),
      )
    );
  });
}
