import { getOrCreate } from "../../model/collections.ts";
import { labelValue, type Labels } from "../../model/labels.ts";
import type { PodClass } from "../../model/pods/pod-class.ts";
import type { Host } from "../../model/snapshot.ts";
import type { Taint } from "../../model/taints.ts";
import { EVERY_NODE, type Group, type Rule, type RuleBook } from "./rule-book.ts";

/** The hostname of a node that is only a possibility. It is not a legal label value. */
export const UNNAMED = "(new node)";

export interface Place {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
}

/** Members, per group, that would share an unnamed node with the pod. */
export type Company = ReadonlyMap<Group, number>;

const ALONE: Company = new Map();

interface Tally {
  total: number;
  /** Each domain's position in `counts`. */
  readonly domains: Map<string, number>;
  readonly counts: number[];
  /** Whether the domains without members have been entered yet. */
  complete: boolean;
}

interface Change {
  readonly group: Group;
  readonly place: Place;
  readonly count: number;
}

/** Where the members of each group are, and kube-scheduler's verdict on one more pod. */
export class Topology {
  /** While planning, an empty host can always appear, so a spread over hosts counts from zero. */
  expectsNewHosts = true;
  readonly #book: RuleBook;
  readonly #hosts: readonly Host[];
  /** By group id. */
  readonly #tallies: (Tally | undefined)[] = [];
  readonly #samples = new Map<string, Map<string | undefined, Host>>();
  #journal: Change[] | undefined;

  constructor(book: RuleBook, hosts: readonly Host[]) {
    this.#book = book;
    this.#hosts = hosts;
    if (book.hasRules) for (const host of hosts) this.#countResidents(host, 1, true);
  }

  /** Stops counting the host's pods, but for the pull that they have until they are gone. */
  vacate(host: Host): void {
    this.#countResidents(host, -1, false);
  }

  /** Returns a function that undoes every change from now until it is called. */
  checkpoint(): () => void {
    const journal: Change[] = (this.#journal = []);
    return () => {
      this.#journal = undefined;
      for (const { group, place, count } of journal) this.#count(group, place, -count);
    };
  }

  add(podClass: PodClass, place: Place): void {
    const { memberOf } = this.#book.of(podClass);
    for (let index = 0; index < memberOf.length; index++) this.#count(memberOf[index]!, place, 1);
  }

  /** Has the pod's spreads count a domain that has no node yet. */
  expectDomain(podClass: PodClass, place: Place): void {
    for (const { kind, group } of this.#book.of(podClass).rules) {
      if (kind === "spread" && !group.perHost) this.#count(group, place, 0);
    }
  }

  /** How many pods that the pod class spreads from are in this place's domains. */
  crowding(podClass: PodClass, place: Place): number {
    let crowding = 0;
    for (const { kind, group } of this.#book.of(podClass).rules) {
      if (kind === "spread") crowding += this.membersIn(group, place) ?? 0;
    }
    return crowding;
  }

  hasMembers(group: Group, place: Place): boolean {
    return Boolean(this.membersIn(group, place));
  }

  /** The first rule that keeps the pod from the place. */
  blocker(podClass: PodClass, place: Place, company = ALONE): Rule | undefined {
    const { rules, memberOf } = this.#book.of(podClass);
    for (let index = 0; index < rules.length; index++) {
      const rule = rules[index]!;
      const { group } = rule;
      const counted = this.membersIn(group, place);
      const alongside = company.size === 0 ? 0 : (company.get(group) ?? 0);
      if (rule.kind === "together") {
        if ((counted ?? 0) + alongside === 0 && this.#tally(group).total > 0) return rule;
      } else if (counted === undefined) {
        if (rule.kind === "affinity" || rule.kind === "spread") return rule;
      } else if (rule.kind === "affinity") {
        if (counted + alongside === 0 && !this.#mayGoFirst(podClass)) return rule;
      } else if (rule.kind === "spread") {
        const members =
          counted + (group.perHost ? alongside : 0) + Number(memberOf.includes(group));
        const fewest =
          group.perHost && this.expectsNewHosts ? 0 : this.fewest(group, rule.spread.minDomains);
        if (members - fewest > rule.spread.maxSkew) return rule;
      } else if (counted + alongside > 0) {
        return rule;
      }
    }
    return undefined;
  }

  /** The first of a set of pods that attract each other can go anywhere. */
  #mayGoFirst(podClass: PodClass): boolean {
    const { rules, memberOf } = this.#book.of(podClass);
    return rules.every(
      ({ kind, group }) =>
        kind !== "affinity" || (memberOf.includes(group) && this.#tally(group).total === 0),
    );
  }

  total(group: Group): number {
    return this.#tally(group).total;
  }

  /** The members in the emptiest domain. */
  fewest(group: Group, minDomains: number): number {
    const tally = this.#tally(group);
    if (!tally.complete) for (const host of this.#samplesFor(group)) this.#count(group, host, 0);
    tally.complete = true;
    const { counts } = tally;
    let fewest = counts.length < minDomains ? 0 : counts[0]!;
    for (let index = 1; index < counts.length && fewest > 0; index++)
      fewest = Math.min(fewest, counts[index]!);
    return fewest;
  }

  /** Enough hosts to show each of the group's domains. */
  #samplesFor({ covers, topologyKey }: Group): Iterable<Host> {
    if (covers !== EVERY_NODE) return this.#hosts;
    return getOrCreate(this.#samples, topologyKey, () => {
      const byDomain = new Map<string | undefined, Host>();
      for (const host of this.#hosts) byDomain.set(labelValue(host.labels, topologyKey), host);
      return byDomain;
    }).values();
  }

  membersIn(group: Group, { labels }: Place): number | undefined {
    const domain = labelValue(labels, group.topologyKey);
    if (domain === undefined) return undefined;
    const { domains, counts } = this.#tally(group);
    const position = domains.get(domain);
    return position === undefined ? 0 : counts[position]!;
  }

  #countResidents(host: Host, times: number, withPull: boolean): void {
    const members = this.#book.membersAmong(host.residents);
    for (const { podClass, count, terminating, departing } of members) {
      for (const group of this.#book.of(podClass).memberOf) {
        const counts = group.attracts
          ? withPull
          : !departing && (!terminating || group.covers === undefined);
        if (counts) this.#count(group, host, count * times);
      }
    }
  }

  #count(group: Group, place: Place, count: number): void {
    const { labels, taints } = place;
    const domain = labelValue(labels, group.topologyKey);
    if (domain === undefined || group.covers?.(labels, taints) === false) return;
    if (count !== 0) this.#journal?.push({ group, place, count });
    const tally = this.#tally(group);
    tally.total += count;
    if (domain === UNNAMED) return;
    const position = tally.domains.get(domain);
    if (position === undefined) tally.domains.set(domain, tally.counts.push(count) - 1);
    else tally.counts[position]! += count;
  }

  #tally(group: Group): Tally {
    return (this.#tallies[group.id] ??= {
      total: 0,
      domains: new Map(),
      counts: [],
      complete: false,
    });
  }
}
