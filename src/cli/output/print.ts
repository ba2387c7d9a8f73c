/** Names and messages come from users' files and clusters, and must not steer the terminal. */
export function printable(text: string): string {
  return text.replaceAll(/[^\P{Cc}\n]/gu, "\uFFFD");
}

export const print = (text: string) => console.log(printable(text));
export const printJson = (value: unknown) => console.log(JSON.stringify(value, null, 2));
export const printRounded = (value: unknown) =>
  console.log(
    JSON.stringify(
      value,
      (_, each: unknown) => (typeof each === "number" ? Math.round(each * 1e6) / 1e6 : each),
      2,
    ),
  );
export const warn = (text: string) => console.error(printable(`warning: ${text}`));

/** Shows on a terminal how long work is getting on. Called with nothing, it takes the line away. */
export function progress(text = ""): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\u001B[K${text}`);
}

const BAR_WIDTH = 30;

export function progressBar(title: string, share: number): void {
  const bar = "#".repeat(Math.floor(BAR_WIDTH * share)).padEnd(BAR_WIDTH, "-");
  progress(`${title} [${bar}] ${Math.floor(100 * share)}%`);
}
