/** How many volumes a node can attach. The planner sees each driver's limit as a resource. */
import type { CsiNode } from "../../api/kubernetes/storage.ts";
import { INSTANCE_TYPE } from "../../api/names.ts";
import type { Catalog, InstanceType } from "../catalog/catalog.ts";
import { memo } from "../collections.ts";
import type { Resources } from "../resources.ts";
import type { ClassKind } from "./class-kind.ts";
import type { Member } from "./pools.ts";

/** The driver that Kubernetes hands its in-tree `awsElasticBlockStore` volumes to. */
export const EBS_DRIVER = "ebs.csi.aws.com";
const PREFIX = "attachable-volumes-csi-";
const UNLIMITED = 1_000_000;

export function attachResource(driver: string): string {
  return PREFIX + driver;
}

export function isAttachResource(name: string): boolean {
  return name.startsWith(PREFIX);
}

const extended = memo<Catalog, Catalog>();

interface Sources {
  readonly csiNodes: readonly CsiNode[];
  readonly members: readonly Member[];
  readonly classKinds: readonly ClassKind[];
}

export class AttachLimits {
  readonly areNeeded: boolean;
  readonly #resources: readonly string[];
  readonly #kinds: readonly ClassKind[];
  readonly #byNode = new Map<string, Resources>();
  /** The lowest count seen, by `resource type`, and by `resource` alone. */
  readonly #seen = new Map<string, number>();

  /** `resources` are those that pending pods need. */
  constructor(resources: Iterable<string>, { csiNodes, members, classKinds }: Sources) {
    this.#kinds = classKinds;
    this.#resources = [...new Set(resources)].toSorted();
    this.areNeeded = this.#resources.length > 0;
    if (!this.areNeeded) return;
    for (const { metadata, spec } of csiNodes) {
      const counts = (spec.drivers ?? []).map(
        ({ name, allocatable }) => [attachResource(name), allocatable?.count ?? UNLIMITED] as const,
      );
      this.#byNode.set(metadata.name, Object.fromEntries(counts));
    }
    for (const { metadata } of members.flatMap(({ node }) => node ?? [])) {
      for (const [resource, count] of Object.entries(this.#byNode.get(metadata.name) ?? {})) {
        for (const key of [resource, `${resource} ${metadata.labels?.[INSTANCE_TYPE]}`]) {
          this.#seen.set(key, Math.min(count, this.#seen.get(key) ?? Infinity));
        }
      }
    }
  }

  /** A node whose driver has not reported yet is expected to be like `type`, if that is given. */
  onNode(name: string, type: InstanceType | undefined): Resources {
    const limitOf = (resource: string) =>
      this.#byNode.get(name)?.[resource] ?? (type ? this.#onType(resource, type) : UNLIMITED);
    return Object.fromEntries(this.#resources.map((resource) => [resource, limitOf(resource)]));
  }

  addTo(catalog: Catalog): Catalog {
    if (!this.areNeeded) return catalog;
    const key = JSON.stringify([this.#resources, [...this.#seen]]);
    return extended(catalog, [key], () =>
      catalog.map((type) => ({
        ...type,
        allocatable: { ...type.allocatable, ...this.onNode("", type) },
      })),
    );
  }

  #onType(resource: string, type: InstanceType): number {
    const told = this.#kinds.map((kind) => kind.attachLimitOf?.(resource, type));
    const { known, estimate = UNLIMITED } =
      told.find((each) => each?.known ?? each?.estimate) ?? {};
    const guess = Math.min(this.#seen.get(resource) ?? UNLIMITED, estimate);
    return (
      this.#seen.get(`${resource} ${type.name}`) ?? type.allocatable[resource] ?? known ?? guess
    );
  }
}
