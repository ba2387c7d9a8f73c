import type { ResourceList } from "../api/schema.ts";
import { parseQuantity } from "../api/values/quantity.ts";

/** Amounts by resource name: millicores for `cpu`, and whole units, such as bytes, for the rest. */
export type Resources = Readonly<Record<string, number>>;

export const MEBIBYTE = 2 ** 20;

export const DOLLARS = "dollarsPerHour";

export function amountOf(name: string, quantity: string | number): number {
  const amount = parseQuantity(quantity, name === "cpu" ? 1000 : 1);
  if (amount === undefined) throw new Error(`${name}: ${quantity} is not a quantity`);
  return amount;
}

export function toResources(list: ResourceList = {}): Resources {
  const resources: Record<string, number> = {};
  for (const name in list) resources[name] = amountOf(name, list[name]!);
  return resources;
}

export function toResourceList(resources: Resources): Record<string, string> {
  return Object.fromEntries(
    Object.entries(resources).map(([name, amount]) => [name, formatAmount(name, amount)]),
  );
}

/** An exact Kubernetes quantity, in the largest unit that keeps it whole. */
export function formatAmount(name: string, amount: number): string {
  if (name === "cpu") return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
  if (name === DOLLARS) return `$${Number(amount.toFixed(4))}`;
  if (amount === 0 || !isBytes(name)) return String(amount);
  const units = ["", "Ki", "Mi", "Gi", "Ti", "Pi"];
  const power = units.findLastIndex((_, exponent) => amount % 1024 ** exponent === 0);
  return `${amount / 1024 ** power}${units[power]}`;
}

function isBytes(name: string): boolean {
  return name === "memory" || name === "ephemeral-storage" || isHugePages(name);
}

const isHugePages = (name: string) => name.startsWith("hugepages-");

export function hugePagesIn(resources: Resources): Resources {
  return Object.fromEntries(Object.entries(resources).filter(([name]) => isHugePages(name)));
}

/** `allocatable` with these amounts set. The kubelet takes huge pages out of the memory. */
export function withAmounts(allocatable: Resources, amounts: Resources): Resources {
  let memory = allocatable.memory ?? 0;
  for (const [name, bytes] of Object.entries(hugePagesIn(amounts)))
    memory -= bytes - (allocatable[name] ?? 0);
  return { ...allocatable, memory: Math.max(0, memory), ...amounts };
}

/** Advertised by a device plugin or an agent, some time after the node is Ready. */
export function isExtended(name: string): boolean {
  return name.includes("/");
}

export function plus(a: Resources, b: Resources, times = 1): Resources {
  const sum = { ...a };
  for (const name in b) sum[name] = (sum[name] ?? 0) + (b[name] ?? 0) * times;
  return sum;
}

export function largest(a: Resources, b: Resources): Resources {
  const most = { ...a };
  for (const name in b) most[name] = Math.max(most[name] ?? 0, b[name] ?? 0);
  return most;
}

/** The first resource of which there is less room than is requested. */
export function shortfall(requests: Resources, room: Resources): string | undefined {
  for (const name in requests) {
    const requested = requests[name] ?? 0;
    if (requested > 0 && requested > (room[name] ?? 0)) return name;
  }
  return undefined;
}

export function withoutZeros(resources: Resources): Resources {
  const kept: Record<string, number> = {};
  for (const name in resources) if (resources[name]! > 0) kept[name] = resources[name]!;
  return kept;
}
