/** Reads text from a server that a user has named. */
import { messageOf } from "./errors.ts";

export class HttpError extends Error {
  readonly status: number;
  readonly body: string;

  constructor(url: URL, status: number, body: string) {
    super(`${url.origin}${url.pathname} answered ${status}: ${body.slice(0, 200).trim()}`);
    [this.status, this.body] = [status, body];
  }
}

export interface Reading {
  readonly timeoutMs: number;
  readonly token?: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export const isHttpUrl = (text: string) => /^https?:\/\//.test(text) && URL.canParse(text);

/** A name and password in the URL are sent as basic auth. A redirect fails, as it could take them elsewhere. */
export async function fetchText(given: URL, { timeoutMs, token, headers }: Reading) {
  const url = new URL(given);
  const login =
    url.username &&
    Buffer.from(decodeURIComponent(`${url.username}:${url.password}`)).toString("base64");
  [url.username, url.password] = ["", ""];
  const authorization = token ? `Bearer ${token}` : login && `Basic ${login}`;
  const failing = (problem: string) => (error: unknown) => {
    const cause = error instanceof Error ? (error.cause ?? error) : error;
    throw new Error(`${url.origin} ${problem}: ${messageOf(cause)}`, { cause });
  };
  const reply = await fetch(url, {
    headers: { ...(authorization && { authorization }), ...headers },
    redirect: "error",
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(failing("cannot be reached"));
  const text = await reply.text().catch(failing("sent only a part of its reply"));
  if (!reply.ok) throw new HttpError(url, reply.status, text);
  return text;
}
