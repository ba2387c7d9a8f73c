import { z } from "zod";
import type { Transport } from "../kube/transport.ts";

const identity = z.object({
  apiVersion: z.string().regex(/^([a-z0-9.-]+\/)?[a-z0-9]+$/),
  kind: z.string(),
  metadata: z.object({ namespace: z.string().optional() }),
});
const discovery = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Creates an object of any kind that the server knows, as `kubectl create` does. */
export async function createObject(transport: Transport, body: unknown): Promise<void> {
  const parsed = identity.safeParse(body);
  if (!parsed.success) throw new Error("it needs apiVersion, kind and metadata");
  const { apiVersion, kind, metadata } = parsed.data;
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const { resources } = discovery.parse(await transport.call({ method: "GET", path: root }));
  const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
  if (resource === undefined) throw new Error(`the server has no kind ${kind} in ${apiVersion}`);
  const namespace = encodeURIComponent(metadata.namespace ?? "default");
  const within = resource.namespaced ? `/namespaces/${namespace}` : "";
  const path = `${root}${within}/${resource.name}?fieldValidation=Strict`;
  await transport.call({ method: "POST", path, body });
}
