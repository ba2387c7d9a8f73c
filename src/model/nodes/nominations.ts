/** Where the pods of nodes that are being removed are meant to go. */
import type { OfferingRef } from "../catalog/catalog.ts";
import { groupBy, increment, memo, onceEach } from "../collections.ts";
import type { PodClass } from "../pods/pod-class.ts";
import { plus } from "../resources.ts";
import type { Host } from "../snapshot.ts";

export interface HostNominations {
  /** As `hostId` gives it. */
  readonly host: string;
  readonly podClass: PodClass;
  count: number;
}

/** A host's name changes when its node registers, and this does not. */
export function hostId({ claim, name }: Pick<Host, "claim" | "name">): string {
  return claim ?? name;
}

export interface Arrangements {
  /** Ids of the hosts that are to be emptied. Their pods count as gone. */
  readonly leaving?: ReadonlySet<string>;
  /** Nominations that count as taken already, so that nothing else is planned into them. */
  readonly taken?: readonly HostNominations[];
  /** Nominations for pods that are on their way. */
  readonly reserved?: readonly HostNominations[];
  /** Nominations whose pods still count where they are. They only take up room. */
  readonly setAside?: readonly HostNominations[];
  /** Replacements that no other claim stands for. They count on their part of the commitments. */
  readonly launches?: readonly (OfferingRef & { readonly nodePool: string })[];
}

const NONE: readonly HostNominations[] = [];
/** One each for pending pods, the search and a move's check, so threads get a host only once. */
const nominated = memo<Host, Host>(3);

/** The hosts as the moves under way will leave them. */
export function arranged(
  hosts: readonly Host[],
  { leaving, ...nominations }: Arrangements,
): Host[] {
  const groups = [nominations.taken, nominations.reserved, nominations.setAside].map(
    (list = NONE) =>
      groupBy(
        list.filter(({ count }) => count > 0),
        ({ host }) => host,
      ),
  );
  const withSome = new Set(groups.flatMap((group) => [...group.keys()]));
  return hosts.map((host): Host => {
    const id = hostId(host);
    if (leaving?.has(id)) return asLeaving(host);
    if (!withSome.has(id)) return host;
    const lists = groups.map((group) => group.get(id) ?? NONE);
    const inputs: unknown[] = lists.map(({ length }) => length);
    for (const list of lists) for (const { podClass, count } of list) inputs.push(podClass, count);
    return nominated(host, inputs, () => withNominations(host, lists));
  });
}

const asLeaving = onceEach((host: Host): Host => {
  const residents = host.residents.map((each) => ({ ...each, departing: true }));
  return { ...host, residents, reserved: new Map(), state: "leaving" };
});

function withNominations(
  host: Host,
  [taken = NONE, awaited = NONE, setAside = NONE]: readonly (readonly HostNominations[])[],
): Host {
  const reserved = new Map(host.reserved);
  for (const { podClass, count } of awaited) increment(reserved, podClass.key, count);
  const arriving = taken.map(({ podClass, count }) => ({ podClass, count }));
  let { allocatable } = host;
  for (const { podClass, count } of setAside)
    allocatable = plus(allocatable, podClass.requests, -count);
  const residents = arriving.length > 0 ? [...host.residents, ...arriving] : host.residents;
  return { ...host, allocatable, reserved, residents };
}
