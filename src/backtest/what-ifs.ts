/** Settings that could lower the bill. Each is offered only where it changes something, and is measured by a replay. */
import { isDeepStrictEqual } from "node:util";
import { NodePools } from "../api/kinds.ts";
import { ARCH, AWS_GROUP, CAPACITY_TYPE, DO_NOT_DISRUPT, INSTANCE_TYPE } from "../api/names.ts";
import type { NodePool } from "../api/node-pool.ts";
import { parseDurationMs } from "../api/values/duration.ts";
import type { Settings } from "../controllers/settings.ts";
import type { InitialState } from "../simulation/replay/initial-state.ts";

export interface Configuration {
  readonly initial: InitialState;
  readonly settings: Settings;
}

export interface WhatIf extends Configuration {
  readonly code: string;
  readonly change: string;
  /** What the replay cannot tell. */
  readonly caution: string;
}

type Spec = NodePool["spec"];
type Requirement = Spec["template"]["spec"]["requirements"][number];

const withRequirements = (spec: Spec, requirements: Requirement[]): Spec => ({
  ...spec,
  template: { ...spec.template, spec: { ...spec.template.spec, requirements } },
});
const withDisruption = (spec: Spec, change: Partial<Spec["disruption"]>): Spec => ({
  ...spec,
  disruption: { ...spec.disruption, ...change },
});
const allowing = (key: string, beside: string, value: string) => (spec: Spec) =>
  withRequirements(
    spec,
    spec.template.spec.requirements.map((each) =>
      each.key === key && each.operator === "In" && each.values?.includes(beside)
        ? { ...each, values: [...new Set([...each.values, value])] }
        : each,
    ),
  );

const CATEGORY = `${AWS_GROUP}/instance-category`;
const NARROWING = ["family", "size", "cpu"].map((each) => `${AWS_GROUP}/instance-${each}`);

/** Only for a pool of ordinary types, as one of GPUs or local disks was narrowed for a reason. */
function withMoreTypes(spec: Spec): Spec {
  const { requirements } = spec.template.spec;
  const named = requirements.filter(
    ({ key, operator }) =>
      operator === "In" && [INSTANCE_TYPE, NARROWING[0], CATEGORY].includes(key),
  );
  const isOrdinary = ({ values = [] }: Requirement) =>
    values.every((each) => /^[cmr](\d[aig]?(-flex)?(\.|$)|$)/.test(each));
  if (named.length === 0 || !named.every(isOrdinary)) return spec;
  const isWide = named.every(({ key, values }) => key === CATEGORY && values?.length === 3);
  const kept = requirements.filter(({ key }) => ![INSTANCE_TYPE, ...NARROWING].includes(key));
  if (isWide && kept.length === requirements.length) return spec;
  return withRequirements(spec, [
    ...kept.filter(({ key }) => key !== CATEGORY),
    { key: CATEGORY, operator: "In", values: ["c", "m", "r"] },
    { key: `${AWS_GROUP}/instance-generation`, operator: "Gt", values: ["4"] },
  ]);
}

const OF_POOLS: readonly (readonly [
  code: string,
  change: string,
  caution: string,
  (spec: Spec) => Spec,
])[] = [
  [
    "AllowSpot",
    "Allow spot capacity",
    "AWS can take spot nodes back. The replay has only as many interruptions as the history had.",
    allowing(CAPACITY_TYPE, "on-demand", "spot"),
  ],
  [
    "AllowArm64",
    "Allow arm64",
    "Every image must be built for arm64.",
    allowing(ARCH, "amd64", "arm64"),
  ],
  [
    "AllowMoreTypes",
    "Allow all c, m and r instance types from generation 5 on",
    "A core of one type can be slower than that of another.",
    withMoreTypes,
  ],
  [
    "Consolidate",
    "Set consolidationPolicy to WhenEmptyOrUnderutilized",
    "Pods are evicted to save money.",
    (spec) => withDisruption(spec, { consolidationPolicy: "WhenEmptyOrUnderutilized" }),
  ],
  [
    "ConsolidateSooner",
    "Set consolidateAfter to 1m",
    "Pods that come back soon may have to wait for a new node.",
    (spec) =>
      (parseDurationMs(spec.disruption.consolidateAfter) ?? Infinity) > 60_000
        ? withDisruption(spec, { consolidateAfter: "1m" })
        : spec,
  ],
  [
    "OpenBudgets",
    "Remove the disruption budgets of 0",
    "Nodes are then removed at any time of day.",
    (spec) =>
      withDisruption(spec, {
        budgets: spec.disruption.budgets.filter(({ nodes }) => parseInt(nodes, 10) > 0),
      }),
  ],
];

export function whatIfsOf({ initial, settings }: Configuration): WhatIf[] {
  const ofPools = OF_POOLS.flatMap(([code, change, caution, edit]) => {
    const names: string[] = [];
    const objects = initial.objects.map((object) => {
      if (object.kind !== NodePools.kind) return object;
      const { spec } = NodePools.schema.parse(object);
      if (spec.replicas !== undefined || isDeepStrictEqual(edit(spec), spec)) return object;
      names.push(object.metadata.name);
      return { ...object, spec: edit(spec) };
    });
    const where = `${change} in NodePool ${names.join(", ")}`;
    return names.length > 0
      ? { code, change: where, caution, settings, initial: { ...initial, objects } }
      : [];
  });

  const isProtected = ({ template }: InitialState["apps"][number]) =>
    template.metadata?.annotations?.[DO_NOT_DISRUPT] !== undefined;
  const apps = initial.apps.map((app) => {
    const { [DO_NOT_DISRUPT]: _mark, ...annotations } = app.template.metadata?.annotations ?? {};
    return {
      ...app,
      template: { ...app.template, metadata: { ...app.template.metadata, annotations } },
    };
  });
  const marked = initial.apps
    .filter(isProtected)
    .map(({ namespace, name }) => `${namespace}/${name}`);
  const evictionCost = settings.disruption.evictionCost / 4;
  const others = [
    marked.length > 0 && {
      code: "AllowDisruption",
      change: `Remove ${DO_NOT_DISRUPT} from ${marked.join(", ")}`,
      caution: "These pods can then be evicted, within their budgets.",
      settings,
      initial: { ...initial, apps },
    },
    evictionCost > 0 && {
      code: "EvictMore",
      change: `Run Joiner with --eviction-cost ${Number((100 * evictionCost).toFixed(2))}%`,
      caution: "Pods are evicted for smaller savings.",
      initial,
      settings: { ...settings, disruption: { ...settings.disruption, evictionCost } },
    },
  ];
  return [...ofPools, ...others.filter((each) => each !== false)];
}
