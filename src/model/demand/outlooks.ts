/** What each node of a fleet can expect, by its own age, its pods' and its pool's trend. */
import { trueSinceMs } from "../../api/conditions.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { getOrCreate, onceEach } from "../collections.ts";
import type { FleetNode, FleetPool } from "../disruption/fleet.ts";
import { plus, type Resources } from "../resources.ts";
import type { Host } from "../snapshot.ts";
import {
  bootMsOf,
  horizonOfNode,
  horizonOfPool,
  horizonOfRoom,
  HOUR_MS,
  shortestOf,
  type Ages,
  type Horizon,
} from "./horizon.ts";
import { sizeOf, usableSizeOf } from "./size.ts";
import { trendChangesAtMs, trendOf } from "./trend.ts";

/** Horizons grow by the clock alone, and are looked at again no more often than this. */
const REVIEW_MS = 5 * 60_000;
/** Karpenter's Balanced policy weighs an eviction against one hour of the saving. */
const BALANCED: Horizon = { hours: 1, limitedBy: "Balanced" };

export type Outlook = Pick<
  FleetNode,
  "horizon" | "roomHorizon" | "bootHours" | "spareSize" | "idleUntilMs"
>;

interface Facts extends Ages {
  readonly host: Host;
  readonly pool: NodePool | undefined;
  readonly claim: NodeClaim | undefined;
  readonly isEmpty: boolean;
  /** Nothing blocks its removal. */
  readonly isFree: boolean;
  readonly quietSinceMs: number;
}

const sizesOf = onceEach((host: Host) => {
  const used = host.residents.reduce(
    (sum: Resources, each) =>
      each.terminating ? sum : plus(sum, each.podClass.requests, each.count),
    {},
  );
  const { allocatable } = host;
  return { used: sizeOf(used), spare: usableSizeOf(plus(allocatable, used, -1), allocatable) };
});

/** Takes every node before it is asked about any. */
export class Outlooks {
  /** When an outlook that has been given changes by the clock alone. */
  nextChangeMs = Infinity;
  readonly #nowMs: number;
  readonly #nodes = new Map<string, Facts>();
  /** Sizes, with the room of empty nodes left out. */
  readonly #pools = new Map<NodePool | undefined, { used: number; spare: number }>();

  constructor(nowMs: number) {
    this.#nowMs = nowMs;
  }

  add(facts: Facts): void {
    const { host, pool, isEmpty } = facts;
    this.#nodes.set(host.name, facts);
    const total = getOrCreate(this.#pools, pool, () => ({ used: 0, spare: 0 }));
    if (isEmpty || host.state === "leaving") return;
    total.used += sizesOf(host).used;
    total.spare += sizesOf(host).spare;
  }

  ofPool(pool: NodePool): Pick<FleetPool, "spareSize" | "arrivingPerHour" | "movedPods"> {
    const trend = trendOf(pool, this.#nowMs);
    this.#review(trendChangesAtMs(pool, this.#nowMs, REVIEW_MS));
    return {
      spareSize: this.#pools.get(pool)?.spare ?? 0,
      arrivingPerHour: trend?.arrivingPerHour ?? 0,
      movedPods: trend?.evictions,
    };
  }

  ofNode(name: string): Outlook {
    const [facts, nowMs] = [this.#nodes.get(name)!, this.#nowMs];
    const { host, pool, claim, isEmpty, isFree, quietSinceMs } = facts;
    const [trend, { used, spare }] = [pool && trendOf(pool, nowMs), this.#pools.get(pool)!];
    const { horizon, growsAtMs } = horizonOfNode(facts, nowMs);
    const ofPolicy = pool?.spec.disruption.consolidationPolicy === "Balanced" ? [BALANCED] : [];
    const startedAtMs = (claim && trueSinceMs(claim, "Initialized")) ?? -Infinity;
    const bootMs = bootMsOf(claim);
    const mayIdle = isEmpty && Boolean(trend?.arrivingPerHour) && nowMs < quietSinceMs + bootMs;
    const idleUntilMs = mayIdle ? quietSinceMs + bootMs : undefined;
    const ageMs = Math.max(0, nowMs - startedAtMs);
    const roomHorizon = horizonOfRoom(trend, spare, ageMs / HOUR_MS);
    if (isFree) this.#review(Math.min(growsAtMs, idleUntilMs ?? Infinity));
    if (isFree && roomHorizon.hours === ageMs / HOUR_MS)
      this.#review(nowMs + Math.max(REVIEW_MS, ageMs / 2));
    return {
      horizon: shortestOf([horizon, horizonOfPool(trend, used, sizesOf(host).used), ...ofPolicy]),
      roomHorizon,
      bootHours: bootMs / HOUR_MS,
      spareSize: sizesOf(host).spare,
      idleUntilMs,
    };
  }

  #review(atMs: number): void {
    this.nextChangeMs = Math.min(this.nextChangeMs, atMs);
  }
}
