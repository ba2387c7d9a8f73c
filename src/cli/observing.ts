import { PlannerThread } from "../controllers/provisioning/planner-thread.ts";
import type { Decision } from "../controllers/state/journal.ts";
import { findingsOf } from "../insight/assess.ts";
import { Observer } from "../insight/observer.ts";
import type { InformerPorts } from "../kube/informer.ts";
import { Manifests } from "../manifests/manifests.ts";
import { inOwnZones } from "../manifests/zones.ts";
import { loadCatalog } from "./catalog.ts";
import { readFiles, termsOf, type PlanOptions } from "./plan.ts";

export async function observe(
  options: Omit<PlanOptions, "output">,
  ports: InformerPorts,
  onProposal?: (decision: Decision) => void,
) {
  const [files, listed, planner] = [
    await readFiles(options),
    await loadCatalog(options.catalog),
    new PlannerThread(),
  ];
  // A fault in the files is told now, and not at each look.
  for (const warning of new Manifests(files).warnings) ports.log.warn(warning);
  const assess = (manifests: Manifests) =>
    findingsOf(manifests, {
      ...termsOf(options, options.catalog ? listed : inOwnZones(listed, manifests)),
      planner,
    });
  const observer = new Observer(ports, { files, assess, onProposal });
  return {
    observer,
    run: (signal: AbortSignal) => observer.run(signal).finally(() => planner.close()),
  };
}
