import { daemonSet, deployment, GPU, oneOf, pool } from "./objects.ts";

export const CONFIG = "nvidia.com/device-plugin.config";
export const PRODUCT = "nvidia.com/gpu.product";

export const slicing = (replicas, more = {}, name = GPU, strategy = "timeSlicing") =>
  JSON.stringify({
    version: "v1",
    sharing: { [strategy]: { resources: [{ name, replicas }], ...more } },
  });

export const configMap = (data, name = "configs") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "gpu-operator" },
  data,
});

export const clusterPolicy = (spec = {}, config = {}) => ({
  apiVersion: "nvidia.com/v1",
  kind: "ClusterPolicy",
  metadata: { name: "cluster-policy" },
  spec: { devicePlugin: { config: { name: "configs", ...config } }, ...spec },
});

/** As the plugin's chart installs it. */
export function devicePlugin(env = {}) {
  const volumes = [{ name: "available-configs", configMap: { name: "configs" } }];
  const made = daemonSet("nvidia-device-plugin", {
    namespace: "gpu-operator",
    cpu: "",
    volumes,
    tolerations: [{ operator: "Exists" }],
  });
  made.spec.template.spec.containers[0].env = Object.entries(env).map(([name, value]) => ({
    name,
    value,
  }));
  return made;
}

export const gpuPool = (type, labels = {}, more = {}) =>
  pool("gpu", {
    labels,
    requirements: [
      oneOf("node.kubernetes.io/instance-type", type),
      oneOf("karpenter.sh/capacity-type", "on-demand"),
    ],
    ...more,
  });

export const gpuJob = (replicas, limits: object = { [GPU]: 1 }, more = {}) =>
  deployment("job", replicas, { cpu: "100m", limits, ...more });
