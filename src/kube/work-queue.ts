import { untilAborted } from "../runtime/async.ts";
import { backoffMs, type Clock } from "../runtime/clock.ts";
import { messageOf } from "../runtime/errors.ts";
import type { Log } from "../runtime/log.ts";
import { reconciled } from "../runtime/telemetry.ts";
import { hasStatus } from "./transport.ts";

const SHORT_BACKLOG = 100;
const TURN_MS = 10;
/** Quicker than `queueMicrotask`, which tracks an async resource for each call. */
const SOON = Promise.resolve();

/** When to look at the key again even if nothing changes. */
export type Next = { readonly afterMs: number } | undefined;

export interface QueueSettings {
  readonly name: string;
  readonly concurrency: number;
  readonly clock: Clock;
  readonly log: Log;
  readonly reconcile: (key: string) => Promise<Next>;
}

/** Reconciles each key, never twice at once, and retries failures with growing gaps. */
export class WorkQueue {
  readonly #settings: QueueSettings;
  readonly #ready = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, { atMs: number; cancel: AbortController }>();
  readonly #failures = new Map<string, number>();
  #isPaused = false;
  #turnEndsAtMs = -Infinity;
  #state: "new" | "running" | "stopped" = "new";

  constructor(settings: QueueSettings) {
    this.#settings = settings;
  }

  add(key: string | undefined): void {
    if (key === undefined || this.#ready.has(key)) return;
    this.#ready.add(key);
    // Listeners call this in the middle of a cache update, which must finish first.
    void SOON.then(() => this.#dispatch());
  }

  /** An earlier wake-up for the key stands. */
  addAfter(key: string, delayMs: number): void {
    const { clock } = this.#settings;
    const atMs = clock.monotonicMs() + delayMs;
    const earlier = this.#timers.get(key);
    if (this.#state === "stopped" || (earlier !== undefined && earlier.atMs <= atMs)) return;
    // Without a reason, aborting builds an error with a stack trace.
    earlier?.cancel.abort("superseded");
    const cancel = new AbortController();
    this.#timers.set(key, { atMs, cancel });
    void clock.sleep(delayMs, cancel.signal).then(() => {
      if (cancel.signal.aborted) return;
      this.#timers.delete(key);
      this.add(key);
    });
  }

  /** Resolves once `signal` has aborted and the work under way has ended. */
  async run(signal: AbortSignal): Promise<void> {
    this.#state = "running";
    this.#dispatch();
    await untilAborted(signal);
    this.#state = "stopped";
    for (const { cancel } of this.#timers.values()) cancel.abort();
    await Promise.all(this.#running.values());
  }

  #dispatch(): void {
    if (this.#mustPause()) return;
    for (const key of this.#ready) {
      if (this.#state !== "running" || this.#running.size >= this.#settings.concurrency) return;
      if (this.#running.has(key)) continue;
      this.#ready.delete(key);
      const work = this.#process(key).finally(() => {
        this.#running.delete(key);
        this.#dispatch();
      });
      this.#running.set(key, work);
    }
  }

  /** Reconciles that only read the cache never leave the event loop by themselves. */
  #mustPause(): boolean {
    const { clock } = this.#settings;
    const hasBacklog = this.#state === "running" && this.#ready.size > SHORT_BACKLOG;
    if (hasBacklog && !this.#isPaused && clock.monotonicMs() > this.#turnEndsAtMs) {
      this.#isPaused = true;
      void clock.ownTurn().then(() => {
        [this.#isPaused, this.#turnEndsAtMs] = [false, clock.monotonicMs() + TURN_MS];
        this.#dispatch();
      });
    }
    return this.#isPaused;
  }

  async #process(key: string): Promise<void> {
    const { name, log, clock, reconcile } = this.#settings;
    const startMs = clock.monotonicMs();
    const tell = (result: "success" | "error" | "requeue_after") =>
      reconciled.tell({
        controller: name,
        result,
        seconds: (clock.monotonicMs() - startMs) / 1000,
        depth: this.#ready.size,
      });
    try {
      const next = await reconcile(key);
      this.#failures.delete(key);
      tell(next ? "requeue_after" : "success");
      if (next !== undefined) this.addAfter(key, next.afterMs);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      // A conflict only means that the cache was behind.
      const isRoutine = (hasStatus(error, 404, 409) && failures < 8) || this.#state === "stopped";
      tell(isRoutine ? "requeue_after" : "error");
      const fields = { controller: name, key, error: messageOf(error) };
      log[isRoutine ? "debug" : "error"](fields, "reconcile failed");
      this.addAfter(key, backoffMs(failures, isRoutine ? 50 : 500, 30_000));
    }
  }
}
