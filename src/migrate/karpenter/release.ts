/** Karpenter's Helm releases, as Helm stores them in Secrets. */
import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { defineKind } from "../../api/kinds.ts";
import { namedSchema } from "../../api/kubernetes/core.ts";
import { Deployments } from "../../doctor/kinds.ts";
import type { KubeClient } from "../../kube/client.ts";
import { UserError } from "../../runtime/errors.ts";

const Secrets = defineKind(
  "v1",
  "Secret",
  namedSchema.extend({ data: z.object({ release: z.string() }) }),
);
const releaseSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  chart: z.object({ metadata: z.object({ name: z.string(), version: z.string() }) }),
  /** The values that the user gave. */
  config: z.record(z.string(), z.unknown()).default({}),
});

export type Installed = Awaited<ReturnType<typeof readInstalled>>;

export async function readInstalled(client: KubeClient) {
  const secrets = await client.list(Secrets, { labelSelector: "owner=helm,status=deployed" });
  const releases = secrets.map(({ data }) => {
    const packed = Buffer.from(Buffer.from(data.release, "base64").toString(), "base64");
    return releaseSchema.parse(JSON.parse(gunzipSync(packed).toString()));
  });
  const ofChart = (name: string) => releases.filter(({ chart }) => chart.metadata.name === name);
  const [release, second] = ofChart("karpenter");
  if (release === undefined || second !== undefined)
    throw new UserError(
      `The cluster has ${second ? "several Helm releases" : "no Helm release"} of the chart karpenter.`,
      "If a tool such as Argo CD installed it, follow docs/migrate.md with your own values file.",
    );
  const { name, namespace } = release;
  const [deployment] = await client.list(Deployments, {
    namespace,
    labelSelector: `app.kubernetes.io/instance=${name}`,
  });
  if (deployment === undefined)
    throw new UserError(
      `The release ${namespace}/${name} has no Deployment.`,
      `Restore it with helm rollback -n ${namespace} ${name}.`,
    );
  const { replicas, template } = deployment.spec;
  const variables = template.spec.containers.flatMap(({ env }) => env);
  const valueOf = (wanted: string) => variables.find((each) => each.name === wanted)?.value;
  return {
    name,
    namespace,
    version: release.chart.metadata.version,
    values: release.config,
    crdReleases: ofChart("karpenter-crd"),
    deployment: deployment.metadata.name,
    replicas,
    account: template.spec.serviceAccountName,
    clusterName: valueOf("CLUSTER_NAME") ?? "",
    queue: valueOf("INTERRUPTION_QUEUE"),
  };
}
