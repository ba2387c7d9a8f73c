/** Replica counts over time: a column for each workload, or the three columns time, workload and replicas. */
import { parse } from "csv-parse/sync";
import type { Source } from "../../manifests/sources.ts";
import { minBy } from "../../model/collections.ts";
import { InputError, messageOf } from "../../runtime/errors.ts";
import { readTime, type DateOrder, type Moment } from "./times.ts";

export const MOST_REPLICAS = 100_000;
const MOST_BYTES = 16 * 2 ** 20;
const DAY_MS = 86_400_000;
const ORDERS = ["dmy", "mdy"] as const;

export interface Scaling {
  /** Since the first row. */
  readonly atMs: number;
  readonly workload: string;
  readonly replicas: number;
  readonly where: string;
}

interface Row {
  readonly where: string;
  readonly cells: readonly string[];
}

/** `startMs` is undefined if the rows have no dates. */
export function readReplicaCsv(
  source: Source,
  order?: DateOrder,
): { startMs: number | undefined; timeOfDayMs: number; scalings: Scaling[] } {
  const all = withTimeFirst(rowsOf(source));
  const isTimed = ({ cells }: Row) =>
    cells.length > 1 && ORDERS.some((each) => readTime(cells[0]!, each));
  // Whatever stands above the row that names the columns is a title.
  const first = all.findIndex(
    (row) => isTimed(row) && row.cells.slice(1).some((cell) => /^\d/.test(cell)),
  );
  const headerAt = all
    .slice(0, Math.max(0, first))
    .findLastIndex(
      ({ cells }) =>
        cells.slice(1).some((cell) => /[a-z]/i.test(cell)) &&
        !cells.slice(1).some((cell) => /^\d+$/.test(cell)),
    );
  const [header, rows] = [all[headerAt], all.slice(headerAt + 1)];
  if (first < 0)
    throw notATime(
      all.find(({ cells }) => /^\d/.test(cells.at(-1)!) && cells.length > 1) ?? {
        where: source.name,
        cells: [""],
      },
    );
  if (header === undefined)
    throw new InputError(
      all[first]!.where,
      "no row above this one names the columns.",
      "Add one, such as time,web,api.",
    );

  const moments = momentsOf(rows, order);
  const isLong =
    header.cells.length === 3 && /^(workload|deployment|name|app)s?$/i.test(header.cells[1]!);
  const startMs = minBy(moments, ({ ms }) => ms)!.ms;
  const seen = new Map<string, number>();
  const scalings = rows.flatMap(({ where, cells }, index) => {
    const given = isLong
      ? [[cells[1]!, cells[2] ?? ""]]
      : cells.slice(1).map((cell, column) => [header.cells[column + 1] ?? "", cell]);
    if (cells.length > header.cells.length)
      throw new InputError(
        where,
        `this row has ${cells.length} cells, and only ${header.cells.length} columns have names.`,
        "Name the column, or write numbers with no separator.",
      );
    return given.flatMap(([workload = "", cell]) => {
      if (!cell) return [];
      const scaling = {
        atMs: moments[index]!.ms - startMs,
        workload,
        replicas: readCount(cell, where, workload),
        where,
      };
      const key = `${scaling.atMs} ${workload}`;
      if ((seen.get(key) ?? scaling.replicas) !== scaling.replicas)
        throw new InputError(
          where,
          `${workload} has another count for ${cells[0]} already.`,
          "Give each row a time of its own, with its date and offset if need be.",
        );
      seen.set(key, scaling.replicas);
      return scaling;
    });
  });
  return {
    startMs: moments[0]!.hasDate ? startMs : undefined,
    timeOfDayMs: startMs % DAY_MS,
    scalings: scalings.toSorted((a, b) => a.atMs - b.atMs),
  };
}

function rowsOf({ name, text }: Source): Row[] {
  if (text.length > MOST_BYTES)
    throw new InputError(
      name,
      `a CSV is limited to ${MOST_BYTES / 2 ** 20} MiB.`,
      "Keep fewer rows.",
    );
  // A title can have any of them, and the rows at the end have the real one.
  const tail = text
    .trimEnd()
    .split("\n")
    .slice(-5)
    .map((line) => line.replaceAll(/"[^"]*"/g, ""));
  const delimiter = minBy(
    ["\t", ";", "|", ","],
    (each) => -tail.filter((line) => line.includes(each)).length,
  )!;
  const rows: Row[] = [];
  try {
    parse(text, {
      delimiter,
      relax_column_count: true,
      relax_quotes: true,
      comment: "#",
      comment_no_infix: true,
      on_record(record, { lines }) {
        const cells = record.map((cell) => cell.trim().replace(/^"(.*)"$/, "$1"));
        while (cells.at(-1) === "") cells.pop();
        if (cells.length > 0) rows.push({ where: `${name}:${lines}`, cells });
        return null;
      },
    });
  } catch (error) {
    throw new InputError(
      name,
      `this is not valid CSV: ${messageOf(error).slice(0, 200)}.`,
      "Check its quotes.",
    );
  }
  return rows;
}

function withTimeFirst(rows: Row[]): Row[] {
  const columnOf = ({ cells }: Row) =>
    cells.findIndex((cell) => /^(time(stamp)?|date(time)?)$/i.test(cell));
  const headerAt = rows.findIndex((row) => columnOf(row) >= 0);
  const column = headerAt < 0 ? 0 : columnOf(rows[headerAt]!);
  if (column === 0) return rows;
  return rows.slice(headerAt).map(({ where, cells }) => ({
    where,
    cells: [cells[column] ?? "", ...cells.toSpliced(column, 1)],
  }));
}

function momentsOf(rows: readonly Row[], order: DateOrder | undefined): Moment[] {
  const readings = (order ? [order] : ORDERS).map((each) =>
    rows.map(({ cells }) => readTime(cells[0]!, each)),
  );
  const [moments, other] = readings.filter((each): each is Moment[] => each.every(Boolean));
  if (moments === undefined)
    throw notATime(rows[Math.max(...readings.map((each) => each.indexOf(undefined)))]!);
  const unclear = rows.find((_, index) => other && other[index]!.ms !== moments[index]!.ms);
  if (unclear)
    throw new InputError(
      unclear.where,
      `in ${unclear.cells[0]}, the day or the month could come first.`,
      "Add --date-order dmy or --date-order mdy.",
    );
  const odd = rows.find((_, index) => moments[index]!.hasDate !== moments[0]!.hasDate);
  if (odd)
    throw new InputError(
      odd.where,
      "some rows have a date and others do not.",
      "Write them all alike.",
    );
  const back = rows.find(
    (_, index) => !moments[0]!.hasDate && moments[index]!.ms < (moments[index - 1]?.ms ?? 0),
  );
  if (back)
    throw new InputError(
      back.where,
      `${back.cells[0]} is earlier than the row before it.`,
      "Sort the rows, or give them dates.",
    );
  return moments;
}

function notATime({ where, cells: [text] }: Row): InputError {
  const problem = text
    ? `${JSON.stringify(text.slice(0, 60))} is not a time.`
    : "no row has a time and a count.";
  return new InputError(
    where,
    problem,
    "Begin each row with one such as 2026-01-05 08:00, 08:00 or 90m, and remove totals and notes.",
  );
}

function readCount(cell: string, where: string, workload: string): number {
  const count = /^\d+([.,]00?)?$/.test(cell)
    ? parseInt(cell, 10)
    : /^\d(\.\d+)?e\+?\d+$/i.test(cell)
      ? Number(cell)
      : NaN;
  if (Number.isInteger(count) && count <= MOST_REPLICAS) return count;
  throw new InputError(
    where,
    `${JSON.stringify(cell.slice(0, 60))} is not a number of replicas for ${workload.slice(0, 60)}.`,
    `Write a whole number up to ${MOST_REPLICAS}, with no separator, or remove the column if it is no workload.`,
  );
}
