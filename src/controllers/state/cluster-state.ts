import type { DaemonSet, LimitRange, Node } from "../../api/core.ts";
import type { EC2NodeClass } from "../../api/ec2-node-class.ts";
import * as kinds from "../../api/kinds.ts";
import { createdAtMs, isDeleting, keyOf } from "../../api/kinds.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { NodeOverlay } from "../../api/node-overlay.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { Pod } from "../../api/pod.ts";
import type { KubeObject } from "../../api/schema.ts";
import type { CsiNode, StorageClass, Volume, VolumeClaim } from "../../api/storage.ts";
import { Informer, type InformerPorts } from "../../kube/informer.ts";
import type { Index } from "../../kube/store.ts";
import { classesOfPods } from "../../model/build-snapshot.ts";
import { toDaemon, type Daemon } from "../../model/daemons.ts";
import { compareText, type Labels } from "../../model/labels.ts";
import { daemonSetOf, isUnschedulable, needsNode, newest } from "../../model/pods.ts";
import type { PodClass } from "../../model/snapshot.ts";

import { hasVolumes, Storage } from "../../model/volumes.ts";

const WAITING = "waiting";
const BOUND = "bound";

/** The watched objects, and the questions that controllers ask of them. */
export class ClusterState {
  readonly pods: Informer<Pod>;
  readonly nodes: Informer<Node>;
  readonly claims: Informer<NodeClaim>;
  readonly pools: Informer<NodePool>;
  readonly classes: Informer<EC2NodeClass>;
  readonly daemonSets: Informer<DaemonSet>;
  /** Stays empty unless the feature is on: its CRD may not be installed. */
  readonly overlays: Informer<NodeOverlay>;
  readonly csiNodes: Informer<CsiNode>;
  readonly #volumeClaims: Informer<VolumeClaim>;
  readonly #volumes: Informer<Volume>;
  readonly #storageClasses: Informer<StorageClass>;
  readonly #withVolumes: Index<Pod>;
  readonly #namespaces: Informer<KubeObject>;
  readonly #limitRanges: Informer<LimitRange>;
  readonly #informers: Pick<Informer<KubeObject>, "run" | "synced">[] = [];
  readonly #podsOn: Index<Pod>;
  readonly #podsOfDaemonSet: Index<Pod>;
  readonly #unschedulable: Index<Pod>;
  readonly #nodesWithId: Index<Node>;
  readonly #claimsWithId: Index<NodeClaim>;
  /** Pods that we are binding, or have bound, while the cache still shows them pending. */
  readonly #assumed = new Map<string, string>();
  readonly #assumedOn = new Map<string, Set<string>>();

  constructor(ports: InformerPorts, { nodeOverlays }: { nodeOverlays: boolean }) {
    const watch = <T extends KubeObject>(kind: kinds.Kind<T>) => {
      const informer = new Informer(kind, ports);
      this.#informers.push(informer);
      return informer;
    };
    this.pods = watch(kinds.Pods);
    this.nodes = watch(kinds.Nodes);
    this.claims = watch(kinds.NodeClaims);
    this.pools = watch(kinds.NodePools);
    this.classes = watch(kinds.EC2NodeClasses);
    this.daemonSets = watch(kinds.DaemonSets);
    this.overlays = nodeOverlays
      ? watch(kinds.NodeOverlays)
      : new Informer(kinds.NodeOverlays, ports);
    this.csiNodes = watch(kinds.CsiNodes);
    this.#volumeClaims = watch(kinds.VolumeClaims);
    this.#volumes = watch(kinds.Volumes);
    this.#storageClasses = watch(kinds.StorageClasses);
    this.#namespaces = watch(kinds.Namespaces);
    this.#limitRanges = watch(kinds.LimitRanges);

    this.#podsOn = this.pods.index(({ spec }) => spec.nodeName);
    this.#podsOfDaemonSet = this.pods.index(daemonSetOf);
    this.#unschedulable = this.pods.index((pod) =>
      needsNode(pod) && isUnschedulable(pod) ? WAITING : undefined,
    );
    this.#withVolumes = this.pods.index((pod) =>
      pod.spec.nodeName && hasVolumes(pod) ? BOUND : undefined,
    );
    this.#nodesWithId = this.nodes.index(({ spec }) => spec.providerID);
    this.#claimsWithId = this.claims.index(({ status }) => status?.providerID);
    this.pods.onChange((previous, next) => {
      if (previous && (next === undefined || next.spec.nodeName)) this.forget(previous);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.run(signal)));
  }

  async synced(): Promise<void> {
    await Promise.all(this.#informers.map((informer) => informer.synced));
  }

  podsOn(nodeName: string): Pod[] {
    const assumed = [...(this.#assumedOn.get(nodeName) ?? [])];
    return [...this.#podsOn(nodeName), ...assumed.flatMap((key) => this.pods.get(key) ?? [])];
  }

  assume(pod: Pod, nodeName: string): void {
    this.#assumed.set(keyOf(pod), nodeName);
    this.#assumedOn.set(
      nodeName,
      (this.#assumedOn.get(nodeName) ?? new Set<string>()).add(keyOf(pod)),
    );
  }

  forget(pod: Pod): void {
    const nodeName = this.#assumed.get(keyOf(pod));
    if (nodeName === undefined) return;
    this.#assumed.delete(keyOf(pod));
    this.#assumedOn.get(nodeName)?.delete(keyOf(pod));
    if (this.#assumedOn.get(nodeName)?.size === 0) this.#assumedOn.delete(nodeName);
  }

  /** Pods that kube-scheduler cannot place, oldest first. */
  pending(): { classes: PodClass[]; storage: Storage } {
    const pods = this.#unschedulable(WAITING).filter(
      (pod) => !this.#assumed.has(keyOf(pod)) && !this.#isPreempting(pod),
    );
    pods.sort((a, b) => createdAtMs(a) - createdAtMs(b) || compareText(keyOf(a), keyOf(b)));
    const storage = pods.some(hasVolumes)
      ? new Storage(
          {
            claims: this.#volumeClaims.all(),
            volumes: this.#volumes.all(),
            classes: this.#storageClasses.all(),
          },
          [...this.#withVolumes(BOUND), ...pods],
        )
      : new Storage({ claims: [], volumes: [], classes: [] }, []);
    return { classes: classesOfPods(pods, storage), storage };
  }

  daemons(): Daemon[] {
    const policies = {
      limitRanges: this.#limitRanges.all(),
      runtimeClasses: [],
      priorityClasses: [],
    };
    return this.daemonSets
      .all()
      .filter((each) => !isDeleting(each))
      .map((each) => toDaemon(each, policies, newest(this.#podsOfDaemonSet(keyOf(each)))));
  }

  namespaceLabels(): Map<string, Labels> {
    return new Map(
      this.#namespaces.all().map(({ metadata }) => [metadata.name, metadata.labels ?? {}]),
    );
  }

  nodesOf({ status }: NodeClaim): Node[] {
    return this.#nodesWithId(status?.providerID ?? "");
  }

  claimOf({ spec }: Node): NodeClaim | undefined {
    return this.#claimsWithId(spec.providerID ?? "")[0];
  }

  /** A nomination outlives its node and its victims, so it only counts while they are leaving. */
  #isPreempting({ status }: Pod): boolean {
    const nominated = status?.nominatedNodeName ?? "";
    return this.nodes.get(nominated) !== undefined && this.#podsOn(nominated).some(isDeleting);
  }
}
