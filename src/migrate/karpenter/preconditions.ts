/** What must hold before Joiner can take over from Karpenter, or run beside it. */
import { z } from "zod";
import { defineKind, NodeClaims, NodePools, Nodes } from "../../api/kinds.ts";
import { namedSchema } from "../../api/kubernetes/core.ts";
import { NODE_POOL } from "../../api/names.ts";
import { fail, pass, warn, type Finding } from "../../doctor/check.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isRecord } from "../../manifests/documents.ts";
import type { Installed } from "./release.ts";

const Definitions = defineKind(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  namedSchema.extend({ spec: z.object({ conversion: z.object({ strategy: z.string() }) }) }),
);

export async function preconditionsOf(
  client: KubeClient,
  { version, replicas, values, clusterName }: Installed,
  isBeside: boolean,
): Promise<Finding[]> {
  const [major = 0, minor = 0] = version.replace(/^v/, "").split(".").map(Number);
  if (major < 1)
    return [
      fail(
        `Karpenter ${version} has no v1 API`,
        "Run joiner migrate with no flags, to convert its objects",
      ),
    ];
  const [definitions, others] = await Promise.all([
    Promise.all(
      [NodePools, NodeClaims].map(({ plural }) =>
        client.get(Definitions, { name: `${plural}.karpenter.sh` }),
      ),
    ),
    client.list(Nodes, { labelSelector: `!${NODE_POOL}` }),
  ]);
  const gates = isRecord(values.settings) ? values.settings.awsFeatureGates : undefined;
  const [gate] = Object.entries(isRecord(gates) ? gates : {}).find(([, isOn]) => isOn) ?? [];
  return [
    isBeside && major === 1 && minor === 0
      ? fail(
          `Karpenter ${version} acts on every NodePool, whatever its class`,
          "Upgrade it to 1.1 or later",
        )
      : pass(`Karpenter ${version} has the v1 API`),
    clusterName
      ? pass(`It serves the cluster ${clusterName}`)
      : fail("Its Deployment has no CLUSTER_NAME", "Set settings.clusterName in its release"),
    definitions.some((each) => each?.spec.conversion.strategy === "Webhook")
      ? fail(
          "Its CRDs call its conversion webhook, which stops with it",
          "Upgrade the CRDs to 1.1 or later",
        )
      : pass("Its CRDs need no webhook"),
    gate
      ? fail(
          `It uses the feature ${gate}, which Joiner does not have`,
          "Stop using it, and turn its gate off",
        )
      : pass("It uses no AWS feature gate"),
    replicas > 0
      ? pass("It is running")
      : warn(
          "It is scaled to zero, so Joiner will act as soon as it is installed",
          "Scale it up first",
        ),
    others.length >= 2
      ? pass(`${others.length} nodes are in no NodePool, so Joiner can run on them`)
      : warn(
          "Joiner needs two nodes that are in no NodePool, or Fargate",
          "Add them, or set replicas to 1",
        ),
  ];
}
