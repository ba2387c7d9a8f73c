/** Every running node as a place to keep or to empty, ranked by what it is good for. */
import { sumOf } from "../../model/collections.ts";
import type { Fleet, FleetNode } from "../../model/fleet.ts";
import { compareText } from "../../model/labels.ts";
import type { PodShape } from "../../model/pod-shape.ts";
import type { Host } from "../../model/snapshot.ts";
import { CPU, fitsIn, MEMORY, type Vector } from "../dimensions.ts";
import type { Problem } from "../problem.ts";
import type { Seating } from "../seating.ts";

/** Evictions count extra in the ranking, since a node that stays causes none later either. */
const RANKED_EVICTIONS = 2;
/** A pod chooses among this many of the best nodes that could take it. */
const CHOICES = 12;
const PENALTY_PER_RANK = 0.03;

export interface Site {
  readonly node: FleetNode;
  readonly host: Host;
  /** It changes as pods are seated. */
  readonly room: Vector;
  /** The least that any machine on sale would charge for its pods. */
  readonly worth: number;
  /** What their evictions are taken to cost, in dollars per hour. */
  readonly toll: number;
  /** The same, with more pods until it is full. Pods that must stay are left out of both. */
  readonly fullWorth: number;
  state: "free" | "surplus" | "receiving" | "removed";
}

/** Returns the sites from the first to remove to the last. */
export function rankSites(
  problem: Problem,
  seating: Seating,
  fleet: Fleet,
  appraise: { worthOf(shape: PodShape): number; tollOf(node: FleetNode): number },
): Site[] {
  const hosts = new Map(problem.snapshot.hosts.map((host) => [host.name, host]));
  const sites = fleet.nodes.flatMap((node): Site | [] => {
    const host = hosts.get(node.name);
    if (host === undefined) return [];
    const room = seating.roomOn(host);
    const pods = node.holds.length === 0 ? node.pods : [];
    const worth = sumOf(pods, (each) => appraise.worthOf(each.shape) * each.pods.length);
    const shares = problem.dimensions.names.map((name, axis) => {
      const used = sumOf(pods, (each) => (each.shape.requests[name] ?? 0) * each.pods.length);
      return used / (used + room[axis]!) || 0;
    });
    const spareShare = Math.min(
      room[CPU]! / (host.allocatable.cpu || 1),
      room[MEMORY]! / (host.allocatable.memory || 1),
    );
    const fullWorth =
      pods.length === 0 ? node.price * spareShare : worth / (Math.max(...shares) || 1);
    return { node, host, room, worth, fullWorth, toll: appraise.tollOf(node), state: "free" };
  });
  const merit = ({ node, fullWorth, toll }: Site) =>
    node.holds.length > 0
      ? Number.MAX_VALUE
      : (fullWorth + RANKED_EVICTIONS * toll) / (node.price || 1e-9);
  sites.sort((a, b) => merit(a) - merit(b) || compareText(a.node.name, b.node.name));

  // The worst nodes are surplus for as long as the spare room on the others could take their pods.
  let spare = sumOf(sites, ({ node, fullWorth, worth }) =>
    node.takesPods ? fullWorth - worth : 0,
  );
  for (const site of sites) {
    spare -= site.node.takesPods ? site.fullWorth : site.worth;
    if (spare < 0 || site.node.holds.length > 0) break;
    site.state = "surplus";
  }
  return sites;
}

/** Seats moved pods on the nodes most worth keeping, so that CPU and memory run out together. */
export class Usher {
  /** In steps of looking at one node. */
  effort = 0;
  readonly #seating: Seating;
  readonly #smallest: Vector;
  /** The best first. */
  #open: Site[];

  constructor(problem: Problem, seating: Seating, ranked: readonly Site[]) {
    this.#seating = seating;
    this.#smallest = problem.dimensions.names.map((name) =>
      problem.shapes.reduce(
        (least, { requests }) => Math.min(least, requests[name] ?? 0),
        Infinity,
      ),
    );
    this.#open = ranked
      .filter(({ node, host }) => node.takesPods && host.state === "running")
      .toReversed();
    this.prune();
  }

  prune(): void {
    this.#open = this.#open.filter(
      ({ state, room }) => state !== "removed" && fitsIn(this.#smallest, room),
    );
  }

  seat(shape: PodShape, leaving: readonly Site[]): boolean {
    const seating = this.#seating;
    const demand = seating.demandOf(shape);
    let [best, lowest, found] = [undefined as Site | undefined, Infinity, 0];
    for (let index = 0; index < this.#open.length && found < CHOICES; index++) {
      const site = this.#open[index]!;
      this.effort++;
      if (!fitsIn(demand, site.room) || leaving.includes(site)) continue;
      const { host } = site;
      // A pod on a node that is about to go would only be evicted again.
      if (site.state === "surplus" && best !== undefined) break;
      this.effort += 10;
      if (
        !seating.suits(shape, host) ||
        !seating.fits(shape, host) ||
        seating.topology.blocker(shape, host)
      )
        continue;
      const score = unbalancing(site, demand) + PENALTY_PER_RANK * found++;
      if (score < lowest) [best, lowest] = [site, score];
    }
    if (best !== undefined) seating.seat(shape, best.host);
    return best !== undefined;
  }
}

/** From -1, where all of the pod goes to even out the node's spare CPU and memory, to 1. */
function unbalancing({ host: { allocatable }, room }: Site, demand: Vector): number {
  const [cpu, memory] = [allocatable.cpu || 1, allocatable.memory || 1];
  const lean = (vector: Vector) => vector[CPU]! / cpu - vector[MEMORY]! / memory;
  const size = demand[CPU]! / cpu + demand[MEMORY]! / memory;
  return (Math.abs(lean(room) - lean(demand)) - Math.abs(lean(room))) / (size || 1);
}
