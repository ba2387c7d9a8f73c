/** kube-scheduler's filters. They use none of the planner's code, so that a fault in a plan shows in a simulation. */
import { getOrCreate, minBy, sumOf } from "../../model/collections.ts";
import { meetsSome } from "../../model/labels.ts";
import type { HostPort, PodClass, PodTerm, Spread } from "../../model/pods/pod-class.ts";
import { podClassOf } from "../../model/pods/pods.ts";
import type { Resources } from "../../model/resources.ts";
import { untolerated } from "../../model/taints.ts";
import { countByDomain, nodesForSpread, selects, type NodeInfo } from "./node-info.ts";

type Filter = (info: NodeInfo) => boolean;

/** What is left of the pod's requests once the node's spare room is used up. */
export function lackingOn({ allocatable, requested }: NodeInfo, { requests }: PodClass): Resources {
  const lacking: Record<string, number> = {};
  for (const name in requests) {
    const short = requests[name]! + (requested[name] ?? 0) - (allocatable[name] ?? 0);
    if (requests[name]! > 0 && short > 0) lacking[name] = short;
  }
  return lacking;
}

export function hasRoom({ allocatable, requested }: NodeInfo, { requests }: PodClass): boolean {
  for (const name in requests)
    if (requests[name]! > Math.max(0, (allocatable[name] ?? 0) - (requested[name] ?? 0)))
      return false;
  return true;
}

/** The filters that no other node has a say in. */
export function admits(info: NodeInfo, podClass: PodClass): boolean {
  return (
    !untolerated(podClass.tolerations, info.taints) &&
    meetsSome(info.labels, podClass.ownTerms) &&
    podClass.hostPorts.every((port) => isFree(info, port))
  );
}

/** The filters that count pods on all nodes. They do so only once they are asked. */
export function topologyFilterFor(podClass: PodClass, nodes: readonly NodeInfo[]): Filter {
  let filters: Filter[] | undefined;
  return (info) =>
    (filters ??= [
      ...podClass.spreads.map((spread) => spreadFilter(podClass, spread, nodes)),
      ...podClass.affinity.map((term) => affinityFilter(podClass, term, nodes)),
      ...podClass.antiAffinity.map((term) => antiAffinityFilter(term, nodes)),
      othersAntiAffinityFilter(podClass, nodes),
    ]).every((passes) => passes(info));
}

function isFree({ pods }: NodeInfo, { port, ip }: HostPort): boolean {
  const clashes = (other: HostPort) => other.port === port && (!ip || !other.ip || other.ip === ip);
  return !pods.some((pod) => podClassOf(pod).hostPorts.some(clashes));
}

function spreadFilter(podClass: PodClass, spread: Spread, nodes: readonly NodeInfo[]): Filter {
  const hasEveryKey = ({ labels }: NodeInfo) =>
    podClass.spreads.every(({ topologyKey }) => topologyKey in labels);
  const counts = countByDomain(nodesForSpread(nodes, podClass, spread).filter(hasEveryKey), spread);
  const fewest = counts.size < spread.minDomains ? 0 : minBy(counts.values(), (count) => count)!;
  const own = Number(selects(spread.selector, podClass));
  return ({ labels: { [spread.topologyKey]: domain } }) =>
    domain !== undefined && (counts.get(domain) ?? 0) + own - fewest <= spread.maxSkew;
}

function affinityFilter(podClass: PodClass, term: PodTerm, nodes: readonly NodeInfo[]): Filter {
  const counts = countByDomain(nodes, term);
  // The first of a group that wants to be together may go anywhere.
  const isFirst = selects(term.selector, podClass) && sumOf(counts.values(), Number) === 0;
  return ({ labels: { [term.topologyKey]: domain } }) =>
    domain !== undefined && (isFirst || counts.get(domain)! > 0);
}

function antiAffinityFilter(term: PodTerm, nodes: readonly NodeInfo[]): Filter {
  const counts = countByDomain(nodes, term);
  return ({ labels: { [term.topologyKey]: domain } }) =>
    domain === undefined || !counts.get(domain);
}

function othersAntiAffinityFilter(podClass: PodClass, nodes: readonly NodeInfo[]): Filter {
  const closed = new Map<string, Set<string | undefined>>();
  for (const { labels, repelling } of nodes) {
    for (const { topologyKey: key, selector } of repelling)
      if (key in labels && selects(selector, podClass))
        getOrCreate(closed, key, () => new Set()).add(labels[key]);
  }
  const keys = [...closed.keys()];
  return ({ labels }) => !keys.some((key) => closed.get(key)!.has(labels[key]));
}
