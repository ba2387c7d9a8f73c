import * as kinds from "../api/kinds.ts";
import { classId, type NodeClass } from "../api/node-class.ts";
import { poolProblems } from "../api/pool-problems.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import { mergePodSets, type Cluster } from "../model/build-snapshot.ts";
import { pairUp, withPods } from "../model/nodes/members.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import { overlay } from "../model/catalog/overlays.ts";
import { groupBy } from "../model/collections.ts";
import { isFresh, resolveCommitments, type Resolved } from "../model/commitments/resolve.ts";
import { trendOf } from "../model/demand/trend.ts";
import { Inventory } from "../model/devices/inventory.ts";
import { GpuForecast } from "../model/gpu/forecast.ts";
import { lessonOf } from "../model/gpu/lessons.ts";
import { setupOf } from "../model/gpu/setup.ts";
import { kindFor } from "../model/nodes/class-kind.ts";
import { daemonOf } from "../model/pods/daemons.ts";
import { expectedDaemons } from "../model/pods/expected-daemons.ts";
import type { Policy } from "../model/snapshot.ts";
import { readClasses } from "./classes.ts";
import type { Manifests } from "./manifests.ts";
import { podsOf } from "./pods.ts";
import { addReservations } from "./reservations.ts";
import { bufferPods, missingPlaceholders } from "./standby.ts";
import { fault } from "./validate.ts";

export function clusterOfManifests(
  manifests: Manifests,
  catalog: Catalog,
  policy: Policy,
  /** For the schedules of WarmPools, and the trend of demand. */
  nowMs = 0,
): Cluster & Pick<ReturnType<typeof podsOf>, "podsByWorkload"> {
  for (const entry of manifests.entries(kinds.NodePools)) {
    const [problem] = poolProblems(entry.object);
    if (problem && !entry.isFromCluster)
      throw fault(entry, problem.path, problem.message, "Correct or remove it.");
  }
  const nodePools = manifests.objects(kinds.NodePools);
  const classes = new Map(
    CLASS_KINDS.flatMap((kind) => manifests.objects(kind)).map((each) => [classId(each), each]),
  );
  const { byClass, problems } = readClasses(manifests, classes, catalog);
  const places = addReservations(manifests, byClass, nowMs);
  const forecast = forecastOf(manifests, [...classes.values()]);
  for (const pool of nodePools) {
    const problem = forecast.problemWith(pool);
    if (problem) manifests.warnings.push(`NodePool ${pool.metadata.name}: ${problem}.`);
  }
  const { catalogs, rejected } = overlay(
    nodePools,
    byClass,
    manifests.objects(kinds.NodeOverlays),
    forecast,
    CLASS_KINDS,
  );
  for (const [name, { message }] of rejected)
    manifests.warnings.push(`NodeOverlay ${name} is ignored: ${message}.`);

  const policies = manifests.policies();
  const { pods, pending, podClaims, podsByWorkload } = podsOf(manifests, policies);
  const podsByNode = groupBy(pods, ({ spec }) => spec.nodeName);
  const nodes = manifests.objects(kinds.Nodes);
  const podsOn = (name: string) => podsByNode.get(name) ?? [];
  const spare = [
    ...missingPlaceholders(manifests, { catalogs, nodes, podsOn }, nowMs),
    ...bufferPods(manifests, policies),
  ].filter((each) => each.pods.length > 0);
  return {
    nodePools,
    catalogs,
    policy,
    classKinds: CLASS_KINDS,
    podClaims,
    podsByWorkload,
    forecast,
    devices: new Inventory({
      slices: manifests.objects(kinds.ResourceSlices),
      claims: manifests.objects(kinds.ResourceClaims),
      nodes,
      daemonSets: manifests.objects(kinds.DaemonSets),
    }),
    commitments: commitmentsOf(manifests, catalog, nowMs),
    csiNodes: manifests.objects(kinds.CsiNodes),
    members: pairUp(manifests.objects(kinds.NodeClaims), nodes).map((each) =>
      withPods(each, podsOn),
    ),
    pending: spare.length > 0 ? mergePodSets([...pending, ...spare]) : pending,
    daemons: expectedDaemons({
      daemonSets: manifests.objects(kinds.DaemonSets),
      pods: groupBy(pods, daemonOf),
      nodes,
      pools: nodePools,
      policies,
    }),
    namespaces: new Map(
      manifests
        .objects(kinds.Namespaces)
        .map(({ metadata }) => [metadata.name, metadata.labels ?? {}]),
    ),
    whyUnusable(pool) {
      if (!kindFor(CLASS_KINDS, pool.spec.template.spec.nodeClassRef))
        return `its nodeClassRef is not ${CLASS_KINDS.map(({ kind }) => `${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`).join(" or ")}`;
      const [problem] = poolProblems(pool);
      return problem ? `${problem.path.join(".")} ${problem.message}` : problems.get(pool);
    },
    backingOff: () => new Set(),
    suppliesOf: ({ spec }) => places.get(classId(spec.template.spec.nodeClassRef)),
    trendOf: (pool) => trendOf(pool, nowMs),
    soldOut: new Set(),
    // Files have no "now": claims that are still starting will finish, and taints are there to stay.
    nowMs: Number.MAX_SAFE_INTEGER,
    initializationTimeoutMs: Infinity,
  };
}

function commitmentsOf(manifests: Manifests, catalog: Catalog, nowMs: number): Resolved {
  const resolved = resolveCommitments(manifests.objects(kinds.Commitments), catalog, nowMs);
  for (const entry of manifests.entries(kinds.Commitments)) {
    const { metadata, spec } = entry.object;
    const rejection = resolved.rejected.get(metadata.name);
    if (rejection && !entry.isFromCluster)
      throw fault(entry, rejection.path, rejection.message, rejection.fix);
    const isUnknown = spec.discovery && !isFresh(entry.object, nowMs);
    const why =
      rejection?.message ?? (isUnknown && "the controller has not read AWS's commitments lately");
    if (why) manifests.warnings.push(`Commitment ${metadata.name} is not counted: ${why}.`);
  }
  return resolved;
}

function forecastOf(manifests: Manifests, classes: readonly NodeClass[]): GpuForecast {
  const setup = setupOf({
    policies: manifests.objects(kinds.ClusterPolicies),
    daemonSets: manifests.objects(kinds.DaemonSets),
    configMaps: manifests.objects(kinds.ConfigMaps),
  });
  const members = pairUp(manifests.objects(kinds.NodeClaims), manifests.objects(kinds.Nodes));
  const lessons = members.flatMap((each) => lessonOf(each) ?? []);
  return new GpuForecast(setup, CLASS_KINDS, classes, lessons);
}
