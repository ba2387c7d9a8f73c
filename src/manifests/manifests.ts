/** Reads files into validated Kubernetes objects. */
import * as kinds from "../api/kinds.ts";
import { keyOf, type Kind } from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import type { LegacySettings } from "../legacy/classes.ts";
import type { Conversion } from "../legacy/conversion.ts";
import { convertLegacy } from "../legacy/convert.ts";
import {
  BetaClasses,
  BetaPools,
  LEGACY_KINDS,
  NodeTemplates,
  Provisioners,
} from "../legacy/schemas.ts";
import { getOrCreate, increment } from "../model/collections.ts";
import { daemonSetName } from "../model/pods/pods.ts";
import { nearest } from "../model/spelling.ts";
import { isRecord } from "./documents.ts";
import type { Note } from "../model/notes.ts";
import { objectsIn, type Listed } from "./objects.ts";
import type { Source } from "./sources.ts";
import { fault, validate, type Subject } from "./validate.ts";
import { CLUSTER_FILE_KINDS, NAMESPACED_FILE_KINDS } from "./workloads/kinds.ts";
import { suggestsPods } from "./workloads/unknown.ts";

export const CUSTOM_KINDS: readonly Kind[] = [
  kinds.NodePools,
  kinds.NodeClaims,
  ...CLASS_KINDS,
  kinds.NodeOverlays,
  kinds.WarmPools,
  kinds.Commitments,
  kinds.CapacityBuffers,
];
const NAMESPACED: readonly Kind[] = [
  kinds.Pods,
  kinds.DaemonSets,
  kinds.Deployments,
  kinds.ReplicaSets,
  kinds.StatefulSets,
  kinds.Jobs,
  kinds.Autoscalers,
  kinds.ResourceClaims,
  kinds.ResourceClaimTemplates,
  kinds.LimitRanges,
  kinds.DisruptionBudgets,
  kinds.VolumeClaims,
  kinds.ConfigMaps,
  kinds.PodTemplates,
  kinds.WorkspaceTemplates,
  kinds.CapacityBuffers,
];
const KNOWN = new Map(
  [
    ...CUSTOM_KINDS,
    ...NAMESPACED,
    kinds.Nodes,
    kinds.Namespaces,
    kinds.RuntimeClasses,
    kinds.PriorityClasses,
    kinds.Volumes,
    kinds.StorageClasses,
    kinds.CsiNodes,
    kinds.DeviceClasses,
    kinds.ResourceSlices,
    kinds.ClusterPolicies,
  ].map((kind): [string, Kind] => [kind.kind, kind]),
);
/** The kinds that a plan reads from a cluster. */
export const PLANNED_KINDS = [...KNOWN.values()];

const groupIn = (apiVersion: unknown) =>
  typeof apiVersion === "string" ? apiVersion.replace(/\/?v\d\w*$/, "") : undefined;

/** By group and kind. What a plan reads of these is the same in all of their versions. */
const OF_ANY_VERSION = new Map(
  [
    ...NAMESPACED_FILE_KINDS,
    ...CLUSTER_FILE_KINDS,
    kinds.Autoscalers,
    kinds.DeviceClasses,
    kinds.ResourceClaims,
    kinds.ResourceClaimTemplates,
    kinds.ResourceSlices,
  ].map((kind): [string, Kind] => [`${groupIn(kind.apiVersion)}/${kind.kind}`, kind]),
).set("apps.kruise.io/DaemonSet", kinds.DaemonSets);

export interface Entry<T> extends Subject {
  readonly isFromCluster?: boolean;
  readonly object: T;
  /** The definition that this one was laid over. */
  readonly replaces?: T;
}

export class Manifests {
  readonly warnings: string[] = [];
  readonly notes: Note[] = [];
  /** The v1 objects that were made from older ones. They are among the entries too. */
  readonly converted: readonly Conversion[];
  readonly #entries = new Map<Kind, Map<string, Entry<KubeObject>>>();
  readonly #generated = new Map<string, number>();

  /** The sources are laid over the `cached` objects, which are valid already. */
  constructor(
    sources: readonly Source[],
    settings: LegacySettings = {},
    cached: Iterable<[Kind, KubeObject[]]> = [],
  ) {
    for (const [kind, objects] of cached) {
      const entry = (object: KubeObject) => ({
        object,
        value: undefined,
        title: `${kind.kind} ${keyOf(object)}`,
        locate: () => "the cluster",
        isFromCluster: true,
      });
      this.#entries.set(kind, new Map(objects.map((object) => [keyOf(object), entry(object)])));
    }
    for (const source of sources) {
      for (const object of objectsIn(source, (text) => this.warnings.push(text))) this.#add(object);
    }
    const legacy = {
      provisioners: this.objects(Provisioners),
      templates: this.objects(NodeTemplates),
      betaPools: this.objects(BetaPools),
      betaClasses: this.objects(BetaClasses),
    };
    this.converted = convertLegacy(legacy, settings);
    for (const conversion of this.converted) this.#addConverted(conversion);
  }

  entries<T extends KubeObject>(kind: Kind<T>): Entry<T>[] {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- filed under the kind that parsed them
    return [...(this.#entries.get(kind)?.values() ?? [])] as Entry<T>[];
  }

  objects<T extends KubeObject>(kind: Kind<T>): T[] {
    return this.entries(kind).map(({ object }) => object);
  }

  /** By `namespace/name`, or by name. */
  find<T extends KubeObject>(kind: Kind<T>, key: string): T | undefined {
    // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- filed under the kind that parsed it
    return this.#entries.get(kind)?.get(key)?.object as T | undefined;
  }

  /** An object for which `change` gives nothing is dropped. */
  rewrite<T extends KubeObject>(kind: Kind<T>, change: (object: T) => T | undefined): void {
    const entries = this.#entries.get(kind);
    for (const entry of this.entries(kind)) {
      const object = change(entry.object);
      if (object) entries!.set(keyOf(object), { ...entry, object });
      else entries!.delete(keyOf(entry.object));
    }
  }

  /** What admission applies to a pod. */
  policies() {
    return {
      limitRanges: this.objects(kinds.LimitRanges),
      runtimeClasses: this.objects(kinds.RuntimeClasses),
      priorityClasses: this.objects(kinds.PriorityClasses),
    };
  }

  #add({ value, locate, kind, isFromCluster }: Listed): void {
    const metadata = isRecord(value.metadata) ? value.metadata : {};
    const { generateName } = metadata;
    if (metadata.name === undefined && typeof generateName === "string") {
      // The API server makes a new object of each, however many share the prefix.
      increment(this.#generated, generateName);
      metadata.name = `${generateName}${this.#generated.get(generateName)}`;
    }
    const title =
      typeof metadata.name === "string" ? `${kind} ${JSON.stringify(metadata.name)}` : kind;
    this.#addObject({ value, locate, title, isFromCluster }, kind, value.apiVersion);
  }

  #addConverted(conversion: Conversion): void {
    const { locate, title } = LEGACY_KINDS.flatMap((kind: Kind) => this.entries(kind)).find(
      ({ object }) => object === conversion.from,
    )!;
    const subject = {
      value: conversion.manifest(),
      locate: () => locate([]),
      title: `${title}, as ${conversion.kind.kind}`,
    };
    this.#addObject(subject, conversion.kind.kind, conversion.kind.apiVersion);
  }

  #addObject(subject: Omit<Entry<unknown>, "object">, kindName: string, apiVersion: unknown): void {
    const legacy: Kind | undefined = LEGACY_KINDS.find(
      (each) => each.kind === kindName && (each.apiVersion === apiVersion || !KNOWN.has(kindName)),
    );
    const ofGroup = OF_ANY_VERSION.get(`${groupIn(apiVersion)}/${kindName}`);
    const kind = legacy ?? ofGroup ?? KNOWN.get(kindName);
    if (kind === undefined) {
      const alike = [...KNOWN.values(), ...NAMESPACED_FILE_KINDS].filter(
        (each) => each.apiVersion === apiVersion,
      );
      const meant = nearest(
        kindName,
        alike.map((each) => each.kind),
        1,
      );
      if (meant !== undefined)
        throw fault(subject, ["kind"], "is not a known kind", `Did you mean ${meant}?`);
      return this.#noteUnknown(subject, kindName);
    }
    // Nearly all of these are of no concern, so none is ever at fault.
    const isIncidental = kind === kinds.ConfigMaps || kind === kinds.ClusterPolicies;
    if (
      isIncidental &&
      (apiVersion !== kind.apiVersion || !kind.schema.safeParse(subject.value).success)
    )
      return;
    if (apiVersion !== kind.apiVersion && !ofGroup) {
      const [group] = typeof apiVersion === "string" ? apiVersion.split("/") : [];
      // Other projects have kinds called Job or NodePool too.
      if (group?.includes(".") && !kind.apiVersion.startsWith(`${group}/`)) {
        this.#noteUnknown(subject, kindName);
        return this.#warn(subject, `belongs to another API, ${group}`);
      }
      const problem = apiVersion === undefined ? "is missing" : `is ${JSON.stringify(apiVersion)}`;
      throw fault(subject, ["apiVersion"], problem, `Joiner reads it as ${kind.apiVersion}.`);
    }

    const object = isIncidental
      ? kind.schema.parse(subject.value)
      : validate(subject, kind.schema, legacy || CUSTOM_KINDS.includes(kind) ? ["spec"] : []);
    const { metadata } = object;
    const isNamespaced = NAMESPACED.includes(kind) || NAMESPACED_FILE_KINDS.includes(kind);
    metadata.namespace = isNamespaced ? metadata.namespace || "default" : undefined;
    if (kind === kinds.DaemonSets)
      metadata.name = daemonSetName({ apiVersion: String(apiVersion), name: metadata.name });
    const entries = getOrCreate(this.#entries, kind, () => new Map<string, Entry<KubeObject>>());
    const earlier = entries.get(keyOf(object));
    if (earlier !== undefined && !earlier.isFromCluster && !isIncidental)
      this.#warn(earlier, "is defined again later");
    // The parsed copy is all that is needed, and the raw one can be many times larger.
    entries.set(keyOf(object), {
      ...subject,
      value: undefined,
      object,
      replaces: earlier?.replaces ?? earlier?.object,
    });
  }

  #noteUnknown({ value }: Subject, kind: string): void {
    if (!isRecord(value) || !isRecord(value.metadata) || kind === "CustomResourceDefinition")
      return;
    if (!suggestsPods(value.spec ?? value.template)) return;
    const { name, namespace } = value.metadata;
    const key = [namespace, name].filter((each) => typeof each === "string").join("/");
    const message =
      "It may make pods, but Joiner does not know its kind. To plan them, add them as a Deployment or Job.";
    this.notes.push({ code: "NotPlanned", object: `${kind} ${key}`, pods: [], message });
  }

  #warn({ locate, title }: Subject, problem: string): void {
    // Locating rereads the file, so a flood of warnings would be slow as well as useless.
    if (this.warnings.length < 20)
      this.warnings.push(`${locate([])}: ${title} ${problem}. Skipped.`);
  }
}
