/** Pod groups as the packer sees them: a size, a set of offering groups, and caps per host. */
import { getOrCreate, groupBy, minBy, sumOf } from "../../model/collections.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import { canClose } from "../launch/closing.ts";
import type { Bitset } from "../offerings/bitset.ts";
import { CPU, MEMORY, type Vector } from "../offerings/dimensions.ts";
import { cheapestIn, listPriceOf, type OfferingGroup } from "../offerings/market.ts";
import type { PodGroup } from "../scheduling/assignment.ts";
import type { Problem } from "../scheduling/problem.ts";
import { gathers, type Group } from "../scheduling/rule-book.ts";

/** Pods that kube-scheduler places need slack, because it will not find our exact arrangement. */
const LOOSE_MARGIN = 0.1;

/** An item `adds` members of a group to its node, and lets the node hold at most `limit`. */
export interface HostCap {
  readonly group: number;
  adds: number;
  limit: number;
  /** The axis of which the first member on a node takes one, or -1. */
  readonly attaches: number;
}

export interface Item {
  readonly id: number;
  readonly demand: Vector;
  readonly allowed: Bitset;
  readonly caps: readonly HostCap[];
  /** The most copies that one node may hold. */
  readonly perHost: number;
  readonly priority: number;
  readonly podGroups: readonly PodGroup[];
  readonly count: number;
}

/** Copies per item. */
export type Stock = ReadonlyMap<Item, number>;

/** `byWorkload` has caps that no rule of the pods asks for. */
export function toItems(
  problem: Problem,
  podGroups: readonly PodGroup[],
  byWorkload: ReadonlyMap<string | undefined, HostCap> = new Map(),
): Item[] {
  const demands = problem.isTiny ? new Map<PodGroup, Vector>() : withMargins(problem, podGroups);
  const described = podGroups.map((podGroup) => ({
    podGroup,
    demand: demands.get(podGroup) ?? podGroup.demand,
    caps: hostCaps(problem, podGroup.podClasses).concat(
      byWorkload.get(podGroup.podClasses[0]!.workload) ?? [],
    ),
    priority: podGroup.podClasses[0]!.priority,
  }));
  const alike = groupBy(described, ({ podGroup, demand, caps, priority }) => {
    const capped = caps.length === 0 ? "" : JSON.stringify(caps);
    return `${demand.join()} ${podGroup.allowed.join()} ${priority} ${capped}`;
  });
  return Array.from(alike.values(), (members, id) => {
    const { podGroup, demand, caps, priority } = members[0]!;
    return {
      id,
      demand,
      allowed: podGroup.allowed,
      caps,
      perHost: caps.reduce((most, cap) => Math.min(most, copiesUnder(cap)), Infinity),
      priority,
      podGroups: members.map((member) => member.podGroup),
      count: sumOf(members, (member) => member.podGroup.copies),
    };
  });
}

function copiesUnder({ adds, limit }: HostCap): number {
  return adds === 0 ? Infinity : Math.max(1, Math.floor(limit / adds));
}

export function hostCaps(
  { book, dimensions }: Problem,
  podClasses: readonly PodClass[],
): HostCap[] {
  const caps = new Map<number, HostCap>();
  const capOn = ({ id: group, attaches = "" }: Group) =>
    getOrCreate(caps, group, () => ({
      group,
      adds: 0,
      limit: Infinity,
      attaches: dimensions.names.indexOf(attaches),
    }));
  for (const podClass of podClasses) {
    const { memberOf, rules } = book.of(podClass);
    for (const group of memberOf) if (group.perHost) capOn(group).adds++;
    for (const rule of rules) {
      if (!rule.group.perHost || gathers(rule)) continue;
      const cap = capOn(rule.group);
      const itself = Number(memberOf.includes(rule.group));
      cap.limit = Math.min(cap.limit, rule.kind === "spread" ? rule.spread.maxSkew : itself);
    }
  }
  return [...caps.values()];
}

export function daemonCaps(problem: Problem, { daemons }: OfferingGroup): HostCap[] {
  const podClasses = daemons.map(({ podClass }) => podClass);
  return hostCaps(problem, podClasses);
}

/** What the shared volumes among `caps` take of a node, each counted once. */
export function attachments({ dimensions }: Problem, caps: readonly HostCap[]): number[] {
  const demand = dimensions.vector({});
  const volumes = new Map(
    caps.filter(({ attaches }) => attaches >= 0).map((cap) => [cap.group, cap.attaches]),
  );
  for (const axis of volumes.values()) demand[axis]!++;
  return demand;
}

/** Larger demands for the pod groups that will not be bound. */
function withMargins({ market, snapshot }: Problem, podGroups: readonly PodGroup[]) {
  const closable = new Map<string, boolean>();
  const isLoose = ({ podClasses, allowed }: PodGroup) =>
    !snapshot.binding ||
    podClasses.some(({ bindable, requests }) => {
      const key = `${allowed.join()} ${Object.keys(requests).join()}`;
      const canCloseAll = () =>
        market
          .groupsIn(allowed)
          .every(({ daemons, pool }) => canClose(daemons, pool.startupTaints, requests));
      return !bindable || !getOrCreate(closable, key, canCloseAll);
    });

  const demands = new Map<PodGroup, Vector>();
  const loose = podGroups.filter(isLoose);
  // Pods of one size pack the same way in any order.
  if (new Set(loose.map(({ demand }) => demand.join())).size < 2) return demands;
  for (const podGroup of loose) {
    const smallest = market
      .groupsIn(podGroup.allowed)
      .flatMap((each) => cheapestIn(each, podGroup.demand) ?? []);
    // The margin never pushes a lone pod onto a dearer machine.
    const { room } = minBy(smallest, listPriceOf)!;
    const padded = podGroup.demand.map((amount, axis) =>
      axis === CPU || axis === MEMORY
        ? Math.min(room[axis]!, Math.ceil(amount * (1 + LOOSE_MARGIN)))
        : amount,
    );
    demands.set(podGroup, padded);
  }
  return demands;
}
