import { setImmediate, setTimeout } from "node:timers/promises";

export interface Clock {
  /** Wall time, comparable with Kubernetes timestamps. It can jump. */
  nowMs(): number;
  /** Never goes back. Use it for leases, backoff and other elapsed time. */
  monotonicMs(): number;
  /** Resolves early when `signal` aborts, so check the signal afterwards. */
  sleep(durationMs: number, signal: AbortSignal): Promise<void>;
  /** Resolves in a turn of the event loop that no other caller gets, so that long steps never run back to back. */
  ownTurn(): Promise<void>;
}

// A longer timer overflows and fires at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

let lastTurn = Promise.resolve();

export const systemClock: Clock = {
  nowMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  sleep: (durationMs, signal) =>
    setTimeout(Math.min(Math.max(0, durationMs), LONGEST_TIMER_MS), undefined, { signal }).catch(
      () => undefined,
    ),
  ownTurn: () => (lastTurn = lastTurn.then(() => setImmediate())),
};

/** Doubles with each failure after the first, up to a cap. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1));
}
