/** Device selectors: CEL, with the quantities and versions that Kubernetes adds to it. */
import { setFlagsFromString } from "node:v8";
import { Environment } from "@marcbachmann/cel-js";
import type { DeviceAttribute } from "../../api/kubernetes/devices.ts";
import { parseQuantity } from "../../api/values/quantity.ts";
import { getOrCreate, onceEach, textMemo } from "../collections.ts";
import { amountIn, qualified, type Device } from "./layout.ts";

class Quantity {
  readonly thousandths: number;
  constructor(thousandths: number) {
    this.thousandths = thousandths;
  }
}

class Semver {
  /** Major, minor and patch, and then 0 for a pre-release. */
  readonly parts: readonly number[];
  constructor(text: string) {
    const [, major, minor, patch, pre] = /^(\d+)\.(\d+)\.(\d+)(-)?/.exec(text) ?? [];
    this.parts = [major, minor, patch, !pre].map(Number);
  }
}

function valid<T>(value: T | undefined | false, text: string): T {
  if (value === undefined || value === false) throw new Error(`${text} is not valid here`);
  return value;
}

const isSemver = (text: string) => !Number.isNaN(new Semver(text).parts[0]);
const compareQuantities = (a: Quantity, b: Quantity) => Math.sign(a.thousandths - b.thousandths);
const compareVersions = (a: Semver, b: Semver) =>
  Math.sign(a.parts.map((part, index) => part - b.parts[index]!).find((each) => each !== 0) ?? 0);

function newEnvironment(): Environment {
  // A claim's author can write any pattern. Kubernetes matches in linear time, and so must the controller.
  setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
  const cel = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
    .registerVariable("device", "map")
    .registerType("Quantity", Quantity)
    .registerType("Semver", Semver)
    .registerFunction(
      "quantity(string): Quantity",
      (text: string) => new Quantity(valid(parseQuantity(text, 1000), text)),
    )
    .registerFunction(
      "isQuantity(string): bool",
      (text: string) => parseQuantity(text, 1) !== undefined,
    )
    .registerFunction("Quantity.asInteger(): int", (own: Quantity) =>
      BigInt(own.thousandths / 1000),
    )
    .registerFunction("Quantity.isInteger(): bool", (own: Quantity) => own.thousandths % 1000 === 0)
    .registerFunction(
      "Quantity.asApproximateFloat(): double",
      (own: Quantity) => own.thousandths / 1000,
    )
    .registerFunction(
      "Quantity.add(Quantity): Quantity",
      (a: Quantity, b: Quantity) => new Quantity(a.thousandths + b.thousandths),
    )
    .registerFunction(
      "Quantity.sub(Quantity): Quantity",
      (a: Quantity, b: Quantity) => new Quantity(a.thousandths - b.thousandths),
    )
    .registerFunction("semver(string): Semver", (text: string) =>
      valid(isSemver(text) && new Semver(text), text),
    )
    .registerFunction("isSemver(string): bool", isSemver)
    .registerFunction("string.matchesRe2(string): bool", (text: string, pattern: string) =>
      pattern.startsWith("(?i)")
        ? new RegExp(
            pattern.slice(4).replaceAll(/(?<!\\)[A-Z]/g, (letter) => letter.toLowerCase()),
          ).test(text.toLowerCase())
        : new RegExp(pattern).test(text),
    );
  for (const [index, part] of ["major", "minor", "patch"].entries())
    cel.registerFunction(`Semver.${part}(): int`, (own: Semver) => BigInt(own.parts[index]!));
  function ordered<T>(type: string, compare: (a: T, b: T) => number): void {
    cel
      .registerFunction(`${type}.compareTo(${type}): int`, (a: T, b: T) => BigInt(compare(a, b)))
      .registerFunction(`${type}.isGreaterThan(${type}): bool`, (a: T, b: T) => compare(a, b) > 0)
      .registerFunction(`${type}.isLessThan(${type}): bool`, (a: T, b: T) => compare(a, b) < 0)
      .registerOperator(`${type} == ${type}`, (a: T, b: T) => compare(a, b) === 0);
  }
  ordered("Quantity", compareQuantities);
  ordered("Semver", compareVersions);
  return cel;
}

let environment: Environment | undefined;
const programs = textMemo<((context: { device: object }) => unknown) | string>(1000);

function programOf(expression: string) {
  return programs(expression, () => {
    environment ??= newEnvironment();
    // The library's `matches` has no `(?i)`, and its `has` takes no index.
    const text = expression
      .replaceAll(".matches(", ".matchesRe2(")
      .replaceAll(/\bhas\(\s*(device\.\w+\[[^\]]+\])\.(\w+)\s*\)/g, '("$2" in $1)');
    const { error } = environment.check(text);
    return error ? error.message.split("\n")[0]! : environment.parse(text);
  });
}

/** Why the expression cannot be evaluated, if so. */
export function selectorProblem(expression: string): string | undefined {
  const program = programOf(expression);
  return typeof program === "string" ? program : undefined;
}

const verdictsOn = onceEach((device: Device) => ({
  device: asVariable(device),
  bySelector: new Map<string, boolean>(),
}));

export function selects(expression: string, device: Device): boolean {
  const own = verdictsOn(device);
  return getOrCreate(own.bySelector, expression, () => {
    const program = programOf(expression);
    try {
      return typeof program !== "string" && program({ device: own.device }) === true;
    } catch {
      // Such as an attribute that the device lacks. kube-scheduler would not allocate it either.
      return false;
    }
  });
}

function asVariable(device: Device): object {
  const { driver, attributes = {}, capacity = {}, allowMultipleAllocations = false } = device;
  function byDomain<T>(fields: Record<string, T>, valueOf: (field: T) => unknown) {
    const domains = new Map<string, Map<string, unknown>>();
    for (const [name, field] of Object.entries(fields)) {
      const [domain = "", id = ""] = qualified(driver, name).split("/");
      getOrCreate(domains, domain, () => new Map<string, unknown>()).set(id, valueOf(field));
    }
    // An unknown domain has no fields, and asking for it is no error.
    const get = domains.get.bind(domains);
    return Object.assign(domains, {
      get: (domain: string) => get(domain) ?? new Map<string, unknown>(),
    });
  }
  return {
    driver,
    allowMultipleAllocations,
    attributes: byDomain(attributes, attributeValue),
    capacity: byDomain(capacity, ({ value }) => new Quantity(amountIn(value))),
  };
}

function attributeValue({ string, int, bool, version }: DeviceAttribute): unknown {
  if (version !== undefined) return new Semver(version);
  return int === undefined ? (string ?? bool) : BigInt(Math.trunc(int));
}
