/** What the controllers last found and decided. It is kept for people to look at, and nothing acts on it. */
import { z } from "zod";
import type { Fleet } from "../../model/disruption/fleet.ts";
import type { GpuUse } from "../../model/gpu/idle.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import type { Disruptions, Plan } from "../../planner/index.ts";

export const DECISIONS_KEPT = 200;

export const decisionSchema = z.object({
  atMs: z.number(),
  /** `Provisioned`, a disruption's reason, or why a claim was deleted. */
  reason: z.string(),
  /** Node names. */
  removed: z.array(z.string()).readonly(),
  /** Instance types. */
  launched: z.array(z.string()).readonly(),
  /** Those placed, or evicted. */
  pods: z.number(),
  /** Negative for a cost. */
  predictedPerHour: z.number().optional(),
  reachedPerHour: z.number().optional(),
  outcome: z.enum(["proposed", "underWay", "done", "partlyDone", "failed", "calledOff", "unknown"]),
  detail: z.string().optional(),
});
export type Decision = z.output<typeof decisionSchema>;

export class Journal {
  plan: Plan | undefined;
  search:
    { readonly snapshot: Snapshot; readonly fleet: Fleet; readonly found: Disruptions } | undefined;
  /** `failure` is that of the last read. */
  gpus:
    | (GpuUse & { readonly failure?: string; readonly readAtMs: number; readonly everyMs: number })
    | undefined;
  /** The newest is first. */
  readonly decisions: Decision[] = [];
  /** It rises whenever the decisions change. */
  changes = 0;
  evictions = 0;
  readonly #ofMove = new WeakMap<object, Decision>();
  /** By claim name, what to call when it has started or will not, and when it has gone. */
  readonly #starting = new Map<string, (failure?: string) => void>();
  readonly #going = new Map<string, () => void>();

  record(decision: Decision, move: object = decision): void {
    this.decisions.unshift(decision);
    this.decisions.length = Math.min(this.decisions.length, DECISIONS_KEPT);
    this.#ofMove.set(move, decision);
    this.changes++;
  }

  amend(
    move: object,
    change: Partial<Pick<Decision, "outcome" | "detail" | "reachedPerHour">>,
  ): void {
    Object.assign(this.#ofMove.get(move) ?? {}, change);
    this.changes++;
  }

  /** Takes the last leader's decisions. Nobody saw how those that were under way ended. */
  restore(earlier: readonly Decision[]): void {
    const room = DECISIONS_KEPT - this.decisions.length;
    for (const each of earlier.slice(0, room))
      this.decisions.push(each.outcome === "underWay" ? { ...each, outcome: "unknown" } : each);
  }

  /** Records a launch, and returns the function that must hear how each of its nodes fares. */
  recordLaunch(decision: Omit<Decision, "outcome">) {
    const own: Decision = { ...decision, outcome: "underWay" };
    this.record(own);
    const { length: count } = own.launched;
    let [open, reachedPerHour] = [count, 0];
    const failures: string[] = [];
    return (costPerHour: number, failure?: string): void => {
      if (failure === undefined) reachedPerHour -= costPerHour;
      else failures.push(failure);
      const ended =
        failures.length === 0 ? "done" : failures.length < count ? "partlyDone" : "failed";
      this.amend(own, {
        ...(--open === 0 && { outcome: ended, reachedPerHour }),
        ...(failure && { detail: `${failures.length} of ${count} did not start: ${failure}` }),
      });
    };
  }

  awaitStart(claim: string, hear: (failure?: string) => void): void {
    this.#starting.set(claim, hear);
  }

  /** Returns whether a launch was waiting to hear of it. */
  started(claim: string, failure?: string): boolean {
    this.#starting.get(claim)?.(failure);
    return this.#starting.delete(claim);
  }

  recordRemoval(claim: string, decision: Omit<Decision, "outcome">): void {
    const own: Decision = { ...decision, outcome: "underWay" };
    this.record(own);
    this.#going.set(claim, () => this.amend(own, { outcome: "done" }));
  }

  gone(claim: string): void {
    this.started(claim, "its NodeClaim was deleted");
    this.#going.get(claim)?.();
    this.#going.delete(claim);
  }
}
