/** A Bloom filter of each host's pods, so that a rule about a few workloads can skip the rest. */
import { onceEach } from "../../model/collections.ts";
import type { PodClass, PodSelector } from "../../model/pods/pod-class.ts";
import type { Resident } from "../../model/snapshot.ts";
import { emptySet, has, insert, type Bitset } from "../offerings/bitset.ts";

const BITS = 2048;

/** Its labels, each as `key=value`. */
export const pairsOf = onceEach(({ labels }: PodClass): readonly string[] =>
  Object.entries(labels).map((pair) => pair.join("=")),
);

/** Each is a `key=value`, and every match has one of them. Just "" if there are no such. */
export function anchorsOf(selector: PodSelector | undefined): string[] {
  const anchor = selector?.labels?.find(({ operator }) => operator === "In");
  return anchor?.values?.map((value) => `${anchor.key}=${value}`) ?? [""];
}

/** The test fails only if no resident has one of the anchors, or keeps away from pods by one. */
export function mayHaveSome(
  anchors: readonly string[],
): (residents: readonly Resident[]) => boolean {
  const bits = anchors.map(bitsFor);
  return (residents) => {
    const filter = filterOf(residents);
    return bits.some(([first, second]) => has(filter, first) && has(filter, second));
  };
}

const bitsOf = onceEach((podClass: PodClass) => {
  const shunned = podClass.antiAffinity.flatMap(({ selector }) => anchorsOf(selector));
  return [...pairsOf(podClass), ...shunned].flatMap(bitsFor);
});

export const filterOf = onceEach((residents: readonly Resident[]): Bitset => {
  const filter = emptySet(BITS);
  for (const { podClass } of residents) for (const bit of bitsOf(podClass)) insert(filter, bit);
  return filter;
});

/** With one bit, a node's thirty workloads would match one anchor in sixty by chance. */
function bitsFor(text: string): [number, number] {
  let hash = 0;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 16_777_619);
  return [(hash >>> 8) % BITS, Math.imul(hash, 0x9e_37_79_b1) >>> (32 - Math.log2(BITS))];
}
