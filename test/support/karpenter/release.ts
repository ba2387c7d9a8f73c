/** Helm releases that own the same objects as Karpenter's two do. */
import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { CHART, helm } from "../helm.ts";
import { folderWith } from "../scratch.ts";

const chartOf = (name, objects) =>
  folderWith({
    "Chart.yaml": JSON.stringify({ apiVersion: "v2", name, version: "1.14.1" }),
    "templates/all.yaml": objects.map((each) => JSON.stringify(each)).join("\n---\n"),
  });

export async function installKarpenter(cluster, values) {
  const labels = {
    "app.kubernetes.io/name": "karpenter",
    "app.kubernetes.io/instance": "karpenter",
  };
  const [metadata, selector] = [{ name: "karpenter", labels }, { matchLabels: labels }];
  const env = [
    { name: "CLUSTER_NAME", value: values.settings.clusterName },
    { name: "INTERRUPTION_QUEUE", value: values.settings.interruptionQueue },
  ];
  const spec = {
    serviceAccountName: "karpenter",
    nodeSelector: { "example.com/controllers": "true" },
    containers: [{ name: "controller", image: "karpenter", env }],
  };
  const objects = [
    {
      apiVersion: "v1",
      kind: "ServiceAccount",
      metadata: { ...metadata, annotations: values.serviceAccount?.annotations },
    },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { maxUnavailable: 1, selector },
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas: 2, selector, template: { metadata: { labels }, spec } },
    },
  ];
  await helm(cluster, ["install", "karpenter", chartOf("karpenter", objects)], values);
}

export async function installCrdRelease(cluster) {
  const definitions = parseAllDocuments(readFileSync(`${CHART}/crds/crds.yaml`, "utf8"))
    .map((each) => each.toJS())
    .filter(({ metadata }) => /^(nodepools|nodeclaims|ec2nodeclasses)\./.test(metadata.name));
  const chart = chartOf("karpenter-crd", definitions);
  await helm(
    cluster,
    ["install", "karpenter-crd", chart, "--take-ownership", "--force-conflicts"],
    {},
  );
}
