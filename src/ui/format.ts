export const HOURS_PER_MONTH = 730;

export function dollars(
  amount: number,
  digits = Math.abs(amount) < 10 ? 3 : Math.abs(amount) < 1000 ? 2 : 0,
): string {
  const text = Math.abs(amount).toLocaleString("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
  return `${amount < 0 && /[1-9]/.test(text) ? "-" : ""}$${text}`;
}

export const percent = (share: number) =>
  share > 0 && share < 0.0005
    ? "<0.1%"
    : `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const whole = (count: number) => count.toLocaleString("en-US");
export const counted = (count: number, noun: string) =>
  `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const cores = (millicores: number) => `${Number((millicores / 1000).toFixed(3))}`;

export function bytes(count: number): string {
  const [size, unit] =
    count >= 2 ** 30 ? [2 ** 30, "GiB"] : count >= 2 ** 20 ? [2 ** 20, "MiB"] : [1, "bytes"];
  return count === 0 ? "0" : `${Number((count / size).toFixed(1))} ${unit}`;
}

/** For a cost that is not nothing, however small. */
export const smallDollars = (amount: number) =>
  amount > 0 && amount < 0.0005 ? "under $0.001" : dollars(amount);

export function span(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes <= 0) return `${Math.max(0, Math.floor(ms / 1000))}s`;
  if (minutes < 60) return `${minutes}m`;
  return minutes < 2880
    ? `${Math.floor(minutes / 60)}h${minutes % 60}m`
    : `${Math.floor(minutes / 1440)}d`;
}

/** Such as `3 × m5.large, c5.large`. */
export function tally(names: readonly string[], most = 4): string {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  const all = [...counts]
    .toSorted((a, b) => b[1] - a[1])
    .map(([name, count]) => (count > 1 ? `${count} × ${name}` : name));
  return [
    ...all.slice(0, most),
    ...(all.length > most ? [`and ${all.length - most} more`] : []),
  ].join(", ");
}
