/** Stands in for kube-scheduler: its filters, and the scores that matter. It never preempts. */
import { isDeleting } from "../api/kinds.ts";
import type { Pod } from "../api/pod.ts";
import { ignoring } from "../kube/transport.ts";
import { WorkQueue } from "../kube/work-queue.ts";
import { minBy } from "../model/collections.ts";
import { hostAsItIs } from "../model/hosts.ts";
import type { PodShape } from "../model/pod-shape.ts";
import { isUnschedulable, shapeOf } from "../model/pods.ts";
import type { Host } from "../model/snapshot.ts";
import { includesTaint, PLACING, tolerates } from "../model/taints.ts";
import { CPU, Dimensions, MEMORY } from "../planner/dimensions.ts";
import { RuleBook } from "../planner/rule-book.ts";
import { Seating } from "../planner/seating.ts";
import type { World } from "./world.ts";

const CYCLE = "cycle";
const CYCLE_MS = 20;
/** kube-scheduler's weight for taints, against 1 for each score on resources. */
const TAINT_WEIGHT = 3;

export function scheduler(world: World): WorkQueue {
  const { client, pods, nodes, podsOn, chance } = world;
  const unbound = pods.index((pod) => (pod.spec.nodeName || isDeleting(pod) ? undefined : CYCLE));

  async function reconcile(): Promise<undefined> {
    const queue = unbound(CYCLE).toSorted((a, b) => shapeOf(b).priority - shapeOf(a).priority);
    if (queue.length === 0) return;
    const hosts = nodes.all().map((node): Host => {
      const host = hostAsItIs({ node, pods: podsOn(node.metadata.name), daemons: [] });
      return {
        ...host,
        state: "running",
        taints: host.taints.concat(includesTaint(node.spec.taints, PLACING) ? PLACING : []),
      };
    });
    const shapes = [...new Set(queue.map(shapeOf))];
    const residents = hosts.flatMap((host) => host.residents.map(({ shape }) => shape));
    const seating = new Seating(
      hosts,
      new RuleBook(shapes, residents, new Map()),
      new Dimensions(shapes),
    );
    seating.topology.expectsNewHosts = false;

    const stuck = new Set<PodShape>();
    for (const pod of queue) {
      const shape = shapeOf(pod);
      const feasible = stuck.has(shape)
        ? []
        : hosts.filter(
            (host) => seating.suits(shape, host) && !seating.topology.blocker(shape, host),
          );
      const host = minBy(feasible, (each) => demerit(seating, shape, each) + chance.roll() / 100);
      if (host === undefined) {
        stuck.add(shape);
        await giveUpOn(pod);
        continue;
      }
      seating.seat(shape, host);
      await client.bind(pod, host.name).catch(ignoring(404, 409));
    }
  }

  async function giveUpOn(pod: Pod): Promise<void> {
    const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }];
    if (!isUnschedulable(pod))
      await pods.update(pod, { status: { conditions } }).catch(ignoring(404, 409));
  }

  const queue = new WorkQueue({ ...world, name: "kube-scheduler", concurrency: 1, reconcile });
  const soon = () => unbound(CYCLE).length > 0 && queue.addAfter(CYCLE, CYCLE_MS);
  nodes.onChange(soon);
  pods.onChange(
    (previous, next) =>
      (!previous || !next || previous.spec.nodeName !== next.spec.nodeName) && soon(),
  );
  return queue;
}

function demerit(seating: Seating, shape: PodShape, host: Host): number {
  const [room, demand] = [seating.roomOn(host), seating.demandOf(shape)];
  const cpu = (room[CPU]! - demand[CPU]!) / (host.allocatable.cpu || 1);
  const memory = (room[MEMORY]! - demand[MEMORY]!) / (host.allocatable.memory || 1);
  const isShunned = host.taints.some((taint) => !tolerates(shape.tolerations, taint));
  return TAINT_WEIGHT * Number(isShunned) - (cpu + memory) / 2 + Math.abs(cpu - memory) / 2;
}
