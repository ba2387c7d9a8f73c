/** How long pods were pending. Those for which Joiner could find no node are counted apart. */
import { keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { getOrCreate, groupBy, sumOf } from "../../model/collections.ts";
import { daemonSetOf, ownerOf, workloadKeyOf } from "../../model/pods/pods.ts";
import { explain, type Plan } from "../../planner/index.ts";
import type { World } from "../world.ts";

export const isUsers = (pod: Pod) => !daemonSetOf(pod) && !ownerOf(pod, "WarmPool");

interface Wait {
  readonly ms: number;
  /** Only for a pod that got no node, and was not about to. */
  readonly refusal?: { readonly workload: string; readonly reason: string };
}

export class Waits {
  readonly #clock: World["clock"];
  readonly #lastPlan: () => Plan | undefined;
  /** By UID. */
  readonly #pending = new Map<string, { pod: Pod; sinceMs: number }>();
  readonly #reasons = new WeakMap<Plan, Map<string, string>>();
  #over: Wait[] = [];
  #startMs = 0;

  constructor({ clock, pods }: World, lastPlan: () => Plan | undefined) {
    [this.#clock, this.#lastPlan] = [clock, lastPlan];
    pods.onChange((previous, next) => {
      const pod = next ?? previous!;
      const { uid } = pod.metadata;
      const sinceMs = !previous && isUsers(pod) ? clock.nowMs() : this.#pending.get(uid)?.sinceMs;
      if (sinceMs === undefined) return;
      if (next?.status?.phase === "Pending") this.#pending.set(uid, { pod, sinceMs });
      else {
        this.#pending.delete(uid);
        this.#over.push(this.#waitOf({ pod, sinceMs }));
      }
    });
  }

  restart(): void {
    [this.#over, this.#startMs] = [[], this.#clock.nowMs()];
  }

  totalMs(): number {
    return sumOf(this.#all(), ({ ms, refusal }) => (refusal ? 0 : ms));
  }

  outcome() {
    const all = this.#all();
    const refusals = all.flatMap(({ refusal }) => refusal ?? []);
    return {
      waitsMs: all.flatMap(({ ms, refusal }) => (refusal ? [] : ms)).toSorted((a, b) => a - b),
      stillWaiting: this.#pending.size,
      unplaceable: Array.from(groupBy(refusals, ({ workload }) => workload).values(), (own) => ({
        ...own.at(-1)!,
        pods: own.length,
      })),
    };
  }

  #all(): Wait[] {
    return [...this.#over, ...Array.from(this.#pending.values(), (each) => this.#waitOf(each))];
  }

  #waitOf({ pod, sinceMs }: { pod: Pod; sinceMs: number }): Wait {
    const ms = this.#clock.nowMs() - Math.max(sinceMs, this.#startMs);
    const plan = pod.spec.nodeName ? undefined : this.#lastPlan();
    const reason = plan && getOrCreate(this.#reasons, plan, () => reasonsIn(plan)).get(keyOf(pod));
    const job = pod.metadata.labels?.["job-name"];
    const workload = job
      ? `${pod.metadata.namespace}/Job/${job}`
      : (workloadKeyOf(pod) ?? keyOf(pod));
    return { ms, refusal: reason ? { workload, reason } : undefined };
  }
}

function reasonsIn({ unschedulable }: Plan): Map<string, string> {
  return new Map(
    unschedulable.flatMap(({ pods, reasons: [nearest] }) => {
      const reason = nearest ? explain(nearest) : "No NodePool has a node for it.";
      return pods.map((key) => [key, reason] as const);
    }),
  );
}
