/** Asks Prometheus, or a server with its API, in pieces that it accepts. It only ever sends GETs. */
import { z } from "zod";
import { stringMap } from "../../api/schema.ts";
import type { Labels } from "../../model/labels.ts";
import { stopSwitch } from "../../runtime/async.ts";
import { backoffMs, type Clock } from "../../runtime/clock.ts";
import { messageOf, UserError } from "../../runtime/errors.ts";
import { fetchText, HttpError } from "../../runtime/http.ts";
import type { Period } from "../../simulation/replay/history.ts";
import { cut, lengthOf } from "../periods.ts";

export const STEP_MS = 30_000;
const TIMEOUT_MS = 180_000;
const SHORTEST_MS = 10 * STEP_MS;
const TRIES = 4;
/** How Prometheus, Thanos, Mimir and VictoriaMetrics say that a query is too large. */
const TOO_LARGE = /too many (samples|series|points)|too large|too long|exceed|limit|timed? ?out/i;

export interface Connection {
  /** With a name and password for basic auth. */
  readonly url: URL;
  readonly token?: string;
  readonly tenant?: string;
  readonly sign?: (url: URL) => Promise<Record<string, string>>;
  /** Label matchers that every query gets, such as `cluster="prod"`. */
  readonly matchers: readonly string[];
}

export interface Series {
  readonly labels: Labels;
  readonly points: readonly (readonly [atMs: number, value: number])[];
}

type Point = [seconds: number, value: string];
const isPoint = (value: unknown) => Array.isArray(value) && typeof value[0] === "number";
const reply = z.object({
  status: z.literal("success"),
  warnings: z.array(z.string()).nullish(),
  isPartial: z.boolean().optional(),
  data: z.object({
    result: z
      .array(
        z.object({
          metric: stringMap,
          value: z.custom<Point>(isPoint).optional(),
          // There are millions, and a schema for each would take longer than the query.
          values: z.custom<Point[]>((all) => Array.isArray(all) && all.every(isPoint)).optional(),
        }),
      )
      .nullable(),
  }),
});

export class Prometheus {
  readonly #connection: Connection;
  readonly #clock: Pick<Clock, "sleep">;
  /** It shrinks when the server refuses a query as too large. */
  #longestMs = Infinity;

  constructor(connection: Connection, clock: Pick<Clock, "sleep">) {
    [this.#connection, this.#clock] = [connection, clock];
  }

  /** With no credentials. */
  get address(): string {
    const { origin, pathname } = this.#connection.url;
    return `${origin}${pathname}`.replace(/\/+$/, "");
  }

  get matchers(): readonly string[] {
    return this.#connection.matchers;
  }

  selector(metric: string, ...matchers: string[]): string {
    return `${metric}{${[...matchers, ...this.matchers].join()}}`;
  }

  /** The expression's value at each step. A series can come in several pieces, in order. */
  steps(period: Period, expression: string, by: readonly string[]): Promise<Series[]> {
    return this.#inPieces(period, ({ fromMs, untilMs }) =>
      this.#ask("query_range", {
        query: `max by (${grouping(by)}) (${expression})`,
        start: String((fromMs + STEP_MS) / 1000),
        end: String(untilMs / 1000),
        step: String(STEP_MS / 1000),
      }),
    );
  }

  /** The least or greatest value in the period, of a selector or, if `isComputed`, of any expression. */
  extreme(
    which: "min" | "max",
    period: Period,
    expression: string,
    by: readonly string[],
    isComputed = false,
  ): Promise<Series[]> {
    return this.#inPieces(period, (piece) => {
      const length = `${lengthOf(piece) / 1000}s`;
      const range = isComputed
        ? `(${expression})[${length}:${STEP_MS / 1000}s]`
        : `${expression}[${length}]`;
      return this.#ask("query", {
        query: `${which} by (${grouping(by)}) (${which}_over_time(${range}))`,
        time: String(piece.untilMs / 1000),
      });
    });
  }

  async #inPieces(period: Period, ask: (piece: Period) => Promise<Series[]>): Promise<Series[]> {
    const lengthMs = lengthOf(period);
    if (lengthMs <= this.#longestMs) {
      try {
        return await ask(period);
      } catch (error) {
        if (!isTooLarge(error) || lengthMs <= SHORTEST_MS) throw this.#explained(error);
        this.#longestMs = Math.min(this.#longestMs, Math.ceil(lengthMs / 2 / STEP_MS) * STEP_MS);
      }
    }
    const pieces = [];
    for (const piece of cut(period, this.#longestMs)) pieces.push(await this.#inPieces(piece, ask));
    return pieces.flat();
  }

  async #ask(path: string, parameters: Record<string, string>, tries = 1): Promise<Series[]> {
    const { token, tenant, sign } = this.#connection;
    const url = new URL(this.#connection.url);
    url.pathname = `${url.pathname.replace(/\/+$/, "")}/api/v1/${path}`;
    // Thanos would otherwise answer with what some of its stores have.
    for (const [name, value] of Object.entries({ ...parameters, partial_response: "false" }))
      url.searchParams.set(name, value);
    // SigV4 does not take + for a space.
    url.search = url.search.replaceAll("+", "%20");
    const headers = {
      ...(tenant !== undefined && { "x-scope-orgid": tenant, "thanos-tenant": tenant }),
      ...(await sign?.(url)),
    };
    try {
      return this.#read(await fetchText(url, { token, headers, timeoutMs: TIMEOUT_MS }));
    } catch (error) {
      const isBusy = error instanceof HttpError && (error.status === 429 || error.status >= 500);
      if (!isBusy || isTooLarge(error) || tries === TRIES) throw error;
      await this.#clock.sleep(backoffMs(tries, 1000, 30_000), stopSwitch().signal);
      return this.#ask(path, parameters, tries + 1);
    }
  }

  #read(text: string): Series[] {
    const parsed = reply.safeParse(text.startsWith("{") ? this.#parsed(text) : undefined).data;
    if (parsed === undefined)
      throw new UserError(`${this.address} does not answer as Prometheus does.`, URL_FIX);
    // PromQL's own remarks on a query come as warnings too.
    const warning = parsed.warnings?.find((each) => !each.startsWith("PromQL"));
    if (warning !== undefined || parsed.isPartial)
      throw this.#partial(warning?.slice(0, 200) ?? "some of its stores did not answer");
    return (parsed.data.result ?? []).map(({ metric, value, values = value ? [value] : [] }) => ({
      labels: ownLabels(metric),
      // A sample can be NaN or infinite, which tells as little as none.
      points: values
        .map(([seconds, amount]) => [Math.round(seconds * 1000), parseFloat(amount)] as const)
        .filter(([atMs, amount]) => Number.isFinite(atMs + amount)),
    }));
  }

  #parsed(text: string): unknown {
    try {
      return JSON.parse(text);
    } catch {
      throw this.#partial("its JSON breaks off");
    }
  }

  #partial(why: string): UserError {
    return new UserError(
      `${this.address} sent only a part of its reply: ${why}`,
      "A bill from a part of the data would be too low. Try again when the server is whole.",
    );
  }

  #explained(error: unknown): UserError {
    if (error instanceof UserError) return error;
    return new UserError(messageOf(error), fixFor(error));
  }
}

const URL_FIX =
  "Give the URL under which /api/v1/query lies, such as http://localhost:9090 or http://mimir:8080/prometheus.";

function fixFor(error: unknown): string {
  if (isTooLarge(error))
    return `Even ${SHORTEST_MS / 60_000} minutes are more than the server allows. Raise its limit, or choose one cluster with --selector.`;
  if (!(error instanceof HttpError))
    return "Check --prometheus-url, the network and the credentials. For a server in the cluster, start kubectl port-forward first.";
  if (error.status === 401 || error.status === 403)
    return "The server refused the credentials, or needs some. Check --prometheus-token-file, --prometheus-user, --prometheus-sigv4 and --prometheus-tenant.";
  return error.status === 404 ? URL_FIX : "Look at the server's log, and try again.";
}

function isTooLarge(error: unknown): boolean {
  if (!(error instanceof HttpError))
    return error instanceof Error && error.cause instanceof Error
      ? error.cause.name === "TimeoutError"
      : false;
  const { status, body } = error;
  if ([401, 403, 404, 429].includes(status)) return false;
  return status === 413 || status === 504 || TOO_LARGE.test(body);
}

/** Unless Prometheus honors a target's labels, it renames those that clash with its own. */
const CLASHING = ["namespace", "pod", "container", "node"];

const grouping = (by: readonly string[]) =>
  by.flatMap((name) => (CLASHING.includes(name) ? [name, `exported_${name}`] : name)).join();

function ownLabels(metric: Record<string, string>): Labels {
  for (const name of CLASHING) {
    const own = metric[`exported_${name}`];
    if (own !== undefined) metric[name] = own;
  }
  return metric;
}
