/** Nodes as tiles, and what their pods cost. */
import { isTrue } from "../api/conditions.ts";
import { isDeleting } from "../api/kinds.ts";
import type { Pod } from "../api/kubernetes/pod.ts";
import { GPU } from "../api/names.ts";
import { getOrCreate, increment, minBy, sumOf } from "../model/collections.ts";
import { countDevices, countGpus } from "../model/gpu/holdings.ts";
import { labelValue } from "../model/labels.ts";
import { isNodeReady } from "../model/nodes/hosts.ts";
import type { MemberWithPods } from "../model/nodes/members.ts";
import { isLeaving, poolNameOf, type Member } from "../model/nodes/pools.ts";
import { isTerminal, podClassOf, workloadOf } from "../model/pods/pods.ts";
import { toResources, type Resources } from "../model/resources.ts";
import { inTurns } from "../runtime/async.ts";
import { systemClock } from "../runtime/clock.ts";
import { machineOf, nameOf, type Findings } from "./findings.ts";

const MOST_SLICES = 10;

type Load = Record<"cpu" | "memory" | "gpus", number>;
const MEASURES = ["cpu", "memory", "gpus"] as const;
const loadOf = (resources: Resources): Load => ({
  cpu: resources.cpu ?? 0,
  memory: resources.memory ?? 0,
  gpus: countGpus(resources),
});

export const ownerKeyOf = (pod: Pod) =>
  `${pod.metadata.namespace}/${workloadOf(pod) ?? `Pod/${pod.metadata.name}`}`;

/** From 0 to 359, the same for a workload everywhere. */
export function hueOf(workload: string): number {
  let hash = 0;
  for (let index = 0; index < workload.length; index++)
    hash = Math.imul(hash ^ workload.charCodeAt(index), 16_777_619);
  return (hash >>> 8) % 360;
}

function stateOf(member: Member): "leaving" | "starting" | "ready" | "unready" {
  const { claim, node } = member;
  if (isLeaving(member)) return "leaving";
  if (!node || (claim && !isTrue(claim, "Initialized"))) return "starting";
  return isNodeReady(node) || !node.status.conditions ? "ready" : "unready";
}

export function describe(member: MemberWithPods, findings: Findings) {
  const { claim, node } = member;
  const allocatable = loadOf(toResources(node?.status.allocatable ?? claim?.status?.allocatable));
  const machine = machineOf(member, findings);
  const share = (load: Load, measure: keyof Load) =>
    load[measure] / (allocatable[measure] || Infinity);
  const pods = member.pods.flatMap((pod) => {
    if (isTerminal(pod)) return [];
    const load = loadOf(podClassOf(pod).requests);
    // A GPU node is bought for its cards.
    const part =
      allocatable.gpus > 0 ? share(load, "gpus") : (share(load, "cpu") + share(load, "memory")) / 2;
    return { pod, load, costPerHour: machine.price * part };
  });
  const [cpu = 0, memory = 0, gpus = 0] = MEASURES.map((measure) =>
    sumOf(pods, ({ load }) => load[measure]),
  );
  const requested = { cpu, memory, gpus };
  const fullest = minBy(MEASURES, (measure) => -share(requested, measure))!;
  const byHue = new Map<number, number>();
  for (const { pod, load } of pods) increment(byHue, hueOf(ownerKeyOf(pod)), share(load, fullest));
  const sorted = [...byHue].toSorted((a, b) => b[1] - a[1]);
  const rest =
    sorted.length > MOST_SLICES
      ? [[-1, sumOf(sorted.slice(MOST_SLICES), ([, part]) => part)] as const]
      : [];
  const idle = findings.gpus?.idle.filter(({ pod }) => pod.spec.nodeName === nameOf(member)) ?? [];
  const unrequested = 1 - Math.min(1, share(requested, allocatable.gpus > 0 ? "gpus" : fullest));
  const tile = {
    name: nameOf(member),
    pool: poolNameOf(member) ?? "",
    ...machine,
    state: stateOf(member),
    pods: pods.length,
    allocatable,
    requested,
    idleGpus: sumOf(idle, ({ gpus }) => gpus),
    /** The price of the share that no pod requests of its fullest resource, or of its GPUs, and of idle GPUs. */
    wastePerHour: machine.price * unrequested + sumOf(idle, ({ dollarsPerHour }) => dollarsPerHour),
    /** Each is a hue, or -1 for the rest, and a percentage of the node's fullest resource. */
    slices: [...sorted.slice(0, MOST_SLICES), ...rest].map(
      ([hue, part]) => [hue, Math.round(part * 1000) / 10] as const,
    ),
  };
  return { tile, pods };
}

export type Tile = ReturnType<typeof describe>["tile"];

type Costs = Map<string, { name: string; pods: number; costPerHour: number }>;

function addPod(costs: Costs, name: string, costPerHour: number): void {
  const sum = getOrCreate(costs, name, () => ({ name, pods: 0, costPerHour: 0 }));
  sum.pods++;
  sum.costPerHour += costPerHour;
}

export async function fleetView(findings: Findings, teamLabel: string) {
  const { cluster } = findings;
  const byNamespace: Costs = new Map();
  const byTeam: Costs = new Map();
  const [tiles, gpuNodes]: [Tile[], (Tile & { product: string; cards: number })[]] = [[], []];
  const homes = new Map<string, { pods: number; node?: string; zone?: string }>();
  await inTurns(cluster.members, systemClock, (member) => {
    const { tile, pods } = describe(member, findings);
    tiles.push(tile);
    if (member.node && tile.allocatable.gpus > 0)
      gpuNodes.push({
        ...tile,
        product: member.node.metadata.labels?.[`${GPU}.product`] ?? "",
        cards: countDevices(member.node),
      });
    for (const { pod, costPerHour } of pods) {
      const { namespace = "", labels = {} } = pod.metadata;
      const team =
        labelValue(labels, teamLabel) ??
        labelValue(cluster.namespaces.get(namespace) ?? {}, teamLabel) ??
        "";
      addPod(byNamespace, namespace, costPerHour);
      addPod(byTeam, team, costPerHour);
      const { workload } = podClassOf(pod);
      if (workload === undefined || isDeleting(pod)) continue;
      const home = getOrCreate(homes, workload, () => ({
        pods: 0,
        node: tile.name,
        zone: tile.zone,
      }));
      home.pods++;
      if (home.node !== tile.name) home.node = undefined;
      if (home.zone !== tile.zone) home.zone = undefined;
    }
  });
  const [namespaces = [], teams = []] = [byNamespace, byTeam].map((sums) =>
    [...sums.values()].toSorted((a, b) => b.costPerHour - a.costPerHour),
  );
  const together = [...homes].flatMap(([workload, home]) =>
    home.pods > 1 && (home.node ?? home.zone) ? { workload, ...home } : [],
  );
  return {
    tiles,
    gpuNodes,
    together: together.toSorted((a, b) => Number(!a.node) - Number(!b.node)),
    costs: { teamLabel, namespaces, teams },
  };
}
