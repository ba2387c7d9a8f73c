/** Makes a workload's pods from its templates, as its controller would. */
import { isDeleting, keyOf } from "../../api/kinds.ts";
import type { Pod, PodSpec } from "../../api/kubernetes/pod.ts";
import type { VolumeClaim } from "../../api/kubernetes/storage.ts";
import { selectorRequirements } from "../../model/labels.ts";
import { hasClaims } from "../../model/pods/pod-claims.ts";
import { toPodClass } from "../../model/pods/pod-class.ts";
import { isTerminal } from "../../model/pods/pods.ts";
import type { PodSet } from "../../model/snapshot.ts";
import type { Addition } from "./changes.ts";
import type { Role } from "./workload.ts";

export type Admission = (namespace: string, spec: PodSpec) => PodSpec;

interface Replica {
  readonly key: string;
  readonly name: string;
  readonly index: number;
}

export class Replicas {
  /** Pods that are all alike. */
  readonly podSets: PodSet[] = [];
  /** Pods with claims or labels of their own. */
  readonly pods: Pod[] = [];
  readonly claims: VolumeClaim[] = [];
  readonly #replicas: Map<Role, Replica[]>;
  readonly #selected: Set<string>;
  readonly #asAdmitted: Admission;

  constructor(additions: readonly Addition[], given: readonly Pod[], asAdmitted: Admission) {
    const templates = additions.flatMap(({ roles }) => roles.map(({ template }) => template));
    this.#replicas = nameReplicas(additions, given);
    this.#selected = new Set(
      templates.length > 0
        ? [...given, ...templates].flatMap(({ spec }) => labelsNamedIn(spec))
        : [],
    );
    this.#asAdmitted = asAdmitted;
  }

  /** Returns the keys of the new pods. */
  add(addition: Addition): string[] {
    return addition.roles.reduce(
      (keys: string[], role) => keys.concat(this.#addRole(addition, role)),
      [],
    );
  }

  #addRole({ kind, entry, kept, isService }: Addition, role: Role): string[] {
    const { infix, template, claimTemplates = [], revisionLabels = [] } = role;
    const { name: owner, namespace = "default" } = entry.object.metadata;
    const replicas = this.#replicas.get(role) ?? [];
    if (replicas.length === 0) return [];
    const keys = replicas.map(({ key }) => key);

    const labels = { ...template.metadata?.labels };
    // More replicas of a running revision must count with the ones that it has.
    for (const key of revisionLabels) {
      const value = kept[0] ? kept[0].metadata.labels?.[key] : [owner, infix].join("");
      if (value !== undefined) labels[key] = value;
    }
    const ownerReferences = [
      { apiVersion: "", kind: isService ? kind : "Job", name: owner, uid: "" },
    ];
    const metadata = { annotations: template.metadata?.annotations, labels, ownerReferences };
    const spec = this.#asAdmitted(namespace, template.spec);
    // Pods that differ are planned one by one, which is slow, so they differ only where a rule could tell.
    const ownLabelsOf = ({ name, index }: Replica) =>
      Object.entries(role.labelsOf?.(name, index) ?? {}).filter(([key]) => this.#selected.has(key));
    if (claimTemplates.length + ownLabelsOf(replicas[0]!).length === 0 && !hasClaims({ spec })) {
      const workload = isService ? `${namespace}/${kind}/${owner}` : undefined;
      this.podSets.push({
        podClass: toPodClass(namespace, { metadata, spec }, workload),
        pods: keys,
      });
      return keys;
    }

    // A claim template takes the place of a volume with its name.
    const common = (spec.volumes ?? []).filter(({ name }) =>
      claimTemplates.every((claim) => claim.metadata.name !== name),
    );
    for (const replica of replicas) {
      const { name } = replica;
      const volumes = [...common];
      for (const claim of claimTemplates) {
        const claimName = `${claim.metadata.name}-${name}`;
        volumes.push({ persistentVolumeClaim: { claimName } });
        this.claims.push({ metadata: { name: claimName, namespace, uid: "" }, spec: claim.spec });
      }
      const own = { ...labels, ...Object.fromEntries(ownLabelsOf(replica)) };
      this.pods.push({
        metadata: { ...metadata, labels: own, name, namespace, uid: "" },
        spec: { ...spec, volumes },
      });
    }
    return keys;
  }
}

/** No two pods get one name, even where workloads of different kinds share theirs. */
function nameReplicas(additions: readonly Addition[], given: readonly Pod[]): Map<Role, Replica[]> {
  const named = new Map<Role, Replica[]>();
  const roles = additions.flatMap((addition) => addition.roles.map((role) => ({ addition, role })));
  if (roles.length === 0) return named;
  const taken = new Set(given.filter((pod) => !isTerminal(pod) && !isDeleting(pod)).map(keyOf));
  // A StatefulSet's pods choose first, since their claims are found by their names.
  const rankOf = ({ firstOrdinal }: Role) => Number(firstOrdinal === undefined);
  for (const { addition, role } of roles.toSorted((a, b) => rankOf(a.role) - rankOf(b.role))) {
    const { kind, entry, kept } = addition;
    const { name: owner, namespace = "default" } = entry.object.metadata;
    const first = role.firstOrdinal ?? kept.length;
    let stem = role.infix === undefined ? owner : `${owner}-${role.infix}`;
    if (role.firstOrdinal === undefined && taken.has(`${namespace}/${stem}-${first}`))
      stem += `-${kind.toLowerCase()}`;
    const replicas: Replica[] = [];
    for (let index = first; replicas.length < role.replicas - kept.length; index++) {
      const name = `${stem}-${index}`;
      const key = `${namespace}/${name}`;
      if (taken.has(key)) continue;
      taken.add(key);
      replicas.push({ key, name, index });
    }
    named.set(role, replicas);
  }
  return named;
}

/** The pod labels by which the spec's affinity and spread rules select. */
function labelsNamedIn({ affinity, topologySpreadConstraints = [] }: PodSpec): string[] {
  const terms = [affinity?.podAffinity, affinity?.podAntiAffinity].flatMap((side) => [
    ...(side?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(side?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
      ({ podAffinityTerm }) => podAffinityTerm,
    ),
  ]);
  return [
    ...terms.flatMap(({ mismatchLabelKeys = [] }) => mismatchLabelKeys),
    ...[...terms, ...topologySpreadConstraints].flatMap(
      ({ labelSelector = {}, matchLabelKeys = [] }) => [
        ...matchLabelKeys,
        ...selectorRequirements(labelSelector).map(({ key }) => key),
      ],
    ),
  ];
}
