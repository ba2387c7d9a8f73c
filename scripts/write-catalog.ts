// Rewrites the built-in table from a file in the --catalog format.
// Usage: npx tsx scripts/write-catalog.ts CATALOG "where the figures come from" YYYY-MM
import { deepStrictEqual } from "node:assert";
import { writeFile } from "node:fs/promises";
import { ARCH, AWS_GROUP, REGION, TENANCY } from "../src/api/names.ts";
import { fromTable, TABLE_URL, type Table } from "../src/cloud/ec2/built-in-catalog.ts";
import { readCatalogFile } from "../src/manifests/catalog-file.ts";
import { isExtended } from "../src/model/resources.ts";

const [path, source, pricesAsOf] = process.argv.slice(2);
if (!path || !source || !pricesAsOf)
  throw new Error("usage: write-catalog.ts CATALOG SOURCE YYYY-MM");

const catalog = await readCatalogFile(path);
const distinct = (values: string[]) => [...new Set(values)].toSorted();
const PREFIX = `${AWS_GROUP}/instance-`;
const labels = distinct(catalog.flatMap((type) => Object.keys(type.labels)))
  .filter((key) => key.startsWith(PREFIX) && key !== TENANCY)
  .map((key) => key.slice(PREFIX.length))
  .filter((column) => !["family", "size", "cpu", "memory"].includes(column));
const resources = distinct(catalog.flatMap((type) => Object.keys(type.capacity))).filter(
  isExtended,
);

const rows = catalog.map((type): Table["rows"][number] => [
  type.name,
  type.offerings.find(({ capacityType }) => capacityType === "on-demand")!.price,
  type.labels[ARCH]!,
  Number(type.labels[`${PREFIX}cpu`]),
  Number(type.labels[`${PREFIX}memory`]),
  type.capacity.pods!,
  ...labels.map((column) => type.labels[PREFIX + column] ?? null),
  ...resources.map((resource) => type.capacity[resource] ?? 0),
]);
const head = {
  version: 1 as const,
  source,
  pricesAsOf,
  region: catalog[0]!.labels[REGION]!,
  zones: distinct(catalog.flatMap(({ offerings }) => offerings.map(({ zone }) => zone))),
  labels,
  resources,
};

// The table keeps hardware figures and derives the rest, so make sure that nothing is lost.
for (const [index, type] of fromTable({ ...head, rows }).entries()) {
  deepStrictEqual({ ...type, offerings: [] }, { ...catalog[index], offerings: [] });
}
const lines = rows.map((row) => JSON.stringify(row)).join(",\n");
await writeFile(
  TABLE_URL,
  `${JSON.stringify(head, null, 1).slice(0, -2)},\n "rows": [\n${lines}\n]}\n`,
);
