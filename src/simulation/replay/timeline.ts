/** Reads a timeline. */
import { dirname, resolve } from "node:path";
import { parseDocuments } from "../../manifests/documents.ts";
import { readSource } from "../../manifests/sources.ts";
import { validate } from "../../manifests/validate.ts";
import { InputError } from "../../runtime/errors.ts";
import { scalingsOf } from "./replica-counts.ts";
import { seriesInCsv } from "./replica-csv.ts";
import { seriesInJson } from "./replica-json.ts";
import {
  LONGEST_MS,
  timelineSchema,
  type JobRun,
  type Scaling,
  type Timeline,
} from "./timeline-schema.ts";
import type { DateOrder } from "./times.ts";

const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];
/** A Monday, for the sake of schedules. */
const USUAL_START_MS = Date.UTC(2026, 0, 5);

/** A file has either a timeline's fields or replica counts. It is a CSV unless its name or first sign says otherwise. */
async function readEither(path: string, dateOrder: DateOrder | undefined, warnings: string[]) {
  const source = await readSource(path);
  if (!/\.(ya?ml|json)$/i.test(path) && !/^\s*(\{\s*"|\[\s*\{)/.test(source.text)) {
    const { series, hasDates } = seriesInCsv(source, dateOrder, warnings);
    return { counts: { ...scalingsOf(source.name, series, warnings), hasDates } };
  }
  const [document] = parseDocuments(source);
  if (document === undefined)
    throw new InputError(
      path,
      "the timeline is empty.",
      "Give it at least a duration, such as duration: 24h.",
    );
  const series = seriesInJson(source.name, document, warnings);
  return series
    ? { counts: { ...scalingsOf(source.name, series, warnings), hasDates: true } }
    : { document };
}

/** With no `path` nothing happens. `counted` has the scalings that come from a file of replica counts. */
export async function readTimeline(
  path: string | undefined,
  options: { duration?: number; dateOrder?: DateOrder },
): Promise<{ timeline: Timeline; counted: readonly Scaling[]; warnings: string[] }> {
  const warnings: string[] = [];
  const read = (file: string) => readEither(file, options.dateOrder, warnings);
  const { document, counts: own } = path === undefined ? {} : await read(path);
  const given = document
    ? validate({ ...document, title: "The timeline" }, timelineSchema, true)
    : timelineSchema.parse({});
  const counts = given.csv ? (await read(resolve(dirname(path!), given.csv))).counts : own;
  if (given.csv && !counts)
    throw new InputError(
      document!.locate(["csv"]),
      `${given.csv} has no replica counts.`,
      "Name a CSV, or the reply to a range query.",
    );

  const firstMs = counts?.hasDates
    ? counts.startMs
    : USUAL_START_MS + ((counts?.startMs ?? 0) % DAY_MS);
  const startMs = given.start ? Date.parse(given.start) : firstMs;
  const durationMs =
    options.duration ??
    given.duration ??
    counts?.durationMs ??
    (given.curves.length > 0 ? DAY_MS : HOUR_MS);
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
  const jobs = given.jobs.map(
    ({ labels, annotations, requests, nodeSelector, tolerations, ...job }) => {
      const containers = [{ name: "main", image: job.name, resources: { requests } }];
      const template: JobRun["template"] = {
        metadata: { labels, annotations },
        spec: { containers, nodeSelector, tolerations },
      };
      return { ...job, template };
    },
  );
  const counted = counts?.scalings ?? [];
  const timeline = {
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
    scalings: [...counted, ...ofCurves],
    jobs: repeated(jobs),
    spotInterruptions: repeated(given.spotInterruptions),
    soldOut: repeated(given.soldOut),
  };
  return { timeline, counted, warnings };
}
