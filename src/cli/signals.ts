import { setMaxListeners } from "node:events";

/** An AbortController that many loops can wait on. */
export function stopSwitch(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Aborts when the process is asked to stop. npm passes Ctrl-C on, so it may be asked twice. */
export function stopOnSignals(): AbortController {
  const controller = stopSwitch();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () => controller.abort());
  return controller;
}
