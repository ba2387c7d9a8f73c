/** Adds up the on-demand instance-hours of each clock hour. */
import { getOrCreate, increment } from "../../model/collections.ts";
import type { Usage } from "../../model/commitments/commitment.ts";
import type { Hour } from "../../model/commitments/period.ts";
import { HOUR_MS } from "../../model/demand/horizon.ts";
import type { Clock } from "../../runtime/clock.ts";

export class UsageLog {
  readonly #clock: Pick<Clock, "nowMs">;
  /** Instances that are alike share one object. */
  readonly #usages = new Map<string, Usage>();
  /** By the name of the node. */
  readonly #running = new Map<string, { usage: Usage; sinceMs: number }>();
  /** By the start of the hour. */
  readonly #counts = new Map<number, Map<Usage, number>>();
  #startMs: number;

  constructor(clock: Pick<Clock, "nowMs">) {
    this.#clock = clock;
    this.#startMs = clock.nowMs();
  }

  launched(nodeName: string, given: Usage): void {
    const usage = getOrCreate(this.#usages, Object.values(given).join(), () => given);
    this.#running.set(nodeName, { usage, sinceMs: this.#clock.nowMs() });
  }

  terminated(nodeName: string): void {
    this.#count(nodeName);
    this.#running.delete(nodeName);
  }

  /** Forgets what has run so far. */
  restart(): void {
    this.#startMs = this.#clock.nowMs();
    this.#counts.clear();
    for (const instance of this.#running.values()) instance.sinceMs = this.#startMs;
  }

  /** An hour in which nothing ran is there too, as commitments are paid for in it. */
  hours(): Hour[] {
    for (const nodeName of this.#running.keys()) this.#count(nodeName);
    return Array.from(clockHoursOf(this.#startMs, this.#clock.nowMs()), ({ hourMs, ...part }) => ({
      ...part,
      usages: [...(this.#counts.get(hourMs) ?? [])],
    }));
  }

  #count(nodeName: string): void {
    const [instance, nowMs] = [this.#running.get(nodeName), this.#clock.nowMs()];
    if (instance === undefined) return;
    for (const { hourMs, startMs, endMs } of clockHoursOf(instance.sinceMs, nowMs)) {
      const counts = getOrCreate(this.#counts, hourMs, () => new Map<Usage, number>());
      increment(counts, instance.usage, (endMs - startMs) / HOUR_MS);
    }
    instance.sinceMs = nowMs;
  }
}

export function* clockHoursOf(fromMs: number, untilMs: number) {
  for (let startMs = fromMs; startMs < untilMs;) {
    const hourMs = Math.floor(startMs / HOUR_MS) * HOUR_MS;
    const endMs = Math.min(untilMs, hourMs + HOUR_MS);
    yield { hourMs, startMs, endMs };
    startMs = endMs;
  }
}
