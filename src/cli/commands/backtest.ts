import { readHistoryFile } from "../../backtest/history-file.ts";
import { replayOf } from "../../backtest/replay-input.ts";
import { resultOf, type Backtest } from "../../backtest/result.ts";
import { withTemplates } from "../../backtest/rules.ts";
import { whatIfsOf } from "../../backtest/what-ifs.ts";
import { Manifests } from "../../manifests/manifests.ts";
import { SIMULATED_SETTINGS } from "../../simulation/settings.ts";
import { writeBacktestReport } from "../../ui/backtest-report.tsx";
import * as words from "../../ui/backtest-words.ts";
import type { Options } from "../flags/command-flags.ts";
import { policySettingsOf } from "../flags/input-flags.ts";
import { print, printRounded } from "../output/print.ts";
import { table } from "../output/table.ts";
import { adapted, loadCatalog } from "../wiring/catalog.ts";
import { connect, historyFrom, rulesOf, saveHistory } from "../wiring/history.ts";
import { readAllSources, readFiles, warnOf } from "../wiring/input.ts";
import { replayAll } from "../wiring/replays.ts";

const ROWS_SHOWN = 8;

export async function backtestCommand(options: Options<"backtest">): Promise<void> {
  const listed = await loadCatalog(options.catalog);
  const { history: read, manifests } = await readInputs(options);
  warnOf(manifests);
  // First, so that a long read is not lost to a fault in the pools.
  if (options.save) await saveHistory(options.save, read, manifests);

  const history = withTemplates(read, manifests);
  // Only what a saved file keeps, since any other object would shift the simulation's luck.
  const rules = new Manifests([{ name: "the input", text: await rulesOf(manifests) }]);
  const { basis, initial, timeline, catalog } = replayOf(history, rules, (input) =>
    adapted(listed, input, options),
  );
  const given = { initial, settings: { ...SIMULATED_SETTINGS, ...policySettingsOf(options) } };
  const whatIfs = (options.whatIf ?? options.report) ? whatIfsOf(given) : undefined;
  const [outcome, ...others] = await replayAll(
    [given, ...(whatIfs ?? [])].map(({ initial, settings }) => ({
      initial,
      timeline,
      setup: { seed: options.seed, bootTimeMs: options.bootTime, catalog, settings },
    })),
  );
  const result = resultOf(
    basis,
    outcome!,
    whatIfs?.map((each, at) => [each, others[at]!]),
  );
  if (options.output === "json") printRounded(result);
  else print(asText(result));
  if (options.report) await writeBacktestReport(options.report, result);
}

async function readInputs(options: Options<"backtest">) {
  if (options.history === undefined) {
    const prometheus = await connect(options);
    const manifests = new Manifests(await readAllSources(options));
    return { history: await historyFrom(prometheus, options), manifests };
  }
  const { history, rules } = await readHistoryFile(options.history);
  const laidOver = await (options.live ? readAllSources(options) : readFiles(options.filename));
  return { history, manifests: new Manifests([rules, ...laidOver]) };
}

function asText(result: Backtest): string {
  const { settings, closing } = words.adviceOf(result);
  const unplaceable = words.unplaceableOf(result);
  const tables = [
    words.comparisonOf(result),
    words.differencesOf("By NodePool", result.byNodePool, ROWS_SHOWN),
    words.differencesOf("By namespace", result.byNamespace, ROWS_SHOWN),
    words.wasteOf(result),
  ];
  return [
    words.verdictOf(result),
    unplaceable.length > 0
      ? ["Pods that found no node:", ...unplaceable.map((each) => `  ${each}`)]
      : [],
    ...tables.map((cells) => [table(cells, [1, 2, 3])]),
    [
      ...settings.flatMap(({ change, effect }, at) => [`${at + 1}. ${change}.`, `   ${effect}`]),
      closing,
    ],
    words.basisOf(result),
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}
