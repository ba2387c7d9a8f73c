import { setMaxListeners } from "node:events";
import { setImmediate } from "node:timers/promises";

/** Like `Promise.all`, but nothing is still running when it fails. */
export async function allFinished(work: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((each) => each.status === "rejected");
  if (failure !== undefined) throw failure.reason;
}

const PER_TURN = 100;

/** Lets leases, probes and watches have their turn in between. */
export async function inTurns<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % PER_TURN === 0) await setImmediate();
  }
}

export function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve(), { once: true });
  });
}

/** An AbortController that many loops can wait on. */
export function stopSwitch(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}
