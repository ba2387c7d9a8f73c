/** Capacity reservations as the status of a class gives them, which is with no count of their places. */
import { NodeClaims, Nodes } from "../api/kinds.ts";
import { RESERVATION_ID } from "../api/names.ts";
import { classId } from "../api/node-class.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import { reservationsOf, reservedOfferings } from "../cloud/ec2/reservations.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import type { Supply } from "../model/catalog/supply.ts";
import type { Manifests } from "./manifests.ts";

/** A Capacity Block takes no launch this close to its end. */
const CLOSING_MS = 40 * 60_000;

/** Adds their offerings to `byClass`, and returns their places. Both are by `classId`. */
export function addReservations(
  manifests: Manifests,
  byClass: Map<string, Catalog>,
  nowMs: number,
) {
  const members = [...manifests.objects(NodeClaims), ...manifests.objects(Nodes)];
  const used = new Set(members.map(({ metadata }) => metadata.labels?.[RESERVATION_ID]));
  const supplies = new Map<string, Supply[]>();
  for (const nodeClass of EC2_KINDS.flatMap((kind) => manifests.objects(kind))) {
    const [catalog, reservations] = [byClass.get(classId(nodeClass)), reservationsOf(nodeClass)];
    if (catalog === undefined || reservations.length === 0) continue;
    const places = reservations.map(({ id, instanceType, state, endTime = "" }): Supply => {
      const isOver = state === "expiring" || Date.parse(endTime) - CLOSING_MS <= nowMs;
      const [left, what] = isOver
        ? [0, "is at its end, so nothing is planned in it"]
        : used.has(id)
          ? [0, "has a node in the input, and is taken to be full"]
          : [1, `is taken to have room for one ${instanceType}`];
      const why = isOver
        ? ""
        : " A class's status has no count of places. The controller asks EC2 for it.";
      const message = `Its capacity reservation ${id} ${what}.${why}`;
      manifests.notes.push({
        code: "Assumed",
        object: `EC2NodeClass ${nodeClass.metadata.name}`,
        pods: [],
        message,
      });
      return { id, of: "places", key: RESERVATION_ID, value: id, left };
    });
    supplies.set(classId(nodeClass), places);
    const withReserved = catalog.map((type) => {
      const reserved = reservedOfferings(nodeClass, type.name, type.offerings);
      return reserved.length > 0 ? { ...type, offerings: [...type.offerings, ...reserved] } : type;
    });
    byClass.set(classId(nodeClass), withReserved);
  }
  return supplies;
}
