export function provisioner(name, spec = {}) {
  return { apiVersion: "karpenter.sh/v1alpha5", kind: "Provisioner", metadata: { name }, spec };
}

export function nodeTemplate(name, spec = {}) {
  const selectors = {
    subnetSelector: { a: "b" },
    securityGroupSelector: { a: "b" },
    instanceProfile: "nodes",
  };
  return {
    apiVersion: "karpenter.k8s.aws/v1alpha1",
    kind: "AWSNodeTemplate",
    metadata: { name },
    spec: { ...selectors, ...spec },
  };
}
