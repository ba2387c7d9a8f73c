/** A live cluster as a file. It only ever lists, and keeps no more than the planner's schemas read. */
import { withUsedAnnotations } from "../api/annotations.ts";
import { EC2NodeClasses, ReplicaSets, type Kind } from "../api/kinds.ts";
import { KubeClient } from "../kube/client.ts";
import { Credentials } from "../kube/credentials.ts";
import { findConnection, type ConnectionSource } from "../kube/kubeconfig.ts";
import { hasStatus, HttpTransport } from "../kube/transport.ts";
import { isRecord } from "../manifests/documents.ts";
import { PLANNED_KINDS } from "../manifests/manifests.ts";
import { SNAPSHOT_MARK, SNAPSHOT_VERSION } from "../manifests/objects.ts";
import type { Source } from "../manifests/sources.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { messageOf, UserError } from "../runtime/errors.ts";

export async function snapshotCommand(options: ConnectionSource): Promise<void> {
  console.log((await readCluster(options)).text);
}

export async function readCluster(options: ConnectionSource): Promise<Source> {
  const connection = findConnection(options);
  const credentials = new Credentials(connection, clock);
  const transport = new HttpTransport({ connection, credentials, clock, qps: 50, burst: 100 });
  const client = new KubeClient(transport);
  const linesOf = async (kind: Kind) => {
    const objects = await client.list(kind).catch((error: unknown) => {
      if (hasStatus(error, 404)) return []; // its CRD is not installed
      const fix = hasStatus(error, 401, 403)
        ? `Use an account that may list ${kind.plural}.`
        : "Check the kubeconfig and the network.";
      throw new UserError(
        `Cannot list ${kind.plural} on ${connection.server}: ${messageOf(error)}`,
        fix,
      );
    });
    const { apiVersion, kind: name } = kind;
    return objects.map((object) =>
      JSON.stringify({ apiVersion, kind: name, ...object }, withoutSecrets(kind)),
    );
  };
  try {
    // A Deployment stands for its ReplicaSets, most of which are old revisions.
    const lines = await Promise.all(
      PLANNED_KINDS.filter((kind) => kind !== ReplicaSets).map(linesOf),
    );
    const head = `"apiVersion":"v1","kind":"List","${SNAPSHOT_MARK}":${SNAPSHOT_VERSION}`;
    return { name: connection.server, text: `{${head},"items":[\n${lines.flat().join(",\n")}\n]}` };
  } finally {
    await transport.close();
  }
}

/** User data can hold tokens, and an annotation can quote a whole manifest, environment and all. */
function withoutSecrets(kind: Kind) {
  return (key: string, value: unknown): unknown => {
    if (kind === EC2NodeClasses && key === "spec" && isRecord(value))
      return { ...value, userData: undefined };
    return isRecord(value) && isRecord(value.metadata) ? withUsedAnnotations(value) : value;
  };
}
