import { isTrue } from "../api/conditions.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { CAPACITY_TYPE, INSTANCE_TYPE, ZONE } from "../api/names.ts";
import type { KubeObject } from "../api/schema.ts";
import type { WarmPool } from "../api/warm-pool.ts";
import type { Planner } from "../controllers/planning/planner-thread.ts";
import type { Journal } from "../controllers/state/journal.ts";
import type { Cluster } from "../model/build-snapshot.ts";
import { offeringAt, typeNamed, type Catalog } from "../model/catalog/catalog.ts";
import {
  charge,
  isLeaving,
  labelOf,
  labelsOn,
  poolNameOf,
  type Member,
} from "../model/nodes/pools.ts";
import type { Resources } from "../model/resources.ts";
import type { CostGap } from "../planner/index.ts";
import type { Sample } from "./cost-history.ts";

/** A cluster, and what Joiner makes of it. It comes from the controller, a watch or files. */
export interface Findings extends Pick<Journal, "plan" | "search" | "gpus" | "decisions"> {
  readonly planner: Pick<Planner, "disrupt">;
  /** The oldest is first. */
  readonly history: readonly Sample[];
  /** Keys of the pods that kube-scheduler has found no node for, whether or not the plan has them. */
  unschedulable(): readonly string[];
  readonly cluster: Pick<
    Cluster,
    "nodePools" | "members" | "catalogs" | "namespaces" | "commitments"
  >;
  /** For the prices of nodes that are in no pool. */
  readonly catalog: Catalog;
  readonly costGap: CostGap | undefined;
  /** The fleet has changed since, and is not at rest again. */
  readonly isGapOld?: boolean;
  readonly warmPools: readonly WarmPool[];
  readonly pauseNamespace: KubeObject | undefined;
  readonly nowMs: number;
  /** By `namespace/name`. A replica that a manifest stands for has none. */
  readonly podNamed: (key: string) => Pod | undefined;
  /** For such a replica. */
  readonly requestsOf?: (key: string) => Resources | undefined;
}

export const nameOf = ({ node, claim }: Member) => (node ?? claim!).metadata.name;

/** What a node is and costs. The price is 0 if it is not known. */
export function machineOf(
  member: Member,
  { cluster, catalog: base }: Pick<Findings, "cluster" | "catalog">,
) {
  const own = cluster.catalogs.get(poolNameOf(member) ?? "");
  const [type = "", zone = ""] = [labelOf(member, INSTANCE_TYPE), labelOf(member, ZONE)];
  const capacityType =
    labelOf(member, CAPACITY_TYPE) ??
    (labelOf(member, "eks.amazonaws.com/capacityType") === "SPOT" ? "spot" : "on-demand");
  const known = typeNamed(own ?? [], type, labelsOn(member)) ?? typeNamed(base, type);
  const offering = offeringAt(known, { zone, capacityType });
  const price = (type && own && charge(member, own).price) || (offering?.price ?? 0);
  return { type, zone, capacityType, price, isEstimate: offering?.estimated ?? false };
}

/** Nodes that are paid for have yet to get their pods, or have lost them. */
export function isChanging({ cluster }: Pick<Findings, "cluster">): boolean {
  return cluster.members.some(
    ({ claim }) => claim && (isLeaving({ claim }) || !isTrue(claim, "Initialized")),
  );
}
