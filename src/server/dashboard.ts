/** Serves the dashboard's files, and its questions under /api/. It only ever answers GET. */
import { hash, timingSafeEqual } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { InputError } from "../runtime/errors.ts";
import { listen } from "./probes.ts";

const FILES = new Map([
  ["/", ["index.html", "text/html"]],
  ["/main.js", ["main.js", "text/javascript"]],
  ["/style.css", ["style.css", "text/css"]],
]);
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i;
const SHORTEST_TOKEN = 16;

type Reply = [status: number, body: string | Buffer, type?: string];

export interface DashboardSettings {
  readonly host: string;
  readonly port: number;
  readonly token: string | undefined;
}

export function checkDashboardSettings({ host, token }: DashboardSettings): void {
  if (token === undefined ? LOOPBACK.test(host) : token.length >= SHORTEST_TOKEN) return;
  throw new InputError(
    "DASHBOARD_TOKEN",
    `${token ? "it is too short" : `the dashboard needs it on ${host}`}.`,
    `Set it to a secret of ${SHORTEST_TOKEN} characters or more, or keep to 127.0.0.1 and use kubectl port-forward.`,
  );
}

export function serveDashboard(
  settings: DashboardSettings,
  answer: (name: string, query: URLSearchParams) => Promise<unknown>,
  signal: AbortSignal,
): Promise<number> {
  checkDashboardSettings(settings);
  const digest = (text = "") => Buffer.from(hash("sha256", text));

  async function reply({ method, url = "", headers }: IncomingMessage): Promise<Reply> {
    // A page elsewhere can have its own name lead to this port, and would then count as the same origin.
    if (!settings.token && !LOOPBACK.test(headers.host?.replace(/:\d+$/, "") ?? ""))
      return [403, "Open this page as localhost or 127.0.0.1.\n"];
    if (method !== "GET" && method !== "HEAD") return [405, "The dashboard only reads.\n"];
    const [path = "", query] = url.split("?");
    const [file, type] = FILES.get(path) ?? [];
    if (file)
      return [200, await readFile(new URL(`../../dist/web/${file}`, import.meta.url)), type];
    const isGiven = (token: string) =>
      timingSafeEqual(digest(headers.authorization), digest(`Bearer ${token}`));
    // The page encodes it, and a script may not.
    if (settings.token && ![settings.token, encodeURIComponent(settings.token)].some(isGiven))
      return [401, "A token is needed.\n"];
    const found = path.startsWith("/api/")
      ? await answer(path.slice("/api/".length), new URLSearchParams(query))
      : undefined;
    return found === undefined
      ? [404, "Not found.\n"]
      : [200, JSON.stringify(found), "application/json"];
  }

  return listen({ ...settings, flag: "--dashboard-port" }, signal, (request, response) => {
    reply(request).then(
      ([status, body, type = "text/plain"]) =>
        response
          .writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` })
          .end(body),
      () => response.writeHead(500).end(),
    );
  });
}
