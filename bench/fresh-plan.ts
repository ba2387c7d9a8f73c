import { spawnSync } from "node:child_process";
import { JOINER } from "../test/support/cluster.ts";

const TELL_MEMORY = `data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))`;

/** `joiner plan` in a new process, as a user would run it. */
export function freshPlan(items: unknown[]) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const args = ["--import", TELL_MEMORY, JOINER, "plan", "-f", "-", "-o", "json"];
  const options = { input, encoding: "utf8", maxBuffer: 2 ** 30 } as const;
  const { status, stdout, stderr } = spawnSync(process.execPath, args, options);
  if (status !== 0) throw new Error(`joiner plan failed: ${stderr}`);
  return { ...JSON.parse(stdout), peakMib: Number(stderr.trim().split("\n").at(-1)) / 1024 };
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
