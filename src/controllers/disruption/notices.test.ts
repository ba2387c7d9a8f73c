import { expect, test } from "vitest";
import { node } from "../../../test/support/objects.ts";
import { Notices } from "./notices.ts";

const NOTHING_CHEAPER = { code: "NothingCheaper", price: 1 };
const TOO_SMALL = {
  code: "SavingTooSmall",
  evictions: 1,
  payback: {
    savingPerHour: 0.01,
    once: { evictions: 1, overlap: 0, lostWork: 0 },
    horizon: { hours: 4, limitedBy: "PodAge" },
  },
};
const SPOT = { code: "SpotToSpotDisabled" };

test.each([
  ["is not worth moving for either reason", false, [TOO_SMALL, NOTHING_CHEAPER, TOO_SMALL], 1],
  ["is then kept for another cause", false, [TOO_SMALL, SPOT, SPOT], 2],
  ["the Balanced policy then rejects", true, [NOTHING_CHEAPER, TOO_SMALL], 2],
])("a node that %s gets an Event for each cause", (_, isBalanced, blockers, count) => {
  const events = [];
  const ports = {
    cluster: { pods: { onNews() {} }, nodes: new Map([["n", node("n")]]), claimOf() {} },
    events: { note: (...given) => events.push(given) },
    metrics: { eligibleNodes: { set() {} } },
  };
  const notices = new Notices(ports);
  const fleet = {
    nodes: [{ name: "n", pool: "p", reason: "Underutilized", blockers: [] }],
    pools: new Map([["p", { isBalanced }]]),
  };
  for (const blocker of blockers) notices.report(fleet, { blockers: new Map([["n", [blocker]]]) });
  expect(events).toHaveLength(count);
});
