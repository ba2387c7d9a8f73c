import { setMaxListeners } from "node:events";

/** Like `Promise.all`, but nothing is still running when it fails. */
export async function allFinished(work: readonly Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(work)).find((each) => each.status === "rejected");
  if (failure !== undefined) throw failure.reason;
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
