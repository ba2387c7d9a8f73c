import { destination, multistream, pino, stdTimeFunctions, type Logger } from "pino";

export type Log = Pick<Logger, "debug" | "info" | "warn" | "error" | "child" | "level">;
export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

export interface LogSettings {
  readonly level: (typeof LOG_LEVELS)[number];
  /** Files, `stdout` or `stderr`. */
  readonly outputPaths: readonly string[];
}

const DESCRIPTORS = new Map([
  ["stdout", 1],
  ["stderr", 2],
]);

/** JSON lines with the fields that Karpenter's log pipelines expect. */
export function createLog({ level, outputPaths }: LogSettings): Log {
  const streams = outputPaths.map((path) => ({
    // The logger's own level decides, and can change.
    level: "debug" as const,
    stream: destination({ dest: DESCRIPTORS.get(path) ?? path, sync: true }),
  }));
  return pino(
    {
      level,
      base: { logger: "controller" },
      messageKey: "message",
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label.toUpperCase() }) },
    },
    multistream(streams),
  );
}
