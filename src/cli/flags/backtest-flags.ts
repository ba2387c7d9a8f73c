import { InvalidArgumentError } from "commander";
import { parseDurationMs } from "../../api/values/duration.ts";
import { notWith, plain, type Flag } from "./flag-types.ts";

const DAY_MS = 86_400_000;

function parsed<T>(
  usage: string,
  help: string,
  expected: string,
  parse: (text: string) => T | undefined,
): Flag<T | undefined> {
  return (name) =>
    plain(
      usage,
      help,
    )(name).argParser((text) => {
      const value = parse(text);
      if (value === undefined) throw new InvalidArgumentError(`It must be ${expected}.`);
      return value;
    });
}

/** Go's durations, with Prometheus' weeks and days before them. */
function parseSince(text: string): number | undefined {
  const [, weeks = "0", days = "0", rest = ""] = /^(?:(\d+)w)?(?:(\d+(?:\.\d+)?)d)?(.*)$/s.exec(
    text,
  )!;
  const ms = (7 * +weeks + +days) * DAY_MS + (parseDurationMs(rest || "0") ?? NaN);
  return ms >= 600_000 && ms <= 31 * DAY_MS ? ms : undefined;
}

function parseTime(text: string): number | undefined {
  if (/^\d{10}$/.test(text)) return 1000 * +text;
  const [, date, time = "00:00", offset = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ??
    [];
  return Date.parse(`${date}T${time}${offset}`) || undefined;
}

/** Each value is quoted again, so that it stays text in a query. */
function parseMatchers(given: string): string[] | undefined {
  const text = given.trim().replace(/^\{(.*)\}$/s, "$1");
  const matcher =
    /\s*([a-z_]\w*)\s*(=~|!~|!=|=)\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^,"'{}]+))\s*(?:,|$)/isy;
  const matchers = [];
  while (matcher.lastIndex < text.length) {
    const [, name, operator, quoted, single, bare] = matcher.exec(text) ?? [];
    if (name === undefined) return undefined;
    const value = quoted?.replaceAll(/\\(["\\])/g, "$1") ?? single ?? bare!.trim();
    matchers.push(`${name}${operator}${JSON.stringify(value)}`);
  }
  return matchers;
}

const ofServer = <T>(flag: Flag<T>) => notWith(["history"], flag);
const withOneLogin = <T>(others: string[], flag: Flag<T>) => notWith(["history", ...others], flag);

export const HISTORY_FLAGS = {
  "prometheus-url": ofServer(
    plain("-- <url>", "a server with Prometheus' API that has kube-state-metrics' series"),
  ),
  since: ofServer(
    parsed(
      "-- <duration>",
      "how far back to read (default: 7d)",
      "from 10m to 31d, such as 7d or 36h",
      parseSince,
    ),
  ),
  until: ofServer(
    parsed(
      "-- <time>",
      "where the period ends (default: now)",
      "a time such as 2026-01-12T00:00:00Z",
      parseTime,
    ),
  ),
  selector: ofServer(
    parsed(
      "-- <matchers>",
      "the labels of one cluster's series, such as cluster=prod",
      'labels such as cluster=prod,env!="test"',
      parseMatchers,
    ),
  ),
  "prometheus-token-file": withOneLogin(
    ["prometheusUser"],
    plain("-- <file>", "a file with a bearer token"),
  ),
  "prometheus-user": ofServer(plain("-- <name>", "for basic auth")),
  "prometheus-password-file": ofServer(plain("-- <file>", "a file with that user's password")),
  "prometheus-tenant": ofServer(
    parsed(
      "-- <id>",
      "sent as X-Scope-OrgID, for Mimir, Cortex and Thanos",
      "plain letters, digits and signs",
      (text) => (/^[!-~]+$/.test(text) ? text : undefined),
    ),
  ),
  "prometheus-sigv4": withOneLogin(
    ["prometheusUser", "prometheusTokenFile"],
    plain<boolean>(
      "--",
      "sign with your AWS credentials, for Amazon Managed Service for Prometheus",
    ),
  ),
  history: plain("-- <file>", "in place of a server, a file that --save wrote"),
};
