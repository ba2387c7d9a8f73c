/** How long pods were pending. Those for which Joiner could find no node are counted apart. */
import { keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { getOrCreate, groupBy, increment, sumOf } from "../../model/collections.ts";
import { isSurging } from "../../model/disruption/eviction.ts";
import { daemonSetOf, ownerOf, workloadKeyOf } from "../../model/pods/pods.ts";
import { explain, type Plan } from "../../planner/index.ts";
import type { World } from "../world.ts";

export const isUsers = (pod: Pod) => !daemonSetOf(pod) && !ownerOf(pod, "WarmPool");

interface Wait {
  readonly ms: number;
  readonly isSuccessor: boolean;
  /** Only for a pod that got no node, and was not about to. */
  readonly refusal?: { readonly workload: string; readonly reason: string };
}

interface Waiting {
  readonly pod: Pod;
  readonly sinceMs: number;
  readonly isSuccessor: boolean;
}

function workloadOf(pod: Pod): string {
  const job = pod.metadata.labels?.["job-name"];
  return job ? `${pod.metadata.namespace}/Job/${job}` : (workloadKeyOf(pod) ?? keyOf(pod));
}

export class Waits {
  readonly #clock: World["clock"];
  readonly #lastPlan: () => Plan | undefined;
  /** By UID. */
  readonly #pending = new Map<string, Waiting>();
  /** By workload, how many of its next pods stand in for ones that Joiner has moved. */
  readonly #owed = new Map<string, number>();
  readonly #reasons = new WeakMap<Plan, Map<string, string>>();
  #over: Wait[] = [];
  #startMs = 0;

  constructor({ clock, pods, server }: World, lastPlan: () => Plan | undefined) {
    [this.#clock, this.#lastPlan] = [clock, lastPlan];
    server.evictionListeners.add(({ metadata }) => {
      const pod = { metadata, spec: { containers: [] } };
      if (!isSurging(pod)) increment(this.#owed, workloadOf(pod));
    });
    pods.onChange((previous, next) => {
      const pod = next ?? previous!;
      // A surged pod gets its successor before it is evicted.
      if (previous && isSurging(pod) && !isSurging(previous))
        increment(this.#owed, workloadOf(previous));
      const waiting =
        !previous && isUsers(pod) ? this.#arrive(pod) : this.#pending.get(pod.metadata.uid);
      if (waiting === undefined) return;
      if (next?.status?.phase === "Pending")
        this.#pending.set(pod.metadata.uid, { ...waiting, pod });
      else {
        this.#pending.delete(pod.metadata.uid);
        this.#over.push(this.#waitOf({ ...waiting, pod }));
      }
    });
  }

  #arrive(pod: Pod): Waiting {
    const isSuccessor = (this.#owed.get(workloadOf(pod)) ?? 0) > 0;
    if (isSuccessor) increment(this.#owed, workloadOf(pod), -1);
    return { pod, isSuccessor, sinceMs: this.#clock.nowMs() };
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
    const waitsOf = (is: (wait: Wait) => boolean) =>
      all.flatMap((wait) => (!wait.refusal && is(wait) ? wait.ms : [])).toSorted((a, b) => a - b);
    const late = [...this.#pending.values()].filter((each) => !this.#waitOf(each).refusal);
    return {
      waitsMs: waitsOf(() => true),
      ofArrivalsMs: waitsOf(({ isSuccessor }) => !isSuccessor),
      ofSuccessorsMs: waitsOf(({ isSuccessor }) => isSuccessor),
      stillWaiting: this.#pending.size,
      unplaceable: byWorkload(refusals),
      starting: byWorkload(
        late.map(({ pod }) => ({
          workload: workloadOf(pod),
          reason: pod.spec.nodeName
            ? "It has a node, and is starting."
            : "It waits for a node that is being planned or launched.",
        })),
      ),
    };
  }

  #all(): Wait[] {
    return [...this.#over, ...Array.from(this.#pending.values(), (each) => this.#waitOf(each))];
  }

  #waitOf({ pod, sinceMs, isSuccessor }: Waiting): Wait {
    const ms = this.#clock.nowMs() - Math.max(sinceMs, this.#startMs);
    const plan = pod.spec.nodeName ? undefined : this.#lastPlan();
    const reason = plan && getOrCreate(this.#reasons, plan, () => reasonsIn(plan)).get(keyOf(pod));
    return { ms, isSuccessor, refusal: reason ? { workload: workloadOf(pod), reason } : undefined };
  }
}

function byWorkload(pods: readonly { workload: string; reason: string }[]) {
  return Array.from(groupBy(pods, ({ workload }) => workload).values(), (own) => ({
    ...own.at(-1)!,
    pods: own.length,
  }));
}

function reasonsIn({ unschedulable }: Plan): Map<string, string> {
  return new Map(
    unschedulable.flatMap(({ pods, reasons: [nearest] }) => {
      const reason = nearest ? explain(nearest) : "No NodePool has a node for it.";
      return pods.map((key) => [key, reason] as const);
    }),
  );
}
