import { conditionOf } from "../../api/conditions.ts";
import * as kinds from "../../api/kinds.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { VolumeAttachment } from "../../api/kubernetes/storage.ts";
import { NODE_POOL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodeClass } from "../../api/node-class.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { ClassRef } from "../../api/node-template.ts";
import type { KubeObject } from "../../api/schema.ts";
import { Informer, type InformerPorts } from "../../kube/informer.ts";
import type { Index, Listener } from "../../kube/store.ts";
import { getOrCreate } from "../../model/collections.ts";
import { isSurging } from "../../model/disruption/eviction.ts";
import { PodBudgets } from "../../model/disruption/pod-budgets.ts";
import type { Labels } from "../../model/labels.ts";
import { kindFor, type ClassKind } from "../../model/nodes/class-kind.ts";
import type { MemberWithPods } from "../../model/nodes/members.ts";
import type { NodeCounts } from "../../model/nodes/node-counts.ts";
import { isInstanceGone, isHandedOver } from "../../model/nodes/pools.ts";
import type { Policies } from "../../model/pods/admission.ts";
import { awaitedNodeOf } from "../../model/pods/daemon-room.ts";
import type { Daemon } from "../../model/pods/daemons.ts";
import { podClassOf, workloadKeyOf } from "../../model/pods/pods.ts";
import type { PodClaims } from "../../model/pods/pod-claims.ts";
import { consumedRequestOf } from "../../model/pods/standby.ts";
import { AssumedPods } from "./assumed-pods.ts";
import { machineCompactor, podCompactor } from "./compact.ts";
import { keepDaemons } from "./daemons.ts";
import { ClusterDevices } from "./devices.ts";
import { keepMembers } from "./members.ts";
import { keepNodeCounts } from "./node-counts.ts";
import { PendingPods } from "./pending-pods.ts";
import { keepPodClaims } from "./pod-claims.ts";
import { ClusterVolumes } from "./volumes.ts";

type PoolMember = { readonly claim: NodeClaim; readonly node: Node | undefined };

interface Features {
  readonly nodeOverlays: boolean;
  readonly capacityBuffers: boolean;
  readonly ignoresDra?: boolean;
  readonly classKinds: readonly ClassKind[];
  /** Those of the kinds whose provider is running. */
  readonly served: readonly ClassKind[];
}

/** The watched objects, and the questions that controllers ask of them. */
export class ClusterState {
  readonly pods;
  readonly nodes;
  readonly claims;
  readonly pools;
  readonly classKinds: readonly ClassKind[];
  /** One for each kind of class that is served. */
  readonly classes: ReadonlyMap<ClassKind, Informer<NodeClass>>;
  readonly daemonSets;
  /** Stays empty unless the feature is on: its CRD may not be installed. */
  readonly overlays;
  readonly commitments;
  readonly warmPools;
  readonly buffers;
  readonly requests;
  readonly podTemplates;
  /** By the key of the request. */
  readonly consumersOf: Index<Pod>;
  readonly csiNodes;
  readonly namespaces;
  readonly disruptionBudgets;
  readonly deployments;
  readonly statefulSets;
  readonly jobs;
  readonly volumes: ClusterVolumes;
  readonly devices: ClusterDevices;
  /** It knows the claims of every bound pod, and of the `unbound`. */
  readonly podClaims: (unbound?: readonly Pod[]) => PodClaims;
  readonly daemons: () => readonly Daemon[];
  readonly assumed: AssumedPods;
  readonly members: () => readonly MemberWithPods[];
  readonly pending: PendingPods;
  /** By node name. */
  readonly boundTo: Index<Pod>;
  readonly attachmentsOn: Index<VolumeAttachment>;
  readonly surgingPods: () => readonly Pod[];
  /** By a key such as `shop/Deployment/web`. */
  readonly podsOfWorkload: Index<Pod>;
  /** By pool name. */
  readonly claimsOf: Index<NodeClaim>;
  readonly nodeCountsOf: (pool: string) => Readonly<NodeCounts>;
  /** By the reason for which they are going. */
  readonly claimsChosenFor: Index<NodeClaim>;
  /** By node name, the daemon pods that were made for it and cannot be scheduled. */
  readonly daemonPodsAwaiting: Index<Pod>;
  /** With those whose instance is gone, and whose deletion only waits for the brake. */
  readonly deletingClaims: () => readonly NodeClaim[];
  readonly handedOverNodes: () => readonly Node[];
  readonly #limitRanges;
  readonly #informers: Pick<Informer<KubeObject>, "run" | "synced">[] = [];
  readonly #nodesWithId: Index<Node>;
  readonly #claimsWithId: Index<NodeClaim>;

  /** These are worked out again only after a change that bears on them. */
  #podBudgets = { judge: new PodBudgets([]), isStale: true };
  readonly #members = new Map<string, readonly PoolMember[]>();
  #caughtUp: Promise<unknown> | undefined;

  constructor(ports: InformerPorts, features: Features) {
    const watch = <T extends KubeObject>(
      kind: kinds.Kind<T>,
      isOptional = false,
      compact?: (object: T) => T,
    ) => {
      const informer = new Informer(kind, ports, { isOptional, compact });
      this.#informers.push(informer);
      return informer;
    };

    const unwatched = <T extends KubeObject>(kind: kinds.Kind<T>) => new Informer(kind, ports);
    this.pods = watch(kinds.Pods, false, podCompactor());
    // A pod is at hand as it arrives. Going over all of them later would take seconds.
    this.pods.onNews((_, next) => next && podClassOf(next));
    this.nodes = watch(kinds.Nodes, false, machineCompactor());
    this.claims = watch(kinds.NodeClaims, false, machineCompactor());
    this.pools = watch(kinds.NodePools);
    this.classKinds = features.classKinds;
    this.classes = new Map(features.served.map((kind) => [kind, watch(kind, kind.isOptional)]));
    this.daemonSets = watch(kinds.DaemonSets);
    this.overlays = features.nodeOverlays
      ? watch(kinds.NodeOverlays)
      : unwatched(kinds.NodeOverlays);
    this.commitments = watch(kinds.Commitments, true);
    this.warmPools = watch(kinds.WarmPools, true);
    this.buffers = features.capacityBuffers
      ? watch(kinds.CapacityBuffers, true)
      : unwatched(kinds.CapacityBuffers);
    this.requests = watch(kinds.ProvisioningRequests, true);
    this.podTemplates = watch(kinds.PodTemplates, true);
    this.consumersOf = this.pods.index(consumedRequestOf);
    this.csiNodes = watch(kinds.CsiNodes);
    this.volumes = new ClusterVolumes(watch);
    this.devices = new ClusterDevices(watch, this);
    this.podClaims = keepPodClaims(this);
    this.namespaces = watch(kinds.Namespaces);
    this.disruptionBudgets = watch(kinds.DisruptionBudgets);
    this.disruptionBudgets.onChange(() => (this.#podBudgets.isStale = true));
    // Without the right to read these, every workload gets the strictest implied budget.
    this.deployments = watch(kinds.DeploymentScales, true);
    this.statefulSets = watch(kinds.StatefulSetScales, true);
    this.jobs = watch(kinds.JobsRetries, true);
    this.attachmentsOn = watch(kinds.VolumeAttachments).index(({ spec }) => spec.nodeName);
    this.#limitRanges = watch(kinds.LimitRanges);

    this.boundTo = this.pods.index(({ spec }) => spec.nodeName);
    this.podsOfWorkload = this.pods.index(workloadKeyOf);
    this.surgingPods = this.pods.subset(isSurging);
    this.daemonPodsAwaiting = this.pods.index(awaitedNodeOf);
    this.claimsOf = this.claims.index(({ metadata }) => metadata.labels?.[NODE_POOL]);
    this.claimsChosenFor = this.claims.index(
      (claim) => conditionOf(claim, "DisruptionReason")?.reason,
    );
    this.deletingClaims = this.claims.subset((claim) => isDeleting(claim) || isInstanceGone(claim));
    this.handedOverNodes = this.nodes.subset(isHandedOver);
    this.#nodesWithId = this.nodes.index(({ spec }) => spec.providerID);
    this.#claimsWithId = this.claims.index(({ status }) => status?.providerID);
    this.assumed = new AssumedPods(this.pods);
    this.members = keepMembers(this);
    this.pending = new PendingPods(this, ports.clock, features.ignoresDra);
    this.daemons = keepDaemons(this, this.#limitRanges);
    for (const store of [this.claims, this.nodes]) store.onChange(() => this.#members.clear());
    this.nodeCountsOf = keepNodeCounts(this);
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.run(signal)));
  }

  async synced(): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.synced));
  }

  /** Resolves once the cache has all that the last leader, or a write whose reply was lost, may have done. */
  async catchUp(): Promise<void> {
    this.#caughtUp ??= Promise.all(
      [this.claims, this.nodes, this.pools].map((each) => each.refresh()),
    );
    await this.#caughtUp.catch((error: unknown) => {
      this.#caughtUp = undefined;
      throw error;
    });
    await Promise.all([this.claims.settle(), this.nodes.settle(), this.pods.settle()]);
  }

  kindOf(ref: ClassRef): ClassKind | undefined {
    return kindFor(this.classKinds, ref);
  }

  /** The kind must be served. */
  classesOf<C extends NodeClass>(kind: ClassKind<C>): Informer<C> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- filed under the kind that parses them
    return this.classes.get(kind) as Informer<C>;
  }

  classOf(ref: ClassRef): NodeClass | undefined {
    return this.classes.get(this.kindOf(ref)!)?.get(ref.name);
  }

  onClassChange(listener: Listener<NodeClass>): void {
    for (const store of this.classes.values()) store.onChange(listener);
  }

  /** With those that are assumed to be there. */
  podsOn(nodeName: string): readonly Pod[] {
    const [bound, assumed] = [this.boundTo(nodeName), this.assumed.on(nodeName)];
    return assumed ? [...bound, ...assumed] : bound;
  }

  podBudgets(): PodBudgets {
    const { judge, isStale } = this.#podBudgets;
    if (isStale)
      this.#podBudgets = {
        judge: new PodBudgets(this.disruptionBudgets.all(), judge),
        isStale: false,
      };
    return this.#podBudgets.judge;
  }

  policies(): Policies {
    return { limitRanges: this.#limitRanges.all(), runtimeClasses: [], priorityClasses: [] };
  }

  namespaceLabels(): Map<string, Labels> {
    return new Map(
      this.namespaces.all().map(({ metadata }) => [metadata.name, metadata.labels ?? {}]),
    );
  }

  membersOf(pool: string): readonly PoolMember[] {
    return getOrCreate(this.#members, pool, () =>
      this.claimsOf(pool).map((claim) => ({ claim, node: this.nodesOf(claim)[0] })),
    );
  }

  nodesOf({ status }: NodeClaim): readonly Node[] {
    return this.#nodesWithId(status?.providerID ?? "");
  }

  claimsOfNode({ spec }: Node): readonly NodeClaim[] {
    return this.#claimsWithId(spec.providerID ?? "");
  }

  claimOf(node: Node): NodeClaim | undefined {
    return this.claimsOfNode(node)[0];
  }

  claimOfNodeNamed(name: string | undefined): NodeClaim | undefined {
    const node = this.nodes.get(name ?? "");
    return node && this.claimOf(node);
  }

  /** Undefined if it is gone or is being deleted. */
  liveClaim(name: string): NodeClaim | undefined {
    const claim = this.claims.get(name);
    return claim && !isDeleting(claim) ? claim : undefined;
  }

  podsOf(claim: NodeClaim): Pod[] {
    return this.nodesOf(claim).flatMap(({ metadata }) => this.podsOn(metadata.name));
  }

  poolOf(object: NodeClaim | Node | undefined): NodePool | undefined {
    return this.pools.get(object?.metadata.labels?.[NODE_POOL] ?? "");
  }
}
