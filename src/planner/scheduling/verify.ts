/** The last word on a plan: its pods are placed again, one by one, on the nodes as they will be. */
import { offeringLabels } from "../../model/catalog/catalog.ts";
import { getOrCreate } from "../../model/collections.ts";
import { HOSTNAME, NODE_NAME, asStarted } from "../../model/labels.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Host } from "../../model/snapshot.ts";
import { podsOn, type PlannedClaim } from "../launch/planned-claims.ts";
import type { Booking, Nomination } from "./nominator.ts";
import type { Problem } from "./problem.ts";
import type { Rule } from "./rule-book.ts";

/**
 * Drops what does not hold, such as the rest of a spread after a limit cut one zone short.
 * `dropped` has the pod classes that lost pods, each with the rule between pods that it would have
 * broken, if any.
 */
export function verify(
  problem: Problem,
  nominations: readonly Nomination[],
  claims: readonly PlannedClaim[],
  { expectDomains = false } = {},
) {
  const hostOf = new Map(
    claims.map((claim, index) => [claim, asHost(claim, `(planned ${index})`)]),
  );
  const wanted = new Map(problem.podClasses.map((each) => [each, new Map<Host, Booking>()]));
  const bookingOf = (podClass: PodClass, host: Host) =>
    wanted.get(podClass)!.get(host) ??
    getOrCreate(wanted.get(podClass)!, host, () => ({ podClass, host, count: 0 }));
  for (const { podClass, host } of nominations) bookingOf(podClass, host).count++;
  for (const [claim, host] of hostOf)
    for (const podClass of podsOn(claim)) bookingOf(podClass, host).count++;

  const nominator = problem.newNominator([...problem.snapshot.hosts, ...hostOf.values()]);
  if (expectDomains) problem.expectDomains(nominator.topology);
  const bookings: Booking[] = [];
  for (const byHost of wanted.values()) byHost.forEach((booking) => bookings.push(booking));
  nominator.honor(bookings, problem.allWaiting());

  const dropped = new Map<PodClass, Rule | undefined>();
  for (const { podClass, host, count } of bookings) {
    if (count > 0) dropped.set(podClass, nominator.topology.blocker(podClass, host));
  }
  if (dropped.size === 0) return { nominations, claims, dropped, nominator, hostOf };

  const isKept = (podClass: PodClass, host: Host) => bookingOf(podClass, host).count-- <= 0;
  for (const [claim, host] of hostOf) {
    const podGroups = claim.podGroups.map(({ item, podClasses }) => ({
      item,
      podClasses: podClasses.filter((each) => isKept(each, host)),
    }));
    claim.podGroups = podGroups.filter(({ podClasses }) => podClasses.length > 0);
  }
  const kept = nominations.filter(({ podClass, host }) => isKept(podClass, host));
  return { nominations: kept, claims, dropped, nominator, hostOf };
}

function asHost({ machine: { type, offering, offeringGroup } }: PlannedClaim, name: string): Host {
  const labels = { ...offeringLabels(type, offering), ...offeringGroup.variant };
  return {
    name,
    labels: asStarted({ ...labels, [HOSTNAME]: name, [NODE_NAME]: name }),
    taints: offeringGroup.taints,
    allocatable: type.allocatable,
    residents: offeringGroup.daemons.map(({ podClass }) => ({ podClass, count: 1 })),
    reserved: new Map(),
    state: "starting",
  };
}
