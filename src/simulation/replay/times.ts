/** The times in a CSV's first column, as people and spreadsheets write them. With no offset they are UTC. */
import { parseDurationMs } from "../../api/values/duration.ts";

export type DateOrder = "dmy" | "mdy";

/** No time is written at such length, and the search for a clock takes the square of it. */
const LONGEST = 100;
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const CLOCK =
  /(?:^|[t ,]+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)? ?(?<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<offsetHours>\d\d):?(?<offsetMinutes>\d\d)?)?$/;
const MONTH_NAME = `(?<month>${MONTHS.join("|")})[a-z]*\\.?`;
const DATE_FORMS = [
  /^(?<year>\d{4})[-/.]?(?<month>\d\d?)[-/.]?(?<day>\d\d?)$/,
  /^(?<day>\d\d?)([-/.])(?<month>\d\d?)\2(?<year>\d{4}|\d\d)$/,
  new RegExp(`^(?<day>\\d\\d?)(?:st|nd|rd|th|\\.)?[- ]${MONTH_NAME}[- ,]+(?<year>\\d{4}|\\d\\d)$`),
  new RegExp(`^${MONTH_NAME} (?<day>\\d\\d?)(?:st|nd|rd|th)?,? (?<year>\\d{4})$`),
];
/** Nobody puts the month first between dots. */
const MONTH_FIRST = /^(?<month>\d\d?)([-/])(?<day>\d\d?)\2(?<year>\d{4}|\d\d)$/;

/** `ms` is since 1970 if it has a date, and otherwise since the start. */
export interface Moment {
  readonly ms: number;
  readonly hasDate: boolean;
}

export function readTime(given: string, order: DateOrder): Moment | undefined {
  if (given.length > LONGEST) return undefined;
  const text = given
    .toLowerCase()
    .replaceAll(/\s+/g, " ")
    .replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /, "");
  if (/^\d{10}(\d{3})?$/.test(text))
    return { ms: Number(text) * (text.length === 10 ? 1000 : 1), hasDate: true };
  // A spreadsheet's date in a cell that is not formatted as one: days since 1899-12-30.
  if (/^[45]\d{4}([.,]\d+)?$/.test(text)) {
    const seconds = (Number(text.replace(",", ".")) - 25_569) * 86_400;
    return { ms: 1000 * Math.round(seconds), hasDate: true };
  }
  const elapsedMs = parseDurationMs(text);
  if (elapsedMs !== undefined) return elapsedMs < 0 ? undefined : { ms: elapsedMs, hasDate: false };

  const clock = CLOCK.exec(text);
  const { hour = "0", minute = "0", second = "0", half } = clock?.groups ?? {};
  const { sign, offsetHours = "0", offsetMinutes = "0" } = clock?.groups ?? {};
  const date = text.slice(0, clock?.index);
  if (text === "" || +minute > 59 || +second > 59 || +hour > (half ? 12 : date ? 24 : 99))
    return undefined;
  const hours = half ? (+hour % 12) + (half === "pm" ? 12 : 0) : +hour;
  const offset = (sign === "-" ? -1 : 1) * (+offsetHours * 60 + +offsetMinutes);
  const ms = ((hours * 60 + +minute - offset) * 60 + +second) * 1000;
  const dayMs = date ? readDate(date, order) : 0;
  return dayMs === undefined ? undefined : { ms: dayMs + ms, hasDate: date !== "" };
}

function readDate(text: string, order: DateOrder): number | undefined {
  const forms = order === "mdy" ? [MONTH_FIRST, ...DATE_FORMS] : DATE_FORMS;
  const parts = forms.map((form) => form.exec(text)?.groups).find(Boolean);
  if (parts === undefined) return undefined;
  const [year, day] = [Number(parts.year), Number(parts.day)];
  const month = Number(parts.month) || MONTHS.indexOf(parts.month ?? "") + 1;
  const date = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day));
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() : undefined;
}
