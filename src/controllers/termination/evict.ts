import { Pods } from "../../api/kinds.ts";
import type { Pod } from "../../api/pod.ts";
import { hasStatus } from "../../kube/transport.ts";
import { messageOf } from "../../runtime/errors.ts";
import type { Context } from "../context.ts";

/** Returns what the Eviction API said, if it refused. */
export async function evict({ client, events }: Context, pod: Pod): Promise<string | undefined> {
  try {
    await client.evict(pod);
    const message = `Evicted because node ${pod.spec.nodeName} is being removed`;
    events.record(Pods, pod, { type: "Normal", reason: "Evicted", message });
    return undefined;
  } catch (error) {
    // 500 is the answer for a pod under two PodDisruptionBudgets.
    if (!hasStatus(error, 429, 500)) throw error;
    return messageOf(error);
  }
}
