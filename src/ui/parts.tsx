/** What the dashboard and the reports are made of. */
import type { ComponentChildren } from "preact";
import { whole } from "./format.ts";

const MOST_ROWS = 500;
const NAMES_SHOWN = 4;

export function Card({ title, children }: { title?: string; children: ComponentChildren }) {
  return (
    <section class="card">
      {title && <h2>{title}</h2>}
      {children}
    </section>
  );
}

interface FigureProps {
  label: string;
  value: ComponentChildren;
  note?: ComponentChildren;
}

export function Figure({ label, value, note }: FigureProps) {
  return (
    <div class="card figure">
      <span>{label}</span>
      <strong>{value}</strong>
      <small>{note}</small>
    </div>
  );
}

export const Empty = ({ children }: { children: ComponentChildren }) => (
  <p class="empty">{children}</p>
);

export const EmptyCard = ({ children }: { children: ComponentChildren }) => (
  <Card>
    <Empty>{children}</Empty>
  </Card>
);

export const paragraphs = (texts: readonly string[]) => texts.map((text) => <p>{text}</p>);

/** A long list folds, and opens with no script. */
export function Names({
  all,
  of = (name) => name,
}: {
  all: readonly string[];
  of?: (name: string) => ComponentChildren;
}) {
  const list = all.map((name, at) => (
    <>
      {at > 0 && ", "}
      {of(name)}
    </>
  ));
  return all.length <= NAMES_SHOWN ? (
    list
  ) : (
    <details>
      <summary>{whole(all.length)} nodes</summary>
      {list}
    </details>
  );
}

interface TableProps<T> {
  rows: readonly T[];
  /** A title that begins with # is of a column of numbers. */
  columns: Record<string, (row: T) => ComponentChildren>;
  empty?: string;
  /** On a phone, each row of a wide table becomes a list. By default, one with more than four columns is wide. */
  isWide?: boolean;
}

export function Table<T>({ rows, columns, empty, isWide }: TableProps<T>) {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const entries = Object.entries(columns).map(([title, cell]) => ({
    title: title.replace(/^#/, ""),
    cell,
    align: title.startsWith("#") ? "number" : undefined,
  }));
  return (
    <div class="scroll">
      <table class={(isWide ?? entries.length > 4) ? "wide" : undefined}>
        <thead>
          <tr>
            {entries.map(({ title, align }) => (
              <th class={align}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, MOST_ROWS).map((row) => (
            <tr>
              {entries.map(({ title, cell, align }) => (
                <td class={align} data-title={title}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > MOST_ROWS && (
        <Empty>
          The first {MOST_ROWS} of {whole(rows.length)} are shown.
        </Empty>
      )}
    </div>
  );
}

export function TableCard<T>({ title, ...table }: TableProps<T> & { title?: string }) {
  return (
    <Card title={title}>
      <Table {...table} />
    </Card>
  );
}

/** The first row names the columns, and all but the first column are numbers. */
export function Cells({
  title,
  cells: [titles = [], ...rows],
}: {
  title?: string;
  cells: readonly string[][];
}) {
  const columns = Object.fromEntries(
    titles.map((name, index) => [
      index > 0 ? `#${name}` : name || "Measure",
      (row: string[]) => row[index],
    ]),
  );
  return <TableCard title={title} rows={rows} columns={columns} />;
}

export const colourOf = (hue: number) => (hue < 0 ? "var(--faint)" : `oklch(70% 0.12 ${hue})`);

/** A CSS background of slices, each a hue and a percentage. */
export function fillOf(
  slices: readonly (readonly [number, number])[],
  direction = "to top",
): string {
  let top = 0;
  const stops = slices.map(([hue, part]) => `${colourOf(hue)} 0 ${(top += part).toFixed(1)}%`);
  return `linear-gradient(${direction}, ${[...stops, "transparent 0 100%"].join()})`;
}

export const Bar = ({ slices }: { slices: readonly (readonly [number, number])[] }) => (
  <span class="bar" style={{ backgroundImage: fillOf(slices, "to right") }} />
);
export const Share = ({ of }: { of: number }) => <Bar slices={[[250, 100 * of]]} />;
