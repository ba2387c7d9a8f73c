import type { LimitRange, PriorityClass, RuntimeClass } from "../../api/kubernetes/core.ts";
import type { Container, PodSpec } from "../../api/kubernetes/pod.ts";
import type { ResourceList } from "../../api/schema.ts";
import { tolerates, type Toleration } from "../taints.ts";
import { resourcesAskedFor } from "./pod-requests.ts";

export interface Policies {
  readonly limitRanges: readonly LimitRange[];
  readonly runtimeClasses: readonly RuntimeClass[];
  readonly priorityClasses: readonly PriorityClass[];
}

const SYSTEM_PRIORITIES = new Map([
  ["system-cluster-critical", 2_000_000_000],
  ["system-node-critical", 2_000_001_000],
]);

/** The spec as the API server's admission would leave it when a pod is made from it. */
export function admit(namespace: string, spec: PodSpec, policies: Policies): PodSpec {
  const runtime = policies.runtimeClasses.find(
    (each) => each.metadata.name === spec.runtimeClassName,
  );
  const priorityClass = policies.priorityClasses.find(({ metadata, globalDefault }) =>
    spec.priorityClassName ? metadata.name === spec.priorityClassName : globalDefault,
  );
  const defaults = defaultRequests(namespace, policies.limitRanges);
  const tolerations = [...(spec.tolerations ?? []), ...(runtime?.scheduling?.tolerations ?? [])];
  const withDefaults = (container: Container): Container => {
    const { limits, requests } = container.resources ?? {};
    return {
      ...container,
      resources: { limits, requests: { ...defaults, ...limits, ...requests } },
    };
  };
  return {
    ...spec,
    ...(Object.keys(defaults).length > 0 && {
      containers: spec.containers.map(withDefaults),
      initContainers: spec.initContainers?.map(withDefaults),
    }),
    overhead: spec.overhead ?? runtime?.overhead?.podFixed,
    nodeSelector: { ...runtime?.scheduling?.nodeSelector, ...spec.nodeSelector },
    tolerations: [...tolerations, ...ofExtendedResources(spec, tolerations)],
    priority:
      spec.priority ?? priorityClass?.value ?? SYSTEM_PRIORITIES.get(spec.priorityClassName ?? ""),
  };
}

/** EKS runs the plugin ExtendedResourceToleration, which lets a pod onto nodes that are tainted for its devices. */
function ofExtendedResources(spec: PodSpec, given: readonly Toleration[]) {
  return resourcesAskedFor(spec, (key) => key.includes("/") && !key.includes("kubernetes.io/"))
    .filter((key) => !tolerates(given, { key, effect: "NoSchedule" }))
    .map((key): Toleration => ({ key, operator: "Exists", effect: "NoSchedule" }));
}

function defaultRequests(namespace: string, limitRanges: readonly LimitRange[]): ResourceList {
  let defaults: ResourceList = {};
  for (const { metadata, spec } of limitRanges) {
    if ((metadata.namespace ?? "default") !== namespace) continue;
    for (const range of (spec.limits ?? []).filter(({ type }) => type === "Container")) {
      defaults = {
        ...range.min,
        ...range.max,
        ...range.default,
        ...range.defaultRequest,
        ...defaults,
      };
    }
  }
  return defaults;
}
