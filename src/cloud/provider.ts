import type { Verdict } from "../api/conditions.ts";
import type { EC2NodeClass } from "../api/ec2-node-class.ts";
import type { NodeClaim } from "../api/node-claim.ts";
import type { Catalog, InstanceType, Offering, OfferingRef } from "../model/catalog.ts";
import type { Labels } from "../model/labels.ts";
import type { Resources } from "../model/resources.ts";
import type { Taint } from "../model/taints.ts";

export interface LaunchRequest {
  /** Launching again with the same token returns the first instance. */
  readonly token: string;
  readonly nodeClass: EC2NodeClass;
  /** Any of these will do. The preferred one is first. */
  readonly options: readonly { readonly type: InstanceType; readonly offering: Offering }[];
  /** What the kubelet registers with. */
  readonly labels: Labels;
  readonly taints: readonly Taint[];
}

export interface Instance {
  readonly providerId: string;
  readonly token: string;
  /** The name that its kubelet registers under. */
  readonly nodeName: string;
  readonly imageId: string;
  /** The generation of the class that it was launched with, if the cloud can tell. */
  readonly classGeneration?: number;
  readonly launchedAtMs: number;
  readonly labels: Labels;
  /** Estimates, until the node reports its own. */
  readonly capacity: Resources;
  readonly allocatable: Resources;
}

export interface LaunchResult {
  /** Undefined if every option was sold out. */
  readonly instance: Instance | undefined;
  readonly soldOut: readonly OfferingRef[];
}

export interface ClassResolution {
  readonly status: Omit<NonNullable<EC2NodeClass["status"]>, "conditions">;
  readonly verdicts: Readonly<Record<string, Verdict>>;
}

/**
 * All that the controllers know of a cloud. A method that cannot tell the whole truth throws: an
 * empty or undefined answer means "there is none", and machines are deleted on the strength of it.
 */
export interface CloudProvider {
  /** Whether the id is one of this provider's. Claims and nodes with other ids are left alone. */
  owns(providerId: string): boolean;
  resolveNodeClass(nodeClass: EC2NodeClass): Promise<ClassResolution>;
  /** Returns the same object for as long as nothing in it changes. */
  instanceTypes(nodeClass: EC2NodeClass): Catalog;
  /** If it throws, an instance may have been launched all the same. */
  launch(request: LaunchRequest): Promise<LaunchResult>;
  get(providerId: string): Promise<Instance | undefined>;
  findByToken(token: string): Promise<Instance | undefined>;
  /** Every instance of this cluster that is not terminated. */
  list(): Promise<Instance[]>;
  /** How the claim's instance differs from what the class would launch now, such as `AMIDrift`. */
  driftOf(claim: NodeClaim, nodeClass: EC2NodeClass): Promise<string | undefined>;
  /** May return before the instance is gone. */
  terminate(providerId: string): Promise<void>;
  /** Background work. It runs only on the leader, until `signal` aborts. */
  run(signal: AbortSignal): Promise<void>;
}
