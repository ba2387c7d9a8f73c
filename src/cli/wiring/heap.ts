/** V8 sizes its heap for speed, and a pod is killed for using too much memory. */
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import type { Clock } from "../../runtime/clock.ts";

/** From here on, a larger young generation saves more time than its memory is worth. */
const LARGE_HEAP_BYTES = 100 * 2 ** 20;

/** Call it before the controller's code is loaded, as that alone makes the young generation grow. */
export function keepHeapSmall(): void {
  // By itself V8 lets garbage grow to several times the live heap.
  setFlagsFromString("--heap-growing-percent=30");
  setFlagsFromString("--semi-space-growth-factor=1");
}

export async function letLargeHeapGrow(clock: Clock, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES)
    await clock.sleep(1000, signal);
  setFlagsFromString("--semi-space-growth-factor=2");
  // A smaller share of a large heap is still plenty of room for garbage.
  setFlagsFromString("--heap-growing-percent=20");
}
