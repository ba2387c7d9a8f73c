import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/runtime/clock.ts";

export class VirtualClock implements Clock {
  #elapsedMs = 0;
  #sleepers: { atMs: number; wake: () => void }[] = [];

  nowMs = () => Date.UTC(2026, 0, 1) + this.#elapsedMs;
  monotonicMs = () => this.#elapsedMs;

  sleep(durationMs: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        signal.removeEventListener("abort", wake);
        resolve();
      };
      if (signal.aborted) return wake();
      signal.addEventListener("abort", wake);
      this.#sleepers.push({ atMs: this.#elapsedMs + durationMs, wake });
    });
  }

  /** Wakes sleepers in order, letting each finish what it can before time moves on. */
  async advance(durationMs: number): Promise<void> {
    const untilMs = this.#elapsedMs + durationMs;
    for (;;) {
      await setImmediate();
      this.#sleepers.sort((a, b) => a.atMs - b.atMs);
      if (!(this.#sleepers[0]?.atMs <= untilMs)) break;
      const { atMs, wake } = this.#sleepers.shift();
      this.#elapsedMs = Math.max(this.#elapsedMs, atMs);
      wake();
    }
    this.#elapsedMs = untilMs;
  }
}
