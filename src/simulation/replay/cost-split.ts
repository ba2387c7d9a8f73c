/** Bills each instance, and says what each dollar paid for. A change bills only the node that it touches. */
import { isDeleting, Jobs } from "../../api/kinds.ts";
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import { DISRUPTED_TAINT, INITIALIZED, NVIDIA, OTHER_ACCELERATORS } from "../../api/names.ts";
import type { Store } from "../../kube/store.ts";
import { sumOf } from "../../model/collections.ts";
import { isNodeReady } from "../../model/nodes/hosts.ts";
import { daemonSetOf, isTerminal, ownerOf, podClassOf } from "../../model/pods/pods.ts";
import { toResources, type Resources } from "../../model/resources.ts";
import type { Clock } from "../../runtime/clock.ts";
import { runTimeMsOf } from "../jobs.ts";

const HOUR_MS = 3_600_000;
/** Of the price of a node that has any. CPU and memory get half of the rest each. */
const ACCELERATORS_SHARE = 0.8;

const PARTS = ["pods", "daemons", "fragments", "boot", "idle", "overlap", "lostWork"] as const;
export type CostParts = Record<(typeof PARTS)[number], number>;

const nothing = (): CostParts => ({
  pods: 0,
  daemons: 0,
  fragments: 0,
  boot: 0,
  idle: 0,
  overlap: 0,
  lostWork: 0,
});

interface Ports {
  readonly clock: Pick<Clock, "nowMs">;
  readonly nodes: Store<Node>;
  readonly pods: Store<Pod>;
}

interface Instance {
  readonly pricePerHour: number;
  billedAtMs: number;
  state: "booting" | "serving" | "draining";
  /** The share of the price that one unit of each resource stands for. */
  unitShares: Resources;
  readonly tenants: Set<Tenant>;
}

/** A pod that is bound to an instance's node. */
interface Tenant {
  readonly instance: Instance;
  readonly requests: Resources;
  part: "pods" | "daemons" | "lostWork";
  dollars: number;
  /** When a Job's pod will have done its work, once it runs. */
  doneAtMs?: number;
}

export class CostSplit {
  readonly #ports: Ports;
  /** By the name of the node. */
  readonly #instances = new Map<string, Instance>();
  /** By UID. A pod can outlive its instance, and only then turn out to have lost its work. */
  readonly #tenants = new Map<string, Tenant>();
  #parts = nothing();

  constructor(ports: Ports) {
    this.#ports = ports;
    ports.nodes.onChange((_, next) => next && this.#onNode(next));
    ports.pods.onChange((previous, next) => this.#onPod(next ?? previous!, next === undefined));
  }

  get instances(): number {
    return this.#instances.size;
  }

  get costPerHour(): number {
    return sumOf(this.#instances.values(), ({ pricePerHour }) => pricePerHour);
  }

  launched(nodeName: string, pricePerHour: number): void {
    this.#instances.set(nodeName, {
      pricePerHour,
      billedAtMs: this.#ports.clock.nowMs(),
      state: "booting",
      unitShares: {},
      tenants: new Set(),
    });
  }

  terminated(nodeName: string): void {
    this.#billOne(nodeName);
    this.#instances.delete(nodeName);
  }

  /** Forgets what has been spent so far. */
  restart(): void {
    this.#billAll();
    this.#parts = nothing();
    for (const tenant of this.#tenants.values()) tenant.dollars = 0;
  }

  /** Rounding the running total, and not each part, keeps their sum equal to the cost. */
  spent(digits: number): { cost: number; costParts: CostParts } {
    this.#billAll();
    const [costParts, scale] = [nothing(), 10 ** digits];
    let [total, units] = [0, 0];
    for (const part of PARTS) {
      // Moving a pod's dollars to lost work can leave a rounding error below zero.
      total += Math.max(0, this.#parts[part]);
      const before = units;
      units = Math.round(total * scale);
      costParts[part] = (units - before) / scale;
    }
    return { cost: units / scale, costParts };
  }

  #onNode(node: Node): void {
    const instance = this.#billOne(node.metadata.name);
    if (instance === undefined) return;
    instance.unitShares = unitSharesOf(toResources(node.status.allocatable));
    instance.state = nextState(instance, node);
  }

  #onPod(pod: Pod, isGone: boolean): void {
    const hasEnded = isGone || isTerminal(pod);
    const tenant = this.#tenants.get(pod.metadata.uid) ?? (hasEnded ? undefined : this.#admit(pod));
    if (tenant === undefined) return;
    const nowMs = this.#ports.clock.nowMs();
    const isOfJob = ownerOf(pod, Jobs.kind) !== undefined;
    if (isOfJob && pod.status?.phase === "Running")
      tenant.doneAtMs ??= nowMs + (runTimeMsOf(pod) ?? Infinity);
    if (!hasEnded && !isDeleting(pod)) return;

    this.#billOne(pod.spec.nodeName);
    if (isOfJob && tenant.part === "pods" && nowMs < (tenant.doneAtMs ?? Infinity)) {
      tenant.part = "lostWork";
      this.#parts.pods -= tenant.dollars;
      this.#parts.lostWork += tenant.dollars;
    }
    if (!hasEnded) return;
    tenant.instance.tenants.delete(tenant);
    this.#tenants.delete(pod.metadata.uid);
  }

  #admit(pod: Pod): Tenant | undefined {
    // A placeholder only keeps room free.
    const instance = ownerOf(pod, "WarmPool") ? undefined : this.#billOne(pod.spec.nodeName);
    if (instance === undefined) return undefined;
    const part = daemonSetOf(pod) ? "daemons" : "pods";
    const tenant: Tenant = { instance, requests: podClassOf(pod).requests, part, dollars: 0 };
    this.#tenants.set(pod.metadata.uid, tenant);
    instance.tenants.add(tenant);
    const node = this.#ports.nodes.get(pod.spec.nodeName!);
    if (node) instance.state = nextState(instance, node);
    return tenant;
  }

  #billAll(): void {
    for (const instance of this.#instances.values()) this.#bill(instance);
  }

  #billOne(nodeName = ""): Instance | undefined {
    const instance = this.#instances.get(nodeName);
    if (instance) this.#bill(instance);
    return instance;
  }

  /** Call it before the instance or its pods change. */
  #bill(instance: Instance): void {
    const nowMs = this.#ports.clock.nowMs();
    const dollars = (instance.pricePerHour * (nowMs - instance.billedAtMs)) / HOUR_MS;
    instance.billedAtMs = nowMs;
    if (dollars === 0) return;
    const rest = restOf(instance);
    let left = dollars;
    for (const tenant of rest === "boot" ? [] : instance.tenants) {
      // On a node that is idle or leaving, daemons are part of what it costs to keep the node.
      if (tenant.part === "daemons" && rest !== "fragments") continue;
      const own = Math.min(left, dollars * shareOf(tenant.requests, instance.unitShares));
      tenant.dollars += own;
      this.#parts[tenant.part] += own;
      left -= own;
    }
    this.#parts[rest] += left;
  }
}

function hasWorkload({ tenants }: Instance): boolean {
  for (const { part } of tenants) if (part !== "daemons") return true;
  return false;
}

function nextState(instance: Instance, node: Node): Instance["state"] {
  const isUsed = hasWorkload(instance);
  const isUsable = isNodeReady(node) && (isUsed || node.metadata.labels?.[INITIALIZED] === "true");
  if (instance.state === "booting" && !isUsable) return "booting";
  const isLeaving =
    isDeleting(node) || node.spec.taints?.some(({ key }) => key === DISRUPTED_TAINT);
  // A node that was empty when it was chosen has nothing to drain, and stays idle.
  return isLeaving && (isUsed || instance.state === "draining") ? "draining" : "serving";
}

/** The part that pays for what no pod is charged for. */
function restOf(instance: Instance): keyof CostParts {
  if (instance.state === "booting") return "boot";
  if (instance.state === "draining") return "overlap";
  return hasWorkload(instance) ? "fragments" : "idle";
}

export function unitSharesOf(allocatable: Resources): Resources {
  const accelerators = Object.keys(allocatable).filter(
    (name) => (name.startsWith(NVIDIA) || OTHER_ACCELERATORS.includes(name)) && allocatable[name],
  );
  const half = (accelerators.length > 0 ? 1 - ACCELERATORS_SHARE : 1) / 2;
  const shares: Record<string, number> = {};
  for (const name of ["cpu", "memory"]) shares[name] = half / (allocatable[name] || Infinity);
  for (const name of accelerators)
    shares[name] = ACCELERATORS_SHARE / accelerators.length / allocatable[name]!;
  return shares;
}

export function shareOf(requests: Resources, unitShares: Resources): number {
  let share = 0;
  for (const name in unitShares) share += (requests[name] ?? 0) * unitShares[name]!;
  return share;
}
