/** What pods requested, from kube-state-metrics' figures for their containers. */
import { EFA, GPU, OTHER_ACCELERATORS, WINDOWS_ADDRESS } from "../../api/names.ts";
import { getOrCreate } from "../../model/collections.ts";
import type { Labels } from "../../model/labels.ts";
import { largest, plus, type Resources } from "../../model/resources.ts";
import type { Period } from "../../simulation/replay/history.ts";
import type { Prometheus } from "./client.ts";

export const REQUESTS = "kube_pod_container_resource_requests";
export const POD = ["namespace", "pod", "uid"];
export const podKeyOf = ({ namespace, pod, uid = "" }: Labels) => `${namespace}/${pod}/${uid}`;

const NAMES = new Map(
  [
    "cpu",
    "memory",
    "ephemeral-storage",
    "hugepages-2Mi",
    "hugepages-1Gi",
    GPU,
    `${GPU}.shared`,
    ...OTHER_ACCELERATORS,
    "aws.amazon.com/neuroncore",
    EFA,
    WINDOWS_ADDRESS,
    "vpc.amazonaws.com/pod-eni",
  ].map((name) => [name.replaceAll(/\W/g, "_"), name]),
);

/** The label has an underscore for each character that is no letter or digit. */
function resourceNamed(label: string): string | undefined {
  const [, slices, memory] = /^nvidia_com_mig_(\d+g)_(\d+gb)$/.exec(label) ?? [];
  return slices ? `nvidia.com/mig-${slices}.${memory}` : NAMES.get(label.replaceAll(/\W/g, "_"));
}

/** By `podKeyOf`. Resources whose names cannot be told go into `unknown`. */
export async function requestsIn(prometheus: Prometheus, period: Period, unknown: Set<string>) {
  const ask = (selector: string, ...by: string[]) =>
    prometheus.extreme("max", period, selector, [...POD, "container", ...by]);
  async function containersOf(metric: string) {
    const pods = new Map<string, Map<string, Resources>>();
    for (const { labels, points } of await ask(prometheus.selector(metric), "resource")) {
      const { container = "", resource = "" } = labels;
      const name = resourceNamed(resource);
      if (name === undefined) unknown.add(resource);
      else {
        const own = getOrCreate(pods, podKeyOf(labels), () => new Map<string, Resources>());
        const amount = Math.round(points[0]![1] * (name === "cpu" ? 1000 : 1));
        if (amount >= 0) own.set(container, largest(own.get(container) ?? {}, { [name]: amount }));
      }
    }
    return pods;
  }
  const main = await containersOf(REQUESTS);
  const init = await containersOf("kube_pod_init_container_resource_requests");
  const always = prometheus.selector("kube_pod_init_container_info", 'restart_policy="Always"');
  const sidecars = new Set(
    (init.size > 0 ? await ask(always) : []).map(
      ({ labels }) => `${podKeyOf(labels)}/${labels.container}`,
    ),
  );
  return new Map(
    [...new Set([...main.keys(), ...init.keys()])].map((key) => {
      let [running, beside]: [Resources, Resources] = [{}, {}];
      for (const requests of main.get(key)?.values() ?? []) running = plus(running, requests);
      for (const [container, requests] of init.get(key) ?? [])
        if (sidecars.has(`${key}/${container}`)) beside = plus(beside, requests);
        else running = largest(running, requests);
      return [key, plus(running, beside)];
    }),
  );
}
