/** A thread that plays one timeline. */
import { parentPort } from "node:worker_threads";
import { pino } from "pino";
import type { InitialState } from "../../simulation/replay/initial-state.ts";
import type { Outcome } from "../../simulation/replay/meter.ts";
import { replay } from "../../simulation/replay/replay.ts";
import type { Timeline } from "../../simulation/replay/timeline-schema.ts";
import type { Setup } from "../../simulation/settings.ts";

export interface ReplayRequest {
  readonly initial: InitialState;
  readonly timeline: Timeline;
  readonly setup: Omit<Setup, "startMs" | "log">;
  readonly savingsPlanDiscount?: number;
}

/** A number is the share that is done. */
export type ReplayMessage = number | Outcome;

const tell = (message: ReplayMessage) => parentPort?.postMessage(message);
parentPort?.once("message", ({ initial, timeline, setup, savingsPlanDiscount }: ReplayRequest) => {
  void replay(
    initial,
    timeline,
    { ...setup, log: pino({ level: "silent" }) },
    tell,
    savingsPlanDiscount,
  ).then(tell);
});
