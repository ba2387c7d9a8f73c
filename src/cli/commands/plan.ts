import { formatTimestamp } from "../../api/values/duration.ts";
import { clusterCostOf } from "../../insight/cluster-cost.ts";
import { systemClock } from "../../runtime/clock.ts";
import { clusterCostInWords, toMicrodollars } from "../../ui/plan-words.ts";
import type { Options } from "../flags/command-flags.ts";
import { planAsJson, planAsText } from "../output/plan-output.ts";
import { print, printJson } from "../output/print.ts";
import { makePlan } from "../wiring/input.ts";

export async function planCommand(options: Options<"plan">): Promise<void> {
  const planned = await makePlan(options);
  const { manifests, result: plan, plannedBill: bill, disruptions: found, solveSeconds } = planned;
  const { notes, warnings } = manifests;
  const cost = clusterCostOf(planned, plan, found);
  if (options.report) {
    const { writePlanReport } = await import("../../ui/plan-report.tsx");
    const { filename = [], live } = options;
    const input = [...(live || filename.length === 0 ? ["the cluster"] : []), ...filename].join(
      ", ",
    );
    const origin = `Made from ${input} at ${formatTimestamp(systemClock.nowMs())}.`;
    await writePlanReport(options.report, { plan, found, notes, warnings, bill, cost, origin });
  }
  const clusterCost = Object.fromEntries(
    Object.entries(cost).map(([name, amount]) => [name, toMicrodollars(amount)]),
  );
  if (options.output === "json")
    printJson({ ...planAsJson(plan, found, notes, bill, solveSeconds), clusterCost });
  else
    print(
      [
        planAsText(plan, found, notes, bill),
        ...(cost.nodes > 0 ? [clusterCostInWords(cost)] : []),
      ].join("\n\n"),
    );
}
