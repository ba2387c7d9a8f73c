/** The pods that a set of manifests stands for. */
import { Deployments, Jobs, keyOf, Pods, ReplicaSets, StatefulSets } from "../api/kinds.ts";
import type { LabelSelector, Pod, PodSpec, PodTemplate } from "../api/pod.ts";
import type { KubeObject } from "../api/schema.ts";
import { admit, type Policies } from "../model/admission.ts";
import { classesOfPods, mergeClasses } from "../model/build-snapshot.ts";
import { compareText, meetsAll, selectorRequirements } from "../model/labels.ts";
import { podShape } from "../model/pod-shape.ts";
import { needsNode } from "../model/pods.ts";
import { nearest } from "../model/spelling.ts";
import type { PodClass } from "../model/snapshot.ts";
import type { Path } from "./json-text.ts";
import type { Entry, Manifests } from "./manifests.ts";
import { fault, type Subject } from "./validate.ts";

const MAX_PODS = 500_000;
const PLAIN_RESOURCES = ["cpu", "memory", "ephemeral-storage"];

interface Workload {
  readonly kind: string;
  readonly entry: Entry<KubeObject>;
  readonly replicas: number;
  readonly template: PodTemplate;
  readonly selector?: LabelSelector;
}

export function pendingClasses(manifests: Manifests, policies: Policies): PodClass[] {
  const pods = manifests.entries(Pods).flatMap(({ object: pod, ...subject }) => {
    if (!needsNode(pod)) return [];
    checkResourceNames(subject, pod.spec, ["spec"]);
    // A pod with a UID has been through admission already.
    const { uid, namespace = "default" } = pod.metadata;
    return uid ? pod : { ...pod, spec: admit(namespace, pod.spec, policies) };
  });

  let total = pods.length;
  const replicated = workloadsWithoutPods(manifests).map(({ entry, replicas, template }) => {
    checkResourceNames(entry, template.spec, ["spec", "template", "spec"]);
    if ((total += replicas) > MAX_PODS) {
      const problem = `brings the number of pending pods above the limit of ${MAX_PODS}`;
      throw fault(
        entry,
        ["spec", "replicas"],
        problem,
        "Check the count, or plan a part at a time.",
      );
    }
    const namespace = entry.object.metadata.namespace ?? "default";
    const prefix = keyOf(entry.object);
    return {
      shape: podShape(namespace, { ...template, spec: admit(namespace, template.spec, policies) }),
      pods: Array.from({ length: replicas }, (_, index) => `${prefix}-${index}`),
    };
  });
  const byName = pods.toSorted((a, b) => compareText(keyOf(a), keyOf(b)));
  return mergeClasses([...classesOfPods(byName), ...replicated]);
}

function workloadsWithoutPods(manifests: Manifests): Workload[] {
  const replicated = [Deployments, ReplicaSets, StatefulSets].flatMap((kind) =>
    manifests.entries(kind).map((entry): Workload => {
      const { replicas = 1, template, selector, volumeClaimTemplates = [] } = entry.object.spec;
      const volumes = [
        ...(template.spec.volumes ?? []),
        ...volumeClaimTemplates.map(({ metadata }) => ({
          persistentVolumeClaim: { claimName: metadata.name },
        })),
      ];
      const withClaims = { ...template, spec: { ...template.spec, volumes } };
      return { kind: kind.kind, entry, replicas, template: withClaims, selector };
    }),
  );
  const jobs = manifests.entries(Jobs).map((entry): Workload => {
    const { parallelism = 1, completions = Infinity, suspend, template } = entry.object.spec;
    const finished = entry.object.status?.conditions?.some(
      ({ type, status }) => status === "True" && (type === "Complete" || type === "Failed"),
    );
    const replicas = suspend || finished ? 0 : Math.min(parallelism, completions);
    return { kind: Jobs.kind, entry, replicas, template };
  });

  const workloads = [...replicated, ...jobs];
  const idOf = ({ kind, entry }: Workload) => `${kind}/${keyOf(entry.object)}`;
  const given = new Set(workloads.map(idOf));
  const pods = manifests.objects(Pods);
  const withPods = new Set(pods.flatMap(ownersOfPod));
  const ownerless = pods.filter(({ metadata }) => !metadata.ownerReferences?.length);
  const selectsAny = ({ selector, entry }: Workload) =>
    selector !== undefined &&
    ownerless.some(
      ({ metadata: { namespace, labels = {} } }) =>
        namespace === entry.object.metadata.namespace &&
        meetsAll(labels, selectorRequirements(selector)),
    );
  for (const workload of workloads.filter((each) => withPods.has(idOf(each)))) {
    for (const owner of ownersOf(workload.entry.object)) withPods.add(owner);
  }
  return workloads
    .filter((each) => each.replicas > 0 && !each.template.spec.nodeName)
    .filter((each) => !withPods.has(idOf(each)) && !selectsAny(each))
    .filter(({ entry }) => !ownersOf(entry.object).some((owner) => given.has(owner)))
    .toSorted((a, b) => compareText(keyOf(a.entry.object), keyOf(b.entry.object)));
}

function ownersOf({ metadata: { namespace, ownerReferences = [] } }: KubeObject): string[] {
  return ownerReferences.map(({ kind, name }) => `${kind}/${namespace}/${name}`);
}

/** The ReplicaSet between a Deployment and its pod is often not in the input, but its name tells. */
function ownersOfPod(pod: Pod): string[] {
  return ownersOf(pod).flatMap((owner) => {
    const deployment = /^ReplicaSet\/(.+)-[a-z0-9]+$/.exec(owner)?.[1];
    return deployment === undefined ? owner : [owner, `Deployment/${deployment}`];
  });
}

/** The API server would refuse these, and planning for them would only mislead. */
function checkResourceNames(subject: Subject, spec: PodSpec, at: Path): void {
  for (const list of ["containers", "initContainers"] as const) {
    for (const [index, { resources }] of (spec[list] ?? []).entries()) {
      for (const field of ["requests", "limits"] as const) {
        const wrong = Object.keys(resources?.[field] ?? {}).find(
          (name) => !PLAIN_RESOURCES.includes(name) && !/^hugepages-|\//.test(name),
        );
        if (wrong === undefined) continue;
        const meant = wrong === "gpu" ? "nvidia.com/gpu" : nearest(wrong, PLAIN_RESOURCES, 3);
        const fix = meant ? `Did you mean ${meant}?` : "Use cpu, memory or a name with a domain.";
        throw fault(
          subject,
          [...at, list, index, "resources", field, wrong],
          "is not a resource",
          fix,
        );
      }
    }
  }
}
