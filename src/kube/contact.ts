import type { Clock } from "../runtime/clock.ts";
import type { KubeClient } from "./client.ts";

const EVERY_MS = 2000;
const PATIENCE_MS = 5000;

/**
 * Returns a function that tells since when the API server has not answered, if it does not. A watch
 * is as quiet on a frozen server as on a calm one, so this asks, for as long as it is itself asked.
 */
export function watchContact(client: Pick<KubeClient, "serverVersion">, clock: Clock) {
  let [askedAtMs, isAsking] = [-Infinity, false];
  let unansweredSinceMs: number | undefined;
  return (): number | undefined => {
    const nowMs = clock.nowMs();
    if (!isAsking && Math.abs(nowMs - askedAtMs) >= EVERY_MS) {
      [askedAtMs, isAsking] = [nowMs, true];
      unansweredSinceMs ??= nowMs;
      void client
        .serverVersion()
        .then(
          () => (unansweredSinceMs = undefined),
          () => undefined,
        )
        .finally(() => (isAsking = false));
    }
    return nowMs > (unansweredSinceMs ?? Infinity) + PATIENCE_MS ? unansweredSinceMs : undefined;
  };
}
