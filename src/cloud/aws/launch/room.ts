/** Free addresses and reserved places: as EC2 last told them, less what claims have taken since. */
import type * as ec2 from "@aws-sdk/client-ec2";
import { trueSinceMs } from "../../../api/conditions.ts";
import { isDeleting } from "../../../api/kinds.ts";
import { INSTANCE_TYPE, RESERVATION_ID, ZONE } from "../../../api/names.ts";
import type { NodeClaim } from "../../../api/node-claim.ts";
import { classId } from "../../../api/node-class.ts";
import { typeNamed, type Catalog } from "../../../model/catalog/catalog.ts";
import { addressesTaken, type Supply } from "../../../model/catalog/supply.ts";
import { groupBy, increment, minBy, sumOf } from "../../../model/collections.ts";
import { planOf } from "../../../model/nodes/claim-plan.ts";
import type { EC2NodeClass } from "../../ec2/node-class.ts";
import type { AwsPorts } from "../settings.ts";

const FULL_FOR_MS = 3 * 60_000;
/** Conditions' times are cut to the second, and EC2's counts lag a little. */
const COUNTED_AFTER_MS = 5000;

type Ports = Pick<AwsPorts, "clock" | "claims" | "classes">;

export class Room {
  readonly #ports: Ports;
  /** By subnet or reservation id. `forPods` are the subnets in which the VPC CNI finds more addresses. */
  readonly #seen = new Map<string, { free: number; atMs: number; forPods?: string[] }>();
  /** By subnet id, a rough count of the addresses that launches have taken since the last look. */
  readonly #used = new Map<string, number>();
  readonly #fullUntilMs = new Map<string, number>();

  constructor(ports: Ports) {
    this.#ports = ports;
  }

  seeSubnets(ofNodes: readonly ec2.Subnet[], ofPods: readonly ec2.Subnet[]): void {
    for (const subnet of [...ofPods, ...ofNodes]) {
      const { SubnetId = "", AvailableIpAddressCount: free = 0, VpcId, AvailabilityZone } = subnet;
      const forPods = ofPods
        .filter((each) => each.VpcId === VpcId && each.AvailabilityZone === AvailabilityZone)
        .map((each) => each.SubnetId ?? "");
      // An IPv6 subnet counts no addresses, and never runs out.
      const atMs = this.#ports.clock.nowMs();
      this.#seen.set(SubnetId, { free: subnet.Ipv6Native ? Infinity : free, atMs, forPods });
      this.#used.delete(SubnetId);
    }
  }

  seeReservations(reservations: readonly ec2.CapacityReservation[]): void {
    for (const { CapacityReservationId = "", AvailableInstanceCount: free = 0 } of reservations)
      this.#seen.set(CapacityReservationId, { free, atMs: this.#ports.clock.nowMs() });
  }

  /** Keeps a subnet or reservation out of use for a while, whatever EC2 counts in it. */
  isFull(id: string): void {
    this.#fullUntilMs.set(id, this.#ports.clock.monotonicMs() + FULL_FOR_MS);
  }

  /** At the last look. */
  in(id: string): number {
    const isFull = this.#ports.clock.monotonicMs() < (this.#fullUntilMs.get(id) ?? -Infinity);
    return isFull ? 0 : (this.#seen.get(id)?.free ?? 0);
  }

  /** So that launches at the same time spread over a zone's subnets. */
  use(subnet: string, addresses: number): void {
    increment(this.#used, subnet, addresses);
  }

  /** By zone, the id of the subnet with the most free addresses. A zone whose subnets are all full is left out. */
  bestSubnets({ status }: EC2NodeClass): Map<string, string> {
    const open = (status?.subnets ?? []).filter(({ id }) => this.in(id) > 0);
    const takenFrom = ({ id }: { id: string }) => (this.#used.get(id) ?? 0) - this.in(id);
    return new Map(
      Array.from(
        groupBy(open, ({ zone }) => zone),
        ([zone, own]) => [zone, minBy(own, takenFrom)!.id],
      ),
    );
  }

  suppliesOf({ status }: EC2NodeClass, catalog: Catalog): Supply[] {
    const { claims, classes } = this.#ports;
    const { subnets = [], capacityReservations = [] } = status ?? {};
    const byZone = groupBy(claims.all(), zoneOf);
    const addresses = Array.from(
      groupBy(subnets, ({ zone }) => zone),
      ([zone, own]): Supply => {
        const ids = own.map(({ id }) => id);
        const sharing = (byZone.get(zone) ?? []).filter(
          (claim) =>
            // The VPC CNI takes its addresses while the node starts.
            this.#isUncounted(claim, "Initialized", ids[0]!) &&
            classes
              .all()
              .find((each) => classId(each) === classId(claim.spec.nodeClassRef))
              ?.status?.subnets?.some(({ id }) => ids.includes(id)),
        );
        const open = ids.filter((id) => this.in(id) > 0);
        const usable = new Set(open.flatMap((id) => [id, ...(this.#seen.get(id)?.forPods ?? [])]));
        const left =
          sumOf(usable, (id) => this.in(id)) - sumOf(sharing, (each) => addressesOf(each, catalog));
        return { id: ids.toSorted().join(), of: "addresses", key: ZONE, value: zone, left };
      },
    );
    const places = capacityReservations.map(({ id, availabilityZone }): Supply => {
      const taking = (byZone.get(availabilityZone) ?? []).filter(
        (claim) =>
          claim.metadata.labels?.[RESERVATION_ID] === id &&
          this.#isUncounted(claim, "Launched", id),
      );
      return {
        id,
        of: "places",
        key: RESERVATION_ID,
        value: id,
        left: this.in(id) - taking.length,
      };
    });
    return [...addresses, ...places];
  }

  /** Whether EC2's last figure is from before the claim reached this step. */
  #isUncounted(claim: NodeClaim, step: string, id: string): boolean {
    const reachedAtMs = trueSinceMs(claim, step);
    if (reachedAtMs === undefined) return !isDeleting(claim);
    return reachedAtMs + COUNTED_AFTER_MS > (this.#seen.get(id)?.atMs ?? 0);
  }
}

function zoneOf(claim: NodeClaim): string | undefined {
  return claim.metadata.labels?.[ZONE] ?? planOf(claim)?.offering.zone;
}

function addressesOf(claim: NodeClaim, catalog: Catalog): number {
  const plan = planOf(claim);
  const type = typeNamed(
    catalog,
    claim.metadata.labels?.[INSTANCE_TYPE] ?? plan?.offering.instanceType,
  );
  return addressesTaken(type?.addressUse, sumOf(Object.values(plan?.pods ?? {}), Number));
}
