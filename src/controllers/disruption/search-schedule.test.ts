import { expect, test } from "vitest";
import { SearchSchedule } from "./search-schedule.ts";

const [POOLS, NODES] = [["general"], 16];

/** Pods change every ten seconds for an hour. Gives the seconds at which a search ran. */
function searchesUnderChurn({ findsMove = () => false, pressingAt = -1 } = {}) {
  const schedule = new SearchSchedule();
  const times = [];
  for (let second = 0; second < 3600; second += 10) {
    const nowMs = 1000 * second;
    if (second === pressingAt) schedule.changed();
    else schedule.churned();
    if (schedule.take(POOLS, nowMs).size === 0) continue;
    schedule.found(findsMove(second), NODES, nowMs);
    times.push(second);
  }
  return times;
}

test("searches that find nothing thin out to one every two minutes, and never stop", () => {
  const times = searchesUnderChurn();
  expect(times.slice(0, 10)).toEqual([0, 10, 20, 30, 40, 50, 60, 70, 80, 90]);
  expect(times.slice(-3)).toEqual([3250, 3370, 3490]);
});

test("a change that is more than churn is searched at once", () => {
  expect(searchesUnderChurn()).not.toContain(1850);
  expect(searchesUnderChurn({ pressingAt: 1850 })).toContain(1850);
});

test("while searches find moves, every change brings one on", () => {
  const times = searchesUnderChurn({ findsMove: (second) => second >= 1800 });
  expect(times.filter((second) => second >= 2000)).toHaveLength(160);
});
