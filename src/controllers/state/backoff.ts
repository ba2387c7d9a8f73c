import { backoffMs, type Clock } from "../../runtime/clock.ts";

/** Long enough for a slow failure, such as a node that never joins, to count as a repeat. */
const FORGOTTEN_AFTER_MS = 60 * 60_000;

interface Strikes {
  readonly strikes: number;
  readonly atMs: number;
  readonly untilMs: number;
  readonly cause: string;
}

/** Keeps things that failed out of use, for twice as long each time. */
export class Backoff {
  readonly #clock: Clock;
  readonly #firstMs: number;
  readonly #longestMs: number;
  readonly #records = new Map<string, Strikes>();

  constructor(clock: Clock, firstMs = 30_000, longestMs = 15 * 60_000) {
    this.#clock = clock;
    this.#firstMs = firstMs;
    this.#longestMs = longestMs;
  }

  /**
   * `triedAtMs` is when the failed attempt began. Attempts that were already under way at the last
   * strike are the same failure. The first `allowed` strikes bring no backoff.
   */
  strike(key: string, triedAtMs: number, { allowed = 0, cause = "" } = {}): void {
    this.#forget();
    const atMs = this.#clock.nowMs();
    const last = this.#records.get(key);
    if (last !== undefined && triedAtMs < last.atMs) return;
    const strikes = (last?.strikes ?? 0) + 1;
    const waitMs =
      strikes > allowed ? backoffMs(strikes - allowed, this.#firstMs, this.#longestMs) : 0;
    this.#records.set(key, { strikes, atMs, untilMs: atMs + waitMs, cause });
  }

  pardon(key: string): void {
    this.#records.delete(key);
  }

  /** Whether it has failed of late, even if that brought no backoff. */
  hasStrikes(key: string): boolean {
    this.#forget();
    return this.#records.has(key);
  }

  /** The backoff in force. */
  of(key: string): Pick<Strikes, "untilMs" | "cause"> | undefined {
    const { untilMs = -Infinity, cause = "" } = this.#records.get(key) ?? {};
    return this.#clock.nowMs() < untilMs ? { untilMs, cause } : undefined;
  }

  active(): Set<string> {
    return new Set([...this.#records.keys()].filter((key) => this.of(key)));
  }

  /** When the next backoff ends, or Infinity. */
  nextEndMs(): number {
    return [...this.#records.keys()].reduce(
      (first, key) => Math.min(first, this.of(key)?.untilMs ?? Infinity),
      Infinity,
    );
  }

  #forget(): void {
    for (const [key, { untilMs }] of this.#records) {
      if (this.#clock.nowMs() > untilMs + FORGOTTEN_AFTER_MS) this.#records.delete(key);
    }
  }
}
