/** Replica counts in the reply to a Prometheus range query, or in Grafana's data frames. */
import { z } from "zod";
import { stringMap } from "../../api/schema.ts";
import { isRecord, type Document } from "../../manifests/documents.ts";
import { validate } from "../../manifests/validate.ts";
import type { Labels } from "../../model/labels.ts";
import { InputError } from "../../runtime/errors.ts";
import { workloadIn, type Series } from "./replica-counts.ts";

const sample = z.union([z.number(), z.string()]).nullable();
const ofPrometheus = z.object({
  metric: stringMap.default({}),
  values: z.array(z.tuple([z.coerce.number(), sample])),
});
const field = z.object({
  name: z.string().optional(),
  type: z.string().optional(),
  labels: stringMap.optional(),
});
const frame = z.object({
  schema: z.object({ fields: z.array(field) }),
  data: z.object({ values: z.array(z.array(sample)) }),
});
const LAST_MS = Date.UTC(9000, 0);
/** What the series can lie under, in a whole reply or a part of one. */
const WRAPPERS = ["response", "data", "result", "results", "frames"];

function* itemsIn(document: Document): Iterable<Document & { value: Record<string, unknown> }> {
  const { value, locate } = document;
  if (typeof value !== "object" || value === null) return;
  if (isRecord(value) && ("metric" in value || "schema" in value)) {
    yield { value, locate };
    return;
  }
  const entries = Object.entries(value);
  const isList =
    Array.isArray(value) || entries.every(([, each]) => isRecord(each) && "frames" in each);
  for (const [key, inner] of entries)
    if (isList || WRAPPERS.includes(key))
      yield* itemsIn({
        value: inner,
        locate: (path) => locate([Array.isArray(value) ? Number(key) : key, ...path]),
      });
}

/** Undefined if the document is of another kind. */
export function seriesInJson(
  name: string,
  document: Document,
  warnings: string[],
): Series[] | undefined {
  const { value } = document;
  if (isRecord(value) && value.status === "error")
    throw new InputError(
      name,
      `this is Prometheus' error, and no data: ${String(value.error).slice(0, 200)}`,
      "Correct the query, and save its reply again.",
    );
  const items = [...itemsIn(document)];
  if (
    items.length === 0 &&
    !(isRecord(value) && ["status", "resultType", "results"].some((key) => key in value))
  )
    return undefined;

  function series(labels: Labels, samples: (readonly [ms: number, value: unknown])[]): Series {
    const workload = workloadIn(labels) ?? JSON.stringify(labels);
    const where = `${name}, series ${workload.slice(0, 100)}`;
    if (!samples.every(([ms]) => ms >= 0 && ms < LAST_MS))
      throw new InputError(
        where,
        "one of its times is not a time.",
        "Save the reply again, with its times as they came.",
      );
    const points = samples
      .map(([ms, given]) => ({ ms: Math.round(ms), count: Number(given ?? NaN), where }))
      .filter(({ count }) => count >= 0 && count < Infinity);
    if (points.length < samples.length)
      warnings.push(`${where}: values that are no counts are left out.`);
    return { workload, where, isMonitored: true, points };
  }
  return items.flatMap((item) => {
    const subject = { ...item, title: "The series" };
    if ("value" in item.value)
      throw new InputError(
        name,
        "this reply is for one moment, and a timeline needs a range.",
        "Ask /api/v1/query_range, with a start, an end and a step.",
      );
    if ("metric" in item.value) {
      const { metric, values } = validate(subject, ofPrometheus);
      return series(
        metric,
        values.map(([seconds, count]) => [1000 * seconds, count]),
      );
    }
    const { schema, data } = validate(subject, frame);
    const times = data.values[schema.fields.findIndex(({ type }) => type === "time")] ?? [];
    return schema.fields.flatMap(({ name: own = "", type, labels }, column) =>
      type === "number"
        ? series(
            labels ?? { name: own },
            times.flatMap((ms, at) =>
              data.values[column]?.[at] === null
                ? []
                : [[Number(ms), data.values[column]?.[at]] as const],
            ),
          )
        : [],
    );
  });
}
