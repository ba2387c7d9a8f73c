/** Which of a pool's nodes should empty first, as their pods come and go. */
import { sumOf } from "../collections.ts";
import { sizeOf, usableSizeOf } from "../demand/size.ts";
import { compareText } from "../labels.ts";
import { plus, type Resources } from "../resources.ts";

/** Scale-downs are steered to the nodes that hold this share of the pool's requests. */
const RANKED_SHARE = 0.4;
/** So that a large pool's marks can be kept up within the limit on writes. */
const MOST_RANKED_PODS = 5000;
/** A small node empties sooner than a large one that is as full. */
const SIZE_WEIGHT = 1;
/** A node keeps its rank against one that is only this much emptier, as each change costs writes. */
const STICKINESS = 0.03;
const TIERS = 8;
/** New replicas are taken to be these multiples of the pool's average pod. */
const POD_SIZES = [1 / 8, 1 / 4, 1 / 2, 1, 2, 4];

export interface SteeredNode {
  readonly name: string;
  readonly zone: string | undefined;
  readonly price: number;
  readonly allocatable: Resources;
  /** What no pod or daemon has requested. */
  readonly room: Resources;
  /** Of its pods, daemons aside. */
  readonly requests: Resources;
  /** False if it would be kept even when empty, or has a pod that will not leave by itself. */
  readonly canEmpty: boolean;
}

export interface Ranking {
  /** By node name. The pods of the highest tier should go first, and the lowest is 1. */
  readonly tiers: ReadonlyMap<string, number>;
  /** Names of the nodes that new pods should avoid. */
  readonly surplus: ReadonlySet<string>;
}

export const NO_RANKING: Ranking = { tiers: new Map(), surplus: new Set() };

export function rankNodes(nodes: readonly SteeredNode[], last: Ranking): Ranking {
  const total = nodes.reduce((sum: Resources, { requests }) => plus(sum, requests), {});
  const totalSize = sizeOf(total);
  const order = nodes
    .filter(({ canEmpty, price }) => canEmpty && price > 0)
    .map((node) => {
      const size = sizeOf(node.requests);
      const tier = last.tiers.get(node.name);
      const held = tier === undefined ? 0 : 1 + tier / 2;
      const merit =
        (size / node.price) * (1 + (SIZE_WEIGHT * size) / (totalSize || 1) - STICKINESS * held);
      return { node, merit };
    })
    .toSorted((a, b) => a.merit - b.merit || compareText(a.node.name, b.node.name))
    .map(({ node }) => node);

  const tiers = new Map<string, number>();
  let [size, pods] = [0, 0];
  for (const [rank, { name, requests }] of order.entries()) {
    size += sizeOf(requests) / 2;
    if (size > RANKED_SHARE * totalSize || pods > MOST_RANKED_PODS) break;
    // Each tier has twice the nodes of the one before, so few change tier when the first has gone.
    tiers.set(name, Math.max(1, TIERS - Math.floor(Math.log2(rank + 1))));
    size += sizeOf(requests) / 2;
    pods += requests.pods ?? 0;
  }
  const ranked = order.filter(({ name }) => tiers.has(name));
  const surplus = new Set(surplusOf(ranked, nodes));
  const pod = (times: number) => plus({}, total, times / (total.pods || 1));
  for (let before = Infinity; surplus.size < before;) {
    before = surplus.size;
    for (const times of POD_SIZES) leaveChoice(surplus, nodes, pod(times));
  }
  return { tiers, surplus: new Set(Array.from(surplus, ({ name }) => name)) };
}

/** The first node, and the next ones for as long as the others have room for the pods of those before. */
function surplusOf(ranked: readonly SteeredNode[], nodes: readonly SteeredNode[]): SteeredNode[] {
  const spareOn = ({ room, allocatable }: SteeredNode) => usableSizeOf(room, allocatable);
  let spare = sumOf(nodes, spareOn);
  return ranked.filter((node) => {
    const isSurplus = spare > 0;
    spare -= spareOn(node) + sizeOf(node.requests);
    return isSurplus;
  });
}

/**
 * The taint outweighs kube-scheduler's own spreading. So if it could drive two such pods to one
 * node or zone where they would have had a choice, this takes nodes out of `surplus` to give it back.
 */
function leaveChoice(surplus: Set<SteeredNode>, nodes: readonly SteeredNode[], pod: Resources) {
  const asked = ["cpu", "memory"].filter((name) => pod[name]);
  const placesOn = ({ room }: SteeredNode) =>
    Math.floor(Math.min(2, ...asked.map((name) => (room[name] ?? 0) / pod[name]!)));
  const [open, zones] = [[] as SteeredNode[], new Set<string | undefined>()];
  for (const node of nodes) {
    if (surplus.has(node) || !(placesOn(node) > 0)) continue;
    open.push(node);
    if (zones.add(node.zone).size > 1) return;
  }
  if (sumOf(open, placesOn) < 2) return;
  const others = [...surplus].filter((node) => placesOn(node) > 0);
  const elsewhere = others.findLast(({ zone }) => !zones.has(zone));
  const freed = elsewhere ?? (open.length < 2 ? others.at(-1) : undefined);
  if (freed) surplus.delete(freed);
}
