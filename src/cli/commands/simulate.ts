import { parse } from "yaml";
import { keyOf } from "../../api/kinds.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import { isRecord } from "../../manifests/documents.ts";
import { Manifests, PLANNED_KINDS } from "../../manifests/manifests.ts";
import type { Source } from "../../manifests/sources.ts";
import { distinctBy } from "../../model/collections.ts";
import { InputError } from "../../runtime/errors.ts";
import { appNamed, countsForOthers } from "../../simulation/replay/apps.ts";
import { checkCommitments } from "../../simulation/replay/commitments.ts";
import { initialStateOf } from "../../simulation/replay/initial-state.ts";
import { readTimeline } from "../../simulation/replay/timeline.ts";
import { SIMULATED_SETTINGS } from "../../simulation/settings.ts";
import { unplaceableOf } from "../../ui/backtest-words.ts";
import { span } from "../../ui/format.ts";
import { recommendationsOf } from "../../ui/recommendation.ts";
import {
  commitmentsOf,
  comparisonOf,
  costPartsOf,
  writeSimulationReport,
} from "../../ui/simulation-report.tsx";
import type { Options } from "../flags/command-flags.ts";
import { policySettingsOf } from "../flags/input-flags.ts";
import { print, printJson } from "../output/print.ts";
import { table } from "../output/table.ts";
import { catalogFor } from "../wiring/catalog.ts";
import { saveHistory } from "../wiring/history.ts";
import { readAllSources, readFiles, warnOf } from "../wiring/input.ts";
import { replayAll } from "../wiring/replays.ts";

export async function simulateCommand(options: Options<"simulate">): Promise<void> {
  const {
    compare = [],
    compareSet = [],
    seed,
    bootTime: bootTimeMs,
    savingsPlanDiscount,
  } = options;
  const { timeline, counted, warnings: ofTimeline } = await readTimeline(options.timeline, options);
  const sources = await readAllSources(options);
  const base = new Manifests(sources);
  const inputs = new Map([["As given", base]]);
  if (compare.length + compareSet.length > 0) {
    sources.push(...(await readFiles(compare)));
    for (const change of compareSet) sources.push(changed(new Manifests(sources), change));
    inputs.set("Changed", new Manifests(sources));
  }
  const initialStates = new Map(
    Array.from(inputs, ([name, input]) => [name, initialStateOf(input)]),
  );
  const catalog = await catalogFor(base, options);
  const requests = Array.from(initialStates.values(), (initial) => {
    const others = countsForOthers(initial.apps, counted, ofTimeline);
    const scalings = timeline.scalings.filter((each) => !others.has(each));
    // An error about the input would lose its class on the way back from a thread.
    for (const each of distinctBy(
      [...scalings, ...timeline.rollouts].toReversed(),
      ({ workload }) => workload,
    ))
      appNamed(initial.apps, each);
    return { initial, timeline: { ...timeline, scalings }, savingsPlanDiscount };
  });
  const warnings = [
    ...new Set([
      ...ofTimeline,
      ...[...initialStates.values()].flatMap((initial) => initial.warnings),
      ...[...inputs.values()].flatMap((input) => checkCommitments(input, catalog, timeline)),
    ]),
  ];
  base.warnings.push(...warnings);
  warnOf(base);

  const setup = {
    seed,
    catalog,
    bootTimeMs,
    settings: { ...SIMULATED_SETTINGS, ...policySettingsOf(options) },
  };
  const outcomes = await replayAll(requests.map((each) => ({ ...each, setup })));
  if (options.save) await saveHistory(options.save, outcomes[0]!.history, base);
  const runs = outcomes.map(({ history: _history, ...run }, at) => ({
    name: [...inputs.keys()][at]!,
    ...run,
  }));

  const { startMs, durationMs } = timeline;
  const notes = [
    `${span(durationMs)} from ${formatTimestamp(startMs)}, with seed ${seed}. Nodes boot in ${bootTimeMs.map((ms) => ms / 1000).join(" to ")} s.`,
    ...(initialStates.size > 1 ? [`Changed: ${[...compare, ...compareSet].join(", ")}`] : []),
    ...(runs.some(({ hasEstimates }) => hasEstimates) ? ["Some prices are estimates."] : []),
    ...runs.flatMap((run) =>
      [
        ...unplaceableOf(run).map((text) => `No node for ${text}`),
        ...unplaceableOf({ unplaceable: run.starting }).map(
          (text) => `Still waiting at the end: ${text}`,
        ),
      ].map((text) => (runs.length > 1 ? `${run.name}: ${text}` : text)),
    ),
  ];
  const advice = recommendationsOf(runs, durationMs);
  if (options.report)
    await writeSimulationReport(options.report, runs, {
      startMs,
      advice,
      notes: [...notes, ...warnings],
    });
  if (options.output === "json")
    printJson({ start: formatTimestamp(startMs), seconds: durationMs / 1000, seed, runs });
  else {
    const rows = [comparisonOf(runs), commitmentsOf(runs), costPartsOf(runs)]
      .filter((each) => each.length > 0)
      .flatMap((each) => [[], ...each])
      .slice(1);
    print(`${notes.join("\n")}\n\n${table(rows, [1, 2, 3])}`);
    if (advice.length > 0) print(`\n${advice.join("\n")}`);
  }
}

/** The object with one field changed, as a source to lay over the others. */
function changed(manifests: Manifests, change: string): Source {
  const [, kindName = "", name, path = "", text = ""] =
    /^(\w+)\/([^:]+):([\w.]+)=(.*)$/s.exec(change) ?? [];
  const kind = PLANNED_KINDS.find((each) => each.kind.toLowerCase() === kindName.toLowerCase());
  const found =
    kind &&
    manifests.objects(kind).find((each) => [keyOf(each), each.metadata.name].includes(name ?? ""));
  const where = `--compare-set ${change}`;
  const fix = "Write it like NodePool/general:spec.disruption.consolidateAfter=10m.";
  const refuse = (problem: string) => new InputError(where, problem, fix);
  if (!kind || !found)
    throw refuse(
      name ? `the input has no ${kindName} ${name}.` : "this is not KIND/NAME:PATH=VALUE.",
    );
  function withField(value: unknown, [step, ...rest]: string[]): unknown {
    if (step === undefined) {
      try {
        return typeof value === "string" ? text : parse(text);
      } catch {
        throw refuse("its value is not valid YAML.");
      }
    }
    if (!Array.isArray(value))
      return {
        ...(isRecord(value) && value),
        [step]: withField(isRecord(value) ? value[step] : undefined, rest),
      };
    if (!(Number(step) < value.length)) throw refuse(`the list has no item ${step}.`);
    return value.map((item: unknown, index) =>
      index === Number(step) ? withField(item, rest) : item,
    );
  }
  const object = { apiVersion: kind.apiVersion, kind: kind.kind, ...found };
  return { name: where, text: JSON.stringify(withField(object, path.split("."))) };
}
