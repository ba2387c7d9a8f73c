import type { Clock } from "../../runtime/clock.ts";
import { batched } from "../../runtime/telemetry.ts";

const WINDOW_MS = 35;
/** EC2 takes 200 values in a filter. */
const MOST_KEYS = 200;
const NEVER = new AbortController().signal;

/** Serves the keys that are asked for at about the same time with one call. */
export class Batcher<T> {
  readonly #name: string;
  readonly #clock: Clock;
  readonly #call: (keys: string[]) => Promise<T>;
  readonly #mostKeys: number;
  #open: { keys: Set<string>; result: Promise<T> } | undefined;

  constructor(
    name: string,
    clock: Clock,
    call: (keys: string[]) => Promise<T>,
    mostKeys = MOST_KEYS,
  ) {
    this.#name = name;
    this.#mostKeys = mostKeys;
    this.#clock = clock;
    this.#call = call;
  }

  /** Gives the result for the whole batch. */
  ask(key: string): Promise<T> {
    if (this.#open === undefined || this.#open.keys.size >= this.#mostKeys) {
      const [keys, openedAtMs] = [new Set<string>(), this.#clock.monotonicMs()];
      const result = this.#clock.sleep(WINDOW_MS, NEVER).then(() => {
        if (this.#open?.keys === keys) this.#open = undefined;
        batched.tell({
          batcher: this.#name,
          size: keys.size,
          seconds: (this.#clock.monotonicMs() - openedAtMs) / 1000,
        });
        return this.#call([...keys]);
      });
      this.#open = { keys, result };
    }
    this.#open.keys.add(key);
    return this.#open.result;
  }
}
