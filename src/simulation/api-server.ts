/** The part of the Kubernetes API that Joiner and its simulated cloud use, in memory. */
import { z } from "zod";
import * as kinds from "../api/kinds.ts";
import { isDeleting, keyOf } from "../api/kinds.ts";
import { ApiError, type Call } from "../kube/transport.ts";
import { isRecord } from "../manifests/documents.ts";
import { CUSTOM_KINDS } from "../manifests/manifests.ts";
import { meetsAll, type Requirement } from "../model/labels.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Chance } from "./chance.ts";
import { ObjectStore, type Stored } from "./object-store.ts";
import { refusalOf } from "./pod-budgets.ts";

const PATH =
  /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/[^/]+(?:\/|$)))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const CUSTOM: readonly kinds.Kind[] = [...CUSTOM_KINDS, kinds.ProvisioningRequests];
const NO_QUERY = new URLSearchParams();
const DEFAULT_GRACE_SECONDS = 30;

const deletion = z.object({
  gracePeriodSeconds: z.number().optional(),
  preconditions: z
    .object({ uid: z.string().optional(), resourceVersion: z.string().optional() })
    .optional(),
});
const eviction = z.object({ deleteOptions: deletion.default({}) });
const binding = z.object({
  metadata: z.object({ uid: z.string() }),
  target: z.object({ name: z.string() }),
});
const stored = z.custom<Stored>((value) => isRecord(value) && isRecord(value.metadata));

export class ApiServer {
  readonly store: ObjectStore;
  /** Each is told of an eviction that is about to take effect. */
  readonly evictionListeners = new Set<(pod: Stored) => void>();

  constructor(clock: Clock, chance: Chance) {
    this.store = new ObjectStore(clock, chance);
  }

  handle({ method, path, body: sent }: Call): unknown {
    const { plural, namespace, name, subresource, selects } = route(path);
    const body = asSent(sent ?? null);
    if (name === undefined && method === "POST")
      return this.#create(plural, namespace, stored.parse(body));
    if (name === undefined) {
      const items = this.store.list(plural).filter(selects);
      return { metadata: { resourceVersion: String(this.store.version) }, items };
    }
    const object = this.store.get(plural, keyOf({ metadata: { namespace, name } }));
    switch (method) {
      case "GET":
        return object;
      case "DELETE":
        return this.#delete(plural, object, deletion.parse(body ?? {}));
      case "PUT":
        return this.store.update(plural, stored.parse(body));
      case "PATCH": {
        const patched = stored.parse(merge(object, body));
        const { uid, resourceVersion } = patched.metadata;
        const ofStatus = {
          ...object,
          metadata: { ...object.metadata, uid, resourceVersion },
          status: patched.status,
        };
        const ofRest = { ...patched, status: object.status };
        return this.store.update(
          plural,
          subresource ? ofStatus : patched.spec === object.spec ? ofRest : admitted(plural, ofRest),
        );
      }
      case "POST":
        return subresource === "binding" ? this.#bind(object, body) : this.#evict(object, body);
    }
  }

  #create(plural: string, namespace: string | undefined, object: Stored): Stored {
    const status =
      plural === "pods" ? { phase: "Pending" } : plural === "nodes" ? object.status : undefined;
    const priorityClass = this.store.find(
      kinds.PriorityClasses.plural,
      String(object.spec?.priorityClassName),
    );
    const ofClass = priorityClass && {
      spec: { priority: kinds.PriorityClasses.schema.parse(priorityClass).value, ...object.spec },
    };
    const metadata = { ...object.metadata, namespace };
    return this.store.create(plural, admitted(plural, { ...object, ...ofClass, metadata, status }));
  }

  #delete(
    plural: string,
    object: Stored,
    { gracePeriodSeconds, preconditions }: z.output<typeof deletion>,
  ): Stored {
    const { uid = object.metadata.uid, resourceVersion = object.metadata.resourceVersion } =
      preconditions ?? {};
    if (uid !== object.metadata.uid || resourceVersion !== object.metadata.resourceVersion)
      throw new ApiError(409, "precondition failed");
    const { nodeName, terminationGracePeriodSeconds = DEFAULT_GRACE_SECONDS } = object.spec ?? {};
    const isRunning = plural === "pods" && nodeName !== undefined;
    return this.store.delete(
      plural,
      object,
      isRunning ? (gracePeriodSeconds ?? Number(terminationGracePeriodSeconds)) : 0,
    );
  }

  #bind(pod: Stored, body: unknown): Stored {
    const { metadata, target } = binding.parse(body);
    if (pod.spec?.nodeName !== undefined || isDeleting(pod) || metadata.uid !== pod.metadata.uid)
      throw new ApiError(409, `pod ${keyOf(pod)} is already assigned`);
    const status = { phase: "Pending", conditions: [{ type: "PodScheduled", status: "True" }] };
    return this.store.update("pods", {
      ...pod,
      spec: { ...pod.spec, nodeName: target.name },
      status,
    });
  }

  #evict(pod: Stored, body: unknown): Stored {
    const { deleteOptions } = eviction.parse(body);
    if ((deleteOptions.preconditions?.uid ?? pod.metadata.uid) !== pod.metadata.uid)
      throw new ApiError(409, "precondition failed");
    const budgets = refusalOf(this.store, pod)?.budgets ?? [];
    if (budgets.length > 1)
      throw new ApiError(500, "the pod has more than one PodDisruptionBudget");
    if (budgets.length > 0)
      throw new ApiError(429, "the eviction would violate the pod's disruption budget");
    for (const listener of isDeleting(pod) ? [] : this.evictionListeners) listener(pod);
    return this.#delete("pods", pod, deleteOptions);
  }
}

/** The parts of a request's path, and a test for the objects that its query selects. */
export function route(path: string) {
  const [resource = "", queryText] = path.split("?");
  const query = queryText === undefined ? NO_QUERY : new URLSearchParams(queryText);
  const [, within, plural, name, subresource] = PATH.exec(resource) ?? [];
  const namespace = within && decodeURIComponent(within);
  if (plural === undefined) throw new ApiError(404, `there is nothing at ${resource}`);
  const labels = (query.get("labelSelector")?.split(",") ?? []).map((term): Requirement => {
    const [key = "", value] = term.split("=");
    return value === undefined
      ? { key, operator: "Exists" }
      : { key, operator: "In", values: [value] };
  });
  const [field, value] = query.get("fieldSelector")?.split("=") ?? [];
  const selects = ({ metadata, spec }: Stored) =>
    (namespace === undefined || metadata.namespace === namespace) &&
    (field === undefined ||
      (field === "metadata.name" ? metadata.name : spec?.nodeName) === value) &&
    meetsAll(metadata.labels ?? {}, labels);
  return { namespace, plural, name: name && decodeURIComponent(name), subresource, selects, query };
}

/** A custom resource as its CRD would validate and default it. */
function admitted(plural: string, object: Stored): Stored {
  const result = CUSTOM.find((kind) => kind.plural === plural)?.schema.safeParse(object);
  if (result?.success === false) throw new ApiError(422, z.prettifyError(result.error));
  return result ? { ...object, spec: stored.parse(result.data).spec } : object;
}

function merge(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const merged: Record<string, unknown> = { ...(isRecord(target) && target) };
  for (const field in patch) {
    if (patch[field] === null) delete merged[field];
    else merged[field] = merge(merged[field], patch[field]);
  }
  return merged;
}

/** A copy as it would come out of JSON, made in a fraction of the time. */
function asSent(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asSent);
  if (!isRecord(value)) return value;
  const copy: Record<string, unknown> = {};
  for (const field in value)
    if (value[field] !== undefined && field !== "__proto__") copy[field] = asSent(value[field]);
  return copy;
}
