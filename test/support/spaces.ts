/** What SageMaker Spaces and Task Governance put in a cluster. */
import { daemonSet, POOL, pod } from "./objects.ts";

export const GOVERNED = {
  "sagemaker.amazonaws.com/activate-quota": "Enabled",
  "sagemaker.amazonaws.com/sagemaker-managed-queue": "true",
};
export const QUEUE = "kueue.x-k8s.io/queue-name";
const POLICY = "hyperpod-task-governance-admission-policy";

export const namespace = (name, labels?) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, labels },
});

export function spacesCrd(kind) {
  const [group, plural] = ["workspace.jupyter.org", `${kind.toLowerCase()}s`];
  const schema = {
    openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1alpha1", served: true, storage: true, schema }],
    },
  };
}

const spacesObject = (kind, name, spec) => ({
  apiVersion: "workspace.jupyter.org/v1alpha1",
  kind,
  metadata: { name, namespace: "jupyter-k8s-system" },
  spec,
});
export const workspaceTemplate = (name, defaultImage) =>
  spacesObject("WorkspaceTemplate", name, {
    defaultImage,
    defaultResources: { requests: { cpu: "3", memory: "8Gi" } },
  });
export const workspace = (name, template) =>
  spacesObject("Workspace", name, { templateRef: { name: template } });

export const spacesOperator = () =>
  pod("operator", {
    namespace: "jupyter-k8s-system",
    nodeSelector: { [POOL]: "general" },
    cpu: "100m",
  });

export function healthAgent(tag, name = "health-monitoring-agent") {
  const made = daemonSet(name, { cpu: "", nodeSelector: { accelerated: "true" } });
  made.spec.template.spec.containers[0].image = `example.com/agent:${tag}`;
  return made;
}

const admission = (kind, spec) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind,
  metadata: { name: POLICY },
  spec,
});
export const governancePolicy = () =>
  admission("ValidatingAdmissionPolicy", {
    matchConstraints: {
      namespaceSelector: { matchLabels: GOVERNED },
      resourceRules: [
        { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] },
      ],
    },
    validations: [
      {
        expression: `object.metadata.?labels[?"${QUEUE}"].orValue("") != ""`,
        message: "A pod needs a queue",
      },
    ],
  });
export const governanceBinding = () =>
  admission("ValidatingAdmissionPolicyBinding", {
    policyName: POLICY,
    validationActions: ["Deny"],
  });
