/** The cluster as the checks see it. Each kind is listed once, and only when a check asks for it. */
import { Leases, NodePools, Nodes, type Kind } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import type { EC2NodeClass } from "../cloud/ec2/node-class.ts";
import type { KubeClient } from "../kube/client.ts";
import { clusterOfManifests } from "../manifests/cluster.ts";
import { Manifests } from "../manifests/manifests.ts";
import { SNAPSHOT_MARK, SNAPSHOT_VERSION } from "../manifests/objects.ts";
import { inOwnZones } from "../manifests/zones.ts";
import type { Cluster } from "../model/build-snapshot.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import { getOrCreate } from "../model/collections.ts";
import { DEFAULT_POLICY } from "../model/snapshot.ts";
import { Deployments, type Deployment } from "./kinds.ts";

const LEASE = "karpenter-leader-election";

export type Reader = Pick<KubeClient, "get" | "listIfAny" | "serverVersion">;

export class Survey {
  readonly client: Reader;
  readonly nowMs: number;
  readonly #catalog: Catalog;
  readonly #lists = new Map<Kind, Promise<KubeObject[]>>();

  constructor(client: Reader, catalog: Catalog, nowMs: number) {
    [this.client, this.#catalog, this.nowMs] = [client, catalog, nowMs];
  }

  list<T extends KubeObject>(kind: Kind<T>): Promise<T[]> {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- filed under the kind that parsed them
    return getOrCreate(this.#lists, kind, () => this.client.listIfAny(kind)) as Promise<T[]>;
  }

  async ec2Classes(): Promise<EC2NodeClass[]> {
    return (await Promise.all(EC2_KINDS.map((kind) => this.list(kind)))).flat();
  }

  /** By pool name, what it could launch before its own requirements. */
  async catalogs(): Promise<ReadonlyMap<string, Catalog>> {
    const lists = [NodePools, ...CLASS_KINDS, Nodes].map((each: Kind) => this.manifests(each));
    return this.modelOf((await Promise.all(lists)).flat()).catalogs;
  }

  async manifests(kind: Kind): Promise<object[]> {
    const { apiVersion } = kind;
    return (await this.list(kind)).map((object) => ({ apiVersion, kind: kind.kind, ...object }));
  }

  /** A cluster of these objects alone, with the built-in catalog in its zones. */
  modelOf(items: readonly object[]): Cluster {
    const text = JSON.stringify({ kind: "List", [SNAPSHOT_MARK]: SNAPSHOT_VERSION, items });
    const manifests = new Manifests([{ name: "the cluster", text }]);
    return clusterOfManifests(manifests, inOwnZones(this.#catalog, manifests), DEFAULT_POLICY);
  }

  /** The Deployments with replicas whose name or image has the word. */
  async deployments(word: RegExp): Promise<Deployment[]> {
    return (await this.list(Deployments)).filter(
      ({ metadata, spec }) =>
        spec.replicas > 0 &&
        [metadata.name, ...spec.template.spec.containers.map(({ image }) => image)].some((each) =>
          word.test(each),
        ),
    );
  }

  /** The service account and interruption queue of Joiner or, without it, of Karpenter. */
  async controller() {
    const [[joiner], [karpenter]] = await Promise.all([
      this.deployments(/\bjoiner\b/),
      this.deployments(/\bkarpenter\b/),
    ]);
    const found = joiner ?? karpenter;
    return (
      found && {
        namespace: found.metadata.namespace!,
        name: found.spec.template.spec.serviceAccountName,
        isJoiner: found === joiner,
        queue: found.spec.template.spec.containers
          .flatMap(({ env }) => env)
          .find(({ name }) => name === "INTERRUPTION_QUEUE")?.value,
      }
    );
  }

  /** The Leases of Karpenter's name that are being renewed. */
  async leaders() {
    const leases = await this.client.listIfAny(Leases, { fieldSelector: `metadata.name=${LEASE}` });
    return leases.filter(
      ({ spec: { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } }) =>
        // This machine's clock may be somewhat off.
        holderIdentity && this.nowMs < Date.parse(renewTime) + (leaseDurationSeconds + 30) * 1000,
    );
  }
}
