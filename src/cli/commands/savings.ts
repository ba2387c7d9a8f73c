import * as kinds from "../../api/kinds.ts";
import { findingsOf } from "../../insight/assess.ts";
import { bringToRest } from "../../insight/at-rest.ts";
import { savingsOf, type Savings } from "../../insight/savings.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { InputError } from "../../runtime/errors.ts";
import * as words from "../../ui/savings-words.ts";
import type { Options } from "../flags/command-flags.ts";
import { commitmentTable } from "../output/bill-output.ts";
import { moveAsJson } from "../output/plan-output.ts";
import { print, printRounded, progress } from "../output/print.ts";
import { table, tableOf } from "../output/table.ts";
import { catalogFor } from "../wiring/catalog.ts";
import { readInput, termsOf, warnOf } from "../wiring/input.ts";

/** The controller spreads a large fleet's search over many passes, and here there is only one. */
const EFFORT = 30;

export async function savingsCommand(options: Options<"savings">): Promise<void> {
  const manifests = await readInput(options);
  checkInput(manifests, options);
  const terms = termsOf(options, await catalogFor(manifests, options));
  bringToRest(manifests, terms.nowMs);
  progress("Searching for savings…");
  const findings = await findingsOf(manifests, {
    ...terms,
    disruption: { ...terms.disruption, effort: EFFORT },
  }).finally(() => warnOf(manifests));
  const savings = savingsOf(findings);
  if (options.output === "json") printRounded({ ...savings, steps: savings.steps.map(moveAsJson) });
  else print(asText(savings));
  if (!options.report) return;
  const { writeSavingsReport } = await import("../../ui/savings-report.tsx");
  await writeSavingsReport(options.report, savings, terms.nowMs);
}

/** With no nodes nothing would seem to be paid for, and with no pods every node would seem idle. */
function checkInput(manifests: Manifests, { filename, live }: Options<"savings">): void {
  const has = (kind: kinds.Kind) => manifests.entries(kind).length > 0;
  const isFiles = filename !== undefined && !live;
  const hasWorkloads = [kinds.Deployments, kinds.StatefulSets, kinds.DaemonSets].some(has);
  if (!isFiles || (has(kinds.Nodes) && (has(kinds.Pods) || !hasWorkloads))) return;
  const wanted = [kinds.Nodes, kinds.Pods, kinds.NodePools, kinds.NodeClaims];
  const missing = wanted.filter((kind) => !has(kind)).map(({ kind }) => `no ${kind}s`);
  throw new InputError(
    filename.join(", "),
    `the input has ${new Intl.ListFormat("en").format(missing)}, so what the nodes cost and hold is unknown. kubectl get all lists no Nodes, NodePools or NodeClaims.`,
    "Leave out -f to read the cluster, or give a file from joiner snapshot. To price workloads that do not run yet, use joiner plan.",
  );
}

function asText(savings: Savings): string {
  const { steps, commitments } = savings;
  const [bills, blockers] = [words.billsOf(savings), words.blockersOf(savings)];
  const blocked = blockers.flatMap(({ title, messages }) => [
    `  ${title}`,
    ...messages.map((message) => `    ${message}`),
  ]);
  return [
    words.verdictOf(savings),
    table(words.totalsOf(savings), [1, 2]),
    bills && table(bills, [1, 2]),
    commitments && commitmentTable(commitments),
    steps.length > 0 && tableOf(steps, words.STEP_COLUMNS),
    blocked.length > 0 && ["What blocks more:", ...blocked].join("\n"),
    ...words.remarksOf(savings),
  ]
    .filter(Boolean)
    .join("\n\n");
}
