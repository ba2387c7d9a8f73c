/** The devices of one node, as its ResourceSlices give them. */
import type { DeviceAttribute, SliceDevice, SliceSpec } from "../../api/kubernetes/devices.ts";
import { parseQuantity } from "../../api/values/quantity.ts";
import { groupBy, onceEach } from "../collections.ts";
import { compareText } from "../labels.ts";

export interface Device extends Omit<SliceDevice, "basic"> {
  /** `driver/pool/name`. */
  readonly id: string;
  readonly driver: string;
  /** What it takes of each counter that it shares with other devices. */
  readonly counters: readonly (readonly [string, number])[];
  /** The same for all partitions of one physical device. */
  readonly parent: string;
}

export interface Layout {
  readonly devices: readonly Device[];
  readonly counters: ReadonlyMap<string, number>;
}

/** In thousandths, since a capacity can be a fraction. */
export const amountIn = (quantity: string | number) => parseQuantity(quantity, 1000) ?? 0;

/** A name with no domain belongs to the driver's. */
export const qualified = (driver: string, name: string) =>
  name.includes("/") ? name : `${driver}/${name}`;

export function attributeOf(
  { driver, attributes = {} }: Device,
  name: string,
): DeviceAttribute | undefined {
  return Object.entries(attributes).find(([own]) => qualified(driver, own) === name)?.[1];
}

/** kube-scheduler goes by the newest generation of each pool, once all of its slices are there. */
export function inForce(slices: readonly SliceSpec[]): SliceSpec[] {
  const pools = groupBy(slices, ({ driver, pool }) => `${driver}/${pool.name}`);
  return [...pools.values()].flatMap((own) => {
    const newest = Math.max(...own.map(({ pool }) => pool.generation));
    const current = own.filter(({ pool }) => pool.generation === newest);
    return current.length >= current[0]!.pool.resourceSliceCount ? current : [];
  });
}

const devicesIn = onceEach((slice: SliceSpec): readonly Device[] => {
  const { driver, pool } = slice;
  const inPool = (name: string) => `${driver}/${pool.name}/${name}`;
  return (slice.devices ?? []).map(({ basic, ...rest }) => {
    const own = { ...rest, ...basic };
    const sets = own.consumesCounters ?? [];
    const counters = sets.flatMap(({ counterSet, counters: taken }) =>
      Object.entries(taken).map(
        ([name, { value }]) => [inPool(`${counterSet}/${name}`), amountIn(value)] as const,
      ),
    );
    const [parent = own.name] = sets.map(({ counterSet }) => counterSet).toSorted(compareText);
    return { ...own, id: inPool(own.name), driver, counters, parent: inPool(parent) };
  });
});

export function layoutOf(
  slices: readonly SliceSpec[],
  isHere: (device: Device) => boolean = () => true,
): Layout {
  const counters = slices.flatMap(({ driver, pool, sharedCounters = [] }) =>
    sharedCounters.flatMap((set) =>
      Object.entries(set.counters).map(
        ([name, { value }]) =>
          [`${driver}/${pool.name}/${set.name}/${name}`, amountIn(value)] as const,
      ),
    ),
  );
  return { devices: slices.flatMap(devicesIn).filter(isHere), counters: new Map(counters) };
}
