import {
  typeNamed,
  type Catalog,
  type InstanceType,
  type Offering,
} from "../model/catalog/catalog.ts";
import { memo } from "../model/collections.ts";
import type { PastNode } from "../simulation/replay/history.ts";

/** Undefined for a node that the catalog does not have. */
export type Prices = (node: PastNode) => { type: InstanceType; offering: Offering } | undefined;

/** `catalogs` is by pool name, and `listed` is for the nodes that their pool's catalog lacks. */
export function pricesOf(listed: Catalog, catalogs: ReadonlyMap<string, Catalog>): Prices {
  const known = memo<PastNode, ReturnType<Prices>>();
  function priceIn(catalog: Catalog, node: PastNode): ReturnType<Prices> {
    const type = typeNamed(catalog, node.instanceType);
    const sold = type?.offerings.filter((each) => each.capacityType === billedAs(node)) ?? [];
    const offering = sold.find(({ zone }) => zone === node.zone) ?? sold[0];
    return offering && { type: type!, offering };
  }
  return (node) =>
    known(
      node,
      [],
      () => priceIn(catalogs.get(node.nodePool ?? "") ?? [], node) ?? priceIn(listed, node),
    );
}

/** A capacity reservation costs the on-demand price. Nodes outside the pools often have no capacity type. */
function billedAs({ capacityType, nodePool }: PastNode): string | undefined {
  const isOnDemand = capacityType === "reserved" || (capacityType === undefined && !nodePool);
  return isOnDemand ? "on-demand" : capacityType;
}
