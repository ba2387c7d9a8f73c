/** The workloads that drift or expiry has moved off a pool's nodes, until they are Ready again. */
import { z } from "zod";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { MOVED_WORKLOADS_ANNOTATION } from "../../api/names.ts";
import type { NodePool } from "../../api/node-pool.ts";
import { onceEach } from "../collections.ts";
import { readAnnotation } from "../stored.ts";
import type { Replicas } from "./replicas.ts";

const stored = z.object({
  version: z.literal(1),
  /** By the workload's key, how many of its pods were Ready before. */
  readyBefore: z.record(z.string(), z.int().min(1)),
});

export const movedWorkloadsOf = onceEach((pool: NodePool): ReadonlyMap<string, number> => {
  const record = readAnnotation(pool, MOVED_WORKLOADS_ANNOTATION, stored);
  return new Map(Object.entries(record?.readyBefore ?? {}));
});

export function movedWorkloadsAnnotation(moved: ReadonlyMap<string, number>) {
  const record = { version: 1, readyBefore: Object.fromEntries(moved) };
  return { [MOVED_WORKLOADS_ANNOTATION]: moved.size > 0 ? JSON.stringify(record) : null };
}

export function readyBeforeIn(pools: readonly NodePool[], workload: string): number | undefined {
  const counts = pools.flatMap((pool) => movedWorkloadsOf(pool).get(workload) ?? []);
  return counts.length > 0 ? Math.max(...counts) : undefined;
}

/** With no declared number, successors that have not appeared in time are taken to be unwanted. */
export function hasRecovered(
  { ready, declared, unready }: Replicas,
  readyBefore: number,
  isOverdue: boolean,
): boolean {
  return (
    ready >= Math.min(readyBefore, declared ?? (isOverdue ? ready + unready.length : Infinity))
  );
}

/** Pods that fail on nodes which are outdated themselves say nothing against new ones. */
export function haltsRollout(
  replicas: Replicas,
  readyBefore: number,
  isOnDriftedNode: (pod: Pod) => boolean,
): boolean {
  const ready = replicas.ready + replicas.unready.filter(isOnDriftedNode).length;
  const unready = replicas.unready.filter((pod) => !isOnDriftedNode(pod));
  return !hasRecovered({ ...replicas, ready, unready }, readyBefore, true);
}
