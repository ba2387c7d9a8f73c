/** Turns series of replica counts, as people and monitoring write them, into a timeline's steps. */
import { groupBy, minBy } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import { InputError } from "../../runtime/errors.ts";
import { MOST_REPLICAS, type Scaling } from "./timeline-schema.ts";

const HOUR_MS = 3_600_000;
/** In order of preference. */
const NAMING_LABELS = [
  "deployment",
  "statefulset",
  "rollout",
  "workload",
  "scaletargetref_name",
  "horizontalpodautoscaler",
  "hpa",
  "owner_name",
  "name",
  "app",
];

export interface Series {
  /** As `name` or `namespace/name`. */
  readonly workload: string;
  readonly where: string;
  /** It has samples for as long as the workload exists. In a file that was typed, a count is left out because it holds. */
  readonly isMonitored: boolean;
  readonly points: readonly {
    readonly ms: number;
    readonly count: number;
    readonly where: string;
  }[];
}

export function workloadIn(labels: Labels): string | undefined {
  const name = NAMING_LABELS.map((each) => labels[`exported_${each}`] || labels[each]).find(
    Boolean,
  );
  const namespace = labels.exported_namespace || labels.namespace;
  return name && namespace && !name.includes("/") ? `${namespace}/${name}` : name;
}

/** The first time is `startMs`, and the last holds for as long as the one before it did. */
export function scalingsOf(name: string, all: readonly Series[], warnings: string[]) {
  const points = all.flatMap((series) => series.points);
  const times = [...new Set(points.map(({ ms }) => ms))].toSorted((a, b) => a - b);
  const [startMs] = times;
  if (startMs === undefined)
    throw new InputError(
      name,
      "it has no replica counts.",
      "Export a query such as kube_deployment_spec_replicas, over a range of time.",
    );
  const large = points.find(({ count }) => count > MOST_REPLICAS);
  if (large)
    throw new InputError(
      large.where,
      `${large.count} is not a number of replicas.`,
      `A workload can have up to ${MOST_REPLICAS}. Remove the column if it is no workload.`,
    );
  const averaged = points.find(({ count }) => !Number.isInteger(count));
  if (averaged)
    warnings.push(
      `${averaged.where}: counts such as ${averaged.count} are rounded to whole replicas.`,
    );

  const scalings = [...groupBy(all, ({ workload }) => workload)].flatMap(([workload, own]) => {
    // An HA pair has each series twice.
    const counts = Array.from(
      groupBy(
        own.flatMap((series) => series.points),
        ({ ms }) => ms,
      ).values(),
      (twins) => minBy(twins, ({ count }) => -count)!,
    ).toSorted((a, b) => a.ms - b.ms);
    const [first, last] = [counts[0], counts.at(-1)];
    if (first && last && own.every(({ isMonitored }) => isMonitored)) {
      const goneAtMs = times.find((ms) => ms > last.ms);
      if (first.ms > startMs) counts.unshift({ ...first, ms: startMs, count: 0 });
      if (goneAtMs !== undefined) counts.push({ ...last, ms: goneAtMs, count: 0 });
    }
    return counts
      .map(({ ms, count, where }): Scaling => ({
        atMs: ms - startMs,
        workload,
        replicas: Math.round(count),
        where,
      }))
      .filter(({ replicas }, at, steps) => replicas !== steps[at - 1]?.replicas);
  });
  const lastMs = times.at(-1)!;
  const durationMs = 2 * lastMs - (times.at(-2) ?? lastMs - HOUR_MS) - startMs;
  return { startMs, durationMs, scalings: scalings.toSorted((a, b) => a.atMs - b.atMs) };
}
