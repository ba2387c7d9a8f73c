/** Pods that hold a GPU and do not use it. */
import { isDeleting, keyOf } from "../../api/kinds.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { GPU, NODE_POOL } from "../../api/names.ts";
import type { Cluster } from "../build-snapshot.ts";
import { labelValue } from "../labels.ts";
import { charge } from "../nodes/pools.ts";
import { isWorkload, ownerOf, podClassOf, workloadOf } from "../pods/pods.ts";
import { hasResourceClaims } from "../pods/resource-claims.ts";
import type { Activity } from "./activity.ts";
import { holdingOf } from "./holdings.ts";

export interface IdlePod {
  readonly pod: Pod;
  /** Such as `Deployment/web`. */
  readonly owner: string | undefined;
  readonly team: string | undefined;
  readonly gpus: number;
  readonly sinceMs: number;
  readonly idleMs: number;
  /** The node's price, in the share of its GPUs that the pod holds. */
  readonly dollarsPerHour: number;
  readonly dollarsWasted: number;
  /** A pool where it would hold only a part of a card. */
  readonly sharedPool: string | undefined;
}

export interface IdleSearch {
  readonly idleAfterMs: number;
  readonly teamLabel: string;
  readonly nowMs: number;
}

export interface GpuUse {
  /** The dearest come first. */
  readonly idle: IdlePod[];
  /** The keys of the GPU pods that have no readings. */
  readonly unmeasured: string[];
  /** Numbers of GPUs. The `quiet` ones are idle, but not yet for long enough to be reported. */
  readonly counts: Record<"busy" | "quiet" | "unknown", number>;
}

export function findIdle(
  cluster: Pick<Cluster, "members" | "catalogs" | "namespaces" | "podClaims" | "devices">,
  activity: Activity,
  { idleAfterMs, teamLabel, nowMs }: IdleSearch,
): GpuUse {
  const idleSince = activity.judge(nowMs);
  const isShared = ({ labels = {} }) => Number(labelValue(labels, `${GPU}.replicas`)) > 1;
  const [sharedPool] = [...cluster.catalogs].find(([, catalog]) => catalog.some(isShared)) ?? [];
  const [idle, unmeasured]: [IdlePod[], string[]] = [[], []];
  const counts = { busy: 0, quiet: 0, unknown: 0 };
  for (const { claim, node, pods } of cluster.members) {
    if (node === undefined) continue;
    const catalog =
      cluster.catalogs.get(node.metadata.labels?.[NODE_POOL] ?? "") ??
      cluster.catalogs.get("") ??
      [];
    for (const pod of pods) {
      const holding = holdingOf(pod, node, cluster);
      if (holding === undefined || !isAtWork(pod)) continue;
      const sinceMs = idleSince(pod, node, holding);
      if (sinceMs === undefined) unmeasured.push(keyOf(pod));
      const { gpus, share } = holding;
      if (sinceMs === undefined || nowMs - sinceMs < idleAfterMs) {
        counts[sinceMs === undefined ? "unknown" : sinceMs === Infinity ? "busy" : "quiet"] += gpus;
        continue;
      }
      const dollarsPerHour = charge({ claim, node }, catalog).price * share;
      const labels = {
        ...cluster.namespaces.get(pod.metadata.namespace ?? ""),
        ...pod.metadata.labels,
      };
      idle.push({
        pod,
        owner: workloadOf(pod),
        team: labelValue(labels, teamLabel),
        gpus,
        sinceMs,
        idleMs: nowMs - sinceMs,
        dollarsPerHour,
        dollarsWasted: (dollarsPerHour * (nowMs - sinceMs)) / 3_600_000,
        sharedPool:
          gpus === 1 && !isShared(node.metadata) && !hasResourceClaims(pod)
            ? sharedPool
            : undefined,
      });
    }
  }
  return { idle: idle.toSorted((a, b) => b.dollarsWasted - a.dollarsWasted), unmeasured, counts };
}

/** Placeholders, Joiner's or hand-made, are idle on purpose. */
function isAtWork(pod: Pod): boolean {
  const { priority } = podClassOf(pod);
  const isPlaceholder =
    priority < 0 && pod.spec.containers.some(({ image = "" }) => /\bpause\b/.test(image));
  return (
    pod.status?.phase === "Running" &&
    isWorkload(pod) &&
    !isDeleting(pod) &&
    !isPlaceholder &&
    !ownerOf(pod, "WarmPool")
  );
}

/** Whether its owner would only make it again. */
export function wouldReturn({ owner = "" }: IdlePod): boolean {
  return /^(Deployment|ReplicaSet|StatefulSet|ReplicationController)\//.test(owner);
}

export function remedyFor(found: IdlePod): string {
  const { pod, owner, team, sharedPool } = found;
  const { namespace, name } = pod.metadata;
  const command = wouldReturn(found)
    ? `scale ${owner!.toLowerCase()} --replicas=0`
    : `delete ${owner?.toLowerCase() ?? `pod/${name}`}`;
  const move = sharedPool ? `If so, move it to the shared pool ${sharedPool}. ` : "";
  return `Ask ${team ? `team ${team}` : "its owner"} whether it is needed. ${move}If not: kubectl -n ${namespace} ${command}`;
}
