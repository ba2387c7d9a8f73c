import { isTrue, trueSinceMs } from "../../api/conditions.ts";
import { specGenerationOf } from "../../api/node-class.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { Reason } from "../../model/disruption/fleet.ts";
import { isNodeReady } from "../../model/nodes/hosts.ts";
import { isLeaving } from "../../model/nodes/pools.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Backoff } from "../state/backoff.ts";
import type { ClusterState } from "../state/cluster-state.ts";

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** How recent moves went wrong, and what is left alone for that. */
export class PoolBackoff {
  /** By pool name, for moves that saved much less than they should have. */
  readonly ofSavings: Backoff;
  readonly #ofNodes: Backoff;
  readonly #ofRollouts: Backoff;
  readonly #ofRepacks: Backoff;
  readonly #cluster: ClusterState;
  readonly #clock: Clock;

  constructor(cluster: ClusterState, clock: Clock) {
    this.#ofNodes = new Backoff(clock, 30_000, 6 * HOUR_MS);
    this.ofSavings = new Backoff(clock, 5 * MINUTE_MS, 24 * HOUR_MS);
    this.#ofRollouts = new Backoff(clock, 2 * MINUTE_MS, 2 * HOUR_MS);
    this.#ofRepacks = new Backoff(clock, 5 * MINUTE_MS, 6 * HOUR_MS);
    this.#cluster = cluster;
    this.#clock = clock;
  }

  /** The first `allowed` call-offs bring no backoff. */
  calledOff(claim: string, pool: NodePool, triedAtMs: number, cause: string, allowed = 0): void {
    this.#ofNodes.strike(`${claim} ${this.#versionOf(pool)}`, triedAtMs, {
      cause: `its removal was called off: ${cause}`,
      allowed,
    });
  }

  /** One that fails halfway leaves new nodes behind, which have no backoff of their own to end the cycle. */
  repackFailed(pool: NodePool, triedAtMs: number, cause: string): void {
    const why = `consolidations onto new nodes keep being called off: ${cause}`;
    this.#ofRepacks.strike(this.#versionOf(pool), triedAtMs, { cause: why, allowed: 2 });
  }

  /** Clearing up what a failed one left behind is part of that cycle, and no sign that it has ended. */
  repackSucceeded(pool: NodePool, claims: readonly string[]): void {
    const version = this.#versionOf(pool);
    if (!claims.some((claim) => this.#ofNodes.hasStrikes(`${claim} ${version}`)))
      this.#ofRepacks.pardon(version);
  }

  rolloutFailed(pool: NodePool, triedAtMs: number, cause: string): void {
    this.#ofRollouts.strike(this.#versionOf(pool), triedAtMs, { cause });
  }

  rolloutSucceeded(pool: NodePool): void {
    this.#ofRollouts.pardon(this.#versionOf(pool));
  }

  /** Why the pool's old nodes should not be traded for new ones just now. */
  haltOf(pool: NodePool) {
    const [cluster, nowMs] = [this.#cluster, this.#clock.nowMs()];
    const failing = cluster.claimsOf(pool.metadata.name).find((claim) => {
      const isNew =
        nowMs < (trueSinceMs(claim, "Initialized") ?? -Infinity) + HOUR_MS &&
        !isTrue(claim, "Drifted");
      return isNew && !isLeaving({ claim }) && !cluster.nodesOf(claim).some(isNodeReady);
    });
    if (failing === undefined) return this.#ofRollouts.of(this.#versionOf(pool));
    const cause = `the new node of NodeClaim ${failing.metadata.name} is not Ready`;
    return { cause, untilMs: trueSinceMs(failing, "Initialized")! + HOUR_MS };
  }

  /** Returns a function that gives what holds a node back. It judges each pool once. */
  judge() {
    const halts = new Map<NodePool, ReturnType<Backoff["of"]>>();
    return (claim: string, pool: NodePool, reason: Reason) => {
      const own = this.#ofNodes.of(`${claim} ${this.#versionOf(pool)}`);
      if (own !== undefined || reason === "Empty") return own && { ...own, wasCalledOff: true };
      if (reason === "Underutilized")
        return this.ofSavings.of(pool.metadata.name) ?? this.#ofRepacks.of(this.#versionOf(pool));
      if (!halts.has(pool)) halts.set(pool, this.haltOf(pool));
      return halts.get(pool);
    };
  }

  /** An edit to the pool or its class may be the cure, so it gets a try at once. */
  #versionOf({ metadata, spec }: NodePool): string {
    const nodeClass = this.#cluster.classOf(spec.template.spec.nodeClassRef);
    return `${metadata.uid} ${metadata.generation} ${nodeClass && specGenerationOf(nodeClass)}`;
  }
}
