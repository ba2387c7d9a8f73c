import type { Container, PodSpec } from "../../api/kubernetes/pod.ts";
import { NVIDIA } from "../../api/names.ts";
import type { ResourceList } from "../../api/schema.ts";
import {
  amountOf,
  largest,
  plus,
  toResources,
  withoutZeros,
  type Resources,
} from "../resources.ts";

const ONE_POD = { pods: 1 };

/** What kube-scheduler charges a node for the pod, including its one slot of `pods`. */
export function podRequests(spec: PodSpec): Resources {
  let sidecars: Resources = {};
  let startup: Resources = {};
  for (const container of spec.initContainers ?? []) {
    // An init container runs beside the sidecars listed before it, and only those.
    const running = plus(sidecars, containerRequests(container));
    if (isSidecar(container)) sidecars = running;
    startup = largest(startup, running);
  }
  const steady = spec.containers.reduce(
    (sum, each) => plus(sum, containerRequests(each)),
    sidecars,
  );

  const requests = toResources(spec.resources?.limits);
  Object.assign(requests, largest(steady, startup), toResources(spec.resources?.requests), ONE_POD);
  return withoutZeros(plus(requests, toResources(spec.overhead)));
}

/** The resources that the containers ask for, where a container's limit stands in for its request. */
export function resourcesAskedFor(
  { containers, initContainers = [] }: PodSpec,
  test: (name: string, quantity: string | number) => boolean,
): string[] {
  const names = new Set<string>();
  for (const container of containers.concat(initContainers)) {
    const asked = askedBy(container);
    for (const name in asked) if (test(name, asked[name]!)) names.add(name);
  }
  return [...names].toSorted();
}

/** The NVIDIA resources of which some container asks for more than one. */
export function takenInBulk(spec: PodSpec): string[] {
  return resourcesAskedFor(
    spec,
    (name, amount) => name.startsWith(NVIDIA) && amountOf(name, amount) > 1,
  );
}

export function isSidecar(initContainer: Container): boolean {
  return initContainer.restartPolicy === "Always";
}

function askedBy({ resources = {} }: Container): ResourceList | undefined {
  return resources.limits ? { ...resources.limits, ...resources.requests } : resources.requests;
}

const containerRequests = (container: Container) => toResources(askedBy(container));
