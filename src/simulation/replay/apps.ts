/** The input's services. A StatefulSet is played as one, and any other as a Deployment. */
import * as kinds from "../../api/kinds.ts";
import { keyOf } from "../../api/kinds.ts";
import { scaledSchema, type Scaled } from "../../api/kubernetes/core.ts";
import type { Pod, PodTemplate } from "../../api/kubernetes/pod.ts";
import type { VolumeClaim } from "../../api/kubernetes/storage.ts";
import { DO_NOT_DISRUPT } from "../../api/names.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { Rollouts } from "../../manifests/workloads/kinds.ts";
import type { Workload } from "../../manifests/workloads/workload.ts";
import { groupBy } from "../../model/collections.ts";
import { isRecreated } from "../../model/disruption/implied-budget.ts";
import { workloadOf } from "../../model/pods/pods.ts";
import { hasVolumes } from "../../model/pods/volumes.ts";
import { nearest } from "../../model/spelling.ts";
import { InputError } from "../../runtime/errors.ts";
import { annotated } from "./templates.ts";
import type { Scaling } from "./timeline-schema.ts";

export interface App {
  readonly name: string;
  readonly namespace: string;
  readonly replicas: number;
  readonly template: PodTemplate;
  /** Only for a StatefulSet. */
  readonly podManagementPolicy?: string;
  readonly claimTemplates?: readonly VolumeClaim[];
  /** These give it the implied budget of what it stands for. */
  readonly strategy: Scaled["spec"]["strategy"];
  readonly annotations?: Readonly<Record<string, string>>;
  /** The nodes that its pods are on, by their names in the input. */
  readonly nodeNames: readonly string[];
}

function oneAtATime({ strategy, updateStrategy }: Scaled["spec"]) {
  const { type, rollingUpdate } = strategy ?? updateStrategy ?? {};
  const usual = strategy && type !== "Recreate" ? "25%" : 1;
  return { rollingUpdate: { maxUnavailable: rollingUpdate?.maxUnavailable ?? usual, maxSurge: 0 } };
}

export function appsOf(
  manifests: Manifests,
  workloads: readonly Workload[],
  pods: readonly Pod[],
): App[] {
  const byOwner = groupBy(
    pods,
    (pod) => `${pod.metadata.namespace}/${workloadOf(pod) ?? `Pod/${pod.metadata.name}`}`,
  );
  const nodeNamesOf = (own: readonly Pod[] = []) => own.flatMap(({ spec }) => spec.nodeName ?? []);
  const services = workloads.filter(({ isService, roles }) => isService && roles.length > 0);
  const ids = new Set(services.map(({ id }) => id));
  const declared = services.flatMap(({ kind, entry: { object }, roles }): App | [] => {
    const { name, namespace = "default", ownerReferences, annotations } = object.metadata;
    if (ownerReferences?.some((owner) => ids.has(`${owner.kind}/${namespace}/${owner.name}`)))
      return [];
    const { template, replicas, claimTemplates } = roles[0]!;
    const spec = scaledSchema.safeParse(object).data?.spec ?? {};
    // A Rollout's pods are named as a Deployment's are.
    const key = `${namespace}/${kind === Rollouts.kind ? kinds.Deployments.kind : kind}/${name}`;
    const app = {
      name,
      namespace,
      replicas,
      template,
      annotations,
      nodeNames: nodeNamesOf(byOwner.get(key)),
    };
    byOwner.delete(key);
    if (kind !== kinds.StatefulSets.kind)
      return {
        ...app,
        strategy: kind === kinds.Deployments.kind ? spec.strategy : oneAtATime(spec),
      };
    const { podManagementPolicy = "OrderedReady" } =
      manifests.find(kinds.StatefulSets, keyOf(object))?.spec ?? {};
    return { ...app, strategy: spec.updateStrategy, podManagementPolicy, claimTemplates };
  });
  const others = Array.from(byOwner, ([key, own]): App => {
    const [namespace = "", , name = ""] = key.split("/");
    const pod = own[0]!;
    // One pod stands for all, and its volumes are not theirs.
    const spec = own.length > 1 && hasVolumes(pod) ? { ...pod.spec, volumes: undefined } : pod.spec;
    const template = annotated(
      { metadata: pod.metadata, spec },
      isRecreated(pod) ? {} : { [DO_NOT_DISRUPT]: "true" },
    );
    return {
      name,
      namespace,
      replicas: own.length,
      template,
      strategy: oneAtATime({}),
      nodeNames: nodeNamesOf(own),
    };
  });
  const all = [...declared, ...others];
  const [taken, seen] = [new Set(all.map((app) => keyOf({ metadata: app }))), new Set<string>()];
  return all.map((app, index) => {
    let { name } = app;
    const key = () => keyOf({ metadata: { ...app, name } });
    // Workloads of different kinds can share a name, and a timeline must be able to tell them apart.
    if (seen.has(key())) while (taken.has(key())) name += `-${index}`;
    taken.add(key());
    seen.add(key());
    return { ...app, name };
  });
}

/** A workload is named as `name` or `namespace/name`, in any case. */
export function appNamed(
  apps: readonly App[],
  { workload, where }: Pick<Scaling, "workload" | "where">,
): App {
  const [found, other] = apps.filter((app) =>
    [app.name, keyOf({ metadata: app })].includes(workload.toLowerCase()),
  );
  if (found && !other) return found;
  if (found)
    throw new InputError(
      where,
      `several namespaces have ${workload}.`,
      `Write it as ${keyOf({ metadata: found })}.`,
    );
  const names = apps.map(({ name }) => name);
  const meant = nearest(workload, names, 2);
  throw new InputError(
    where,
    `the input has no workload ${JSON.stringify(workload)}.`,
    meant ? `Did you mean ${meant}?` : "Name a Deployment or StatefulSet, or remove it.",
  );
}

/** Monitoring also has workloads that are gone. Their counts are left out with a warning, unless that leaves none. */
export function countsForOthers(
  apps: readonly App[],
  counted: readonly Scaling[],
  warnings: string[],
): Set<Scaling> {
  const names = new Set(apps.flatMap((app) => [app.name, keyOf({ metadata: app })]));
  const others = counted.filter(({ workload }) => !names.has(workload.toLowerCase()));
  if (others.length === counted.length) return new Set();
  const missing = Array.from(new Set(others.map(({ workload }) => workload)), (workload) => {
    const meant = nearest(workload, [...names], 2);
    return `${JSON.stringify(workload.slice(0, 100))}${meant ? ` (did you mean ${meant}?)` : ""}`;
  });
  const more = missing.length > 10 ? ` and ${missing.length - 10} more` : "";
  if (others.length > 0)
    warnings.push(
      `${others[0]!.where}: the input has no workload ${missing.slice(0, 10).join(", ")}${more}, so their counts are left out.`,
    );
  return new Set(others);
}
