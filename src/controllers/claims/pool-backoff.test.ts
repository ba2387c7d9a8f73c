import { expect, test } from "vitest";
import { pool } from "../../../test/support/objects.ts";
import { systemClock } from "../../runtime/clock.ts";
import { PoolBackoff } from "./pool-backoff.ts";

/** What holds a new node back after three merges have failed halfway, each followed by a replacement that works. */
function backoffAfterCycles(replacedIn: (cycle: number) => string) {
  let nowMs = 0;
  const general = pool();
  const clock = { ...systemClock, nowMs: () => nowMs };
  const backoff = new PoolBackoff({ classOf: () => undefined }, clock);
  for (let cycle = 0; cycle < 3; cycle++, nowMs += 60_000) {
    backoff.calledOff(`half-drained-${cycle}`, general, nowMs, "no room", 3);
    backoff.repackFailed(general, nowMs, "no room");
    backoff.repackSucceeded(general, [replacedIn(cycle)]);
  }
  return backoff.judge()("new", general, "Underutilized");
}

test("replacing the node that a failed merge left half drained does not hide a cycle of them", () => {
  expect(backoffAfterCycles((cycle) => `half-drained-${cycle}`)?.cause).toMatch(
    /keep being called off/,
  );
});

test("a replacement of another node shows that consolidation works in the pool", () => {
  expect(backoffAfterCycles((cycle) => `other-${cycle}`)).toBeUndefined();
});
