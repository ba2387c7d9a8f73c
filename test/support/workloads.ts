/** Workloads of every kind, and the pods that reading them gives. */
import { Manifests } from "../../src/manifests/manifests.ts";
import { podsOf } from "../../src/manifests/pods.ts";
import { deployment, job, pod, pool } from "./objects.ts";
import { planFor } from "./planning.ts";

/** The pending pods' classes by name, and the notes. `cluster` is a snapshot that the files are laid over. */
export function read(files, cluster?) {
  const snapshot = { joinerSnapshot: 1, apiVersion: "v1", kind: "List", items: cluster };
  const manifests = new Manifests(
    [...(cluster ? [snapshot] : []), files].map((each) => ({
      name: "in",
      text: JSON.stringify(each),
    })),
  );
  const { pending, pods: given, podsByWorkload } = podsOf(manifests, manifests.policies());
  const entries = pending.flatMap(({ podClass, pods }) =>
    pods.map((key) => [key.replace("default/", ""), podClass] as const),
  );
  const { notes, warnings } = manifests;
  return {
    names: entries.map(([name]) => name).toSorted((a, b) => a.localeCompare(b)),
    pods: Object.fromEntries(entries),
    given: given.map(({ metadata }) => metadata.name),
    said: notes.map(({ code, object, message }) => `${code} ${object}: ${message}`),
    notes,
    warnings,
    podsByWorkload,
  };
}

export const custom =
  (apiVersion, kind) =>
  (name, spec, more = {}) => ({
    apiVersion,
    kind,
    metadata: { name },
    spec,
    ...more,
  });
export const withMetadata = (object, more) => ({
  ...object,
  metadata: { ...object.metadata, ...more },
});
export const withSpec = (object, more) => ({ ...object, spec: { ...object.spec, ...more } });
export const template = (options = {}) => deployment("app", 1, options).spec.template;
export const jobTemplate = (parallelism, options = {}) => ({
  spec: job("app", parallelism, options).spec,
});
export const ended = (type, status = "True") => ({ status: { conditions: [{ type, status }] } });
export const zonesOf = (objects) =>
  Object.fromEntries(
    planFor([pool(), ...objects]).nodes.flatMap(({ zone, pods }) =>
      pods.map((key) => [key.replace("default/", ""), zone]),
    ),
  );

export function ownedBy(object, owner) {
  const [kind, name] = owner.split("/");
  return withMetadata(object, { ownerReferences: [{ apiVersion: "v1", kind, name }] });
}
export const running = (name, owner, options = {}) =>
  withMetadata(ownedBy(pod(name, { nodeName: "n", ...options }), owner), { uid: name });

export const cronJob = custom("batch/v1", "CronJob");
export const rollout = custom("argoproj.io/v1alpha1", "Rollout");
export const jobSet = custom("jobset.x-k8s.io/v1alpha2", "JobSet");
export const leaderSet = custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet");
export const rayCluster = custom("ray.io/v1", "RayCluster");
export const rayJob = custom("ray.io/v1", "RayJob");
export const ray = (group = {}, more = {}) => ({
  headGroupSpec: { template: template() },
  workerGroupSpecs: [{ groupName: "small", template: template(), ...group }],
  ...more,
});
export const hpa = (minReplicas, maxReplicas, kind = "Deployment", apiVersion = "autoscaling/v2") =>
  custom(apiVersion, "HorizontalPodAutoscaler")("web", {
    scaleTargetRef: { kind, name: "web" },
    minReplicas,
    maxReplicas,
  });
