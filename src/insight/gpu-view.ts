import { keyOf } from "../api/kinds.ts";
import { sumOf } from "../model/collections.ts";
import { remedyFor } from "../model/gpu/idle.ts";
import type { Findings } from "./findings.ts";

/** A read that takes longer than this is taken to hang. */
const SLOW_READ_MS = 5000;

/** Undefined if no metrics are read. `counts` is undefined while they are not known. */
export function gpuUseOf({ gpus, nowMs }: Findings) {
  if (gpus === undefined) return undefined;
  const { counts, readAtMs, everyMs, failure } = gpus;
  const isLate = nowMs > readAtMs + everyMs + SLOW_READ_MS;
  const idleGpus = sumOf(gpus.idle, (each) => each.gpus);
  return {
    problem: isLate
      ? "The source of GPU metrics has not answered."
      : failure && `GPU metrics cannot be read: ${failure}.`,
    counts:
      isLate || (failure && counts.busy + counts.quiet + idleGpus === 0)
        ? undefined
        : { ...counts, idle: idleGpus },
    idle: gpus.idle.map((found) => {
      const { pod, gpus: held, owner, team, idleMs, dollarsPerHour, dollarsWasted } = found;
      const holder = { pod: keyOf(pod), node: pod.spec.nodeName!, gpus: held, owner, team };
      return { ...holder, idleMs, dollarsPerHour, dollarsWasted, remedy: remedyFor(found) };
    }),
  };
}
