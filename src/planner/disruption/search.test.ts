import { describe, expect, test } from "vitest";
import { dice } from "../../../test/support/dice.ts";
import {
  annotated,
  apartFrom,
  budgeted,
  GPU,
  HOST,
  instanceType,
  near,
  NO_IMPLIED_BUDGET,
  node,
  oneOf,
  pod,
  podBudget,
  POOL,
  pool,
  PROTECTED,
  SIZES,
  spreadBy,
  TYPE,
  ZONE,
} from "../../../test/support/objects.ts";
import { disruptionsFor } from "../../../test/support/planning.ts";
import { explainBlocker, explainPayback } from "./wording.ts";

const CAPACITY = "karpenter.sh/capacity-type";
const open = (name = "general", more = {}) => pool(name, { ...budgeted("100%"), ...more });

/** A node of a pool and its pods, each given as its options with an `app`. They have no owner, so they opt out of the implied budget. */
function running(
  name,
  type,
  pods,
  { types = SIZES, zone = "a", nodePool = "general", capacityType = "on-demand" } = {},
) {
  const { allocatable } = types.find((each) => each.name === type);
  const labels = { [POOL]: nodePool, [TYPE]: type, [CAPACITY]: capacityType };
  const own = pods.map(({ app = "app", ...options }, index) =>
    pod(`${name}-${index}`, {
      labels: { app },
      nodeName: name,
      ...options,
      annotations: { ...NO_IMPLIED_BUDGET, ...options.annotations },
    }),
  );
  return [node(name, { zone, labels, allocatable }), ...own];
}

function outcome(objects, options?) {
  const { moves, blockers } = disruptionsFor(objects.flat(), options);
  const sorted = (names) => names.toSorted((a, b) => a.localeCompare(b));
  return {
    removed: sorted(moves.flatMap(({ remove }) => remove)),
    launched: sorted(moves.flatMap(({ launch }) => launch.map(({ instanceType }) => instanceType))),
    atOnce: moves.map(({ atOnce }) => atOnce),
    blockers: Object.fromEntries(Array.from(blockers, ([name, [first]]) => [name, first.code])),
    said: [...blockers.values()].flat().map(explainBlocker).join(" "),
    moves,
  };
}

const one = { cpu: "1" };
const unready = { status: { phase: "Running", conditions: [{ type: "Ready", status: "False" }] } };

describe("moves", () => {
  test.each([
    [
      "a node whose pods fit on another is deleted",
      [running("x", "M", [one]), running("y", "M", [one, one, one])],
      ["x"],
      [],
    ],
    [
      "a half-empty node is replaced by a smaller one",
      [running("x", "XL", [{ cpu: "3" }])],
      ["x"],
      ["M"],
    ],
    ["a full node stays", [running("x", "M", [{ cpu: "4" }])], [], []],
    [
      "pods that repel each other keep their nodes",
      ["x", "y"].map((name) => running(name, "S", [{ ...one, ...apartFrom(HOST, "app") }])),
      [],
      [],
    ],
    [
      "a spread keeps a node in each zone",
      ["a", "b", "c"].map((zone) =>
        running(zone, "S", [{ cpu: "100m", ...spreadBy(ZONE, "app") }], { zone }),
      ),
      [],
      [],
    ],
    [
      "a preference for a host of its own is kept",
      ["x", "y"].map((name) =>
        running(name, "S", [
          { ...one, ...spreadBy(HOST, "app", { whenUnsatisfiable: "ScheduleAnyway" }) },
        ]),
      ),
      [],
      [],
    ],
    [
      "pods that attract each other do not change zone, since the first could not land",
      [
        running("x", "S", [{ ...one, ...near(ZONE, "app") }]),
        running("y", "S", [{ ...one, app: "pinned", annotations: PROTECTED }], { zone: "b" }),
      ],
      [],
      [],
    ],
  ])("%s", (_, nodes, removed, launched) => {
    expect(outcome([open(), ...nodes])).toMatchObject({ removed, launched });
  });

  const mergeable = [
    instanceType("small", 2, 0.3),
    instanceType("double", 4, 0.4),
    instanceType("huge", 64, 5),
  ];
  test.each([1, 2, 3])(
    "two nodes are merged beside a dear one that cannot change, in order %i",
    (seed) => {
      const only = (name) => ({ nodeSelector: { [POOL]: name } });
      const objects = [
        pool("X"),
        pool("Y"),
        ...["x1", "x2"].flatMap((name) =>
          running(name, "small", [{ cpu: "2", ...only("X") }], { types: mergeable, nodePool: "X" }),
        ),
        ...running("y", "huge", [{ cpu: "40", ...only("Y") }], { types: mergeable, nodePool: "Y" }),
      ];
      // The default budget lets one of the two go at a time.
      expect(outcome(dice(seed).shuffled(objects), { types: mergeable })).toMatchObject({
        removed: ["x1", "x2"],
        launched: ["double"],
        atOnce: [1],
      });
    },
  );

  test("a node with a pod that can go nowhere spoils no merge of others", () => {
    const nodes = ["a", "b", "c", "d"].map((name) =>
      running(
        name,
        "small",
        [{ cpu: "2", nodeSelector: name === "b" ? { [HOST]: "b" } : undefined }],
        { types: mergeable },
      ),
    );
    expect(outcome([open(), ...nodes.slice(0, 3)], { types: mergeable })).toMatchObject({
      removed: ["a", "c"],
      blockers: { b: "PodHasNoPlace" },
    });
  });

  test("one big GPU node is split into two small ones", () => {
    const types = [
      instanceType("one", 4, 1, { [GPU]: "1" }),
      instanceType("four", 16, 5.6, { [GPU]: "4" }),
    ];
    const user = { limits: { [GPU]: 1 } };
    expect(
      outcome([open(), running("big", "four", [user, user], { types })], { types }).launched,
    ).toEqual(["one", "one"]);
  });

  test("every fallback of a replacement is cheaper than what it replaces", () => {
    const types = [
      instanceType("old", 4, 0.2),
      instanceType("new", 4, 0.15),
      instanceType("next", 4, 0.16),
      instanceType("dear", 4, 0.21),
    ];
    const { moves } = outcome([open(), running("x", "old", [{ cpu: "4" }], { types })], { types });
    expect(moves[0].launch[0].options.instanceTypes).toEqual(["new", "next"]);
  });

  test("a pool at its limit can still be consolidated, and the cluster's limit is never passed", () => {
    const nodes = running("x", "XL", [{ cpu: "3" }]);
    expect(outcome([open("general", { limits: { cpu: 16 } }), nodes]).launched).toEqual(["M"]);
    expect(outcome([open(), nodes], { clusterLimits: { cpu: 16_000 } }).said).toContain("cluster");
  });

  test("the budget decides which moves start now", () => {
    const nodes = ["x", "y", "z"].map((name) => running(name, "S", []));
    expect(outcome([pool("general", budgeted("2")), ...nodes]).atOnce).toEqual([1, 1, 0]);
  });

  test("passes get through a fleet whose surplus nodes alone take more effort than one has", () => {
    const types = Array.from({ length: 40 }, (_, n) => instanceType(`t${n}`, 100 + n, 10 + n / 10));
    const nodes = Array.from({ length: 300 }, (_, n) =>
      running(`n${n}`, "t0", [{ cpu: `${71_000 + 10 * n}m` }], { types }),
    );
    const sizes = [];
    for (let searched; sizes.length === 0 || (searched && sizes.length < 10);) {
      ({ searched } = disruptionsFor([open(), ...nodes.flat()], { types, searched }));
      sizes.push(searched?.size);
    }
    expect([sizes.length > 1, sizes.at(-1)]).toEqual([true, undefined]);
  });

  test("a pass that is told what has been searched leaves it out", () => {
    const nodes = ["x", "y"].map((name, index) =>
      running(name, "XL", [{ cpu: "3", ...apartFrom(HOST, "app") }], { zone: "ab"[index] }),
    );
    expect(outcome([open(), ...nodes], { searched: new Set(["x"]) })).toMatchObject({
      removed: ["y"],
      blockers: { x: "NotSearchedYet" },
    });
  });
});

test("room in a pool that the pods cannot use does not make a merge launch a node", () => {
  const pinned = { cpu: "3", nodeSelector: { [POOL]: "general" } };
  const { removed, launched } = outcome([
    open("general", { requirements: [oneOf(TYPE, "L")] }),
    pool("other", budgeted("0")),
    running("x", "L", [pinned]),
    running("y", "L", [pinned]),
    running("z", "XL", [], { nodePool: "other" }),
  ]);
  expect([removed.length, launched]).toEqual([1, []]);
});

describe("a move must pay for its evictions", () => {
  const types = [
    instanceType("old", 8, 0.4),
    instanceType("bit-cheaper", 8, 0.39),
    instanceType("cheaper", 8, 0.3),
  ];
  const full = running(
    "x",
    "old",
    Array.from({ length: 8 }, () => one),
    { types },
  );
  const allowing = (type, more?) =>
    open("general", { requirements: [oneOf(TYPE, "old", type)], ...more });

  test.each([
    ["2.5% is too little", allowing("bit-cheaper"), {}, "SavingTooSmall"],
    ["unless evictions are free", allowing("bit-cheaper"), { evictionCost: 0 }, undefined],
    ["25% is enough", allowing("cheaper"), {}, undefined],
    [
      "but not under Balanced",
      allowing("cheaper", budgeted("1", { consolidationPolicy: "Balanced" })),
      {},
      "SavingTooSmall",
    ],
    [
      "and WhenEmpty moves nothing",
      allowing("cheaper", budgeted("1", { consolidationPolicy: "WhenEmpty" })),
      {},
      "OnlyWhenEmpty",
    ],
  ])("%s", (_, nodePool, disruption, code) => {
    expect(outcome([nodePool, full], { types, disruption }).blockers.x).toBe(code);
  });

  test("the answer is in money and time, whether the node goes or stays", () => {
    const [{ payback }] = outcome([allowing("cheaper"), full], { types }).moves;
    expect(explainPayback(payback)).toMatchInlineSnapshot(
      `"The move saves $0.1 an hour and costs $0.215 once ($0.2 for evictions, $0.015 for old and new nodes running together), so it pays back in 2.1 hours. The saving is expected to last 12 hours, going by the age of its pods."`,
    );
    expect(outcome([allowing("bit-cheaper"), full], { types }).said).toMatchInlineSnapshot(
      `"Moving its 8 pods would not pay, going by an estimate of what they would cost elsewhere. The move saves $0.01 an hour and costs $0.219 once ($0.2 for evictions, $0.0195 for old and new nodes running together), so it pays back in 22 hours. The saving is expected to last 12 hours, going by the age of its pods. --eviction-cost sets the price of an eviction."`,
    );
  });

  test.each([
    ["few", 0, undefined],
    ["most", 70, "SavingTooSmall"],
  ])("in a pool that keeps changing, after %s of its pods were moved", (_, evictions, code) => {
    const minute = Date.UTC(2026, 0, 5, 12) / 60_000;
    const changes = [-3, -2, -1].map((ago) => [minute + ago, 0, 0, 1, evictions / 3]);
    const record = { "joiner.sh/demand": JSON.stringify({ version: 1, changes }) };
    const { blockers } = outcome([annotated(allowing("cheaper"), record), full], { types });
    expect(blockers.x).toBe(code);
  });
});

describe("spot to spot", () => {
  const spot = (name, cpu, price) => ({
    ...instanceType(name, cpu, 0),
    offerings: [{ zone: "a", capacityType: "spot", price }],
  });
  const typesWith = (count) => [
    spot("big", 16, 0.3),
    ...Array.from({ length: count }, (_, index) => spot(`s${index}`, 4, 0.1 + index / 1000)),
  ];
  test.each([
    [false, 15, "SpotToSpotDisabled"],
    [true, 14, "TooFewCheaperTypes"],
    [true, 15, undefined],
  ])("with the gate %s and %i cheaper types gives %s", (spotToSpot, count, code) => {
    const types = typesWith(count);
    const nodes = running("x", "big", [one], { types, capacityType: "spot" });
    expect(outcome([open(), nodes], { types, disruption: { spotToSpot } }).blockers.x).toBe(code);
  });
});

describe("what holds a node", () => {
  const loose = (name, ...pods) => running(name, "XL", pods);
  test.each([
    ["a protected pod", [loose("x", { annotations: PROTECTED })], "PodProtected", "default/x-0"],
    ["a protected node", [annotated(loose("x")[0], PROTECTED)], "NodeProtected", "Remove that"],
    [
      "a sole replica's budget",
      [loose("x", one), podBudget("app", { minAvailable: 1 })],
      "PodDisruptionBudget",
      "default/app never lets",
    ],
    [
      "an unready pod whose budget is not met",
      [loose("x", unready), podBudget("app", { minAvailable: 1 })],
      "PodDisruptionBudget",
      "default/x-0",
    ],
    [
      "a pause",
      [
        loose("x"),
        annotated(
          { apiVersion: "v1", kind: "Namespace", metadata: { name: "kube-system" } },
          { "joiner.sh/pause-disruption": "true" },
        ),
      ],
      "Paused",
      "kubectl annotate",
    ],
    [
      "a pod whose resource claim is gone",
      [loose("x", { resourceClaims: [{ name: "gpu" }] })],
      "PodHasNoPlace",
      "default/gpu does not exist",
    ],
    ["belonging to no pool", [node("x")], "NotManaged", "never removes"],
  ])("%s", (_, objects, code, words) => {
    expect(outcome([open(), ...objects])).toMatchObject({
      removed: [],
      blockers: { x: code },
      said: expect.stringContaining(words),
    });
  });

  test.each([
    [
      "is met without it",
      [loose("y", { annotations: PROTECTED }), podBudget("app", { minAvailable: 1 })],
    ],
    [
      "always allows that",
      [podBudget("app", { minAvailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" })],
    ],
  ])("not an unready pod whose budget %s", (_, objects) => {
    expect(outcome([open(), loose("x", unready), ...objects]).removed).toEqual(["x"]);
  });

  test("a pod under two budgets holds its own node and no other, and both are named", () => {
    const budgets = ["first", "second"].map((name) =>
      podBudget("app", { maxUnavailable: 5 }, name),
    );
    const found = outcome([open(), loose("x", one), loose("y", { app: "free" }), budgets]);
    expect(found).toMatchObject({
      removed: ["y"],
      said: expect.stringContaining("default/first and default/second"),
    });
  });
});

test("moves are valid whichever of them go ahead, save what they say, and do not depend on the input's order", () => {
  let moved = 0;
  for (let seed = 1; seed <= 150 * Number(process.env.JOINER_SCALE ?? 1); seed++) {
    const { pick, times, upTo, shuffled } = dice(seed);
    const nodes = times(2 + upTo(8), (index) => {
      const type = pick(...SIZES);
      const pods = times(upTo(4), () => ({
        cpu: `${pick(100, 250, 400) * (type.capacity.cpu / 2)}m`,
        app: "free",
      }));
      return running(
        `n${index}`,
        type.name,
        [...pods, ...times(upTo(1), () => ({ cpu: "100m", ...apartFrom(HOST, "app") }))],
        { zone: pick("a", "b") },
      );
    });
    const objects = [open(), ...nodes.flat()];
    const { moves } = outcome(objects);
    expect(outcome(shuffled(objects)).moves, `seed ${seed}`).toEqual(moves);

    const pods = new Map(
      objects
        .filter(({ kind }) => kind === "Pod")
        .map((each) => [`default/${each.metadata.name}`, each]),
    );
    const podsOn = (name) => [...pods.keys()].filter((key) => pods.get(key).spec.nodeName === name);
    const typeOf = (name) =>
      objects.find(({ metadata }) => metadata.name === name).metadata.labels[TYPE];
    const priceOf = (type) => SIZES.find(({ name }) => name === type).offerings[0].price;
    const expectFit = (type, keys) => {
      const millicores = keys.reduce(
        (sum, key) => sum + parseInt(pods.get(key).spec.containers[0].resources.requests.cpu, 10),
        0,
      );
      expect(millicores, `seed ${seed}`).toBeLessThanOrEqual(
        1000 * SIZES.find(({ name }) => name === type).capacity.cpu,
      );
      expect(keys.filter((key) => pods.get(key).spec.affinity).length, `seed ${seed}`).toBeLessThan(
        2,
      );
    };
    const received = moves.flatMap(({ existingNodes }) => existingNodes);
    for (const { name } of received) {
      expect(moves.flatMap(({ remove }) => remove)).not.toContain(name);
      expectFit(typeOf(name), [
        ...podsOn(name),
        ...received.filter((each) => each.name === name).flatMap((each) => each.pods),
      ]);
    }
    for (const { remove, launch, existingNodes, savingPerHour } of moves) {
      for (const { instanceType: type, pods: keys } of launch) expectFit(type, keys);
      expect([...launch, ...existingNodes].flatMap((each) => each.pods).toSorted()).toEqual(
        remove.flatMap(podsOn).toSorted(),
      );
      const saving =
        remove.reduce((sum, name) => sum + priceOf(typeOf(name)), 0) -
        launch.reduce((sum, each) => sum + priceOf(each.instanceType), 0);
      expect(savingPerHour).toBeCloseTo(saving);
      expect(saving).toBeGreaterThan(0);
      moved++;
    }
  }
  expect(moved).toBeGreaterThan(150);
});

test("a node is not replaced by its like for the sake of another node's saving", () => {
  const objects = [
    open(),
    ...running("a", "L", [{ cpu: "1500m" }]),
    ...running("b", "L", [{ cpu: "7", app: "other" }]),
  ];
  const { moves } = disruptionsFor(objects, { disruption: { evictionCost: 0.01 } });
  expect(moves.map(({ remove }) => remove)).toEqual([["a"]]);
});
