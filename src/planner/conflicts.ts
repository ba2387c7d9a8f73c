/** Finds which requirements leave a pool with nothing to offer, and whether one is misspelt. */
import {
  allows,
  canonicalKey,
  labelValue,
  MACHINE_LABELS,
  requireLabels,
  type Requirement,
} from "../model/labels.ts";
import { groupBy, minBy } from "../model/collections.ts";
import type { PodShape } from "../model/pod-shape.ts";
import type { Pool, Snapshot } from "../model/snapshot.ts";
import { nearest } from "../model/spelling.ts";
import { isEmpty } from "./bitset.ts";
import { offeringsMeeting } from "./market.ts";
import { OfferingIndex } from "./offering-index.ts";
import { openLabels, possibleValues } from "./variants.ts";
import type { Typo, WhyNot } from "./why-not.ts";

export function whyNoOffering({ catalogs }: Snapshot, shape: PodShape, nodePool: Pool): WhyNot {
  const pool = nodePool.name;
  const index = OfferingIndex.of(catalogs.get(nodePool.catalog) ?? []);
  const open = openLabels(nodePool, index);
  const all = [
    ...nodePool.requirements,
    ...requireLabels(nodePool.labels).filter(({ key }) => index.describes(key)),
  ];
  const conflicts = (requirements: readonly Requirement[]) => {
    const fixed = requirements.filter(({ key }) => !open.has(key));
    const chosen = groupBy(
      requirements.filter(({ key }) => open.has(key)),
      ({ key }) => key,
    );
    return (
      isEmpty(offeringsMeeting(index, nodePool.labels, [fixed])) ||
      [...chosen.values()].some((own) => possibleValues(own).length === 0)
    );
  };
  /** Drops each requirement that the conflict does not need, so earlier ones go first. */
  const reduce = (requirements: readonly Requirement[]) =>
    requirements.reduce((kept, each) => {
      const without = kept.filter((other) => other !== each);
      return conflicts(without) ? without : kept;
    }, requirements);
  const typoIn = (requirements: readonly Requirement[]) =>
    requirements.map((each) => findTypo(each, nodePool, index)).find((typo) => typo !== undefined);

  if (conflicts(all)) {
    const ofPool = reduce(all);
    return { code: "PoolHasNoOffering", pool, ofPool, typo: typoIn(ofPool) };
  }
  const smallest =
    minBy(
      shape.nodeTerms.map((term) => reduce([...all, ...term])),
      ({ length }) => length,
    ) ?? [];
  const requirements = smallest.filter((each) => !all.includes(each));
  const ofPool = smallest.filter((each) => all.includes(each));
  const labelled = requireLabels(nodePool.labels).filter(({ key, values = [] }) =>
    requirements.some(
      (each) => each.key === key && !index.describes(key) && !allows(each, values[0]),
    ),
  );
  return {
    code: "NoMatchingOffering",
    pool,
    requirements,
    ofPool: [...ofPool, ...labelled],
    typo: typoIn(requirements),
  };
}

function findTypo(
  { key: written, operator, values: [value] = [] }: Requirement,
  pool: Pool,
  index: OfferingIndex,
): Typo | undefined {
  const key = canonicalKey(written);
  if (operator !== "In" || value === undefined) return undefined;
  if (index.describes(key)) {
    const known = [...index.byValue(key).keys()].filter((each) => each !== undefined);
    return known.includes(value) ? undefined : { key, value, meant: nearest(value, known, 3) };
  }
  const ofPool = pool.requirements
    .filter((each) => each.key === key)
    .flatMap(({ values = [] }) => values);
  const known = ofPool.concat(labelValue(pool.labels, key) ?? []);
  const keys = [
    ...MACHINE_LABELS,
    ...Object.keys(pool.labels),
    ...pool.requirements.map((each) => each.key),
  ];
  // A label of one's own may well belong to another pool, so only a near miss is worth a word.
  const meant =
    known.length > 0 ? nearest(value, known, value.length > 3 ? 1 : 0) : nearest(key, keys, 2);
  if (meant === undefined || meant === value || meant === key) return undefined;
  return { key, value: known.length > 0 ? value : undefined, meant };
}
