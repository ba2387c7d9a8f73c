import { Manifests } from "../../src/manifests/manifests.ts";
import { clusterOfManifests } from "../../src/manifests/cluster.ts";
import { buildSnapshot } from "../../src/model/build-snapshot.ts";
import { catalogFileSchema, toCatalog } from "../../src/model/catalog.ts";
import { plan } from "../../src/planner/plan.ts";
import { SIZES } from "./objects.ts";

export const POLICY = {
  binding: true,
  preferencePolicy: "Respect",
  minValuesPolicy: "Strict",
  clusterLimits: {},
};

export function snapshotOf(objects, { types = SIZES, ...policy } = {}) {
  const manifests = new Manifests([{ name: "test", text: JSON.stringify(objects) }]);
  const catalog = toCatalog(catalogFileSchema.parse({ instanceTypes: types }));
  return buildSnapshot(clusterOfManifests(manifests, catalog, { ...POLICY, ...policy }));
}

export const planFor = (objects, options?) => plan(snapshotOf(objects, options));

const sorted = (values) => values.toSorted((a, b) => a.localeCompare(b));

/** The parts of a plan that cases compare. Lists are sorted. */
export function outcomeOf({ nodes, existingNodes, unschedulable, costPerHour }) {
  return {
    launched: sorted(nodes.map((node) => node.instanceType)),
    zones: sorted(nodes.map((node) => node.zone)),
    pools: sorted(nodes.map((node) => node.nodePool)),
    podsByZone: sorted(nodes.flatMap((node) => node.pods.map(() => node.zone))).join(""),
    existing: sorted(existingNodes.flatMap(({ name, pods }) => pods.map(() => name))),
    pending: sorted(unschedulable.flatMap(({ pods, reasons }) => pods.map(() => reasons[0]?.code))),
    waiting: sorted(unschedulable.flatMap(({ pods }) => pods)),
    cost: Number(costPerHour.toFixed(6)),
  };
}
