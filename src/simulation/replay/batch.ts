/** The Jobs and CronJobs of the input. */
import { Jobs, keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { parseDurationMs } from "../../api/values/duration.ts";
import { parseSchedule } from "../../api/values/schedule.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { fault } from "../../manifests/validate.ts";
import { CronJobs } from "../../manifests/workloads/kinds.ts";
import type { Workload } from "../../manifests/workloads/workload.ts";
import { DURATION } from "../jobs.ts";
import type { JobRun, Timeline } from "./timeline-schema.ts";

const USUAL_DURATION_MS = 10 * 60_000;
/** Longer than any run. */
const FOR_EVER_MS = 366 * 86_400_000;
export const USUAL_BACKOFF_LIMIT = 6;

export interface BatchJob extends JobRun {
  readonly schedule?: { readonly text: string; readonly timeZone: string };
}

export const isBatch = ({ kind, entry }: Workload, manifests: Manifests) =>
  kind === CronJobs.kind || manifests.find(Jobs, keyOf(entry.object)) === entry.object;

/** `running` has the pods of the input's Jobs, and `added` the Jobs and CronJobs that are yet to make theirs. */
export function batchOf(
  manifests: Manifests,
  added: readonly Workload[],
  running: readonly Pod[],
  warnings: string[],
): BatchJob[] {
  const guessed: string[] = [];
  const declared = added.flatMap(({ kind, entry, roles: [role] }): BatchJob | [] => {
    const { name, namespace = "default", annotations } = entry.object.metadata;
    const cron =
      kind === CronJobs.kind ? manifests.find(CronJobs, keyOf(entry.object))?.spec : undefined;
    const spec = cron?.jobTemplate.spec ?? manifests.find(Jobs, keyOf(entry.object))?.spec;
    if (role === undefined || spec === undefined) return [];
    const text = role.template.metadata?.annotations?.[DURATION] ?? annotations?.[DURATION];
    const duration = text === undefined ? USUAL_DURATION_MS : parseDurationMs(text);
    if (duration === undefined)
      throw fault(
        entry,
        [],
        `has ${DURATION}: ${JSON.stringify(text)}, which is not a duration`,
        "Write it like 1h30m.",
      );
    if (text === undefined) guessed.push(`${kind} ${namespace}/${name}`);
    const schedule = cron && { text: cron.schedule ?? "", timeZone: cron.timeZone ?? "UTC" };
    if (schedule && !nextRunOf(schedule))
      throw fault(
        entry,
        ["spec", "schedule"],
        "is not a schedule in a known time zone",
        'Write five fields, such as "0 3 * * *", and a timeZone such as Europe/Berlin.',
      );
    return {
      name,
      namespace,
      atMs: 0,
      duration,
      schedule,
      template: role.template,
      pods: role.replicas,
      completions: spec.completions,
      backoffLimit: spec.backoffLimit ?? USUAL_BACKOFF_LIMIT,
      concurrencyPolicy: cron?.concurrencyPolicy,
    };
  });
  if (guessed.length > 0)
    warnings.push(
      `The pods of ${guessed.join(", ")} are taken to run for ${USUAL_DURATION_MS / 60_000} minutes. To set the time, add the annotation ${DURATION}.`,
    );
  const underWay = running.map(({ metadata, spec }): BatchJob => {
    const { namespace = "default", ownerReferences = [], annotations } = metadata;
    const { name } = ownerReferences.find(({ kind }) => kind === Jobs.kind)!;
    return {
      name,
      namespace,
      atMs: -1,
      duration: parseDurationMs(annotations?.[DURATION] ?? "") ?? FOR_EVER_MS,
      template: { metadata, spec },
      nodeName: spec.nodeName,
      pods: 1,
      backoffLimit:
        manifests.find(Jobs, `${namespace}/${name}`)?.spec.backoffLimit ?? USUAL_BACKOFF_LIMIT,
    };
  });
  return [...declared, ...underWay];
}

function nextRunOf({ text, timeZone }: NonNullable<BatchJob["schedule"]>) {
  return parseSchedule(text, timeZone === "Etc/UTC" ? "UTC" : timeZone);
}

/** A CronJob gives one for each time that it fires. */
export function* runsOf(
  jobs: readonly BatchJob[],
  { startMs, durationMs }: Timeline,
): Iterable<JobRun> {
  for (const job of jobs) {
    const next = job.schedule && nextRunOf(job.schedule);
    if (!next) yield job;
    else
      for (let atMs = next(startMs - 1); atMs < startMs + durationMs; atMs = next(atMs))
        yield { ...job, atMs: atMs - startMs };
  }
}
