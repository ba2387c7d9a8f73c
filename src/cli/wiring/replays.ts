/** Plays timelines in threads, behind one progress bar. */
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { sumOf } from "../../model/collections.ts";
import { atMost } from "../../runtime/async.ts";
import type { Outcome } from "../../simulation/replay/meter.ts";
import { progress, progressBar } from "../output/print.ts";
import type { ReplayMessage, ReplayRequest } from "./simulate-worker.ts";

/** Each holds a whole cluster in memory. */
const MOST_THREADS = 4;

export function replayAll(requests: readonly ReplayRequest[]): Promise<Outcome[]> {
  const inTurn = atMost(Math.min(MOST_THREADS, availableParallelism()));
  const done = requests.map(() => 0);
  const title = requests.length > 1 ? `Simulating ${requests.length} runs` : "Simulating";
  const runs = requests.map((request, index) =>
    inTurn(() =>
      replayInThread(request, (share) => {
        done[index] = share;
        progressBar(title, sumOf(done, (each) => each) / done.length);
      }),
    ),
  );
  return Promise.all(runs).finally(progress);
}

function replayInThread(
  request: ReplayRequest,
  onProgress: (share: number) => void,
): Promise<Outcome> {
  const worker = new Worker(new URL("./simulate-worker.js", import.meta.url), {
    // Nearly all that a simulation allocates dies young, given the room.
    resourceLimits: { maxYoungGenerationSizeMb: 192 },
  });
  return new Promise((resolve, reject) => {
    worker.on("error", reject);
    worker.on("message", (message: ReplayMessage) =>
      typeof message === "number" ? onProgress(message) : resolve(message),
    );
    worker.postMessage(request);
  });
}
