import { backoffMs, type Clock } from "../../runtime/clock.ts";

const FIRST_MS = 30_000;
const LONGEST_MS = 15 * 60_000;
/** Long enough for a slow failure, such as a node that never joins, to count as a repeat. */
const FORGOTTEN_AFTER_MS = 60 * 60_000;

/** Keeps things that failed out of use, for twice as long each time. */
export class Penalties {
  readonly #clock: Clock;
  readonly #records = new Map<string, { strikes: number; atMs: number; untilMs: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * `triedAtMs` is when the failed attempt began. Attempts that were already under way at the last
   * strike are the same failure. The first `allowed` strikes bring no penalty.
   */
  strike(key: string, triedAtMs: number, allowed = 0): void {
    const atMs = this.#clock.nowMs();
    const last = this.#records.get(key);
    if (last !== undefined && triedAtMs < last.atMs) return;
    const strikes = (last?.strikes ?? 0) + 1;
    const penaltyMs = strikes > allowed ? backoffMs(strikes - allowed, FIRST_MS, LONGEST_MS) : 0;
    this.#records.set(key, { strikes, atMs, untilMs: atMs + penaltyMs });
  }

  pardon(key: string): void {
    this.#records.delete(key);
  }

  active(): Set<string> {
    const nowMs = this.#clock.nowMs();
    const active = new Set<string>();
    for (const [key, { untilMs }] of this.#records) {
      if (nowMs < untilMs) active.add(key);
      else if (nowMs > untilMs + FORGOTTEN_AFTER_MS) this.#records.delete(key);
    }
    return active;
  }
}
