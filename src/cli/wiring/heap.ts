/** V8 sizes its heap for speed, and a pod is killed for using too much memory. */
import { getHeapStatistics, setFlagsFromString } from "node:v8";

/** From here on, a larger young generation saves more time than its memory is worth. */
const LARGE_HEAP_BYTES = 100 * 2 ** 20;

/** Call it before the controller's code is loaded, as that alone makes the young generation grow. */
export function keepHeapSmall(): void {
  // By itself V8 lets garbage grow to several times the live heap.
  setFlagsFromString("--heap-growing-percent=30");
  setFlagsFromString("--semi-space-growth-factor=1");
  const watch = setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString("--semi-space-growth-factor=2");
    clearInterval(watch);
  }, 1000).unref();
}
