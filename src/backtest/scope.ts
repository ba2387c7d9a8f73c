/** Which part of a history can be replayed: the priced nodes of the input's pools, and the pods that ran on them. */
import { groupBy, minBy } from "../model/collections.ts";
import type { History, PastNode, PastPod, Period } from "../simulation/replay/history.ts";
import { common, without } from "./periods.ts";
import type { Prices } from "./prices.ts";

export type WhyLeftOut = "OutsideNodePools" | "UnknownNodePool" | "NoPrice";

export class Scope {
  /** The periods that are compared. */
  readonly known: readonly Period[];
  readonly #byName: Map<string, PastNode[]>;
  readonly #pools: ReadonlySet<string>;
  readonly #prices: Prices;

  /** A replay has no gaps of its own, and takes the `known` periods of the history that it played. */
  constructor(
    history: History,
    pools: ReadonlySet<string>,
    prices: Prices,
    known?: readonly Period[],
  ) {
    this.known = known ?? without(history, history.gaps);
    this.#byName = groupBy(history.nodes, ({ name }) => name);
    [this.#pools, this.#prices] = [pools, prices];
  }

  whyLeftOut(node: PastNode): WhyLeftOut | undefined {
    if (this.#prices(node) === undefined) return "NoPrice";
    if (node.nodePool === undefined) return "OutsideNodePools";
    return this.#pools.has(node.nodePool) ? undefined : "UnknownNodePool";
  }

  nodeOf(pod: PastPod): PastNode | undefined {
    const apart = (node: PastNode) => common(node, pod).fromMs - common(node, pod).untilMs;
    return minBy(this.#byName.get(pod.node ?? "") ?? [], apart);
  }

  /** Its node, if that is replayed. */
  homeOf(pod: PastPod): PastNode | undefined {
    const node = this.nodeOf(pod);
    return node && this.whyLeftOut(node) === undefined ? node : undefined;
  }
}
