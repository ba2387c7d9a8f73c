import { isTrue } from "../../api/conditions.ts";
import { createdAtMs, isDeleting, keyOf } from "../../api/kinds.ts";
import type { ProvisioningRequest } from "../../api/kubernetes/autoscaling.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { Index, Store } from "../../kube/store.ts";
import { podSetsOf } from "../../model/build-snapshot.ts";
import { compareText } from "../../model/labels.ts";
import { hasFailedScheduling, needsNode, podClassOf } from "../../model/pods/pods.ts";
import { consumedRequestOf } from "../../model/pods/standby.ts";
import { hasClaims, PodClaims } from "../../model/pods/pod-claims.ts";
import type { PodSet } from "../../model/snapshot.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { AssumedPods } from "./assumed-pods.ts";

const NO_CLAIMS = new PodClaims([]);

/** kube-scheduler nominates a pod first, and deletes its victims in the background. */
const VICTIMS_CHOSEN_MS = 4000;

interface Sources {
  readonly pods: Store<Pod>;
  readonly nodes: Store<Node>;
  readonly requests: Store<ProvisioningRequest>;
  readonly boundTo: Index<Pod>;
  readonly assumed: AssumedPods;
  readonly podClaims: (unbound: readonly Pod[]) => PodClaims;
}

/** Decides which unbound pods need a node from Joiner. */
export class PendingPods {
  readonly unschedulable: () => readonly Pod[];
  readonly #unjudged: () => readonly Pod[];
  readonly #cluster: Sources;
  readonly #clock: Clock;

  constructor(cluster: Sources, clock: Clock, ignoresDra = false) {
    [this.#cluster, this.#clock] = [cluster, clock];
    this.unschedulable = cluster.pods.subset(
      (pod) =>
        needsNode(pod) &&
        hasFailedScheduling(pod) &&
        !(ignoresDra && pod.spec.resourceClaims?.length),
    );
    this.#unjudged = cluster.pods.subset(
      (pod) =>
        needsNode(pod) &&
        !pod.status?.conditions?.length &&
        !hasClaims(pod) &&
        podClassOf(pod).bindable,
    );
  }

  /**
   * Pods that kube-scheduler cannot place, oldest first, and after them the `displaced`. In a burst
   * it falls seconds behind, so once it has refused one pod, those it has yet to judge count too.
   */
  list(displaced: readonly Pod[] = []): { podSets: PodSet[]; podClaims: PodClaims } {
    const judged = this.unschedulable();
    const pods = [...judged, ...(judged.length > 0 ? this.#unjudged() : [])]
      .map((pod) => ({ pod, key: keyOf(pod), bornAtMs: createdAtMs(pod) }))
      .filter(
        ({ pod, key }) =>
          !this.#cluster.assumed.has(key) && !this.#isPreempting(pod) && !this.#awaitsRequest(pod),
      )
      .toSorted((a, b) => a.bornAtMs - b.bornAtMs || compareText(a.key, b.key))
      .map(({ pod }) => pod);
    const all = [...pods, ...displaced];
    const podClaims = all.some(hasClaims) ? this.#cluster.podClaims(pods) : NO_CLAIMS;
    return { podSets: podSetsOf(all, podClaims), podClaims };
  }

  /** Launching for some of a request's pods would defeat its all or nothing. */
  #awaitsRequest(pod: Pod): boolean {
    const request = this.#cluster.requests.get(consumedRequestOf(pod) ?? "");
    return request !== undefined && !isTrue(request, "Provisioned");
  }

  /** A nomination outlives its node and its victims, so it only counts while they are leaving or about to. */
  #isPreempting({ spec: { priority = 0 }, status }: Pod): boolean {
    const nominated = status?.nominatedNodeName ?? "";
    if (this.#cluster.nodes.get(nominated) === undefined) return false;
    const judgedAt = status?.conditions?.find(
      ({ type }) => type === "PodScheduled",
    )?.lastTransitionTime;
    const isFresh = this.#clock.nowMs() < Date.parse(judgedAt ?? "") + VICTIMS_CHOSEN_MS;
    return this.#cluster
      .boundTo(nominated)
      .some((other) => isDeleting(other) || (isFresh && (other.spec.priority ?? 0) < priority));
  }
}
