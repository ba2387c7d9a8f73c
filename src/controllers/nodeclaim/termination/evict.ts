import { keyOf, Nodes, Pods } from "../../../api/kinds.ts";
import type { Pod } from "../../../api/kubernetes/pod.ts";
import { hasStatus } from "../../../kube/transport.ts";
import { podClassOf, isWorkload } from "../../../model/pods/pods.ts";
import { messageOf } from "../../../runtime/errors.ts";
import type { PortsOf } from "../../context.ts";

export type EvictPorts = PortsOf<"client" | "evictions" | "podFailures" | "journal" | "events">;

/** How long a pod counts as down while the cache does not show it: after an eviction, and after no answer. */
const SHOWN_WITHIN_MS = { evicted: 60_000, unknown: 10_000 };

/** Large pods go first, while there is still room for them. */
export function largestFirst(pods: readonly Pod[]): Pod[] {
  const cpuOf = (pod: Pod) => podClassOf(pod).requests.cpu ?? 0;
  return pods.toSorted((a, b) => cpuOf(b) - cpuOf(a));
}

/** Returns what the Eviction API said, if it refused. A refusal by an admission policy is `lasting`. */
export async function evict(
  ports: EvictPorts,
  pod: Pod,
  because = `node ${pod.spec.nodeName} is being removed`,
): Promise<{ message: string; lasting: boolean } | undefined> {
  const { cluster, client, evictions, podFailures, events, clock } = ports;
  try {
    await client.evict(pod);
    evictions.end(pod, SHOWN_WITHIN_MS.evicted);
    if (isWorkload(pod)) ports.journal.evictions++;
    const message = `Evicted because ${because}`;
    events.note(Pods, pod, "Evicted", message);
    return undefined;
  } catch (error) {
    const [message, lasting] = [messageOf(error), hasStatus(error, 400, 403, 422)];
    // 500 is the answer for a pod under two PodDisruptionBudgets.
    if (!lasting && !hasStatus(error, 429, 500)) {
      cluster.pods.doubt(pod);
      evictions.end(pod, SHOWN_WITHIN_MS.unknown);
      throw error;
    }
    evictions.end(pod, 0);
    if (lasting) {
      evictions.deny(pod);
      if (podFailures.of(pod.metadata.uid) === undefined)
        podFailures.strike(pod.metadata.uid, clock.nowMs(), { cause: message });
      tellOfBlockedDrain(ports, pod, message);
    }
    return { message, lasting };
  }
}

export function tellOfBlockedDrain(
  { cluster, events }: PortsOf<"events">,
  pod: Pod,
  cause: string,
): void {
  const node = cluster.nodes.get(pod.spec.nodeName ?? "");
  const message = `Cannot evict ${keyOf(pod)}: ${cause}`;
  if (node) events.warn(Nodes, node, "FailedDraining", message);
}
