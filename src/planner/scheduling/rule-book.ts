/** Turns rules between pods into groups whose members can be counted per topology domain. */
import { getOrCreate, onceEach } from "../../model/collections.ts";
import {
  HOSTNAME,
  labelValue,
  meetsAll,
  meetsSome,
  NODE_NAME,
  type Labels,
} from "../../model/labels.ts";
import type {
  PodClass,
  PodSelector,
  PodTerm,
  Spread,
  Together,
} from "../../model/pods/pod-class.ts";
import type { Host, Resident } from "../../model/snapshot.ts";
import { untolerated, type Taint } from "../../model/taints.ts";
import { anchorsOf, mayHaveSome, pairsOf } from "./label-filter.ts";

export interface Group {
  readonly id: number;
  readonly topologyKey: string;
  readonly perHost: boolean;
  /** For the users of one volume: the resource of which it takes one on each of their hosts. */
  readonly attaches?: string;
  /** Some pod must share a domain, wider than a host, with its members. */
  readonly attracts?: boolean;
  /** Spread groups only: the nodes whose domains and pods count. */
  readonly covers?: (labels: Labels, taints: readonly Taint[]) => boolean;
}

export const EVERY_NODE = () => true;

export type Rule =
  | { readonly kind: "antiAffinity" | "affinity"; readonly group: Group }
  | { readonly kind: "together"; readonly group: Group; readonly together: Together }
  | { readonly kind: "hostPort"; readonly group: Group; readonly port: string }
  | { readonly kind: "spread"; readonly group: Group; readonly spread: Spread };

/** The rule has its pods share a node with others. */
export const gathers = ({ kind, group }: Rule) =>
  group.perHost && (kind === "affinity" || kind === "together");

export interface ClassRules {
  readonly memberOf: readonly Group[];
  readonly rules: readonly Rule[];
}

interface Matcher {
  readonly selectors: readonly PodSelector[];
  readonly group: Group;
  /** Anti-affinity cuts both ways: pods that match must keep away from the pods that have it. */
  readonly repelledBy?: Group;
}

/** With more pending pod classes, finding which rules concern them costs more than it saves. */
const FEW = 50;

export class RuleBook {
  /** Without any, it makes no difference to the pending pods where the others are. */
  readonly hasRules: boolean;
  readonly #namespaces: ReadonlyMap<string, Labels>;
  readonly #groups = new Map<string, Group>();
  /** By a `key=value` that every match must have, or under "" if there is none. */
  readonly #matchers = new Map<string, Matcher[]>();
  readonly #rules = new Map<string, ClassRules>();
  readonly #members = new Map<readonly Resident[], Resident[]>();
  readonly #mayConcern: (residents: readonly Resident[]) => boolean;
  readonly #pending: ReadonlySet<string>;

  /** Of the `others`, which are already placed or are daemons, only anti-affinity still acts. */
  constructor(
    pending: readonly PodClass[],
    others: Iterable<PodClass>,
    namespaces: ReadonlyMap<string, Labels>,
  ) {
    this.#namespaces = namespaces;
    this.#pending = new Set(pending.map(({ key }) => key));
    for (const podClass of pending) this.#declared(podClass);
    const mayRepel = ({ selector }: PodTerm) =>
      pending.length > FEW || pending.some((podClass) => this.#selects(selector, podClass));
    for (const podClass of others)
      for (const term of podClass.antiAffinity) if (mayRepel(term)) this.#antiGroups(term);
    this.hasRules = this.#groups.size > 0;
    const goesByLabels =
      pending.length <= FEW &&
      !this.#matchers.has("") &&
      pending.every(
        ({ hostPorts, sharedVolumes, together }) =>
          hostPorts.length + sharedVolumes.length + together.length === 0,
      );
    this.#mayConcern = goesByLabels ? mayHaveSome([...this.#matchers.keys()]) : () => true;
  }

  /** Group ids are below this, once every pod class has been looked up. */
  get groupCount(): number {
    return this.#groups.size;
  }

  of(podClass: PodClass): ClassRules {
    return (
      this.#rules.get(podClass.key) ??
      getOrCreate(this.#rules, podClass.key, () => {
        const { memberOf, rules } = this.#declared(podClass);
        if (this.#matchers.size === 0) return { memberOf, rules };
        for (const pair of ["", ...pairsOf(podClass)]) {
          for (const { selectors, group, repelledBy } of this.#matchers.get(pair) ?? []) {
            if (!selectors.every((selector) => this.#selects(selector, podClass))) continue;
            memberOf.push(group);
            if (repelledBy !== undefined) rules.push({ kind: "antiAffinity", group: repelledBy });
          }
        }
        return { memberOf: [...new Set(memberOf)], rules };
      })
    );
  }

  /** Those that are in a group that matters to the pending pods, and perhaps some others. */
  membersAmong(residents: readonly Resident[]): readonly Resident[] {
    if (!this.#mayConcern(residents)) return [];
    return (
      this.#members.get(residents) ??
      getOrCreate(this.#members, residents, () =>
        residents.filter(({ podClass }) => this.of(podClass).memberOf.length > 0),
      )
    );
  }

  /** The keys, hostname aside, whose value a new node must have decided before it takes the pod. */
  domainKeys(podClass: PodClass): string[] {
    const { memberOf, rules } = this.of(podClass);
    if (memberOf.length + rules.length === 0) return [];
    const groups = [...memberOf, ...rules.map(({ group }) => group)];
    return [...new Set(groups.filter((each) => !each.perHost).map((each) => each.topologyKey))];
  }

  #declared(podClass: PodClass) {
    const memberOf: Group[] = [];
    const rules: Rule[] = [];
    for (const { id, resource } of podClass.sharedVolumes)
      memberOf.push(this.#group(["attached", id], NODE_NAME, { attaches: resource }));
    for (const together of podClass.together) {
      const group = this.#group([together.cause, together.id], together.topologyKey);
      memberOf.push(group);
      rules.push({ kind: "together", group, together });
    }
    for (const term of podClass.antiAffinity) {
      if (term.soft) {
        const group = this.#selectorGroup("far", term.topologyKey, [term.selector]);
        rules.push({ kind: "antiAffinity", group });
        continue;
      }
      const { matches, owners } = this.#antiGroups(term);
      memberOf.push(owners);
      rules.push({ kind: "antiAffinity", group: matches });
    }
    for (const { port, ip } of podClass.hostPorts) {
      const on = (address: string) => this.#group(["port", port, address], NODE_NAME);
      memberOf.push(on("some"), on(ip ?? "every"));
      const clashes = ip === undefined ? [on("some")] : [on(ip), on("every")];
      rules.push(...clashes.map((group) => ({ kind: "hostPort" as const, group, port })));
    }
    if (!this.#pending.has(podClass.key)) return { memberOf, rules };

    // kube-scheduler counts a pod toward an affinity term only if it matches all of the terms.
    const required = podClass.affinity.filter(({ soft }) => !soft).map(({ selector }) => selector);
    for (const { topologyKey, selector, soft } of podClass.affinity) {
      const selectors = soft ? [selector] : required;
      const attracts = topologyKey !== HOSTNAME;
      const group = this.#selectorGroup("near", topologyKey, selectors, { attracts });
      rules.push({ kind: "affinity", group });
    }
    for (const spread of podClass.spreads) {
      rules.push({ kind: "spread", group: this.#spreadGroup(podClass, spread), spread });
    }
    return { memberOf, rules };
  }

  #antiGroups({ topologyKey, selector }: PodTerm) {
    const repelledBy = this.#group(["repels", selector], topologyKey);
    const matches = this.#selectorGroup("repelled", topologyKey, [selector], { repelledBy });
    return { matches, owners: repelledBy };
  }

  #spreadGroup({ spreads, ownTerms, tolerations }: PodClass, spread: Spread): Group {
    const keys = spreads
      .filter(({ soft }) => soft === spread.soft)
      .map(({ topologyKey }) => topologyKey);
    const terms = spread.honorsNodeAffinity ? ownTerms : undefined;
    const tolerated = spread.honorsTaints ? tolerations : undefined;
    const isOpenToAll =
      keys.length === 1 &&
      tolerated === undefined &&
      (terms?.[0]?.length ?? 0) === 0 &&
      terms?.length !== 0;
    const covers = isOpenToAll
      ? EVERY_NODE
      : (labels: Labels, taints: readonly Taint[]) =>
          keys.every((key) => labelValue(labels, key) !== undefined) &&
          (terms === undefined || meetsSome(labels, terms)) &&
          (tolerated === undefined || !untolerated(tolerated, taints));
    // Unlike in affinity, an empty selector counts no pods here.
    const { selector } = spread;
    const counted = selector.labels?.length ? selector : { ...selector, labels: undefined };
    const identity = ["spread", keys, terms, tolerated];
    return this.#selectorGroup(identity, spread.topologyKey, [counted], { covers });
  }

  #selectorGroup(
    identity: unknown,
    topologyKey: string,
    selectors: readonly PodSelector[],
    { repelledBy, ...more }: Pick<Group, "covers" | "attracts"> & Pick<Matcher, "repelledBy"> = {},
  ): Group {
    const known = this.#groups.size;
    const group = this.#group([identity, selectors], topologyKey, more);
    if (group.id < known) return group;

    for (const pair of anchorsOf(selectors[0])) {
      getOrCreate(this.#matchers, pair, (): Matcher[] => []).push({ selectors, group, repelledBy });
    }
    return group;
  }

  #group(
    identity: unknown,
    topologyKey: string,
    more: Pick<Group, "covers" | "attaches" | "attracts"> = {},
  ): Group {
    return getOrCreate(this.#groups, JSON.stringify([identity, topologyKey]), () => ({
      id: this.#groups.size,
      topologyKey,
      perHost: topologyKey === HOSTNAME || topologyKey === NODE_NAME,
      covers: more.covers,
      attaches: more.attaches,
      attracts: more.attracts,
    }));
  }

  #selects({ labels, namespaces, namespaceLabels }: PodSelector, podClass: PodClass): boolean {
    if (labels === undefined || !meetsAll(podClass.labels, labels)) return false;
    if (namespaces.includes(podClass.namespace)) return true;
    const own = { "kubernetes.io/metadata.name": podClass.namespace };
    const ofNamespace = { ...this.#namespaces.get(podClass.namespace), ...own };
    return namespaceLabels !== undefined && meetsAll(ofNamespace, namespaceLabels);
  }
}

const repellersAmong = onceEach((residents: readonly Resident[]) =>
  residents.map(({ podClass }) => podClass).filter(({ antiAffinity }) => antiAffinity.length > 0),
);

/** The pod classes on these hosts that have anti-affinity. */
export function repellersOn(hosts: readonly Host[]): Set<PodClass> {
  const found = new Set<PodClass>();
  for (const { residents } of hosts)
    for (const podClass of repellersAmong(residents)) found.add(podClass);
  return found;
}
