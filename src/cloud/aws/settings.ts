import type { DaemonSet } from "../../api/kubernetes/core.ts";
import { NODE_CLASS, AWS_GROUP, NODE_POOL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Informer } from "../../kube/informer.ts";
import type { Store } from "../../kube/store.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { EC2NodeClass } from "../ec2/node-class.ts";
import type { Aws } from "./clients.ts";

export const CLUSTER_TAG = "eks:eks-cluster-name";

export interface AwsSettings {
  readonly clusterName: string;
  readonly clusterEndpoint: string | undefined;
  /** In base64. */
  readonly clusterCaBundle: string | undefined;
  readonly interruptionQueue: string | undefined;
  /** A fraction. */
  readonly vmMemoryOverhead: number;
  readonly reservedEnis: number;
  readonly amiRefreshMs: number;
  readonly subnetRefreshMs: number;
  readonly isolatedVpc: boolean;
  readonly eksControlPlane: boolean;
  readonly disableDryRun: boolean;
  readonly enableZonalShift: boolean;
  readonly reservedCapacity: boolean;
  readonly besideKarpenter: boolean;
}

export interface AwsPorts {
  readonly settings: AwsSettings;
  readonly aws: Aws;
  /** Has the prices to start with, and the figures that EC2's API does not give. */
  readonly builtIn: Catalog;
  readonly client: Pick<KubeClient, "get" | "serverVersion">;
  /** The UID of the namespace kube-system. */
  readonly clusterUid: () => string | undefined;
  readonly claims: Pick<Informer<NodeClaim>, "all" | "get" | "update">;
  readonly daemonSets: Pick<Store<DaemonSet>, "get">;
  readonly classes: Pick<Store<EC2NodeClass>, "all">;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * What is made for each kind of class has marks of its own. Karpenter terminates instances with its
 * class tag that none of its claims has, and deletes the profiles under its path that it does not use.
 */
const MARKS = {
  EC2NodeClass: { tag: NODE_CLASS, templates: `${AWS_GROUP}/`, profiles: "karpenter" },
  JoinerNodeClass: {
    tag: "joiner.sh/joinernodeclass",
    templates: "joiner.sh/",
    profiles: "joiner",
  },
};
export const CLASS_TAGS = Object.values(MARKS).map(({ tag }) => tag);

export function marksOf({ kind }: EC2NodeClass) {
  return kind === "JoinerNodeClass" ? MARKS.JoinerNodeClass : MARKS.EC2NodeClass;
}

/** Those of all that this controller may clean up. */
export function ownMarks({ besideKarpenter }: AwsSettings) {
  return besideKarpenter ? [MARKS.JoinerNodeClass] : Object.values(MARKS);
}

/** Such as `EC2NodeClass/default`. */
export function classIdOn(resource: Parameters<typeof tagOf>[0]): string {
  const [kind, marks] = Object.entries(MARKS).find(([, { tag }]) => tagOf(resource, tag)) ?? [];
  return `${kind}/${marks && tagOf(resource, marks.tag)}`;
}

/** Karpenter's IAM policy allows nothing that lacks these. */
export function ownerTags(
  clusterName: string,
  nodeClass: EC2NodeClass,
  pool?: string,
): Record<string, string> {
  return {
    ...nodeClass.spec.tags,
    [`kubernetes.io/cluster/${clusterName}`]: "owned",
    [CLUSTER_TAG]: clusterName,
    [marksOf(nodeClass).tag]: nodeClass.metadata.name,
    ...(pool !== undefined && { [NODE_POOL]: pool }),
  };
}

export function toTags(tags: Readonly<Record<string, string>>) {
  return Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
}

export function tagOf(
  { Tags }: { Tags?: { Key?: string; Value?: string }[] },
  key: string,
): string | undefined {
  return Tags?.find(({ Key }) => Key === key)?.Value;
}
