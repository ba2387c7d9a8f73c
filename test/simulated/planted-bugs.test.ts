// The checks of faults.test.ts mean something only if they can fail.
import { expect, test } from "vitest";
import { storm } from "../support/faults/storm.ts";

const MOST_SEEDS = 60;

/** The cloud, with some of its methods replaced. */
const cloudWith = (changes) => (cloud) =>
  new Proxy(cloud, { get: (_, name) => changes(cloud)[name] ?? cloud[name]?.bind(cloud) });

/** Has Joiner see each object of a kind as `change` leaves it, in replies, lists and watches. */
function misreading(kind, change) {
  const read = (value) => {
    if (value?.items) return { ...value, items: value.items.map(read) };
    if (value?.object) return { ...value, object: read(value.object) };
    if (value?.kind !== kind) return value;
    const copy = structuredClone(value);
    change(copy);
    return copy;
  };
  return { read };
}

let tokens = 0;
test.each([
  [
    "a new token for each try at a launch",
    {
      cloud: cloudWith((cloud) => ({
        launch: (request) => cloud.launch({ ...request, token: `${tokens++}` }),
      })),
    },
    /is leaked: no claim holds it/,
  ],
  [
    "taking an instance for gone without ending it",
    { cloud: cloudWith(() => ({ get: async () => undefined, terminate: async () => undefined })) },
    /is leaked: its claim has gone/,
  ],
  [
    "deleting pods in place of evicting them",
    {
      send: (call) =>
        call.path.endsWith("/eviction")
          ? { method: "DELETE", path: call.path.replace("/eviction", "") }
          : call,
    },
    /was deleted, and not evicted/,
  ],
  [
    "overlooking do-not-disrupt",
    misreading(
      "Pod",
      ({ metadata }) => delete metadata.annotations?.["karpenter.sh/do-not-disrupt"],
    ),
    /protected pod/,
  ],
  [
    "overlooking budgets",
    misreading("NodePool", ({ spec }) => (spec.disruption.budgets = [{ nodes: "100%" }])),
    /over a budget/,
  ],
  ["overlooking limits", misreading("NodePool", ({ spec }) => delete spec.limits), /over a limit/],
  [
    "taking every workload to allow all of its pods to be down",
    misreading("Pod", ({ metadata }) => {
      if (metadata.labels.app.startsWith("app"))
        metadata.annotations["joiner.sh/implied-budget"] = "false";
    }),
    /below its implied budget/,
  ],
  [
    "taking a pod that is starting for Ready",
    misreading("Pod", ({ status }) =>
      status.conditions?.forEach((each) => each.type === "Ready" && (each.status = "True")),
    ),
    /below its implied budget/,
  ],
  [
    "overlooking a Job's backoffLimit",
    misreading("Job", ({ spec }) => delete spec.backoffLimit),
    /failed its Job/,
  ],
  [
    "closing the nodes that pods are steered away from",
    {
      send(call) {
        const close = (taint) =>
          taint.key.startsWith("joiner.sh/") ? { ...taint, effect: "NoSchedule" } : taint;
        const taints = call.body?.spec?.taints?.map(close);
        return taints && call.path.includes("/nodes/")
          ? { ...call, body: { ...call.body, spec: { taints } } }
          : call;
      },
    },
    /is staying, and was closed/,
  ],
  ["writing without the Lease", { ignoresLease: true }, /held the Lease/],
  [
    "taking starting nodes to have no room",
    misreading(
      "NodeClaim",
      ({ spec, status }) =>
        status?.nodeName || (spec.taints = [{ key: "full", effect: "NoSchedule" }]),
    ),
    /one launch too many/,
  ],
  [
    "overlooking pods that are pending",
    misreading("Pod", ({ spec, status }) => spec.nodeName || delete status.conditions),
    /pods are Ready/,
  ],
])(
  "%s is caught, with the seed that replays it",
  async (_, bug, complaint) => {
    let found;
    for (let seed = 1; seed <= MOST_SEEDS && !complaint.test(found); seed++)
      found = await storm(seed, bug).then(
        () => "nothing",
        ({ message }) => message,
      );
    expect(found).toMatch(complaint);
    expect(found).toMatch(/^seed \d+/);
  },
  120_000,
);

test("a seed replays to the same history, and another does not", async () => {
  const [first, again, other] = [await storm(1), await storm(1), await storm(2)];
  expect(again.sim.logs).toEqual(first.sim.logs);
  expect(other.sim.logs).not.toEqual(first.sim.logs);
});

test("a few seeds strike with every fault", async () => {
  const unseen = new Set((await storm(1)).faults);
  expect(unseen).toContain("crash");
  for (let seed = 1; seed <= MOST_SEEDS && unseen.size > 0; seed++)
    for (const fault of (await storm(seed)).struck) unseen.delete(fault);
  expect([...unseen]).toEqual([]);
});
