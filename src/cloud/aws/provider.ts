import type { Instance as EC2Instance } from "@aws-sdk/client-ec2";
import { AWAITING, conditionOf, trueSinceMs, type Verdict } from "../../api/conditions.ts";
import * as names from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { refersTo, classId } from "../../api/node-class.ts";
import type { ClassRef } from "../../api/node-template.ts";
import {
  offeringLabels,
  typeNamed,
  type Catalog,
  type Offering,
} from "../../model/catalog/catalog.ts";
import { addressesTaken, type Supply } from "../../model/catalog/supply.ts";
import type { Labels } from "../../model/labels.ts";
import { EC2NodeClasses, JoinerNodeClasses } from "../ec2/class-kind.ts";
import type { EC2NodeClass } from "../ec2/node-class.ts";
import * as cloud from "../provider.ts";
import { classTypes } from "./catalog/class-types.ts";
import { InstanceTypeProvider } from "./catalog/instance-type-provider.ts";
import { cniSettings } from "./catalog/vpc-cni.ts";
import { clusterFacts } from "./cluster-facts.ts";
import { Discovery } from "./commitments/discovery.ts";
import { hasOldImage, PLACEMENT_DRIFTS, placementDriftOf } from "./drift.ts";
import {
  CLAIM_TAG,
  CLUSTER_UID_TAG,
  ClusterInstances,
  instanceIdOf,
  TOKEN_TAG,
  UNSEEN_FOR_MS,
} from "./instances.ts";
import { refOf } from "./launch/fleet-reply.ts";
import { narrowed, reservationOf, type Option } from "./launch/fleet-request.ts";
import { Fleets, type Launched } from "./launch/fleets.ts";
import { recordAnnotation, recordedInstanceOf, recordOf, tokenOf } from "./launch/launch-record.ts";
import { ownTemplateOf } from "./launch/own-template.ts";
import { Room } from "./launch/room.ts";
import { Templates } from "./launch/templates.ts";
import { Memo } from "./memo.ts";
import { ClassResolver, failed } from "./node-class/class-resolver.ts";
import { Profiles } from "./node-class/profiles.ts";
import { dryRun, NO_PROFILE } from "./node-class/validation.ts";
import { NEVER } from "./rate-limits.ts";
import { repeating } from "./repeat.ts";
import { tagOf, classIdOn, type AwsPorts } from "./settings.ts";
import { pollStatuses, queueReader, type Notice } from "./signals.ts";
import { ZonalShifts } from "./zonal-shifts.ts";

const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];
const NONE: Catalog = [];
const PREPARING_MS = 3000;

export class AwsProvider implements cloud.CloudProvider {
  readonly #ports: AwsPorts;
  readonly #parts;
  readonly #resolver: ClassResolver;
  readonly #fleets: Fleets;
  readonly #types: Memo<void>;
  readonly #validations: Memo<Verdict | undefined>;
  readonly #catalogs = new Map<string, { key: string; catalog: Catalog }>();
  readonly #shifts: ZonalShifts;
  readonly #discovery: Discovery;
  #pricing: Promise<void> | undefined;

  constructor(ports: AwsPorts) {
    this.#ports = ports;
    this.#parts = {
      facts: clusterFacts(ports),
      room: new Room(ports),
      typeProvider: new InstanceTypeProvider(ports.aws, ports.builtIn),
      profiles: new Profiles(ports),
      templates: new Templates(ports),
      instances: new ClusterInstances(ports),
    };
    this.#resolver = new ClassResolver({ ...ports, ...this.#parts });
    this.#fleets = new Fleets({ ...ports, ...this.#parts });
    this.#shifts = new ZonalShifts(ports, this.#parts.facts);
    this.#discovery = new Discovery(ports, this.#parts.typeProvider);
    this.#types = new Memo(ports.clock);
    this.#validations = new Memo(ports.clock);
  }

  serves(ref: Pick<ClassRef, "group" | "kind">): boolean {
    const { besideKarpenter } = this.#ports.settings;
    return refersTo(ref, JoinerNodeClasses) || (!besideKarpenter && refersTo(ref, EC2NodeClasses));
  }

  owns(providerId: string): boolean {
    return instanceIdOf(providerId) !== undefined;
  }

  async resolveNodeClass(nodeClass: EC2NodeClass): Promise<cloud.ClassResolution<EC2NodeClass>> {
    const [{ status, verdicts }] = await Promise.all([
      this.#resolver.resolve(nodeClass),
      this.#parts.typeProvider.types.size > 0 || this.#loadTypes(),
    ]);
    const ValidationSucceeded = Object.values(verdicts).every((verdict) => verdict === true)
      ? await this.#validate({ ...nodeClass, status: { ...nodeClass.status, ...status } })
      : failed("DependenciesNotReady", "Another condition is not met");
    return { status, verdicts: { ...verdicts, ValidationSucceeded } };
  }

  async #validate(resolved: EC2NodeClass): Promise<Verdict> {
    if (this.#ports.settings.disableDryRun) return true;
    const verdict = await this.#validations.get(validationKeyOf(resolved), 5 * MINUTE_MS, () => {
      const [catalog, subnets] = [
        this.instanceTypes(resolved),
        this.#parts.room.bestSubnets(resolved),
      ];
      return dryRun({ ...this.#ports, ...this.#parts }, resolved, catalog, subnets);
    });
    if (verdict !== true) this.#doubt(resolved, verdict?.reason);
    if (verdict !== undefined) return verdict;
    const last = conditionOf(resolved, "ValidationSucceeded");
    return (
      (last?.status === "True" && last.observedGeneration === resolved.metadata.generation) ||
      AWAITING
    );
  }

  /** Has the next look at the class check it afresh, so that a fault or its repair shows at once. */
  #doubt(nodeClass: EC2NodeClass, reason: string | undefined): void {
    this.#validations.forget(validationKeyOf(nodeClass));
    if (reason === NO_PROFILE) this.#parts.profiles.doubt(nodeClass);
  }

  async releaseNodeClass(nodeClass: EC2NodeClass): Promise<void> {
    await this.#parts.templates.release(nodeClass);
    await this.#parts.profiles.release(nodeClass);
    this.#catalogs.delete(classId(nodeClass));
  }

  instanceTypes(nodeClass: EC2NodeClass): Catalog {
    const { typeProvider, room } = this.#parts;
    const name = classId(nodeClass);
    const { subnets = [], amis, capacityReservations: reservations = [] } = nodeClass.status ?? {};
    // Until this leader has looked for itself, it knows neither the placement group nor the room in reservations.
    if (!this.#resolver.placementGroups.has(name) || typeProvider.types.size === 0) return NONE;
    const placementGroup = this.#resolver.placementGroups.get(name);
    const full = reservations
      .filter(({ id, state }) => state !== "active" || room.in(id) === 0)
      .map(({ id }) => id);
    const [unavailable, cni] = [[...full, ...this.#shifts.zoneIds()], cniSettings(this.#ports)];
    const zones = subnets.map(({ zone }) => zone).toSorted();
    const key = JSON.stringify([
      typeProvider.version,
      nodeClass.spec,
      zones,
      amis?.map(({ requirements }) => requirements),
      reservations.map(({ id }) => id),
      placementGroup?.GroupId,
      ownTemplateOf(nodeClass),
      unavailable,
      cni,
    ]);
    const cached = this.#catalogs.get(name);
    if (cached?.key === key) return cached.catalog;
    const conditions = { placementGroup, unavailable: new Set(unavailable), cni };
    const catalog = classTypes(nodeClass, typeProvider, conditions, this.#ports);
    this.#catalogs.set(name, { key, catalog });
    return catalog;
  }

  suppliesOf(nodeClass: EC2NodeClass): Supply[] {
    return this.#parts.room.suppliesOf(nodeClass, this.instanceTypes(nodeClass));
  }

  impairedZones(): ReadonlySet<string> {
    return this.#shifts.zones();
  }

  async launch(request: cloud.LaunchRequest<EC2NodeClass>): Promise<cloud.LaunchResult> {
    const [{ room }, { claims }, { nodeClass, name }] = [this.#parts, this.#ports, request];
    const claim = claims.get(name);
    if (claim?.metadata.uid !== request.token) throw new Error("the claim has gone");
    const subnets = room.bestSubnets(nodeClass);
    const hasRoom = ({ offering }: Option) =>
      subnets.has(offering.zone) &&
      (!reservationOf(offering) || room.in(reservationOf(offering)!) > 0);
    const options = narrowed(request.options.filter(hasRoom), request.keepsVariety);
    const full = request.options.filter((option) => !hasRoom(option)).map(refOf);
    for (const { type, offering } of options.slice(0, 1))
      room.use(subnets.get(offering.zone)!, addressesTaken(type.addressUse, 1));

    const { launched, soldOut, ...rest } = await this.#fleets
      .launch(claim, { ...request, options, subnets })
      .catch((error: unknown) => {
        if (error instanceof cloud.LaunchError) this.#doubt(nodeClass, error.reason);
        throw error;
      });
    const result = { ...rest, soldOut: [...full, ...soldOut] };
    if (launched === undefined) return { ...result, instance: undefined };
    const instance = this.#toClaimed(launched, claims.get(name) ?? claim);
    const { [names.EFA]: efas, ...withoutEfa } = instance.allocatable;
    const hasEfa = efas && (request.requests[names.EFA] || nodeClass.spec.networkInterfaces);
    return { ...result, instance: hasEfa ? instance : { ...instance, allocatable: withoutEfa } };
  }

  async get(providerId: string): Promise<cloud.Instance | undefined> {
    const found = await this.#parts.instances.get(instanceIdOf(providerId) ?? "");
    return found && this.#toInstance(found);
  }

  async findLaunched(claim: NodeClaim): Promise<cloud.Instance | undefined> {
    const launched = await this.#fleets.find(claim);
    return launched && this.#toClaimed(launched, claim);
  }

  tokensOf(claim: NodeClaim): string[] {
    // Once it has its instance, any other with the token is another claim's, or garbage.
    return claim.status?.providerID ? [] : [tokenOf(claim)];
  }

  release(claim: NodeClaim): Promise<boolean> {
    return Promise.resolve(this.#fleets.isOver(claim));
  }

  async list(): Promise<cloud.ListedInstance[]> {
    const uid = this.#ports.clusterUid();
    return (await this.#parts.instances.list()).map((each) => ({
      ...this.#toInstance(each),
      isOwn: uid !== undefined && tagOf(each, CLUSTER_UID_TAG) === uid,
      pricePerHour: this.#priceOf(each),
    }));
  }

  async registered(providerId: string, nodeName: string): Promise<Labels> {
    const id = instanceIdOf(providerId) ?? "";
    const claim = this.#claimOf(id);
    const { instances } = this.#parts;
    // These are only a convenience in the console, and never keep a node from joining.
    if (!this.#isImpaired(providerId))
      void instances.tag(id, { Name: nodeName, [CLAIM_TAG]: claim?.metadata.name });
    if (!claim?.metadata.labels?.[names.PLACEMENT_GROUP_ID]) return {};
    const partition = (await instances.get(id))?.Placement?.PartitionNumber;
    return partition ? { [names.PLACEMENT_PARTITION]: String(partition) } : {};
  }

  async driftOf(claim: NodeClaim, nodeClass: EC2NodeClass): Promise<string | undefined> {
    if (hasOldImage(claim, nodeClass)) return "AMIDrift";
    const found = await this.#parts.instances.lastSeen(recordedInstanceOf(claim) ?? "");
    const [{ placementGroups }, name] = [this.#resolver, classId(nodeClass)];
    if (found?.SubnetId && placementGroups.has(name))
      return placementDriftOf(claim, nodeClass, found, placementGroups.get(name)?.GroupId);
    // What is not known is neither drift nor its end.
    const last = conditionOf(claim, "Drifted")?.reason;
    return PLACEMENT_DRIFTS.find((reason) => reason === last);
  }

  async terminate(providerId: string): Promise<void> {
    if (this.#isImpaired(providerId) && (await this.get(providerId)))
      throw new Error("the instance's zone is under a zonal shift");
    const id = instanceIdOf(providerId) ?? "";
    const claim = this.#claimOf(id);
    const launchedAtMs = (claim && trueSinceMs(claim, "Launched")) ?? Infinity;
    const isNew = Math.abs(this.#ports.clock.nowMs() - launchedAtMs) < UNSEEN_FOR_MS;
    await this.#parts.instances.terminate(id, isNew || launchedAtMs === Infinity);
  }

  #isImpaired(providerId = ""): boolean {
    return this.impairedZones().has(providerId.split("/").at(-2) ?? "");
  }

  #claimOf(instanceId: string): NodeClaim | undefined {
    return this.#ports.claims
      .all()
      .find(({ status }) => status?.providerID?.endsWith(`/${instanceId}`));
  }

  async discoverCommitments(providerIds: readonly string[], signal: AbortSignal) {
    // Discounts are worked out from list prices, and the built-in ones are of another day or region.
    await Promise.all([this.#loadTypes(), this.#pricing?.catch(() => undefined)]);
    return this.#discovery.read(providerIds, signal);
  }

  async prepare(): Promise<void> {
    const { settings, clock } = this.#ports;
    this.#fleets.takeOver();
    if (!settings.enableZonalShift) return;
    // The first of `run`'s reads logs the failure.
    const reading = this.#shifts.read().catch(() => undefined);
    await Promise.race([reading, clock.sleep(PREPARING_MS, NEVER)]);
  }

  async run(signal: AbortSignal, onInterruption: cloud.OnInterruption): Promise<void> {
    const ports = this.#ports;
    const { settings, aws, clock } = ports;
    const { typeProvider, templates, profiles, room } = this.#parts;
    const handle = async ({ instanceId, ...notice }: Notice) => {
      const claim = this.#claimOf(instanceId);
      const reservation = claim?.metadata.labels?.[names.RESERVATION_ID];
      // In an impaired zone every check may fail, and the instances may well come back.
      if (notice.kind.endsWith("_status") && this.#isImpaired(claim?.status?.providerID)) return;
      // EC2 goes on counting the places that it is taking back.
      if (notice.kind === "capacity_reservation_interrupted" && reservation)
        room.isFull(reservation);
      await onInterruption({ ...notice, claim });
    };
    const hasPricing = !settings.isolatedVpc && !aws.region.startsWith("us-gov");
    const loops: Promise<void>[] = [];
    const repeat = (what: string, everyMs: number, work: () => Promise<unknown>) =>
      loops.push(repeating(ports, { what, everyMs, work }, signal));

    repeat("list instance types", 12 * HOUR_MS + MINUTE_MS, () => this.#loadTypes());
    if (hasPricing)
      repeat(
        "refresh on-demand prices",
        12 * HOUR_MS,
        () => (this.#pricing = typeProvider.refreshOnDemandPrices()),
      );
    repeat("refresh spot prices", HOUR_MS, () => typeProvider.refreshSpotPrices(clock.nowMs()));
    repeat("delete unused launch templates", MINUTE_MS, () => templates.sweep());
    if (!settings.isolatedVpc)
      repeat("delete unused instance profiles", 30 * MINUTE_MS, () => profiles.sweep());
    if (settings.interruptionQueue)
      repeat("read the interruption queue", 0, queueReader(ports, handle, signal));
    repeat("poll instance statuses", MINUTE_MS, () => pollStatuses(ports, handle));
    if (settings.reservedCapacity)
      repeat("check capacity blocks", MINUTE_MS, () => this.#endBlocks(onInterruption));
    if (settings.enableZonalShift)
      repeat("check for zonal shifts", 30_000, () => this.#shifts.read());
    await Promise.all(loops);
  }

  #loadTypes(): Promise<void> {
    return this.#types.get("", 12 * HOUR_MS, () => this.#parts.typeProvider.refreshTypes());
  }

  async #endBlocks(onInterruption: cloud.OnInterruption): Promise<void> {
    const { classes, claims } = this.#ports;
    const ending = classes
      .all()
      .flatMap(({ status }) => status?.capacityReservations ?? [])
      .filter(({ state }) => state === "expiring");
    for (const claim of ending.length > 0 ? claims.all() : []) {
      const block = ending.find(({ id }) => id === claim.metadata.labels?.[names.RESERVATION_ID]);
      const endsAtMs = Date.parse(block?.endTime ?? "") - 30 * MINUTE_MS;
      if (block !== undefined)
        await onInterruption({ kind: "capacity_reservation_interrupted", claim, endsAtMs });
    }
  }

  /** With the annotation that makes it the claim's. That is written along with its labels. */
  #toClaimed({ described, option }: Launched, claim: NodeClaim): cloud.Instance {
    const instance = this.#toInstance(described, option);
    const tries = recordOf(claim)?.tries ?? 1;
    const own = recordAnnotation({ token: tokenOf(claim), tries, instance: described.InstanceId });
    return { ...instance, annotations: { ...instance.annotations, ...own } };
  }

  #toInstance(found: EC2Instance, option = this.#optionOf(found)): cloud.Instance {
    const { InstanceId, ImageId = "", Placement, PrivateDnsName, LaunchTime } = found;
    const profile = this.#ports.classes.all().find((each) => classId(each) === classIdOn(found))
      ?.status?.instanceProfile;
    return {
      providerId: `aws:///${Placement?.AvailabilityZone}/${InstanceId}`,
      token: tagOf(found, TOKEN_TAG) ?? "",
      nodeName: PrivateDnsName ?? "",
      imageId: ImageId,
      classGeneration: Number(tagOf(found, names.CLASS_GENERATION_ANNOTATION)) || undefined,
      launchedAtMs: LaunchTime?.getTime() ?? this.#ports.clock.nowMs(),
      labels: option
        ? offeringLabels(option.type, option.offering)
        : { [names.ZONE]: Placement?.AvailabilityZone ?? "" },
      annotations: profile ? { [names.PROFILE_ANNOTATION]: profile } : {},
      capacity: option?.type.capacity ?? {},
      allocatable: option?.type.allocatable ?? {},
    };
  }

  /** It does without the instance's class, which may be gone. */
  #priceOf(found: EC2Instance): number | undefined {
    const offerings = this.#parts.typeProvider.offeringsOf(found.InstanceType ?? "");
    return offeringOf(found, offerings)?.price;
  }

  #optionOf(found: EC2Instance): Option | undefined {
    const cached = this.#catalogs.get(classIdOn(found));
    const type = typeNamed(cached?.catalog ?? NONE, found.InstanceType);
    const offering = type && offeringOf(found, type.offerings);
    return offering && { type, offering };
  }
}

function validationKeyOf(nodeClass: EC2NodeClass): string {
  const { metadata, spec, status: { amis, securityGroups, instanceProfile } = {} } = nodeClass;
  const own = ownTemplateOf(nodeClass);
  return JSON.stringify([metadata.uid, spec, own, amis, securityGroups, instanceProfile]);
}

/** The one that the instance was bought as. */
function offeringOf(found: EC2Instance, offerings: readonly Offering[]): Offering | undefined {
  const { Placement, CapacityReservationId: reservation, InstanceLifecycle } = found;
  const sold = InstanceLifecycle === "spot" ? "spot" : "on-demand";
  const inZone = offerings.filter(({ zone }) => zone === Placement?.AvailabilityZone);
  return (
    inZone.find(({ labels }) => reservation && labels?.[names.RESERVATION_ID] === reservation) ??
    inZone.find(({ capacityType }) => capacityType === sold)
  );
}
