/** Which Commitment resources are in force, and what is wrong with the others. */
import { z } from "zod";
import type { CommitmentResource, CommitmentTerms } from "../../api/commitment.ts";
import { createdAtMs } from "../../api/kinds.ts";
import { typeNamed, type Catalog } from "../catalog/catalog.ts";
import { firstAfter, onceEach } from "../collections.ts";
import { HOUR_MS } from "../demand/horizon.ts";
import { compareText } from "../labels.ts";
import { nearest } from "../spelling.ts";
import { familyOf, toCommitment, type Commitment } from "./commitment.ts";

/** Discovery looks every hour. */
const STALE_AFTER_MS = 6 * HOUR_MS;
/** A move onto a commitment has to pay back before that ends. */
const ENDING_MS = 12 * HOUR_MS;

const date = z.union([z.iso.date(), z.iso.datetime({ offset: true })]).optional();

export interface Rejection {
  readonly reason: "Invalid" | "Overlap";
  /** From the resource's root. */
  readonly path: readonly string[];
  readonly message: string;
  readonly fix: string;
}

export interface Resolved {
  readonly active: readonly Commitment[];
  /** By the name of the resource. They are ignored altogether. */
  readonly rejected: ReadonlyMap<string, Rejection>;
  readonly nextChangeMs: number;
}

export const startOf = ({ start }: CommitmentTerms) => (start ? Date.parse(start) : -Infinity);
export const endOf = ({ end }: CommitmentTerms) => (end ? Date.parse(end) : Infinity);
const meet = (a: CommitmentTerms, b: CommitmentTerms) =>
  startOf(a) < endOf(b) && startOf(b) < endOf(a);

const staleAtMs = (resource?: CommitmentResource) =>
  Date.parse(resource?.status?.discoveredAt ?? "") + STALE_AFTER_MS || -Infinity;

/** For a resource with `discovery`. */
export const isFresh = (resource: CommitmentResource, nowMs: number) => nowMs < staleAtMs(resource);

/** Of two that overlap, the older one holds. `catalog` has the types that are known to exist. */
export function resolveCommitments(
  resources: readonly CommitmentResource[],
  catalog: Catalog,
  nowMs: number,
): Resolved {
  const ordered = resources.toSorted(
    (a, b) => createdAtMs(a) - createdAtMs(b) || compareText(a.metadata.name, b.metadata.name),
  );
  const discovery = ordered.find(({ spec }) => spec.discovery);
  const discovered = discovery?.status?.discovered ?? [];
  const [stated, rejected] = [new Map<string, CommitmentTerms>(), new Map<string, Rejection>()];
  for (const resource of ordered.filter((each) => each !== discovery)) {
    const { metadata, spec } = resource;
    const rejection = spec.discovery
      ? overlap(
          ["spec", "discovery"],
          `Commitment ${discovery?.metadata.name} discovers the same account`,
          "Keep one of the two.",
        )
      : (faultIn(spec, catalog) ?? overlapOf(spec, stated, discovered));
    if (rejection) rejected.set(metadata.name, rejection);
    else stated.set(metadata.name, spec);
  }

  const ids = new Set(Array.from(stated.values(), ({ id }) => id));
  const all = [
    ...Array.from(stated, ([name, terms]) => ({ name, terms, isStale: false })),
    ...discovered
      .filter(
        ({ id, reservedInstances, savingsPlan }) =>
          !ids.has(id) && (reservedInstances ?? savingsPlan),
      )
      .map((terms) => ({
        name: `${discovery?.metadata.name}/${terms.id}`,
        terms,
        isStale: !isFresh(discovery!, nowMs),
      })),
  ];
  const active = all
    .filter(({ terms }) => startOf(terms) <= nowMs && nowMs < endOf(terms))
    .map(({ name, terms, isStale }) => {
      const cpu = typeNamed(catalog, terms.reservedInstances?.instanceType)?.capacity.cpu ?? 0;
      return {
        ...toCommitment(name, terms, cpu / 1000),
        isStale,
        isEnding: endOf(terms) - ENDING_MS <= nowMs,
      };
    });
  const changes = all.flatMap(({ terms }) => [
    startOf(terms),
    endOf(terms) - ENDING_MS,
    endOf(terms),
  ]);
  return { active, rejected, nextChangeMs: firstAfter(nowMs, [...changes, staleAtMs(discovery)]) };
}

const namesIn = onceEach((catalog: Catalog) => {
  const types = catalog.map(({ name }) => name);
  const zones = new Set<string>();
  for (const { offerings } of catalog) for (const { zone } of offerings) zones.add(zone);
  return { types, families: [...new Set(types.map(familyOf))], zones: [...zones] };
});

function faultIn(terms: CommitmentTerms, catalog: Catalog): Rejection | undefined {
  const invalid = (field: string, message: string, fix: string): Rejection => ({
    reason: "Invalid",
    path: ["spec", ...field.split(".")],
    message,
    fix,
  });
  for (const field of ["start", "end"] as const) {
    if (!date.safeParse(terms[field]).success)
      return invalid(
        field,
        `${terms[field]} is not a date with a time zone`,
        "Write it as 2027-03-01T00:00:00Z.",
      );
  }
  if (endOf(terms) <= startOf(terms))
    return invalid("end", "it ends before it starts", "Correct one of the dates.");

  const { region = "", reservedInstances: reserved, savingsPlan: plan } = terms;
  if (reserved?.zone && !reserved.zone.startsWith(region))
    return invalid(
      "reservedInstances.zone",
      `${reserved.zone} is not in ${region}`,
      "Correct the zone or the region.",
    );
  const unknown = (
    field: string,
    names: readonly (string | undefined)[],
    known: readonly string[],
  ) => {
    const name = names.find(
      (each) => each !== undefined && known.length > 0 && !known.includes(each),
    );
    const meant = name && nearest(name, new Set(known), 2);
    return name === undefined
      ? undefined
      : invalid(
          field,
          `the catalog has no ${name}`,
          meant ? `Did you mean ${meant}?` : "Check it against joiner catalog.",
        );
  };
  const { types, families, zones } = namesIn(catalog);
  // The cluster need not have a subnet in every zone of its region.
  const isNear = zones.some((zone) => zone.slice(0, -1) === reserved?.zone?.replace(/[a-z]$/, ""));
  return (
    unknown("reservedInstances.instanceType", [reserved?.instanceType], types) ??
    unknown(
      "reservedInstances.zone",
      [isNear && /[a-z]$/.test(reserved!.zone!) ? undefined : reserved?.zone],
      zones,
    ) ??
    unknown("savingsPlan.instanceFamily", [plan?.instanceFamily], families) ??
    unknown("savingsPlan.discounts", Object.keys(plan?.discounts ?? {}), [...families, ...types])
  );
}

const overlap = (path: string[], message: string, fix: string): Rejection => ({
  reason: "Overlap",
  path,
  message,
  fix,
});

/** Counted twice, a commitment would make nodes look free that are not. */
function overlapOf(
  terms: CommitmentTerms,
  stated: ReadonlyMap<string, CommitmentTerms>,
  discovered: readonly CommitmentTerms[],
): Rejection | undefined {
  const amountsOf = ({ reservedInstances, savingsPlan }: CommitmentTerms) =>
    JSON.stringify([reservedInstances, savingsPlan]);
  for (const [name, other] of stated) {
    if (!meet(terms, other)) continue;
    if (terms.id && terms.id === other.id)
      return overlap(
        ["spec", "id"],
        `Commitment ${name} has the same id, for some of the same time`,
        "Keep one of the two, or give them dates that do not overlap.",
      );
    if (!(terms.id && other.id) && amountsOf(terms) === amountsOf(other))
      return overlap(
        ["spec"],
        `Commitment ${name} says the same, for some of the same time`,
        "If they are two purchases, give each its id.",
      );
  }
  const scopeOf = ({ reservedInstances: reserved, savingsPlan: plan }: CommitmentTerms) =>
    [reserved?.instanceType, reserved?.zone, plan?.type, plan?.instanceFamily].join();
  const twin = discovered.find(
    (other) => !terms.id && meet(terms, other) && scopeOf(terms) === scopeOf(other),
  );
  return (
    twin &&
    overlap(
      ["spec"],
      `it may be the same as ${twin.id}, which discovery found`,
      "Set spec.id to that id, or to its own if it is another purchase.",
    )
  );
}
