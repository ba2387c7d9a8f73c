/** The devices that nodes have, which of them are taken, and what a new node will have. */
import { createdAtMs } from "../../api/kinds.ts";
import type { DaemonSet, Node } from "../../api/kubernetes/core.ts";
import type {
  AllocatedDevice,
  ResourceClaim,
  ResourceSlice,
  SliceDevice,
  SliceSpec,
} from "../../api/kubernetes/devices.ts";
import { GPU, GPU_DRIVER, INSTANCE_TYPE, MIG_CONFIG, NODE_POOL } from "../../api/names.ts";
import { offeringLabels, type InstanceType } from "../catalog/catalog.ts";
import { distinctBy, getOrCreate, groupBy, memo, onceEach, textMemo } from "../collections.ts";
import type { Card } from "../gpu/mig.ts";
import { compareText, meetsSome, NODE_NAME, selectorTerms, type Labels } from "../labels.ts";
import { inForce, layoutOf, type Layout } from "./layout.ts";
import {
  driverSettings,
  nvidiaSlices,
  VERSION_ATTRIBUTES,
  type DriverSettings,
} from "./nvidia-driver.ts";

/** What one driver published on a node. */
export interface Sighting {
  readonly instanceType: string;
  readonly pool: string | undefined;
  readonly migConfig: string | undefined;
  readonly driver: string;
  readonly slices: readonly SliceSpec[];
}

interface Sources {
  readonly slices: readonly ResourceSlice[];
  readonly claims: readonly ResourceClaim[];
  readonly nodes: readonly Node[];
  readonly daemonSets: readonly DaemonSet[];
  readonly earlier?: readonly Sighting[];
}

export interface NewNode {
  readonly type: InstanceType;
  /** Those of its pool. */
  readonly labels: Labels;
  readonly card: Card | undefined;
  readonly migLayouts: string | undefined;
}

const forecasts = textMemo<SliceSpec[]>(500);

export class Inventory {
  /** The newest for each pool, type and driver. */
  readonly sightings: readonly Sighting[];
  /** By device id. */
  readonly allocated = new Map<string, AllocatedDevice[]>();
  readonly #byNode: ReadonlyMap<string | undefined, SliceSpec[]>;
  readonly #byType: ReadonlyMap<string, Sighting[]>;
  readonly #settings: DriverSettings;
  readonly #versions: SliceDevice["attributes"];

  constructor({ slices, claims, nodes, daemonSets, earlier = [] }: Sources) {
    const ordered = slices.toSorted((a, b) => compareText(a.metadata.name, b.metadata.name));
    this.#byNode = groupBy(
      inForce(ordered.map(({ spec }) => spec)),
      ({ nodeName }) => nodeName || undefined,
    );
    this.#settings = driverSettings(daemonSets);
    for (const { status } of claims) {
      for (const each of status?.allocation?.devices?.results ?? []) {
        const id = `${each.driver}/${each.pool}/${each.device}`;
        if (!each.adminAccess)
          getOrCreate(this.allocated, id, (): AllocatedDevice[] => []).push(each);
      }
    }
    const seen = nodes
      .filter(({ metadata }) => this.#byNode.has(metadata.name))
      .toSorted((a, b) => createdAtMs(a) - createdAtMs(b))
      .flatMap((node) => sightingsOn(node, this.#byNode.get(node.metadata.name)!));
    this.sightings = distinctBy(
      [...earlier, ...seen],
      ({ instanceType, pool, migConfig, driver }) => [instanceType, pool, migConfig, driver].join(),
    );
    this.#byType = groupBy(this.sightings, ({ instanceType }) => instanceType);
    const { basic, attributes = basic?.attributes } =
      this.sightings
        .findLast(({ driver }) => driver === GPU_DRIVER)
        ?.slices.flatMap(({ devices }) => devices ?? [])[0] ?? {};
    this.#versions = Object.fromEntries(
      Object.entries(attributes ?? {}).filter(([name]) => VERSION_ATTRIBUTES.includes(name)),
    );
  }

  /** `expected` is for a node that is starting, and stands in for the drivers that have yet to publish. */
  onNode(name: string, labels: Labels, expected?: NewNode): Layout {
    const own = this.#byNode.get(name) ?? [];
    const awaited = (expected ? this.#forecast(expected) : []).filter(
      ({ driver }) => !own.some((each) => each.driver === driver),
    );
    return this.#layout([...own, ...awaited], [{ ...labels, [NODE_NAME]: name }]);
  }

  onNewNode(node: NewNode): Layout {
    const { type, labels } = node;
    const places = this.#byNode.has(undefined) ? type.offerings : [];
    return this.#layout(
      this.#forecast(node),
      places.map((each) => ({ ...offeringLabels(type, each), ...labels })),
    );
  }

  /** The drivers that will publish slices for the node. */
  driversOf(node: NewNode): string[] {
    return [...new Set(this.#forecast(node).map(({ driver }) => driver))];
  }

  /** With the devices that are attached over the network, and can be reached from all of the `places`. */
  #layout(own: readonly SliceSpec[], places: readonly Labels[]): Layout {
    const reaches = ({ nodeName, nodeSelector }: Pick<SliceSpec, "nodeName" | "nodeSelector">) =>
      places.every(
        (labels) =>
          (!nodeName || nodeName === labels[NODE_NAME]) &&
          (!nodeSelector || meetsSome(labels, selectorTerms(nodeSelector))),
      );
    const remote = (this.#byNode.get(undefined) ?? []).filter(reaches);
    if (remote.length > 0) return layoutOf([...own, ...remote], reaches);
    return own[0] ? layouts(own[0], [own.length, ...own], () => layoutOf(own)) : NO_DEVICES;
  }

  #forecast({ type, labels, card, migLayouts }: NewNode): SliceSpec[] {
    const alike = (this.#byType.get(type.name) ?? []).filter(
      ({ migConfig }) => migConfig === labels[MIG_CONFIG],
    );
    const ofPool = alike.filter(({ pool }) => pool === labels[NODE_POOL]);
    const learned = distinctBy([...alike, ...ofPool], ({ driver }) => driver).flatMap(
      ({ slices }) => slices.map(asNew),
    );
    const cards = type.cards ?? type.capacity[GPU];
    if (!cards || learned.some(({ driver }) => driver === GPU_DRIVER)) return learned;
    const ofMig: Labels =
      labels[MIG_CONFIG] === undefined ? {} : { [MIG_CONFIG]: labels[MIG_CONFIG] };
    const machine = { name: NEW, card, cards, labels: ofMig, migLayouts, versions: this.#versions };
    const known = forecasts(JSON.stringify([machine, this.#settings]), () =>
      nvidiaSlices(machine, this.#settings),
    );
    return [...known, ...learned];
  }
}

const NEW = "(new)";
const NO_DEVICES = layoutOf([]);
const layouts = memo<SliceSpec, Layout>(2);

function sightingsOn(
  { metadata: { labels = {} } }: Node,
  slices: readonly SliceSpec[],
): Sighting[] {
  const { [INSTANCE_TYPE]: instanceType, [NODE_POOL]: pool, [MIG_CONFIG]: migConfig } = labels;
  return [...groupBy(slices, ({ driver }) => driver)].flatMap(([driver, own]) =>
    instanceType && own.some(({ devices }) => devices?.length)
      ? { instanceType, pool, migConfig, driver, slices: own }
      : [],
  );
}

/** Another machine has the same devices, but not their serial numbers, their faults or their users. */
const asNew = onceEach((slice: SliceSpec): SliceSpec => ({
  ...slice,
  pool: { ...slice.pool, name: `${NEW} ${slice.pool.name}` },
  devices: slice.devices?.map(({ basic, ...rest }) => {
    const device = { ...rest, ...basic };
    const attributes = { ...device.attributes };
    for (const [name, value] of Object.entries(attributes))
      if (/uuid|serial/i.test(name)) attributes[name] = { string: `${NEW} ${value.string}` };
    return { ...device, taints: undefined, attributes };
  }),
}));
