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
  readonly #dueAtMs = new Map<string, number>();
  /** Only for the first key that is due, as a timer for each of them takes over a kilobyte. */
  #timer: { atMs: number; cancel: AbortController } | undefined;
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
    const atMs = this.#settings.clock.monotonicMs() + delayMs;
    if (this.#state === "stopped" || atMs >= (this.#dueAtMs.get(key) ?? Infinity)) return;
    this.#dueAtMs.set(key, atMs);
    this.#wakeAt(atMs);
  }

  /** Resolves once `signal` has aborted and the work under way has ended. */
  async run(signal: AbortSignal): Promise<void> {
    this.#state = "running";
    this.#dispatch();
    await untilAborted(signal);
    this.#state = "stopped";
    this.#timer?.cancel.abort();
    await Promise.all(this.#running.values());
  }

  #wakeAt(atMs: number): void {
    if (atMs >= (this.#timer?.atMs ?? Infinity)) return;
    const [{ clock }, cancel] = [this.#settings, new AbortController()];
    // Without a reason, aborting builds an error with a stack trace.
    this.#timer?.cancel.abort("superseded");
    this.#timer = { atMs, cancel };
    void clock.sleep(atMs - clock.monotonicMs(), cancel.signal).then(() => {
      if (!cancel.signal.aborted) this.#addDue(Math.max(atMs, clock.monotonicMs()));
    });
  }

  #addDue(nowMs: number): void {
    this.#timer = undefined;
    let nextMs = Infinity;
    this.#dueAtMs.forEach((atMs, key) => {
      if (atMs > nowMs) nextMs = Math.min(nextMs, atMs);
      else if (this.#dueAtMs.delete(key)) this.add(key);
    });
    this.#wakeAt(nextMs);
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
