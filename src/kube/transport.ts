import { StringDecoder } from "node:string_decoder";
import { Agent, EnvHttpProxyAgent, ProxyAgent, request, type Dispatcher } from "undici";
import { atMost, stopSwitch } from "../runtime/async.ts";
import type { Clock } from "../runtime/clock.ts";
import { kubeCalled } from "../runtime/telemetry.ts";
import type { Credential, Credentials } from "./credentials.ts";
import type { Connection } from "./kubeconfig.ts";
import { RateLimiter } from "./rate-limiter.ts";

export interface Call {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  readonly isList?: boolean;
  /** For an eviction, a 429 is a PodDisruptionBudget's answer and not a sign of overload. */
  readonly retryWhenThrottled?: boolean;
}

/** The way to an API server. Failures with an HTTP status are `ApiError`s. */
export interface Transport {
  call(call: Call): Promise<unknown>;
  /** Batches of JSON values, one a line, until the server ends the response. */
  stream(path: string, signal: AbortSignal): AsyncIterable<unknown[]>;
}

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(`${message} (HTTP ${status})`);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** For `.catch`, where these statuses mean that there is nothing left to do. */
export function ignoring(...statuses: number[]) {
  return (error: unknown): undefined => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}

export interface TransportSettings {
  readonly connection: Connection;
  readonly credentials: Credentials;
  readonly clock: Clock;
  readonly qps: number;
  readonly burst: number;
  readonly timeoutMs?: number;
  /** Asked just before each write, so that a leader that was paused does no harm on waking. */
  readonly mayWrite?: () => boolean;
}

const MAX_THROTTLED_TRIES = 6;
const CONNECTIONS = 32;
/** Lists that were asked for together come back together, and each can be megabytes to hold and to parse. */
const LISTS_READ_AT_ONCE = 2;
/** The server sends a bookmark about once a minute, so a longer silence is a dead connection. */
const WATCH_SILENCE_MS = 150_000;

export class HttpTransport implements Transport {
  readonly #settings: TransportSettings;
  readonly #limiter: RateLimiter;
  readonly #closing = stopSwitch();
  readonly #readList = atMost(LISTS_READ_AT_ONCE);
  #agents: { cert: string | undefined; calls: Dispatcher; watches: Dispatcher } | undefined;

  constructor(settings: TransportSettings) {
    this.#settings = settings;
    this.#limiter = new RateLimiter(settings.clock, settings.qps, settings.burst);
  }

  async call(call: Call): Promise<unknown> {
    const body = await this.#send(call, "calls", this.#closing.signal);
    if (!call.isList) return body.json();
    return this.#readList(async (): Promise<unknown> => {
      const text = await body.text();
      // With a turn for each page, listing a large cluster takes about a third less CPU time.
      await this.#settings.clock.ownTurn();
      return JSON.parse(text);
    });
  }

  async *stream(path: string, signal: AbortSignal): AsyncIterable<unknown[]> {
    const body = await this.#send({ method: "GET", path }, "watches", signal);
    const decoder = new StringDecoder();
    let partial = "";
    for await (const chunk of body as AsyncIterable<Buffer>) {
      const lines = (partial + decoder.write(chunk)).split("\n");
      partial = lines.pop() ?? "";
      yield lines.filter((line) => line !== "").map((line): unknown => JSON.parse(line));
    }
  }

  /** Calls still under way fail. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#agents?.calls.destroy(), this.#agents?.watches.destroy()]);
  }

  async #send(call: Call, pool: "calls" | "watches", signal: AbortSignal) {
    const { connection, credentials, clock, mayWrite, timeoutMs = 60_000 } = this.#settings;
    const { method, path, retryWhenThrottled = true } = call;
    for (let tries = 1; ; tries++) {
      await this.#limiter.take(signal);
      const credential = await credentials.get();
      signal.throwIfAborted();
      if (method !== "GET" && mayWrite?.() === false) throw new Error("no longer the leader");
      const startMs = clock.monotonicMs();
      const { statusCode, headers, body } = await request(connection.server + path, {
        method,
        signal,
        dispatcher: this.#agentsFor(credential)[pool],
        headers: this.#headers(method, credential),
        body: call.body === undefined ? undefined : JSON.stringify(call.body),
        headersTimeout: timeoutMs,
        bodyTimeout: pool === "watches" ? WATCH_SILENCE_MS : timeoutMs,
      });
      kubeCalled.tell({
        method,
        path,
        code: statusCode,
        seconds: (clock.monotonicMs() - startMs) / 1000,
      });
      if (statusCode < 300) return body;

      const error = new ApiError(statusCode, statusMessage(await body.text()));
      if (statusCode === 401 && tries === 1) credentials.reject(credential);
      else if (statusCode === 429 && retryWhenThrottled && tries < MAX_THROTTLED_TRIES) {
        await clock.sleep(Math.min(30, Number(headers["retry-after"]) || 1) * 1000, signal);
      } else throw error;
    }
  }

  #headers(method: Call["method"], { token }: Credential) {
    const { impersonate } = this.#settings.connection;
    return {
      accept: "application/json",
      "user-agent": "joiner",
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      authorization: token && `Bearer ${token}`,
      "impersonate-user": impersonate?.user,
      "impersonate-group": impersonate && [...impersonate.groups],
    };
  }

  #agentsFor({ cert, key }: Credential) {
    if (this.#agents !== undefined && this.#agents.cert === cert) return this.#agents;
    const { server, ca, insecure, serverName, proxyUrl } = this.#settings.connection;
    const tls = { ca, cert, key, servername: serverName, rejectUnauthorized: !insecure };
    const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(server).hostname);
    const agent = (connections: number | null): Dispatcher => {
      const options = { connections, connect: tls, requestTls: tls };
      if (proxyUrl !== undefined) return new ProxyAgent({ ...options, uri: proxyUrl });
      return isLocal ? new Agent({ connections, connect: tls }) : new EnvHttpProxyAgent(options);
    };
    // Each watch holds a connection for minutes, so they must not share the calls' limit.
    this.#agents = { cert, calls: agent(CONNECTIONS), watches: agent(null) };
    return this.#agents;
  }
}

function statusMessage(text: string): string {
  try {
    const status: unknown = JSON.parse(text);
    if (typeof status === "object" && status && "message" in status) return String(status.message);
  } catch {
    // A proxy in between may answer in plain text.
  }
  return text.trim().slice(0, 200);
}
