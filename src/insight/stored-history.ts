/** The dashboard's samples and decisions in a ConfigMap, for the next leader. */
import { z } from "zod";
import { ConfigMaps } from "../api/kinds.ts";
import { decisionSchema, type Decision } from "../controllers/state/journal.ts";
import type { KubeClient } from "../kube/client.ts";
import { hasStatus } from "../kube/transport.ts";
import { sampleSchema, type Sample } from "./cost-history.ts";

const [NAME, KEY] = ["joiner-history", "history.json"];
/** Of the decisions. The samples take up to 180 KiB. */
const MOST_BYTES = 200 * 1024;
const schema = z.object({
  version: z.literal(1),
  samples: z.array(sampleSchema),
  decisions: z.array(decisionSchema),
});

interface Stored {
  readonly samples: readonly Sample[];
  readonly decisions: readonly Decision[];
}

export function parseHistory(text: string | undefined): Stored {
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return { samples: [], decisions: [] };
  }
}

export async function readHistory(client: KubeClient, namespace: string): Promise<Stored> {
  return parseHistory((await client.get(ConfigMaps, { namespace, name: NAME }))?.data?.[KEY]);
}

export async function writeHistory(
  client: KubeClient,
  namespace: string,
  all: Stored,
): Promise<void> {
  let bytes = 0;
  const decisions = all.decisions.filter(
    (each) => (bytes += Buffer.byteLength(JSON.stringify(each))) <= MOST_BYTES,
  );
  const metadata = { namespace, name: NAME };
  const data = { [KEY]: JSON.stringify({ version: 1, samples: all.samples, decisions }) };
  // The chart makes it, as the right to create ConfigMaps cannot be limited to one name.
  await client.patch(ConfigMaps, metadata, { data }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    return client.create(ConfigMaps, { metadata, data });
  });
}
