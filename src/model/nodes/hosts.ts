/** Nodes and claims, as places for pods. */
import { isTrue, trueSinceMs } from "../../api/conditions.ts";
import { isDeleting } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import {
  DISRUPTED_TAINT,
  HANDOVER_TAINT,
  HOSTNAME,
  PLACING_TAINT,
  SURPLUS_TAINT,
  UNSCHEDULABLE_TAINT,
} from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { getOrCreate, memo, onceEach } from "../collections.ts";
import { NODE_NAME, asStarted } from "../labels.ts";
import { daemonOf, runsOn, willRunOn, type Daemon } from "../pods/daemons.ts";
import { isTerminal, isWorkload, podClassOf } from "../pods/pods.ts";
import { hasClaims, type PodClaims } from "../pods/pod-claims.ts";
import { plus, shortfall, toResources, withoutZeros } from "../resources.ts";
import type { Host, Resident } from "../snapshot.ts";
import { includesTaint, isEphemeral, NOT_READY, type Taint } from "../taints.ts";
import { planOf } from "./claim-plan.ts";
import { faultOn, type ClassKind } from "./class-kind.ts";
import { isDeletionDeferred, type Member } from "./pools.ts";
import { sharedResident } from "./residents.ts";

/** How long a new, unused node is given to lose a taint that its pool did not declare. */
export const UNDECLARED_TAINT_GRACE_MS = 3 * 60_000;

/** kube-scheduler can take this long to retry a pod once a node has opened. */
const NOMINATED_AFTER_START_MS = 15_000;

/** Whether the pods planned for the claim still have first call on its room. */
export function keepsNominations(claim: NodeClaim, nowMs: number): boolean {
  return nowMs < (trueSinceMs(claim, "Initialized") ?? Infinity) + NOMINATED_AFTER_START_MS;
}

const settledAtMs = onceEach((claim: NodeClaim) => {
  const since = (type: string) => trueSinceMs(claim, type) ?? Infinity;
  return Math.max(
    since("Registered") + UNDECLARED_TAINT_GRACE_MS,
    since("Initialized") + NOMINATED_AFTER_START_MS,
  );
});

/** From here on the time makes no difference to its host. */
export function isSettled({ claim, node }: Member, nowMs: number): boolean {
  return node !== undefined && (claim === undefined || nowMs > settledAtMs(claim));
}

export function isNodeReady({ status }: Node): boolean {
  return (
    status.conditions?.some((each) => each.type === "Ready" && each.status === "True") ?? false
  );
}

/** Taints that some agent put on the node without the pool saying so. */
export function undeclaredTaints(
  node: Node,
  { spec }: NodeClaim,
  kinds: readonly ClassKind[],
): Taint[] {
  return (node.spec.taints ?? []).filter(
    (taint) =>
      taint.effect !== "PreferNoSchedule" &&
      ![PLACING_TAINT, DISRUPTED_TAINT, UNSCHEDULABLE_TAINT].includes(taint.key) &&
      !isEphemeral(taint) &&
      !kinds.some(
        ({ repairs }) => taint.key === repairs?.taint.key && taint.value === repairs.taint.value,
      ) &&
      !includesTaint(spec.taints, taint) &&
      !includesTaint(spec.startupTaints, taint),
  );
}

export interface HostParts {
  readonly node?: Node;
  readonly claim?: NodeClaim;
  readonly pods: readonly Pod[];
  readonly daemons: readonly Daemon[];
  readonly classKinds: readonly ClassKind[];
  readonly podClaims?: PodClaims;
  /** Pods that are being planned a new place. */
  readonly departing?: ReadonlySet<Pod>;
}

/** The node exactly as kube-scheduler and its kubelet see it now, but for Joiner's own taints. */
export function hostAsItIs(parts: HostParts): Host {
  const { claim, pods, daemons, podClaims, departing } = parts;
  const node = parts.node!;
  const { metadata, status } = node;
  const make = () =>
    toHost(parts, {
      name: metadata.name,
      labels: metadata.labels ?? {},
      taints: taintsOf(node, parts),
      allocatable: toResources(status.allocatable),
      running: true,
      // Once it has started, a gap in its plan is only where a pod has since left.
      keepsNominations: claim !== undefined && !isTrue(claim, "Initialized"),
    });
  if (departing?.size && nodesOf(departing).has(metadata.name)) return make();
  return hosts(node, [claim, pods, daemons, claimsFor(pods, podClaims)], make);
}

/** A node is seen with its claims and without, and in a simulation by the scheduler too. */
const hosts = memo<Node, Host>(3);
const makesClaims = onceEach((pods: readonly Pod[]) => pods.some(hasClaims));

/** The claims, if they can make a difference to these pods. */
export function claimsFor(
  pods: readonly Pod[],
  podClaims: PodClaims | undefined,
): PodClaims | undefined {
  return makesClaims(pods) ? podClaims : undefined;
}

const nodesOf = onceEach(
  (pods: ReadonlySet<Pod>) => new Set(Array.from(pods, ({ spec }) => spec.nodeName)),
);

export interface Expectation {
  readonly nowMs: number;
  readonly initializationTimeoutMs: number;
}

/** The claim's node as it will be once started. `planned` stands in until the cloud answers. */
export function hostAsExpected(
  parts: HostParts,
  claim: NodeClaim,
  { nowMs, initializationTimeoutMs }: Expectation,
  planned?: Pick<Host, "labels" | "allocatable">,
): Host {
  const { node, pods } = parts;
  if (isSettled(parts, nowMs)) return hostAsItIs(parts);
  const registeredAtMs = trueSinceMs(claim, "Registered");
  const estimate = claim.status?.allocatable
    ? toResources(claim.status.allocatable)
    : (planned?.allocatable ?? {});
  if (node === undefined || registeredAtMs === undefined) {
    const name = node?.metadata.name ?? claim.metadata.name;
    return toHost(parts, {
      name,
      labels: asStarted({ ...planned?.labels, ...claim.metadata.labels, [HOSTNAME]: name }),
      taints: claim.spec.taints ?? [],
      // A registered claim with no Node has lost it.
      allocatable: registeredAtMs === undefined ? estimate : {},
      running: false,
      keepsNominations: true,
    });
  }

  const ageMs = nowMs - registeredAtMs;
  const starting = !isTrue(claim, "Initialized") && ageMs < initializationTimeoutMs;
  const excused =
    ageMs < UNDECLARED_TAINT_GRACE_MS && !pods.some(isWorkload)
      ? undeclaredTaints(node, claim, parts.classKinds)
      : [];
  const willLift = (taint: Taint) =>
    excused.includes(taint) ||
    (starting && (isEphemeral(taint) || includesTaint(claim.spec.startupTaints, taint)));
  const real = toResources(node.status.allocatable);
  return toHost(parts, {
    name: node.metadata.name,
    labels: starting ? asStarted(node.metadata.labels ?? {}) : (node.metadata.labels ?? {}),
    taints: taintsOf(node, parts).filter((taint) => !willLift(taint)),
    allocatable: starting ? { ...estimate, ...withoutZeros(real) } : real,
    running: !starting,
    keepsNominations: keepsNominations(claim, nowMs),
  });
}

/** Includes the taints that the node's state is about to earn it. */
function taintsOf(node: Node, { classKinds }: HostParts): Taint[] {
  const taints = (node.spec.taints ?? []).filter(
    ({ key }) => key !== PLACING_TAINT && key !== SURPLUS_TAINT,
  );
  if (node.spec.unschedulable) taints.push({ key: UNSCHEDULABLE_TAINT, effect: "NoSchedule" });
  if (node.status.conditions?.length && !isNodeReady(node)) taints.push(NOT_READY);
  const fault = faultOn(classKinds, node);
  return fault ? [...taints, fault.taint] : taints;
}

interface HostView extends Pick<Host, "name" | "labels" | "taints" | "allocatable"> {
  readonly running: boolean;
  readonly keepsNominations: boolean;
}

function toHost(parts: HostParts, view: HostView): Host {
  const { node, claim, pods, daemons } = parts;
  const { name, taints, allocatable, running } = view;
  const labels = { [HOSTNAME]: name, ...view.labels, [NODE_NAME]: name };
  const present = pods.filter((pod) => !isTerminal(pod));
  const arrived = new Set(present.map(daemonOf));
  const isDue = running ? runsOn : willRunOn;
  const awaited = daemons.filter((each) => !arrived.has(each.name) && isDue(each, labels, taints));
  const residents = residentsOf(present, parts);
  for (const { podClass } of awaited) {
    const room = residents.reduce(
      (left, each) => plus(left, each.podClass.requests, -each.count),
      allocatable,
    );
    // A daemon that no longer fits on a running node stays pending, and holds no room there.
    if (!running || shortfall(podClass.requests, room) === undefined)
      residents.push({ podClass, count: 1 });
  }

  const leaving =
    [node, claim].some((object) => object !== undefined && isDeleting(object)) ||
    isDeletionDeferred(claim) ||
    taints.some(({ key }) => key === DISRUPTED_TAINT || key === HANDOVER_TAINT);
  return {
    name,
    claim: claim?.metadata.name,
    labels,
    taints,
    allocatable,
    residents,
    reserved:
      claim && view.keepsNominations && !leaving ? openNominations(claim, residents) : new Map(),
    state: leaving ? "leaving" : running ? "running" : "starting",
  };
}

function residentsOf(pods: readonly Pod[], parts: HostParts): Resident[] {
  const residents = new Map<string, Resident & { count: number }>();
  for (const pod of pods) {
    const podClass = parts.podClaims?.residentClassOf(pod) ?? podClassOf(pod);
    const [terminating, departing] = [isDeleting(pod), parts.departing?.has(pod) ?? false];
    const key =
      terminating || departing ? `${podClass.key}/${terminating}/${departing}` : podClass.key;
    getOrCreate(residents, key, () => ({ podClass, count: 0, terminating, departing })).count++;
  }
  return Array.from(residents.values(), sharedResident);
}

function openNominations(claim: NodeClaim, residents: readonly Resident[]): Map<string, number> {
  const nominations = new Map(Object.entries(planOf(claim)?.pods ?? {}));
  for (const { podClass, count } of residents) {
    const left = (nominations.get(podClass.key) ?? 0) - count;
    if (left > 0) nominations.set(podClass.key, left);
    else nominations.delete(podClass.key);
  }
  return nominations;
}
