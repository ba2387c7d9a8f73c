/** Turns a class's selectors into its status. A lookup that fails throws, and so changes nothing. */
import * as ec2 from "@aws-sdk/client-ec2";
import type { Verdict } from "../../../api/conditions.ts";
import { classId } from "../../../api/node-class.ts";
import { formatTimestamp } from "../../../api/values/duration.ts";
import { messageOf } from "../../../runtime/errors.ts";
import type { EC2NodeClass } from "../../ec2/node-class.ts";
import type { ClassResolution } from "../../provider.ts";
import type { ClusterFacts } from "../cluster-facts.ts";
import { ownTemplateOf } from "../launch/own-template.ts";
import type { Room } from "../launch/room.ts";
import { Memo } from "../memo.ts";
import type { AwsPorts } from "../settings.ts";
import { aliasParameters, Images, type Image } from "./images.ts";
import type { Profiles } from "./profiles.ts";
import * as selectors from "./selectors.ts";

/** EC2 starts to take a capacity block's instances back 30 minutes before its end. */
const BLOCK_ENDS_EARLY_MS = 40 * 60_000;
/** The VPC CNI also gives pods addresses from the zone's subnets that have this tag. */
const POD_SUBNET_TAG = "kubernetes.io/role/cni";
/** A little less than the time between two looks, so that each look is a fresh one. */
const SLACK_MS = 5000;

export const failed = (reason: string, message: string): Verdict => ({
  status: "False",
  reason,
  message,
});

interface ResolverPorts extends AwsPorts {
  readonly profiles: Profiles;
  readonly room: Room;
  readonly facts: () => Promise<ClusterFacts>;
}

export class ClassResolver {
  /** By class name. The status has no field for it. */
  readonly placementGroups = new Map<string, ec2.PlacementGroup | undefined>();
  readonly #ports: ResolverPorts;
  readonly #images: Images;
  readonly #knownImages: Memo<Image[]>;
  readonly #knownSubnets: Memo<ec2.Subnet[]>;

  constructor(ports: ResolverPorts) {
    this.#ports = ports;
    this.#images = new Images(ports);
    this.#knownImages = new Memo(ports.clock);
    this.#knownSubnets = new Memo(ports.clock);
  }

  async resolve(nodeClass: EC2NodeClass): Promise<ClassResolution<EC2NodeClass>> {
    const { aws, settings, clock, profiles, room, facts } = this.#ports;
    const { spec } = nodeClass;
    const [{ version }, own] = [await facts(), ownTemplateOf(nodeClass)];
    const [subnets, groups, amis, reservations, placementGroup, profile] = await Promise.all([
      this.#knownSubnets.get(
        JSON.stringify(spec.subnetSelectorTerms),
        settings.subnetRefreshMs - SLACK_MS,
        async () => {
          const [found, forPods] = await Promise.all([
            selectors.findSubnets(aws, spec.subnetSelectorTerms),
            selectors.findSubnets(aws, [{ tags: { [POD_SUBNET_TAG]: "*" } }]),
          ]);
          room.seeSubnets(found, forPods);
          return found.toSorted(
            (a, b) => (b.AvailableIpAddressCount ?? 0) - (a.AvailableIpAddressCount ?? 0),
          );
        },
      ),
      selectors.findSecurityGroups(aws, spec.securityGroupSelectorTerms),
      this.#knownImages.get(
        JSON.stringify([spec.amiSelectorTerms, own, version]),
        settings.amiRefreshMs - SLACK_MS,
        () => this.#images.of(nodeClass, version),
      ),
      settings.reservedCapacity
        ? selectors.findReservations(aws, spec.capacityReservationSelectorTerms)
        : [],
      spec.placementGroupSelector && selectors.findPlacementGroup(aws, spec.placementGroupSelector),
      own ? undefined : profiles.ensure(nodeClass).catch((error: unknown) => ({ error })),
    ]);
    room.seeReservations(reservations);
    this.placementGroups.set(classId(nodeClass), placementGroup);
    // An outage of IAM is no reason to stop launching with a profile that is known to work.
    if (typeof profile === "object" && !isRefusal(profile.error)) throw profile.error;

    const [{ alias } = {}] = spec.amiSelectorTerms;
    const noImage = own
      ? failed(
          "AMINotFound",
          `The launch template ${own.LaunchTemplateName} does not exist, or names no image that does`,
        )
      : alias && aliasParameters(alias, version).length === 0
        ? failed(
            "UnsupportedAlias",
            `${alias} has no images for Kubernetes ${version}. Use another family`,
          )
        : failed("AMINotFound", "amiSelectorTerms match no available image");
    return {
      status: {
        subnets: subnets.map((subnet) => ({
          id: subnet.SubnetId ?? "",
          zone: subnet.AvailabilityZone ?? "",
          zoneID: subnet.AvailabilityZoneId,
        })),
        securityGroups: groups.map(({ GroupId: id = "", GroupName: name }) => ({ id, name })),
        amis,
        capacityReservations: reservations.flatMap((each) => statusOf(each, clock.nowMs()) ?? []),
        instanceProfile: typeof profile === "string" ? profile : undefined,
      },
      verdicts: {
        SubnetsReady:
          subnets.length > 0 || failed("SubnetsNotFound", "subnetSelectorTerms match no subnet"),
        SecurityGroupsReady:
          own !== undefined ||
          groups.length > 0 ||
          failed("SecurityGroupsNotFound", "securityGroupSelectorTerms match no security group"),
        AMIsReady: amis.length > 0 || noImage,
        InstanceProfileReady:
          typeof profile !== "object" ||
          failed("InstanceProfileCreationFailed", messageOf(profile.error)),
        PlacementGroupReady:
          !spec.placementGroupSelector ||
          placementGroup !== undefined ||
          failed("PlacementGroupNotFound", "placementGroupSelector matches no available group"),
        CapacityReservationsReady: true,
      },
    };
  }
}

/** Undefined for one that has ended. */
function statusOf(reservation: ec2.CapacityReservation, nowMs: number) {
  const { EndDate } = reservation;
  const leftMs = (EndDate?.getTime() ?? Infinity) - nowMs;
  if (leftMs <= 0) return undefined;
  const isBlock = reservation.ReservationType === "capacity-block";
  return {
    id: reservation.CapacityReservationId ?? "",
    availabilityZone: reservation.AvailabilityZone ?? "",
    instanceType: reservation.InstanceType ?? "",
    instanceMatchCriteria: reservation.InstanceMatchCriteria ?? "targeted",
    ownerID: reservation.OwnerId ?? "",
    endTime: EndDate && formatTimestamp(EndDate.getTime()),
    interruptible: reservation.Interruptible ?? false,
    reservationType: isBlock ? "capacity-block" : "default",
    state: isBlock && leftMs < BLOCK_ENDS_EARLY_MS ? "expiring" : "active",
  } as const;
}

function isRefusal(error: unknown): boolean {
  return (
    error instanceof Error &&
    /^(AccessDenied|NoSuchEntity|InvalidInput|ValidationError|LimitExceeded)/.test(error.name)
  );
}
