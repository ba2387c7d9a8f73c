// Usage: npm run bench:planning -- [--seeds 1,2,3,4,5] [SCENARIO...]
import { parseArgs } from "node:util";
import { table } from "../src/cli/output/table.ts";
import { freshPlan, median } from "./fresh-plan.ts";
import { scenario, SCENARIO_NAMES } from "./scenarios.ts";

const { values, positionals } = parseArgs({
  options: { seeds: { type: "string", default: "1,2,3,4,5" } },
  allowPositionals: true,
});
const percent = (gap: number) => `${(100 * gap).toFixed(1)}%`;

const rows = (positionals.length > 0 ? positionals : SCENARIO_NAMES).map((name) => {
  const plans = values.seeds.split(",").map((seed) => freshPlan(scenario(name, Number(seed))));
  if (plans.some((plan) => plan.unschedulable.length > 0))
    throw new Error(`${name}: pods were left out`);
  const gaps = plans.map((plan) => plan.costPerHour / plan.lowerBoundPerHour - 1);
  const seconds = plans.map((plan) => plan.solveSeconds);
  const times = [median(seconds), Math.max(...seconds)].map((each) => each.toFixed(2));
  const memory = median(plans.map((plan) => plan.peakMib)).toFixed(0);
  return [name, percent(median(gaps)), percent(Math.max(...gaps)), ...times, memory];
});
console.log(
  table(
    [["SCENARIO", "ABOVE BOUND", "WORST", "SECONDS", "WORST", "MIB"], ...rows],
    [1, 2, 3, 4, 5],
  ),
);
