import type { Settings } from "../context.ts";

const FIRST_WAIT_MS = 40;
const WAIT_PER_ARRIVAL_MS = 40;

/**
 * Decides how long to gather pending pods before planning. A lone pod hardly waits. The more that
 * arrive, the likelier it is that others follow, and one plan for all is cheaper than several.
 */
export class Batch {
  readonly #settings: Pick<Settings, "batchIdleMs" | "batchMaxMs">;
  #window: { openedAtMs: number; lastAtMs: number; arrivals: number } | undefined;

  constructor(settings: Pick<Settings, "batchIdleMs" | "batchMaxMs">) {
    this.#settings = settings;
  }

  get isOpen(): boolean {
    return this.#window !== undefined;
  }

  arrive(nowMs: number): void {
    const { openedAtMs = nowMs, arrivals = 0 } = this.#window ?? {};
    this.#window = { openedAtMs, lastAtMs: nowMs, arrivals: arrivals + 1 };
  }

  /** How much longer to wait. At zero the batch is over, and the next arrival starts another. */
  remainingMs(nowMs: number): number {
    if (this.#window === undefined) return 0;
    const { openedAtMs, lastAtMs, arrivals } = this.#window;
    const { batchIdleMs, batchMaxMs } = this.#settings;
    const idleMs = Math.min(batchIdleMs, FIRST_WAIT_MS + WAIT_PER_ARRIVAL_MS * (arrivals - 1));
    const leftMs = Math.min(lastAtMs + idleMs, openedAtMs + batchMaxMs) - nowMs;
    if (leftMs <= 0) this.#window = undefined;
    return Math.max(0, leftMs);
  }
}
