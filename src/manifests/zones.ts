/** The built-in catalog is for one region. It is made to stand for the region and zones of the input. */
import { NodePools, Nodes, Pods, StorageClasses, Volumes } from "../api/kinds.ts";
import { REGION, ZONE } from "../api/names.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import { regionOf, zonesOf } from "../cloud/ec2/zones.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import {
  canonicalKey,
  requireLabels,
  requireOneOf,
  selectorTerms,
  type Requirement,
} from "../model/labels.ts";
import { nodeTermsOf } from "../model/pods/pod-class.ts";
import { needsNode } from "../model/pods/pods.ts";
import type { Manifests } from "./manifests.ts";
import { workloadsIn } from "./workloads/workloads.ts";

const USUAL_ZONES = 3;

/** The planner keeps its index for as long as a catalog is the same object. */
const lastMade = new WeakMap<Catalog, { zones: string; catalog: Catalog }>();

export function inOwnZones(catalog: Catalog, manifests: Manifests, chosen?: string): Catalog {
  const listed = [...new Set(catalog[0]?.offerings.map(({ zone }) => zone))];
  const [first = ""] = listed;
  const [real, named] = [realZonesIn(manifests), namedIn(manifests)];
  const region = chosen ?? regionOf(real[0] ?? named[0] ?? first)!;
  const isHome = region === regionOf(first);
  const isInRegion = (zone: string) => zone !== region && regionOf(zone) === region;
  // Subnets and nodes show which zones the account has.
  const usual = isHome
    ? listed
    : real.some(isInRegion)
      ? []
      : zonesOf(region).slice(0, USUAL_ZONES);
  const zones = [...new Set([...usual, ...real, ...named].filter(isInRegion))].toSorted();
  if (zones.join() === listed.join()) return catalog;

  if (!isHome) {
    const message = `The plan is for ${region}, but the prices are estimates: they are those of ${regionOf(first)}, and every instance type is taken to be on sale. For the real ones, run AWS_REGION=${region} joiner catalog --live -o json > catalog.json, and pass --catalog catalog.json.`;
    manifests.notes.push({ code: "Assumed", pods: [], message });
  }
  const known = lastMade.get(catalog);
  if (known?.zones === zones.join()) return known.catalog;
  const made = catalog.map((type) => {
    const sold = type.offerings.filter(({ zone }) => zone === first);
    const offerings = zones.flatMap((zone) =>
      sold.map((each) => ({ ...each, zone, estimated: !isHome || each.estimated })),
    );
    return { ...type, labels: { ...type.labels, [REGION]: region }, offerings };
  });
  lastMade.set(catalog, { zones: zones.join(), catalog: made });
  return made;
}

function realZonesIn(manifests: Manifests): string[] {
  return [
    ...EC2_KINDS.flatMap((kind) => manifests.objects(kind)).flatMap(
      ({ status }) => status?.subnets?.map(({ zone }) => zone) ?? [],
    ),
    ...manifests.objects(Nodes).flatMap(({ metadata }) => metadata.labels?.[ZONE] ?? []),
  ].filter(regionOf);
}

/** The regions and zones that pools, volumes and pods ask for, in that order. One that AWS does not have is a typo. */
function namedIn(manifests: Manifests): string[] {
  const templates = workloadsIn(manifests).flatMap(({ roles }) =>
    roles.map(({ template }) => template),
  );
  const requirements: Requirement[] = [
    ...manifests
      .objects(NodePools)
      .flatMap(({ spec: { template } }) => [
        ...template.spec.requirements,
        ...requireLabels(template.metadata?.labels),
      ]),
    ...manifests
      .objects(Volumes)
      .flatMap(({ spec }) =>
        spec.nodeAffinity?.required ? selectorTerms(spec.nodeAffinity.required).flat() : [],
      ),
    ...manifests
      .objects(StorageClasses)
      .flatMap(({ allowedTopologies = [] }) =>
        allowedTopologies.flatMap(({ matchLabelExpressions }) => matchLabelExpressions),
      )
      .map(({ key, values }) => requireOneOf(key, values)),
    ...[...manifests.objects(Pods).filter(needsNode), ...templates].flatMap(({ spec }) =>
      nodeTermsOf(spec).flat(),
    ),
  ];
  return requirements.flatMap(({ key, operator, values = [] }) => {
    if (operator !== "In") return [];
    if (canonicalKey(key) === REGION) return values.filter((region) => zonesOf(region).length > 0);
    return canonicalKey(key) === ZONE
      ? values.filter((zone) => zonesOf(regionOf(zone) ?? "").includes(zone))
      : [];
  });
}
