import { describe, expect, test } from "vitest";
import { decide } from "./decide.ts";

const [NOW, MINUTE] = [10_000_000, 60_000];
const podOf = (name, app = "web") => ({
  metadata: { name, namespace: "shop", ownerReferences: [{ kind: "StatefulSet", name: app }] },
  spec: {},
});
const evicts = (name, more = {}) => ({ pod: podOf(name), action: "evict", ...more });
const waits = (name) => ({ pod: podOf(name), action: "wait", blocker: { code: "ImpliedBudget" } });
const source = (claim, more = {}) => ({
  claim,
  pool: "general",
  mark: "closed",
  isBlocked: false,
  isWithinBudget: true,
  turns: [],
  hasPodsUnderPdb: false,
  hasSurgingPods: false,
  ...more,
});
const withPods = (...turns) => ({ sources: [source("a", { turns })] });
const roomFor = (hosts) => ({
  room: () => new Map(Object.entries(hosts).map(([pod, host]) => [`shop/${pod}`, host])),
});

const planned = { phase: "Planned" };
const launching = (more = {}) => ({
  phase: "Launching",
  hasLaunched: true,
  chosen: ["a"],
  progressAtMs: NOW,
  ...more,
});
const draining = (more = {}) => ({
  phase: "Draining",
  chosen: ["a"],
  progressAtMs: NOW,
  waitedAtMs: NOW,
  settledAtMs: NOW,
  moved: [],
  ...more,
});
const verifying = (more = {}) => draining({ phase: "Verifying", ...more });
const longAgo = { progressAtMs: NOW - 11 * MINUTE, waitedAtMs: NOW - 11 * MINUTE };

function outcome(state, { reason = "Underutilized", claims = ["a"], ...given } = {}) {
  const view = {
    sources: claims.map((claim) => source(claim)),
    blocker: undefined,
    budgetLeft: new Map([["general", 1]]),
    mustQueue: false,
    replacements: "open",
    isLimitNeeded: false,
    inTransit: 0,
    hasRecovered: true,
    steering: "off",
    room: () => new Map(),
    ...given,
  };
  const { next, actions } = decide({ reason, sources: claims, state }, view, NOW);
  const said = actions
    .filter(({ kind, pods }) => kind !== "findRoom" || pods.length > 0)
    .map(({ kind, claim, pods = [] }) =>
      [kind, claim ?? [], pods.map(({ metadata }) => metadata.name)].flat().join(" "),
    );
  return { next, summary: [next.cause?.code ?? next.phase, ...said].join(", ") };
}

const DRIFT = { reason: "Drifted" };
describe.each([
  [
    "a planned move",
    [
      ["starts when the budget has room", planned, {}, "Launching"],
      ["waits for the budget", planned, { budgetLeft: new Map([["general", 0]]) }, "Planned"],
      [
        "waits while its pods are held",
        planned,
        { sources: [source("a", { isBlocked: true })] },
        "Planned",
      ],
      ["waits while too many are under way", planned, { mustQueue: true }, "Planned"],
      ["is dropped when a node has gone", planned, { sources: [] }, "Outdated"],
    ],
  ],
  [
    "a launching move",
    [
      [
        "launches nothing until its nodes count against the budget",
        launching({ hasLaunched: false }),
        { sources: [source("a", { mark: undefined })] },
        "Launching",
      ],
      [
        "then launches",
        launching({ hasLaunched: false }),
        { sources: [source("a", { mark: "chosen" })] },
        "Launching, launch",
      ],
      ["waits for its replacements", launching(), { replacements: "starting" }, "Launching"],
      ["but not for ever", launching(longAgo), { replacements: "starting" }, "ReplacementLate"],
      [
        "nor while a pod waits for their room",
        launching(),
        { replacements: "starting", isLimitNeeded: true },
        "LimitNeeded",
      ],
      ["ends when one fails", launching(), { replacements: "failed" }, "ReplacementFailed"],
      ["drains once they are Ready", launching(), { replacements: "closed" }, "Draining"],
      ["gives up a saving whose room has gone", launching(), roomFor({ x: undefined }), "NoRoom"],
      [
        "does not give up a drift for that",
        launching(),
        { ...DRIFT, ...roomFor({ x: undefined }) },
        "Draining",
      ],
    ],
  ],
  [
    "a draining move",
    [
      [
        "evicts the pods whose turn it is",
        draining(),
        withPods(evicts("x"), waits("y")),
        "Draining, evict x",
      ],
      [
        "surges a single replica",
        draining(),
        withPods(evicts("x", { action: "surge" })),
        "Draining, surge x",
      ],
      [
        "evicts none until the node is closed",
        draining(),
        { sources: [source("a", { mark: "chosen", turns: [evicts("x")] })] },
        "Draining",
      ],
      [
        "nor until its replacements are open",
        draining(),
        { ...withPods(evicts("x")), replacements: "closed" },
        "Draining",
      ],
      [
        "nor until kube-scheduler has seen that",
        draining({ settledAtMs: NOW + 1 }),
        withPods(evicts("x")),
        "Draining",
      ],
      [
        "nor while other losses have used up the budget",
        draining(),
        { sources: [source("a", { isWithinBudget: false, turns: [evicts("x")] })] },
        "Draining",
      ],
      [
        "evicts no pod that has no room",
        draining(),
        { ...withPods(evicts("x"), evicts("y")), ...roomFor({ x: "n", y: undefined }) },
        "Draining, evict x",
      ],
      [
        "gives up a saving when only those are left",
        draining(),
        { ...withPods(evicts("y")), ...roomFor({ y: undefined }) },
        "NoRoom",
      ],
      [
        "has room found for them in a drift",
        draining(),
        { ...DRIFT, ...withPods(evicts("y")), ...roomFor({ y: undefined }) },
        "Draining, findRoom y",
      ],
      [
        "takes a last replica after the others",
        draining(),
        { ...DRIFT, ...withPods(evicts("x", { isLastReplica: true }), evicts("y")) },
        "Draining, evict y",
      ],
      [
        "and after those are Ready",
        draining(),
        { ...DRIFT, ...withPods(evicts("x", { isLastReplica: true })), hasRecovered: false },
        "Draining",
      ],
      [
        "is never stuck for waiting on the implied budget",
        draining(longAgo),
        withPods(waits("x")),
        "Draining",
      ],
      [
        "is stuck when a PDB has long held it",
        draining(longAgo),
        { sources: [source("a", { hasPodsUnderPdb: true })] },
        "Stalled",
      ],
      [
        "keeps a node on which a pod is surging",
        draining(),
        { sources: [source("a", { hasSurgingPods: true })] },
        "Draining",
      ],
      ["deletes an empty node", draining(), {}, "Draining, delete a"],
      [
        "deletes one with pods that would come back",
        draining(),
        withPods(evicts("x", { action: "leave" })),
        "Draining, delete a x",
      ],
      ["keeps an empty drifted node for now", draining(), DRIFT, "Verifying"],
      [
        "heeds a blocker at once",
        draining(),
        { ...withPods(evicts("x")), blocker: { code: "NoLongerDrifted" } },
        "NoLongerDrifted",
      ],
    ],
  ],
  [
    "a verifying move",
    [
      [
        "keeps the old node until the pods are Ready",
        verifying(longAgo),
        { ...DRIFT, hasRecovered: false },
        "Verifying",
      ],
      ["then deletes it", verifying(), DRIFT, "Verifying, delete a"],
      [
        "drains again if a pod has come",
        verifying(),
        { ...DRIFT, ...withPods(evicts("x")) },
        "Draining",
      ],
      ["is done when the node has gone", verifying(), { ...DRIFT, sources: [] }, "Done"],
      ["waits for a saving to show", verifying(), { sources: [] }, "Verifying"],
      ["for a while", verifying(longAgo), { sources: [] }, "Done"],
    ],
  ],
])("%s", (_, rows) => {
  test.each(rows)("%s", (_, state, view, expected) => {
    expect(outcome(state, view).summary).toBe(expected);
  });
});

test("a move with more nodes than the budget takes them in turn", () => {
  const two = { claims: ["a", "b"] };
  expect(outcome(planned, two).next.chosen).toEqual(["a"]);
  expect(
    outcome(draining(), { ...two, sources: [source("b", { mark: undefined })] }).next.chosen,
  ).toEqual(["a", "b"]);
});

test("pods are steered to one host at a time, once the taints favour it", () => {
  const view = {
    ...withPods(evicts("x"), evicts("y"), evicts("z")),
    ...roomFor({ x: "n1", y: "n2", z: "n2" }),
  };
  expect(outcome(draining(), { ...view, steering: "taken" })).toMatchObject({
    summary: "Draining",
    next: { target: undefined },
  });
  const aimed = outcome(draining(), { ...view, steering: "free" });
  expect(aimed).toMatchObject({ summary: "Draining", next: { target: { host: "n2" } } });
  expect(outcome(aimed.next, { ...view, steering: "free" }).summary).toBe("Draining");
  const sent = outcome(aimed.next, { ...view, steering: "shown" });
  expect(sent.summary).toBe("Draining, evict y z");

  const rest = { ...withPods(evicts("x")), ...roomFor({ x: "n1" }), steering: "shown" };
  expect(outcome(sent.next, { ...rest, inTransit: 1 }).next.target.host).toBe("n2");
  expect(outcome(sent.next, rest).next.target.host).toBe("n1");
});

test.each([
  ["a StatefulSet's pod that is still stopping", 20_000, { hasStatefulInTransit: true }, "n2"],
  ["that for a minute at most", 61_000, { hasStatefulInTransit: true }, "n1"],
  [
    "no such pod of a drifted node",
    20_000,
    { hasStatefulInTransit: true, reason: "Drifted" },
    "n1",
  ],
  ["no successor that could have landed long ago", 20_000, {}, "n1"],
])("a move keeps its target for %s", (_, agoMs, more, host) => {
  const state = draining({ target: { host: "n2", sinceMs: NOW - agoMs, isDraining: true } });
  const view = { ...withPods(evicts("x")), ...roomFor({ x: "n1" }), steering: "shown" };
  expect(outcome(state, { ...view, inTransit: 1, ...more }).next.target.host).toBe(host);
});
