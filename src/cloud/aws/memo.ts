import type { Clock } from "../../runtime/clock.ts";

/** Answers that stay good for a while. Callers share a lookup that is under way, and a failure is not kept. */
export class Memo<T> {
  readonly #clock: Clock;
  readonly #entries = new Map<string, { untilMs: number; answer: Promise<T> }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(key: string, forMs: number, lookUp: () => Promise<T>): Promise<T> {
    const nowMs = this.#clock.monotonicMs();
    for (const [old, { untilMs }] of this.#entries) if (untilMs <= nowMs) this.#entries.delete(old);
    const known = this.#entries.get(key);
    if (known !== undefined) return known.answer;
    const answer = lookUp();
    this.#entries.set(key, { untilMs: nowMs + forMs, answer });
    answer.catch(() => this.#entries.get(key)?.answer === answer && this.forget(key));
    return answer;
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }
}
