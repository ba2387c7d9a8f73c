/** What happens during a simulation. */
import { dirname, resolve } from "node:path";
import { parseDocuments } from "../../manifests/documents.ts";
import { readSource } from "../../manifests/sources.ts";
import { validate } from "../../manifests/validate.ts";
import { InputError } from "../../runtime/errors.ts";
import { readReplicaCsv, type Scaling } from "./replica-csv.ts";
import { timelineSchema } from "./timeline-schema.ts";
import type { DateOrder } from "./times.ts";

const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];
const LONGEST_MS = 31 * DAY_MS;
/** A Monday, for the sake of schedules. */
const USUAL_START_MS = Date.UTC(2026, 0, 5);

export type Timeline = Awaited<ReturnType<typeof readTimeline>>;

/** With no `path` nothing happens. A file that is no YAML or JSON by its name is a CSV. */
export async function readTimeline(
  path: string | undefined,
  options: { duration?: number; dateOrder?: DateOrder },
) {
  const isCsv = path !== undefined && !/\.(ya?ml|json)$/i.test(path);
  const [document] = path === undefined || isCsv ? [] : parseDocuments(await readSource(path));
  if (path !== undefined && !isCsv && document === undefined)
    throw new InputError(
      path,
      "the timeline is empty.",
      "Give it at least a duration, such as duration: 24h.",
    );
  const given = document
    ? validate({ ...document, title: "The timeline" }, timelineSchema, true)
    : timelineSchema.parse({});
  const csvPath = isCsv ? path : given.csv && resolve(dirname(path!), given.csv);
  const csv = csvPath ? readReplicaCsv(await readSource(csvPath), options.dateOrder) : undefined;

  const startMs = given.start
    ? Date.parse(given.start)
    : (csv?.startMs ?? USUAL_START_MS + (csv?.timeOfDayMs ?? 0));
  const [lastMs = 0, beforeMs = lastMs - HOUR_MS] = [
    ...new Set(csv?.scalings.map(({ atMs }) => atMs)),
  ].toReversed();
  // The last row holds for as long as the one before it did.
  const durationMs =
    options.duration ??
    given.duration ??
    (given.curves.length > 0 && !csv ? DAY_MS : 2 * lastMs - beforeMs);
  if (durationMs > LONGEST_MS || durationMs < MINUTE_MS)
    throw new InputError(
      path ?? "--duration",
      `it lasts ${Math.round(durationMs / HOUR_MS)} hours, and a simulation lasts from a minute to 31 days.`,
      "Check the dates, or give --duration.",
    );

  const timesOf = ({ at = 0, every = Infinity }) =>
    Array.from(
      { length: at < durationMs ? Math.max(1, Math.ceil((durationMs - at) / every)) : 0 },
      (_, index) => at + (index && index * every),
    );
  const repeated = <T extends { at: number; every?: number }>(list: readonly T[]) =>
    list.flatMap((each) => timesOf(each).map((atMs) => ({ ...each, atMs })));
  const ofCurves = given.curves.flatMap(
    ({ workload, min, max, peakAt, every }, index): Scaling[] => {
      const [hour = 0, minute = 0] = peakAt.split(":").map(Number);
      const sincePeakMs = (atMs: number) => startMs + atMs - hour * HOUR_MS - minute * MINUTE_MS;
      const heightAt = (atMs: number) =>
        (1 + Math.cos((2 * Math.PI * sincePeakMs(atMs)) / DAY_MS)) / 2;
      const where = document!.locate(["curves", index, "workload"]);
      return timesOf({ every }).map((atMs) => ({
        atMs,
        workload,
        replicas: Math.round(min + (max - min) * heightAt(atMs)),
        where,
      }));
    },
  );
  return {
    startMs,
    durationMs,
    imagePullMs: given.imagePull,
    podStartupMs: given.podStartup,
    rollouts: repeated(
      given.rollouts.map((each, index) => ({
        ...each,
        where: document!.locate(["rollouts", index, "workload"]),
      })),
    ),
    scalings: [...(csv?.scalings ?? []), ...ofCurves],
    jobs: repeated(given.jobs),
    spotInterruptions: repeated(given.spotInterruptions),
    soldOut: repeated(given.soldOut),
  };
}
