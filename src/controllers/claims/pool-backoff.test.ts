import { expect, test } from "vitest";
import { pool } from "../../../test/support/objects.ts";
import { ClusterState } from "../state/cluster-state.ts";
import { PoolBackoff } from "./pool-backoff.ts";

const backoffOn = (clock) =>
  new PoolBackoff(new ClusterState({ clock }, { classKinds: [], served: [] }), clock);

test("consolidation of a pool backs off after three failed repacks in a row, whichever its nodes", () => {
  let nowMs = 0;
  const backoff = backoffOn({ nowMs: () => nowMs });
  const general = pool();
  const minutesAfterFailure = () => {
    backoff.repackFailed(general, ++nowMs, "no room");
    const untilMs = backoff.judge()(`node-${nowMs}`, general, "Underutilized")?.untilMs ?? nowMs;
    return (untilMs - nowMs) / 60_000;
  };
  expect(Array.from({ length: 5 }, minutesAfterFailure)).toEqual([0, 0, 5, 10, 20]);
  expect(backoff.judge()("node", general, "Empty")).toBeUndefined();
  backoff.repackSucceeded(general, ["node"]);
  expect(minutesAfterFailure()).toBe(0);
});

/** What holds a new node back after three merges have failed halfway, each followed by a replacement that works. */
function backoffAfterCycles(replacedIn: (cycle: number) => string) {
  let nowMs = 0;
  const general = pool();
  const backoff = backoffOn({ nowMs: () => nowMs });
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
