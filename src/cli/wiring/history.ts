/** Where a backtest's history comes from, and how one is saved. */
import * as kinds from "../../api/kinds.ts";
import type { Kind } from "../../api/kinds.ts";
import { writeHistory } from "../../backtest/history-file.ts";
import { Prometheus, STEP_MS } from "../../backtest/prometheus/client.ts";
import { readHistory } from "../../backtest/prometheus/read-history.ts";
import { withTemplates } from "../../backtest/rules.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { readSource } from "../../manifests/sources.ts";
import { systemClock } from "../../runtime/clock.ts";
import { failWith, InputError } from "../../runtime/errors.ts";
import { isHttpUrl } from "../../runtime/http.ts";
import type { History } from "../../simulation/replay/history.ts";
import type { Options } from "../flags/command-flags.ts";
import { progress, progressBar } from "../output/print.ts";
import { snapshotOf } from "./read-cluster.ts";

const WEEK_MS = 7 * 86_400_000;
/** The history itself stands for these. */
const NOT_SAVED: readonly Kind[] = [
  kinds.Pods,
  kinds.Nodes,
  kinds.NodeClaims,
  kinds.Jobs,
  kinds.CsiNodes,
  kinds.ResourceSlices,
];

export async function connect(options: Options<"backtest">): Promise<Prometheus> {
  const {
    prometheusUrl = "",
    prometheusUser,
    prometheusPasswordFile,
    prometheusTokenFile,
  } = options;
  if (!isHttpUrl(prometheusUrl))
    throw new InputError(
      "--prometheus-url",
      prometheusUrl ? "it is not a URL." : "there is no history to replay.",
      "Give a server, such as --prometheus-url http://localhost:9090, or a saved file with --history.",
    );
  if ((prometheusUser === undefined) !== (prometheusPasswordFile === undefined))
    throw new InputError(
      "--prometheus-user",
      "basic auth needs a user and a password.",
      "Give both it and --prometheus-password-file.",
    );
  const url = new URL(prometheusUrl);
  if (prometheusUser !== undefined)
    [url.username, url.password] = [
      encodeURIComponent(prometheusUser),
      encodeURIComponent(await secretIn(prometheusPasswordFile!, /^.+$/, "a password")),
    ];
  const connection = {
    url,
    token: prometheusTokenFile && (await secretIn(prometheusTokenFile, /^[!-~]+$/, "a token")),
    tenant: options.prometheusTenant,
    sign: options.prometheusSigv4 ? await signerFor(url) : undefined,
    matchers: options.selector ?? [],
  };
  return new Prometheus(connection, systemClock);
}

async function secretIn(path: string, form: RegExp, what: string): Promise<string> {
  const text = (await readSource(path)).text.trim();
  if (form.test(text)) return text;
  throw new InputError(
    path,
    `this is not ${what}.`,
    "The file must have it on one line, with nothing else.",
  );
}

async function signerFor({ hostname }: URL) {
  const { requestSigner } = await import("../../cloud/aws/sign.ts");
  const sign = requestSigner("aps", /aps-workspaces(?:-fips)?\.([a-z0-9-]+)\./.exec(hostname)?.[1]);
  return (url: URL) =>
    sign(url).catch(
      failWith("Cannot sign the request", "Set AWS_REGION, and log in to AWS or set AWS_PROFILE."),
    );
}

export function historyFrom(
  prometheus: Prometheus,
  { since = WEEK_MS, until }: Options<"backtest">,
): Promise<History> {
  // The last minute may not have reached a remote store yet.
  const untilMs =
    Math.floor(Math.min(until ?? Infinity, systemClock.nowMs() - 60_000) / STEP_MS) * STEP_MS;
  const fromMs = untilMs - Math.ceil(since / STEP_MS) * STEP_MS;
  return readHistory(prometheus, { fromMs, untilMs }, (share) =>
    progressBar("Reading the history", share),
  ).finally(progress);
}

/** A snapshot of the pools and rules in the input. */
export function rulesOf(manifests: Manifests): Promise<string> {
  return snapshotOf((kind, { namespace, fieldSelector } = {}) =>
    Promise.resolve(
      manifests
        .objects(kind)
        .filter(
          ({ metadata }) =>
            !NOT_SAVED.includes(kind) &&
            (namespace ?? metadata.namespace) === metadata.namespace &&
            [undefined, `metadata.name=${metadata.name}`].includes(fieldSelector),
        ),
    ),
  );
}

export async function saveHistory(
  path: string,
  history: History,
  manifests: Manifests,
): Promise<void> {
  await writeHistory(path, withTemplates(history, manifests), await rulesOf(manifests));
}
