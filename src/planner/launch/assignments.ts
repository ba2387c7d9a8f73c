/** Assigns the places of a solution to pods by name. */
import { countBy, groupBy, increment } from "../../model/collections.ts";
import { isDeviceName } from "../../model/devices/demand.ts";
import type { Labels } from "../../model/labels.ts";
import { isAttachResource } from "../../model/nodes/attach-limits.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Resources } from "../../model/resources.ts";
import type { PodSet } from "../../model/snapshot.ts";
import type { Taint } from "../../model/taints.ts";
import type { Nomination } from "../scheduling/nominator.ts";
import { canClose } from "./closing.ts";
import type { LaunchOptions } from "./launch-options.ts";
import { podsOn, poolOf, type PlannedClaim } from "./planned-claims.ts";

export interface Placed {
  /** As `namespace/name`, daemon pods aside. */
  readonly pods: readonly string[];
  /** The same pods, counted by pod class key. */
  readonly podClasses: ReadonlyMap<string, number>;
}

export interface PlannedNode extends Placed {
  readonly name: string;
  readonly nodePool: string;
  readonly instanceType: string;
  readonly zone: string;
  readonly capacityType: string;
  readonly pricePerHour: number;
  readonly priceIsEstimate: boolean;
  readonly options: LaunchOptions;
  /** The labels that come from the pool, open ones decided. */
  readonly labels: Labels;
  /** Those that the cloud adds to the pool's. */
  readonly taints: readonly Taint[] | undefined;
  /** Of its pods and daemons together. */
  readonly requests: Resources;
  /** The DRA drivers that its pods need. */
  readonly deviceDrivers: readonly string[];
  readonly allocatable: Resources;
  /** Whether to keep the node closed and bind its pods. */
  readonly bind: boolean;
}

export interface ExistingNode extends Placed {
  readonly name: string;
  readonly claim: string | undefined;
}

/** Gives names such as `default-new-1`, counting each pool's nodes on their own. */
export function nodeNamer(infix: string): (claim: PlannedClaim) => string {
  const numbers = new Map<string, number>();
  return (claim) => {
    const pool = poolOf(claim).name;
    increment(numbers, pool);
    return `${pool}-${infix}-${numbers.get(pool)}`;
  };
}

export class Assignments {
  readonly queues: ReadonlyMap<PodClass, { readonly pods: readonly string[]; taken: number }>;
  readonly #binding: boolean;

  constructor(podSets: readonly PodSet[], binding: boolean) {
    this.queues = new Map(podSets.map(({ podClass, pods }) => [podClass, { pods, taken: 0 }]));
    this.#binding = binding;
  }

  nominated(nominations: readonly Nomination[]): ExistingNode[] {
    const byHost = groupBy(nominations, ({ host }) => host);
    return Array.from(byHost, ([{ name, claim }, own]) => {
      return { name, claim, ...this.#place(countBy(own, ({ podClass }) => podClass)) };
    });
  }

  launched(name: string, claim: PlannedClaim, options: LaunchOptions): PlannedNode {
    const counts = countBy(podsOn(claim), (podClass) => podClass);
    return { name, ...describe(this.#binding, claim, counts), options, ...this.#place(counts) };
  }

  #place(counts: ReadonlyMap<PodClass, number>): Placed {
    const podClasses = new Map<string, number>();
    const pods: string[] = [];
    counts.forEach((count, podClass) => {
      const queue = this.queues.get(podClass)!;
      for (let left = count; left > 0; left--) pods.push(queue.pods[queue.taken++]!);
      increment(podClasses, podClass.originalKey ?? podClass.key, count);
    });
    return { pods, podClasses };
  }
}

function describe(
  binding: boolean,
  { machine }: PlannedClaim,
  counts: ReadonlyMap<PodClass, number>,
) {
  const { type, offering, offeringGroup } = machine;
  const { pool, variant, daemons, overhead } = offeringGroup;
  const ofPods: Record<string, number> = {};
  const drivers = new Set<string>();
  counts.forEach((count, { requests, devices }) => {
    for (const { resource } of devices)
      for (const driver of type.deviceDrivers?.[resource] ?? []) drivers.add(driver);
    for (const name in requests) {
      if (!isAttachResource(name)) ofPods[name] = (ofPods[name] ?? 0) + requests[name]! * count;
    }
  });
  const requests = Object.fromEntries(
    Object.entries(ofPods).filter(([name]) => !isDeviceName(name)),
  );
  const hasBindable = [...counts.keys()].some(({ bindable }) => bindable);
  // The claim must name its reservation or pin, which no requirement on types and zones does.
  const pin = type.pin ?? (offering.capacityType === "reserved" && offering.labels);
  for (const [name, amount] of Object.entries(overhead)) {
    if (name in type.allocatable) requests[name] = (requests[name] ?? 0) + amount;
  }
  return {
    nodePool: pool.name,
    instanceType: type.name,
    zone: offering.zone,
    capacityType: offering.capacityType,
    pricePerHour: offering.price,
    priceIsEstimate: offering.estimated ?? false,
    labels: pin ? { ...variant, ...pin } : variant,
    taints: type.taints,
    requests,
    deviceDrivers: [...drivers].toSorted(),
    allocatable: type.allocatable,
    bind: binding && hasBindable && canClose(daemons, pool.startupTaints, ofPods),
  };
}
