import { execFileSync } from "node:child_process";
import { JOINER } from "../test/support/cluster.ts";

/** `joiner plan` in a new process, as a user would run it. */
export function freshPlan(items: unknown[]) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const args = [JOINER, "plan", "-f", "-", "-o", "json"];
  return JSON.parse(
    execFileSync(process.execPath, args, { input, encoding: "utf8", maxBuffer: 2 ** 30 }),
  );
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
