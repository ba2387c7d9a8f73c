/** Tells what is happening in a cluster, a line at a time. */
import { isTrue } from "../api/conditions.ts";
import { isDeleting, NodeClaims, Pods } from "../api/kinds.ts";
import { CAPACITY_TYPE, INSTANCE_TYPE, ZONE } from "../api/names.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import { Informer, type InformerPorts } from "../kube/informer.ts";
import { offeringAt, typeNamed, type Catalog } from "../model/catalog/catalog.ts";
import { sumOf } from "../model/collections.ts";
import { isWorkload } from "../model/pods/pods.ts";

const TALLY_EVERY_MS = 1000;

export interface NarrationListeners {
  readonly say: (line: string) => void;
  /** Called each time that every pod has come to run. */
  readonly onSettled: () => void;
}

export async function narrate(
  ports: InformerPorts,
  catalog: Catalog,
  { say, onSettled }: NarrationListeners,
  signal: AbortSignal,
): Promise<void> {
  const [claims, pods] = [new Informer(NodeClaims, ports), new Informer(Pods, ports)];
  const priceOf = ({ metadata: { labels = {} } }: NodeClaim) =>
    offeringAt(typeNamed(catalog, labels[INSTANCE_TYPE]), {
      zone: labels[ZONE],
      capacityType: labels[CAPACITY_TYPE],
    });
  const dollars = (owned: readonly NodeClaim[]) => {
    const offerings = owned.flatMap((claim) => priceOf(claim) ?? []);
    const estimate = offerings.some(({ estimated }) => estimated) ? "about " : "";
    return `${estimate}$${sumOf(offerings, ({ price }) => price).toFixed(4)} an hour`;
  };

  claims.onChange((previous, next) => {
    if (next === undefined) return say(`removed    ${previous?.metadata.name}`);
    const { name, labels = {} } = next.metadata;
    const became = (type: string) => isTrue(next, type) && !(previous && isTrue(previous, type));
    if (became("Launched")) {
      const machine = [INSTANCE_TYPE, CAPACITY_TYPE, ZONE].map((key) => labels[key]).join(", ");
      say(`launching  ${name}  ${machine}, ${dollars([next])}`);
    }
    if (became("Initialized")) say(`ready      ${name}  as node ${next.status?.nodeName}`);
  });

  async function tally() {
    for (let last = ""; !signal.aborted; await ports.clock.sleep(TALLY_EVERY_MS, signal)) {
      const wanted = pods.all().filter((pod) => isWorkload(pod) && !isDeleting(pod));
      const running = wanted.filter(({ status }) => status?.phase === "Running").length;
      const fleet = claims.all();
      const line = `pods       ${running} of ${wanted.length} running; nodes: ${fleet.length}, ${dollars(fleet)}`;
      if (line === last || (last === "" && wanted.length === 0)) continue;
      say((last = line));
      if (running === wanted.length) onSettled();
    }
  }
  await Promise.all([claims.run(signal), pods.run(signal), tally()]);
}
