/** Watches a cluster that something else may be scaling, and works out what Joiner would do. It only reads. */
import {
  Autoscalers,
  ClusterPolicies,
  ConfigMaps,
  DaemonSets,
  PodTemplates,
  ReplicaSets,
  type Kind,
} from "../api/kinds.ts";
import type { KubeObject } from "../api/schema.ts";
import { Journal, type Decision } from "../controllers/state/journal.ts";
import { watchContact } from "../kube/contact.ts";
import { Informer, type InformerPorts } from "../kube/informer.ts";
import { ignoring } from "../kube/transport.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import { Manifests, PLANNED_KINDS } from "../manifests/manifests.ts";
import type { Source } from "../manifests/sources.ts";
import { sumOf } from "../model/collections.ts";
import { readGpuObjects, type Lister } from "../model/gpu/setup.ts";
import { describeReason, type Move } from "../planner/index.ts";
import { untilAborted } from "../runtime/async.ts";
import type { Assessment } from "./assess.ts";
import { withSample } from "./cost-history.ts";
import { sampleOf } from "./sample.ts";

const LEAST_GAP_MS = 1000;
/** Budgets open and timers end with no event. */
const RECHECK_MS = 15_000;
/** Looking may take up this share of the time. */
const SHARE = 0.2;
const UNWATCHED: readonly Kind[] = [ReplicaSets, ConfigMaps, ClusterPolicies, Autoscalers];

export class Observer {
  latest: Assessment | undefined;
  readonly #ports: InformerPorts;
  readonly #informers: Informer<KubeObject>[];
  readonly #queue: WorkQueue;
  readonly #journal = new Journal();
  #proposed = new Set<string>();
  #gapMs = LEAST_GAP_MS;
  #hasFailed = false;
  readonly #silentSinceMs: () => number | undefined;

  /** `files` are laid over the cluster. `onProposal` hears of each decision once. */
  constructor(
    ports: InformerPorts,
    own: {
      files: readonly Source[];
      assess: (manifests: Manifests) => Promise<Assessment>;
      onProposal?: (decision: Decision) => void;
    },
  ) {
    this.#ports = ports;
    this.#silentSinceMs = watchContact(ports.client, ports.clock);
    // Karpenter's CRDs need not be there yet, and neither need anyone else's.
    const isOptional = (kind: Kind) =>
      kind === PodTemplates || /\.(sh|aws|com|org|x-k8s\.io)\/|^resource\./.test(kind.apiVersion);
    this.#informers = PLANNED_KINDS.filter((kind) => !UNWATCHED.includes(kind)).map(
      (kind) => new Informer(kind, ports, { isOptional: isOptional(kind) }),
    );
    const reconcile = async () => {
      const startMs = ports.clock.monotonicMs();
      const found = await this.#objects()
        .then((objects) => own.assess(new Manifests(own.files, {}, objects)))
        .catch((error: unknown) => {
          this.#hasFailed = true;
          throw error;
        });
      this.#hasFailed = false;
      for (const decision of this.#news(found)) {
        this.#journal.record(decision);
        own.onProposal?.(decision);
      }
      const history = withSample(this.latest?.history ?? [], sampleOf(found, found.search.fleet));
      this.latest = { ...found, history, decisions: this.#journal.decisions };
      this.#gapMs = Math.max(LEAST_GAP_MS, (ports.clock.monotonicMs() - startMs) / SHARE);
      return { afterMs: Math.max(RECHECK_MS, this.#gapMs) };
    };
    this.#queue = new WorkQueue({ ...ports, name: "observer", concurrency: 1, reconcile });
  }

  /** Since when the API server has not answered, if it does not. */
  get failingSinceMs(): number | undefined {
    const failing = this.#informers.find(({ failingSinceMs }) => failingSinceMs !== undefined);
    // A look that fails is tried again, and the last one is shown meanwhile.
    return (
      this.#silentSinceMs() ??
      failing?.failingSinceMs ??
      (this.#hasFailed ? this.latest?.nowMs : undefined)
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    const watching = this.#informers.map((informer) => informer.run(signal));
    await Promise.race([
      Promise.all(this.#informers.map(({ synced }) => synced)),
      untilAborted(signal),
    ]);
    this.#queue.add("all");
    for (const informer of this.#informers)
      informer.onChange(() => this.#queue.addAfter("all", this.#gapMs));
    await Promise.all([...watching, this.#queue.run(signal)]);
  }

  async #objects(): Promise<Map<Kind, KubeObject[]>> {
    const objects = new Map(this.#informers.map((informer) => [informer.kind, informer.all()]));
    const list: Lister = async (kind, scope) =>
      (await this.#ports.client.listIfAny(kind, scope).catch(ignoring(403))) ?? [];
    const { policies, configMaps } = await readGpuObjects(
      list,
      objects.get(DaemonSets)!.map((each) => DaemonSets.schema.parse(each)),
    );
    return objects.set(ClusterPolicies, [...policies]).set(ConfigMaps, [...configMaps]);
  }

  #news(found: Assessment): Decision[] {
    const [before, all] = [this.#proposed, proposalsOf(found)];
    const keyOf = ({ removed, launched }: Decision) => JSON.stringify([removed, launched]);
    this.#proposed = new Set(all.map(keyOf));
    return all.filter((each) => !before.has(keyOf(each)));
  }
}

export function proposalsOf({ plan, search, nowMs: atMs }: Assessment): Decision[] {
  const causeOf = ({ reason, remove, atOnce }: Move) =>
    describeReason(reason, search.fleet.nodes.find(({ name }) => name === remove[0])?.due) +
    (atOnce === 0 ? ". It waits for the budgets" : "");
  const launch = {
    reason: "Provisioned",
    remove: [],
    launch: plan.nodes,
    evictions: sumOf(plan.nodes, ({ pods }) => pods.length),
    savingPerHour: -plan.costPerHour,
  };
  return [...(plan.nodes.length > 0 ? [launch] : []), ...search.found.moves].map((move) => ({
    atMs,
    reason: move.reason,
    removed: move.remove,
    launched: move.launch.map(({ instanceType }) => instanceType),
    pods: move.evictions,
    predictedPerHour: move.savingPerHour,
    outcome: "proposed",
    detail: "atOnce" in move ? causeOf(move) : undefined,
  }));
}
