import { ConfigMaps } from "../../api/kinds.ts";
import type { ConfigMap } from "../../api/kubernetes/core.ts";
import { CAPACITY_TYPE, GPU, INSTANCE_TYPE, ZONE } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { classId, specGenerationOf } from "../../api/node-class.ts";
import type { ClassRef } from "../../api/node-template.ts";
import { parseDurationMs } from "../../api/values/duration.ts";
import { Informer } from "../../kube/informer.ts";
import { readAs } from "../../kube/read.ts";
import { ignoring } from "../../kube/transport.ts";
import {
  offeringLabels,
  typeNamed,
  type Catalog,
  type OfferingRef,
} from "../../model/catalog/catalog.ts";
import { onceEach } from "../../model/collections.ts";
import { withGpus } from "../../model/gpu/advertise.ts";
import { meetsAll, realLabels, requireLabels, type Labels } from "../../model/labels.ts";
import { kindFor, type ClassKind } from "../../model/nodes/class-kind.ts";
import type { Resources } from "../../model/resources.ts";
import { builtInPluginOf } from "../ec2/bottlerocket-plugin.ts";
import { catalogForClass } from "../ec2/class-catalog.ts";
import { EC2NodeClasses, EC2_KINDS } from "../ec2/class-kind.ts";
import type { EC2NodeClass } from "../ec2/node-class.ts";
import type * as cloud from "../provider.ts";
import { faultOf, FAULTS_CONFIG_MAP, readFaults } from "./faults.ts";
import {
  INSTANCE_LABEL,
  instanceName,
  NAMESPACE,
  PROVIDER_PREFIX,
  recordOf,
  toConfigMap,
} from "./instance-record.ts";
import type { KubeletPorts } from "./kubelet-rules.ts";
import { Kubelets } from "./kubelets.ts";
import { notices } from "./notices.ts";

export interface SimulatedSettings extends KubeletPorts {
  /** `quiet` ones send no heartbeats, for a cluster in which nothing listens for them. */
  readonly kubelets: "full" | "quiet" | "elsewhere";
  /** The kinds of class that it serves. By default, all of EC2's. */
  readonly served?: readonly ClassKind[];
  readonly catalog: Catalog;
  readonly bootTimeMs: readonly [least: number, most: number];
}

const SCOPE = { namespace: NAMESPACE, labelSelector: INSTANCE_LABEL };
const specTextOf = onceEach(({ spec }: EC2NodeClass) => JSON.stringify(spec));

/** A cloud that costs nothing: instances are records, and their kubelets are played in-process. */
export class SimulatedProvider implements cloud.CloudProvider {
  readonly #settings: SimulatedSettings;
  readonly #instances: Informer<ConfigMap>;
  readonly #catalogs = new Map<string, { spec: string; catalog: Catalog }>();
  readonly #stopping = new AbortController();

  constructor(settings: SimulatedSettings) {
    this.#settings = settings;
    this.#instances = new Informer(ConfigMaps, settings, SCOPE);
  }

  serves(ref: Pick<ClassRef, "group" | "kind">): boolean {
    return kindFor(this.#settings.served ?? EC2_KINDS, ref) !== undefined;
  }

  owns(providerId: string): boolean {
    return providerId.startsWith(PROVIDER_PREFIX);
  }

  resolveNodeClass(): Promise<cloud.ClassResolution<EC2NodeClass>> {
    const verdicts = Object.fromEntries(
      EC2NodeClasses.readyInputs.map((type) => [type, true as const]),
    );
    return Promise.resolve({ status: {}, verdicts });
  }

  releaseNodeClass(nodeClass: EC2NodeClass): Promise<void> {
    this.#catalogs.delete(classId(nodeClass));
    return Promise.resolve();
  }

  registered(): Promise<Labels> {
    return Promise.resolve({});
  }

  instanceTypes(nodeClass: EC2NodeClass): Catalog {
    const spec = specTextOf(nodeClass);
    let cached = this.#catalogs.get(classId(nodeClass));
    if (cached?.spec !== spec) {
      // Subnets in the status would be a real cloud's, and say nothing of the catalog's zones.
      const catalog = catalogForClass(this.#settings.catalog, { ...nodeClass, status: undefined });
      this.#catalogs.set(classId(nodeClass), (cached = { spec, catalog }));
    }
    return cached.catalog;
  }

  async launch(request: cloud.LaunchRequest<EC2NodeClass>): Promise<cloud.LaunchResult> {
    const { token, nodeClass, options, labels, taints } = request;
    const { client, clock, bootTimeMs } = this.#settings;
    const [earlier, faultsMap] = await Promise.all([
      this.get(instanceName(token)),
      client.get(ConfigMaps, { namespace: NAMESPACE, name: FAULTS_CONFIG_MAP }),
    ]);
    if (earlier !== undefined) return { instance: earlier, soldOut: [] };

    const injected = readFaults(faultsMap);
    const soldOut: OfferingRef[] = [];
    for (const { type, offering } of options) {
      const own = { ...offeringLabels(type, offering), ...labels };
      const faults = injected.filter(({ match }) => meetsAll(own, requireLabels(match)));
      if (faultOf(faults, "LaunchError")) throw new Error("the simulated cloud refused the launch");
      if (faultOf(faults, "SoldOut")) {
        soldOut.push({ instanceType: type.name, ...offering });
        continue;
      }
      const name = instanceName(token);
      const bootShare = parseInt(name.slice(-4), 16) / 0xffff;
      const withCards = (resources: Resources) =>
        type.cards ? withGpus(resources, { [GPU]: type.cards }) : resources;
      const record = toConfigMap({
        version: 1,
        providerId: `${PROVIDER_PREFIX}${offering.zone}/${name}`,
        token,
        nodeName: faultOf(faults, "NodeName")?.name ?? name,
        imageId: "ami-simulated",
        classGeneration: specGenerationOf(nodeClass),
        launchedAtMs: clock.nowMs(),
        bootMs: Math.round(bootTimeMs[0] + bootShare * (bootTimeMs[1] - bootTimeMs[0])),
        labels: realLabels(own),
        taints: [...taints],
        capacity: withCards(type.capacity),
        allocatable: withCards(type.allocatable),
        gpuConfig: builtInPluginOf(nodeClass),
        faults,
      });
      const instance = recordOf(await this.#instances.create(record));
      const delayMs = parseDurationMs(faultOf(faults, "SlowReply")?.duration ?? "0");
      if (delayMs) await clock.sleep(delayMs, this.#stopping.signal);
      return { instance, soldOut };
    }
    return { instance: undefined, soldOut };
  }

  async get(providerId: string): Promise<cloud.Instance | undefined> {
    const found = await this.#read(providerId);
    return found && recordOf(found);
  }

  findLaunched({ metadata }: NodeClaim): Promise<cloud.Instance | undefined> {
    return this.get(instanceName(metadata.uid));
  }

  async list(): Promise<cloud.ListedInstance[]> {
    const instances: cloud.ListedInstance[] = [];
    await this.#settings.client.listPages(ConfigMaps, SCOPE, (raw) => {
      const record = recordOf(readAs(ConfigMaps, raw));
      // The records are stored in this very cluster.
      instances.push({ ...record, isOwn: true, pricePerHour: this.#priceOf(record) });
    });
    return instances;
  }

  /** A simulated instance has no image, subnet or security group that could change. */
  driftOf(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  async terminate(providerId: string): Promise<void> {
    const found = await this.#read(providerId);
    if (found !== undefined) await this.#instances.delete(found).catch(ignoring(404));
  }

  async run(signal: AbortSignal, onInterruption: cloud.OnInterruption): Promise<void> {
    signal.addEventListener("abort", () => this.#stopping.abort());
    await Promise.all([
      notices(this.#settings, onInterruption).run(signal),
      this.runKubelets(signal),
    ]);
  }

  async runKubelets(signal: AbortSignal): Promise<void> {
    if (this.#settings.kubelets === "elsewhere") return;
    const kubelets = new Kubelets(this.#instances, this.#settings);
    const heartbeats = this.#settings.kubelets === "full" ? [kubelets.beat(signal)] : [];
    await Promise.all([this.#instances.run(signal), kubelets.run(signal), ...heartbeats]);
  }

  #priceOf({ labels }: cloud.Instance): number | undefined {
    return typeNamed(this.#settings.catalog, labels[INSTANCE_TYPE])?.offerings.find(
      ({ zone, capacityType }) => zone === labels[ZONE] && capacityType === labels[CAPACITY_TYPE],
    )?.price;
  }

  #read(providerId: string): Promise<ConfigMap | undefined> {
    const name = providerId.slice(providerId.lastIndexOf("/") + 1);
    return this.#settings.client.get(ConfigMaps, { namespace: NAMESPACE, name });
  }
}
