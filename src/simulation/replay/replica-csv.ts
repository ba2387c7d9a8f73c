/** Replica counts in a CSV: a column for each workload, or a row for each workload and time. */
import { parse } from "csv-parse/sync";
import type { Source } from "../../manifests/sources.ts";
import { groupBy, minBy } from "../../model/collections.ts";
import { InputError, messageOf } from "../../runtime/errors.ts";
import { workloadIn, type Series } from "./replica-counts.ts";
import { readTime, type DateOrder, type Moment } from "./times.ts";

const MOST_BYTES = 16 * 2 ** 20;
const ORDERS = ["dmy", "mdy"] as const;
const COUNT_COLUMN = /^(replicas|value|count|pods)\b/i;
const SERIES_COLUMN = /^(workloads|deployments|names|apps|metric|series|field)$/;

interface Row {
  readonly where: string;
  readonly cells: readonly string[];
}

/** The times are since 1970 if it `hasDates`. */
export function seriesInCsv(source: Source, order: DateOrder | undefined, warnings: string[]) {
  const { rows: read, delimiter } = rowsOf(source);
  const all = withTimeFirst(read);
  const isTimed = ({ cells }: Row) => ORDERS.some((each) => readTime(cells[0]!, each));
  // Whatever stands above the row that names the columns is a title.
  const first = all.findIndex(
    (row) => isTimed(row) && row.cells.slice(1).some((cell) => /^\d/.test(cell)),
  );
  const headerAt = all
    .slice(0, Math.max(0, first))
    .findLastIndex(
      (row) =>
        !isTimed(row) &&
        row.cells.slice(1).some((cell) => /[a-z]/i.test(cell)) &&
        !row.cells.slice(1).some((cell) => /^\d+$/.test(cell)),
    );
  const header = all[headerAt];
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

  // A row that does not begin with a digit was not meant as a time: it is a total, a note or the header again.
  const isRemark = (row: Row) => !/^\d/.test(row.cells[0]!) && !isTimed(row);
  const below = groupBy(all.slice(headerAt + 1), isRemark);
  const [rows = [], [remark] = []] = [below.get(false), below.get(true)];
  if (remark) warnings.push(`${remark.where}: rows that do not begin with a time are left out.`);
  const moments = momentsOf(rows, order);
  const cellsOf = layoutOf(header, rows);
  const entries = rows.flatMap((row, index) => {
    if (row.cells.slice(header.cells.length).some((cell) => /^\d/.test(cell)))
      throw new InputError(
        row.where,
        `this row has ${row.cells.length} cells, and only ${header.cells.length} columns have names.`,
        "Name the column, or write numbers with no separator.",
      );
    return cellsOf(row).map((each) => ({ ...each, row, ms: moments[index]!.ms }));
  });
  const filled = groupBy(
    entries.filter(({ cell }) => cell),
    ({ key }) => key,
  );
  const series = [...filled.values()].flatMap((own): Series | [] => {
    const { title, row: first } = own[0]!;
    const labels = Object.fromEntries(
      Array.from(
        title.toLowerCase().matchAll(/\b(\w+) ?= ?["“]*([^"“”,}]*)/g),
        ([, name = "", value = ""]) => [name, value],
      ),
    );
    const workload = workloadIn(labels) ?? title;
    const [seen, points] = [new Map<number, number>(), [] as Series["points"][number][]];
    let odd: (typeof own)[number] | undefined;
    for (const entry of own) {
      const { cell, ms, row } = entry;
      const count = readCount(cell, row.where, delimiter);
      if (count === undefined) odd ??= entry;
      else if ((seen.get(ms) ?? count) === count) points.push({ ms, count, where: row.where });
      else
        throw new InputError(
          row.where,
          `${workload} has another count for ${row.cells[0]} already.`,
          "Give each row a time of its own, with its date and offset if need be.",
        );
      if (count !== undefined) seen.set(ms, count);
    }
    const shown = JSON.stringify(workload.slice(0, 60));
    if (points.length === 0)
      warnings.push(`${header.where}: ${shown} has no counts, and is left out.`);
    else if (odd)
      warnings.push(
        `${odd.row.where}: ${JSON.stringify(odd.cell.slice(0, 60))} is not a number, so ${shown} keeps the count that it had.`,
      );
    return points.length > 0
      ? { workload, where: first.where, isMonitored: workload !== title, points }
      : [];
  });
  return { series, hasDates: moments[0]!.hasDate };
}

/** Gives a row's cells that should hold counts. `key` tells one series from another. */
function layoutOf({ cells: titles }: Row, rows: readonly Row[]) {
  const names = titles.map((title) => title.toLowerCase().replace(SERIES_COLUMN, "workload"));
  const isOfText = (column: number) =>
    rows.some(({ cells }) => /^[a-z{]/i.test(cells[column] ?? ""));
  const named = names.findIndex((name, column) => workloadIn({ [name]: name }) && isOfText(column));
  const counted =
    titles.length === 3 ? 3 - named : titles.findIndex((title) => COUNT_COLUMN.test(title));
  if (named < 1 || counted < 1)
    return ({ cells }: Row) =>
      titles
        .slice(1)
        .map((title, column) => ({ key: String(column), title, cell: cells[column + 1] ?? "" }));
  return ({ cells }: Row) => {
    const labels = Object.fromEntries(names.map((name, column) => [name, cells[column] ?? ""]));
    const key = cells.filter(
      (_, column) =>
        column > 0 && column !== counted && !/note|comment/.test(names[column] ?? "note"),
    );
    return [{ key: key.join(), title: workloadIn(labels) ?? "", cell: cells[counted] ?? "" }];
  };
}

function rowsOf({ name, text }: Source) {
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
      skip_empty_lines: true,
      relax_quotes: true,
      comment: "#",
      comment_no_infix: true,
      on_record(record, { lines }) {
        const cells = record.map((cell) =>
          cell
            .normalize("NFKC")
            .trim()
            .replace(/^"(.*)"$/, "$1"),
        );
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
  return { rows, delimiter };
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
    "Begin each row with one such as 2026-01-05 08:00, 08:00 or 90m.",
  );
}

/** Undefined for what is no number, such as N/A or a note. */
function readCount(cell: string, where: string, delimiter: string): number | undefined {
  const [, digits, thousands] = /^(\d[\d.,' ]{0,40}?(?:e[+-]?\d+)?) ?(k)?$/i.exec(cell) ?? [];
  if (digits === undefined) return undefined;
  // Where commas part the cells, a point is a decimal one.
  const unclear = delimiter === "," ? /^[1-9]\d{0,2},\d{3}$/ : /^[1-9]\d{0,2}[.,]\d{3}$/;
  if (unclear.test(digits))
    throw new InputError(
      where,
      `${digits} could be a number of thousands, or have three decimals.`,
      "Write counts with no separator for thousands, and at most two decimals.",
    );
  // Of two different signs, the first parts the thousands.
  const plain = digits.replaceAll(/[^\d.,e+-]|,(?=.*\.)|\.(?=.*,)/gi, "").replace(",", ".");
  const count = Number(plain) * (thousands ? 1000 : 1);
  return Number.isNaN(count) ? undefined : count;
}
