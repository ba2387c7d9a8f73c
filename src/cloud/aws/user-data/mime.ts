/** The multipart form that cloud-init and nodeadm read. */

export const SCRIPT = 'text/x-shellscript; charset="us-ascii"';

export function part(contentType: string, body: string): string {
  return `Content-Type: ${contentType}\n\n${body}`;
}

/** The parts of the user's text, headers and all. Text that is not MIME gets the type that `typeOf` gives it. */
export function partsOf(text: string, typeOf: (text: string) => string): string[] {
  if (text.trim() === "") return [];
  if (!/^\s*(MIME-Version|Content-Type):/i.test(text)) return [part(typeOf(text), text)];
  const [headers = "", ...rest] = text.trimStart().split("\n\n");
  if (!/^Content-Type:\s*multipart\//im.test(headers)) return [text.trimStart()];

  const [, quoted, bare] = /boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(headers) ?? [];
  const delimiter = `--${quoted ?? bare}`;
  const parts: string[][] = [];
  for (const line of rest.join("\n\n").split("\n")) {
    if (line.trimEnd() === `${delimiter}--`) break;
    if (line.trimEnd() === delimiter) parts.push([]);
    else parts.at(-1)?.push(line);
  }
  if (parts.length === 0) throw new Error(`it is multipart, but has no line ${delimiter}`);
  return parts.map((lines) => lines.join("\n"));
}

export function multipart(parts: readonly string[]): string {
  let boundary = "//";
  while (parts.some((each) => each.includes(`--${boundary}`))) boundary += "joiner//";
  const head = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="${boundary}"\n`;
  return [head, ...parts.map((each) => `--${boundary}\n${each}`), `--${boundary}--\n`].join("\n");
}
