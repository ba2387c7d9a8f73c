/** In a large fleet a search stops before it has tried every node. This tries the one that someone asks about. */
import { getOrCreate } from "../model/collections.ts";
import type { Disruptions } from "../planner/index.ts";
import type { Findings } from "./findings.ts";

const answers = new WeakMap<object, Map<string, Promise<Disruptions>>>();

/** Undefined before the first search. */
export async function searchOf(
  findings: Pick<Findings, "search" | "planner">,
  name: string,
): Promise<Disruptions | undefined> {
  const { search, planner } = findings;
  if (search?.found.blockers.get(name)?.[0]?.code !== "NotSearchedYet") return search?.found;
  const { snapshot, fleet } = search;
  const others = new Set(fleet.nodes.map((node) => node.name).filter((each) => each !== name));
  const known = getOrCreate(answers, search, () => new Map<string, Promise<Disruptions>>());
  return getOrCreate(known, name, () =>
    planner.disrupt(snapshot, { ...fleet, effort: Infinity }, others),
  );
}
