import { setImmediate } from "node:timers/promises";
import type { Clock } from "../runtime/clock.ts";

interface Sleeper {
  readonly atMs: number;
  readonly wake: () => void;
}

/** Time that passes only when asked to, and then jumps from one sleeper to the next. */
export class VirtualClock implements Clock {
  readonly #epochMs: number;
  #elapsedMs = 0;
  /** The next to wake is last. */
  readonly #sleepers: Sleeper[] = [];

  constructor(epochMs = Date.UTC(2026, 0, 1)) {
    this.#epochMs = epochMs;
  }

  nowMs = () => this.#epochMs + this.#elapsedMs;
  monotonicMs = () => this.#elapsedMs;
  /** Work takes no time here. */
  ownTurn = () => Promise.resolve();

  sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const sleeper = {
        // Whole milliseconds, as on a real timer, so that a wait for a fraction of one ends.
        atMs: this.#elapsedMs + Math.max(0, Math.ceil(durationMs)),
        wake() {
          signal?.removeEventListener("abort", cancel);
          resolve();
        },
      };
      const cancel = () => {
        this.#sleepers.splice(this.#sleepers.lastIndexOf(sleeper), 1);
        sleeper.wake();
      };
      signal?.addEventListener("abort", cancel);
      this.#sleepers.splice(
        this.#sleepers.findLastIndex(({ atMs }) => atMs > sleeper.atMs) + 1,
        0,
        sleeper,
      );
    });
  }

  /**
   * Wakes sleepers in order, letting them finish what they can before time moves on. It stops early
   * once `isDone` holds, and returns whether it did.
   */
  async advance(durationMs: number, isDone = () => false): Promise<boolean> {
    const untilMs = this.#elapsedMs + durationMs;
    for (;;) {
      await setImmediate();
      if (isDone()) return true;
      const atMs = this.#sleepers.at(-1)?.atMs ?? Infinity;
      if (atMs > untilMs) break;
      this.#elapsedMs = atMs;
      while (this.#sleepers.at(-1)?.atMs === atMs) this.#sleepers.pop()!.wake();
    }
    this.#elapsedMs = untilMs;
    return false;
  }
}
