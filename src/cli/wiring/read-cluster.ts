/** A live cluster as a file. It only ever lists, and keeps no more than the planner's schemas read. */
import { stringify as toToml } from "smol-toml";
import { withUsedAnnotations } from "../../api/annotations.ts";
import * as kinds from "../../api/kinds.ts";
import type { Kind } from "../../api/kinds.ts";
import { bottlerocketSettings } from "../../cloud/ec2/bottlerocket-plugin.ts";
import { EC2NodeClasses, EC2_KINDS } from "../../cloud/ec2/class-kind.ts";
import { kubeletOf } from "../../cloud/ec2/kubelet-settings.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { ConnectionSource } from "../../kube/kubeconfig.ts";
import { hasStatus } from "../../kube/transport.ts";
import { isRecord } from "../../manifests/documents.ts";
import { PLANNED_KINDS } from "../../manifests/manifests.ts";
import { SNAPSHOT_MARK, SNAPSHOT_VERSION } from "../../manifests/objects.ts";
import type { Source } from "../../manifests/sources.ts";
import { readGpuObjects, type Lister } from "../../model/gpu/setup.ts";
import { messageOf, UserError } from "../../runtime/errors.ts";
import { withClient } from "./connect.ts";

/** Most plans need none of these. */
const EXTRAS: readonly Kind[] = [
  kinds.Autoscalers,
  kinds.DeviceClasses,
  kinds.ResourceClaims,
  kinds.ResourceClaimTemplates,
  kinds.ResourceSlices,
  kinds.ConfigMaps,
  kinds.ClusterPolicies,
  kinds.PodTemplates,
  kinds.WorkspaceTemplates,
  kinds.WarmPools,
  kinds.Commitments,
  kinds.CapacityBuffers,
];

export function readCluster(options: ConnectionSource): Promise<Source> {
  return withClient(options, read);
}

async function read(client: KubeClient, server: string): Promise<Source> {
  const list: Lister = (kind, scope) =>
    client.listIfAny(kind, scope).catch((error: unknown) => {
      if (hasStatus(error, 403) && EXTRAS.includes(kind)) {
        console.error(`warning: this account may not list ${kind.plural}, so they are left out`);
        return [];
      }
      const fix = hasStatus(error, 401, 403)
        ? `Use an account that may list ${kind.plural}.`
        : "Check the kubeconfig and the network.";
      throw new UserError(`Cannot list ${kind.plural} on ${server}: ${messageOf(error)}`, fix);
    });
  return { name: server, text: await snapshotOf(list) };
}

export async function snapshotOf(list: Lister): Promise<string> {
  const linesOf = (kind: Kind, objects: readonly object[]) =>
    objects.map((object) =>
      JSON.stringify(
        { apiVersion: kind.apiVersion, kind: kind.kind, ...object },
        withoutSecrets(kind),
      ),
    );
  const daemonSets = await list(kinds.DaemonSets);
  const { policies, configMaps } = await readGpuObjects(list, daemonSets);
  const listed = new Map<Kind, readonly object[]>([
    [kinds.DaemonSets, daemonSets],
    [kinds.ClusterPolicies, policies],
    [kinds.ConfigMaps, configMaps],
    // A Deployment stands for its ReplicaSets, most of which are old revisions.
    [kinds.ReplicaSets, []],
  ]);
  const lines = await Promise.all(
    PLANNED_KINDS.map(async (kind) => linesOf(kind, listed.get(kind) ?? (await list(kind)))),
  );
  const head = `"apiVersion":"v1","kind":"List","${SNAPSHOT_MARK}":${SNAPSHOT_VERSION}`;
  return `{${head},"items":[\n${lines.flat().join(",\n")}\n]}`;
}

/** User data can hold tokens, and an annotation can quote a whole manifest, environment and all. */
function withoutSecrets(kind: Kind) {
  return function (this: unknown, key: string, value: unknown): unknown {
    if (EC2_KINDS.some((each) => each === kind) && key === "spec" && isRecord(value)) {
      const nodeClass = EC2NodeClasses.schema.parse(this);
      const ofGpus = bottlerocketSettings(nodeClass);
      return { ...value, kubelet: kubeletOf(nodeClass), userData: ofGpus && toToml(ofGpus) };
    }
    return isRecord(value) && isRecord(value.metadata) ? withUsedAnnotations(value) : value;
  };
}
