/** The pods that a set of manifests stands for. */
import * as kinds from "../api/kinds.ts";
import { createdAtMs, keyOf, Pods } from "../api/kinds.ts";
import type { Pod, PodSpec } from "../api/kubernetes/pod.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import { amiFamilyOf, WINDOWS_BUILDS } from "../cloud/ec2/node-class.ts";
import { withWindowsAddress } from "../cloud/ec2/windows-addresses.ts";
import { mergePodSets, podSetsOf } from "../model/build-snapshot.ts";
import { compareText } from "../model/labels.ts";
import { admit, type Policies } from "../model/pods/admission.ts";
import { PodClaims } from "../model/pods/pod-claims.ts";
import { needsNode } from "../model/pods/pods.ts";
import { nearest } from "../model/spelling.ts";
import type { Path } from "./json-text.ts";
import type { Manifests } from "./manifests.ts";
import { fault, type Subject } from "./validate.ts";
import { workloadChanges, type Addition } from "./workloads/changes.ts";
import { hookOf } from "./workloads/hooks.ts";
import { Replicas, type Admission } from "./workloads/replicas.ts";
import { MAX_PODS } from "./workloads/workload.ts";

const PLAIN_RESOURCES = ["cpu", "memory", "ephemeral-storage"];

/** `podsByWorkload` has the keys of each workload's pods, by an id such as `Deployment/shop/web`. */
export function podsOf(manifests: Manifests, policies: Policies) {
  const { workloads, pods: owned, added, removed } = workloadChanges(manifests);
  const asAdmitted = admissionOf(manifests, policies);
  const entries = manifests
    .entries(Pods)
    .filter(({ object }) => !removed.has(object) && isMade(object, manifests));
  const waiting = entries.flatMap((entry): Pod | [] => {
    const pod = entry.object;
    if (!needsNode(pod)) return [];
    checkResourceNames(entry, pod.spec, ["spec"]);
    // A pod with a UID has been through admission already.
    const { uid, namespace = "default" } = pod.metadata;
    return uid ? pod : { ...pod, spec: asAdmitted(namespace, pod.spec) };
  });
  waiting.sort((a, b) => createdAtMs(a) - createdAtMs(b) || compareText(keyOf(a), keyOf(b)));

  checkAdditions(added, waiting.length);

  const pods = entries.map(({ object }) => object);
  const made = new Replicas(added, pods, asAdmitted);
  const planned = new Map<string, string[]>();
  for (const addition of added) {
    const { id, kind, entry, kept, roles, assumed = [] } = addition;
    const keys = made.add(addition);
    planned.set(id, planned.get(id)?.concat(keys) ?? keys);
    const sentences = [
      ...assumed,
      ...(keys.length > 0 ? missingRuntimeClasses(addition, policies) : []),
    ];
    if (sentences.length > 0 && (keys.length > 0 || kept.length === 0)) {
      manifests.notes.push({
        code: roles.length > 0 ? "Assumed" : "NotPlanned",
        object: `${kind} ${keyOf(entry.object)}`,
        pods: keys,
        message: sentences.join(" "),
      });
    }
  }

  const pending = [...waiting, ...made.pods];
  const podClaims = new PodClaims([...pods.filter(({ spec }) => spec.nodeName), ...pending], {
    storage: {
      claims: [...made.claims, ...manifests.objects(kinds.VolumeClaims)],
      volumes: manifests.objects(kinds.Volumes),
      classes: manifests.objects(kinds.StorageClasses),
    },
    devices: {
      claims: manifests.objects(kinds.ResourceClaims),
      templates: manifests.objects(kinds.ResourceClaimTemplates),
      classes: manifests.objects(kinds.DeviceClasses),
    },
  });
  const keysOf = (id: string) => [
    ...(owned.get(id) ?? []).filter((pod) => !removed.has(pod)).map(keyOf),
    ...(planned.get(id) ?? []),
  ];
  return {
    pods,
    podClaims,
    pending: mergePodSets([...podSetsOf(pending, podClaims), ...made.podSets]),
    podsByWorkload: () => new Map(workloads.map(({ id }) => [id, keysOf(id)])),
  };
}

function admissionOf(manifests: Manifests, policies: Policies): Admission {
  const hasWindows = EC2_KINDS.flatMap((kind) => manifests.objects(kind)).some((each) =>
    WINDOWS_BUILDS.has(amiFamilyOf(each)),
  );
  return (namespace, spec) => {
    const admitted = admit(namespace, spec, policies);
    return hasWindows ? withWindowsAddress(admitted) : admitted;
  };
}

function isMade(pod: Pod, { notes }: Manifests): boolean {
  const hook = pod.spec.nodeName ? undefined : hookOf(pod);
  if (hook === undefined) return true;
  const [code, pods] = hook.runs
    ? (["Assumed", [keyOf(pod)]] as const)
    : (["NotPlanned", []] as const);
  notes.push({ code, object: `Pod ${keyOf(pod)}`, pods, message: hook.message });
  return hook.runs;
}

function missingRuntimeClasses({ roles }: Addition, { runtimeClasses }: Policies): string[] {
  const names = new Set(roles.flatMap(({ template }) => template.spec.runtimeClassName || []));
  return [...names]
    .filter((name) => !runtimeClasses.some(({ metadata }) => metadata.name === name))
    .map(
      (name) =>
        `Its RuntimeClass ${name} is not in the input, so no overhead or node selector is added for that.`,
    );
}

function checkAdditions(added: readonly Addition[], waiting: number): void {
  let total = waiting;
  for (const { entry, kept, roles } of added) {
    for (const { template, path, replicas, countedBy = "replicas" } of roles) {
      checkResourceNames(entry, template.spec, [...path, "spec"]);
      if ((total += replicas - kept.length) <= MAX_PODS) continue;
      throw fault(
        entry,
        [...path.slice(0, -1), countedBy],
        `brings the number of pending pods above the limit of ${MAX_PODS}`,
        "Check the count, or plan a part at a time.",
      );
    }
  }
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
