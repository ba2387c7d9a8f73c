/** Pod templates, as a simulation plays them. */
import type { PodTemplate } from "../../api/kubernetes/pod.ts";
import { POD_TEMPLATE_HASH } from "../../api/names.ts";
import type { ResourceList } from "../../api/schema.ts";
import { admit, type Policies } from "../../model/pods/admission.ts";

/** As admission would leave its pods, without what ties it to one pod or is not simulated. */
export function asPlayed(
  namespace: string,
  { metadata, spec }: PodTemplate,
  policies: Policies,
): PodTemplate {
  const { [POD_TEMPLATE_HASH]: _hash, ...labels } = metadata?.labels ?? {};
  const plain = {
    ...spec,
    nodeName: undefined,
    // The others come and go with the pod, wherever it runs.
    volumes: spec.volumes?.filter(({ persistentVolumeClaim }) => persistentVolumeClaim),
    schedulingGates: undefined,
    resourceClaims: undefined,
  };
  return {
    metadata: { labels, annotations: metadata?.annotations },
    spec: admit(namespace, plain, policies),
  };
}

/** Its pods request this much in all. They have one container, so that no default is added for the others. */
export function withRequests<T extends PodTemplate>(template: T, requests: ResourceList): T {
  const { containers } = template.spec;
  const ports = containers.flatMap((each) => each.ports ?? []);
  const spec = {
    ...template.spec,
    containers: [{ ...containers[0], ports, resources: { requests } }],
    initContainers: undefined,
    resources: undefined,
  };
  return { ...template, spec };
}

export function annotated(
  template: PodTemplate,
  annotations: Readonly<Record<string, string>>,
): PodTemplate {
  const { metadata } = template;
  return {
    ...template,
    metadata: { ...metadata, annotations: { ...metadata?.annotations, ...annotations } },
  };
}
