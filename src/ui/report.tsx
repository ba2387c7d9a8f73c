import { readFile, writeFile } from "node:fs/promises";
import type { ComponentChildren } from "preact";
import { render } from "preact-render-to-string";
import { InputError, messageOf } from "../runtime/errors.ts";

/** One file with no script, that asks for nothing else. */
export async function writeReport(
  path: string,
  title: string,
  content: ComponentChildren,
): Promise<void> {
  const style = await readFile(new URL("../../dist/web/style.css", import.meta.url), "utf8");
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta
          http-equiv="content-security-policy"
          content="default-src 'none'; style-src 'unsafe-inline'"
        />
        <title>{title}</title>
        <style dangerouslySetInnerHTML={{ __html: style }} />
      </head>
      <body>
        <main>
          <h1>{title}</h1>
          {content}
        </main>
      </body>
    </html>
  );
  await writeFile(path, `<!doctype html>\n${render(page)}\n`).catch((error: unknown) => {
    throw new InputError(
      "--report",
      `${messageOf(error)}.`,
      "Give a file in a folder that exists.",
    );
  });
}
