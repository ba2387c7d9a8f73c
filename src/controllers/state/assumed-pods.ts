import { keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { Store } from "../../kube/store.ts";
import { getOrCreate } from "../../model/collections.ts";

/** Pods that we are binding, or have bound, while the cache still shows them pending. */
export class AssumedPods {
  readonly #pods: Store<Pod>;
  readonly #nodeOf = new Map<string, string>();
  readonly #keysOn = new Map<string, Set<string>>();
  readonly #listeners: ((nodeName: string) => void)[] = [];

  constructor(pods: Store<Pod>) {
    this.#pods = pods;
    pods.onChange((previous, next) => {
      if (previous && (next === undefined || next.spec.nodeName)) this.forget(previous);
      else if (next && this.#nodeOf.size > 0) this.#tell(this.#nodeOf.get(keyOf(next)));
    });
  }

  /** The listener hears of each node whose assumed pods have changed. */
  onChange(listener: (nodeName: string) => void): void {
    this.#listeners.push(listener);
  }

  has(key: string): boolean {
    return this.#nodeOf.has(key);
  }

  on(nodeName: string): Pod[] | undefined {
    const keys = this.#keysOn.get(nodeName);
    return keys && [...keys].flatMap((key) => this.#pods.get(key) ?? []);
  }

  add(pod: Pod, nodeName: string): void {
    this.#nodeOf.set(keyOf(pod), nodeName);
    getOrCreate(this.#keysOn, nodeName, () => new Set<string>()).add(keyOf(pod));
    this.#tell(nodeName);
  }

  forget(pod: Pod): void {
    const nodeName = this.#nodeOf.get(keyOf(pod));
    if (nodeName === undefined) return;
    this.#nodeOf.delete(keyOf(pod));
    this.#keysOn.get(nodeName)?.delete(keyOf(pod));
    if (this.#keysOn.get(nodeName)?.size === 0) this.#keysOn.delete(nodeName);
    this.#tell(nodeName);
  }

  #tell(nodeName: string | undefined): void {
    if (nodeName !== undefined) for (const listener of this.#listeners) listener(nodeName);
  }
}
