/** What a provider says of its node classes. None of it calls the cloud, so it works on files. */
import type { CustomKind } from "../../api/crds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import { refersTo, type NodeClass } from "../../api/node-class.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { ClassRef, Taint } from "../../api/node-template.ts";
import type { KubeObject } from "../../api/schema.ts";
import type { Catalog, InstanceType } from "../catalog/catalog.ts";
import type { Card } from "../gpu/mig.ts";
import type { PluginConfig } from "../gpu/plugin-config.ts";
import { OFFERING_LABELS, type Labels } from "../labels.ts";

export type Health = "healthy" | "unschedulable" | "rebooting" | "replacing";

export interface ClassKind<C extends NodeClass = NodeClass> extends CustomKind<C> {
  /** The provider's name in messages. */
  readonly provider: string;
  readonly finalizer: string;
  /** Whether its CRD may be missing, as after an upgrade. */
  readonly isOptional?: boolean;
  /** The conditions that must be True for the class to be Ready. */
  readonly readyInputs: readonly string[];
  /** A claim with one of these labels can only launch an offering that has the same value. */
  readonly pinnedLabels: readonly string[];
  /** Whether Joiner has no say in the taints that a kubelet registers with. */
  readonly joinsUntainted?: boolean;
  /** For a cloud that reboots and replaces machines itself. It puts `taint` on unhealthy ones. */
  readonly repairs?: { readonly taint: Taint; healthOf(node: Node): Health };
  /** What the class makes of the `listed` types, or why files cannot tell. They may lack it. */
  catalogOf(nodeClass: C | undefined, listed: Catalog): Catalog | string;
  catalogForPool?(pool: NodePool, catalog: Catalog): Catalog;
  /** Nodes drift when this changes. */
  hashInputsOf?(nodeClass: C): unknown;
  /** The reason why a node with these labels no longer belongs to the class. */
  driftOf?(labels: Labels, nodeClass: C): string | undefined;
  cardOf?(instanceType: string): Card | undefined;
  /** For an image that has the NVIDIA device plugin built in. */
  gpuPluginOf?(nodeClass: C): PluginConfig | undefined;
  /** How many of a driver's volumes a type can attach, before any of its nodes has said. */
  attachLimitOf?(resource: string, type: InstanceType): { known?: number; estimate?: number };
  /** Why a WarmPool's placeholders would not be admitted to the namespace. */
  refusesPlaceholdersIn?(namespace: KubeObject): string | undefined;
}

/** Undefined for a kind that belongs to another controller. */
export function kindFor(kinds: readonly ClassKind[], ref: Pick<ClassRef, "group" | "kind">) {
  return kinds.find((kind) => refersTo(ref, kind));
}

/** The `pin` of the instance type that a claim with these labels has. It needs no catalog, which a new leader may lack. */
export function typePinIn({ pinnedLabels }: ClassKind, labels: Labels): Labels {
  const isOfType = (key: string) => pinnedLabels.includes(key) && !OFFERING_LABELS.has(key);
  return Object.fromEntries(Object.entries(labels).filter(([key]) => isOfType(key)));
}

/** Undefined for a node that no cloud has found fault with. */
export function faultOn(kinds: readonly ClassKind[], node: Node) {
  for (const { provider, repairs } of kinds) {
    const health = repairs?.healthOf(node) ?? "healthy";
    if (health !== "healthy") return { provider, health, taint: repairs!.taint };
  }
  return undefined;
}

/** The provider that is rebooting or replacing the node. Joiner keeps its hands off meanwhile. */
export function menderOf(kinds: readonly ClassKind[], node: Node): string | undefined {
  const fault = faultOn(kinds, node);
  return fault?.health === "unschedulable" ? undefined : fault?.provider;
}
