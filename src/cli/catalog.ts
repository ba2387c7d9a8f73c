import { builtInCatalog } from "../cloud/ec2/built-in-catalog.ts";
import { readCatalogFile } from "../manifests/catalog-file.ts";
import type { Catalog } from "../model/catalog.ts";

export function loadCatalog(path: string | undefined): Promise<Catalog> {
  return path === undefined ? builtInCatalog() : readCatalogFile(path);
}
