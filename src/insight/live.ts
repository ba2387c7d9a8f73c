/** The running controller's own findings. */
import { createdAtMs, keyOf } from "../api/kinds.ts";
import type { Context } from "../controllers/context.ts";
import type { Planner } from "../controllers/planning/planner-thread.ts";
import { isPodEvent } from "../controllers/state/pod-events.ts";
import type { Catalog } from "../model/catalog/catalog.ts";
import { PAUSE_NAMESPACE } from "../model/disruption/blockers.ts";
import { hasFailedScheduling, isWorkload } from "../model/pods/pods.ts";
import { isPlaceholder } from "../model/warm/placeholder.ts";
import type { CostGap } from "../planner/index.ts";
import { messageOf } from "../runtime/errors.ts";
import { withSample, type Sample } from "./cost-history.ts";
import { isChanging, type Findings } from "./findings.ts";
import { asBilled } from "./real-terms.ts";
import { sampleOf } from "./sample.ts";
import { readHistory, writeHistory } from "./stored-history.ts";

const LEAST_GAP_MS = 5000;
/** Finding the bound takes a plan for every pod. This keeps it to about a fiftieth of the time. */
const GAP_MS_PER_POD = 2;
/** With no change to nodes or pods, prices and commitments can still change. */
const RESTING_GAP_MS = 60_000;
const SAVE_MS = { afterDecision: 10_000, atRest: 5 * 60_000 };

export class LiveFindings {
  /** From when the fleet was last at rest. */
  #costGap: CostGap | undefined;
  #isGapOld = false;
  #history: readonly Sample[] = [];
  readonly #context: Context;
  readonly #catalog: Catalog;
  readonly #planner: Planner;
  readonly #waited = { waitedSeconds: 0, waitedPods: 0 };

  constructor(context: Context, catalog: Catalog, planner: Planner) {
    [this.#context, this.#catalog, this.#planner] = [context, catalog, planner];
  }

  current(): Findings {
    const { cluster, catalogs, journal, clock } = this.#context;
    const { plan, search, gpus, decisions } = journal;
    return {
      cluster: {
        nodePools: cluster.pools.all(),
        members: cluster.members(),
        catalogs: catalogs.overlaid().catalogs,
        namespaces: cluster.namespaceLabels(),
        commitments: catalogs.commitments(clock.nowMs()),
      },
      plan,
      search,
      gpus,
      decisions,
      catalog: this.#catalog,
      costGap: this.#costGap,
      isGapOld: this.#isGapOld,
      history: this.#history,
      planner: this.#planner,
      unschedulable: () => cluster.pending.unschedulable().map(keyOf),
      warmPools: cluster.warmPools.all(),
      pauseNamespace: cluster.namespaces.get(PAUSE_NAMESPACE),
      nowMs: clock.nowMs(),
      podNamed: (key) => cluster.pods.get(key),
    };
  }

  /** Keeps the cost gap and the history current. With a `namespace`, the history is stored there. */
  async run(signal: AbortSignal, namespace?: string): Promise<void> {
    const { cluster, client, journal, clock, log } = this.#context;
    const failed =
      (what: string) =>
      (error: unknown): undefined => {
        if (!signal.aborted) log.warn({ error: messageOf(error) }, what);
      };
    let isStirred = true;
    for (const store of [cluster.nodes, cluster.claims]) store.onNews(() => (isStirred = true));
    cluster.pods.onNews((previous, next) => {
      isStirred ||= isPodEvent(previous, next);
      if (!previous || previous.spec.nodeName || !next?.spec.nodeName) return;
      if (!isWorkload(next) || !hasFailedScheduling(previous) || isPlaceholder(next)) return;
      this.#waited.waitedPods++;
      this.#waited.waitedSeconds += Math.max(
        0,
        Math.round((clock.nowMs() - createdAtMs(next)) / 1000),
      );
    });

    // What could not be read must not be written over.
    const stored =
      namespace && (await readHistory(client, namespace).catch(failed("cannot read the history")));
    if (stored) {
      this.#history = stored.samples;
      journal.restore(stored.decisions);
    }
    const before = this.#history.at(-1);
    let [measuredAtMs, saved] = [
      -Infinity,
      { atMs: clock.monotonicMs(), changes: journal.changes },
    ];
    const save = async () => {
      saved = { atMs: clock.monotonicMs(), changes: journal.changes };
      if (stored)
        await writeHistory(client, namespace, {
          samples: this.#history,
          decisions: journal.decisions,
        }).catch(failed("cannot store the history"));
    };
    while (!signal.aborted) {
      const startMs = clock.monotonicMs();
      if (isStirred || this.#isGapOld || startMs > measuredAtMs + RESTING_GAP_MS) {
        [isStirred, measuredAtMs] = [false, startMs];
        await this.#measure(before).catch(failed("cannot find the lower bound"));
      }
      if (
        startMs >
        saved.atMs + SAVE_MS[saved.changes === journal.changes ? "atRest" : "afterDecision"]
      )
        await save();
      await clock.sleep(Math.max(LEAST_GAP_MS, GAP_MS_PER_POD * cluster.pods.size), signal);
    }
    await save();
  }

  /** `before` is the last sample of the last leader. */
  async #measure(before: Sample | undefined): Promise<void> {
    const { live, journal, board } = this.#context;
    const built = await live.fleet();
    const now = this.current();
    const { waitedSeconds, waitedPods } = this.#waited;
    const totals = {
      evictions: (before?.evictions ?? 0) + journal.evictions,
      waitedSeconds: (before?.waitedSeconds ?? 0) + waitedSeconds,
      waitedPods: (before?.waitedPods ?? 0) + waitedPods,
    };
    const isAtRest = board.isEmpty && !isChanging(now);
    const costGap = await this.#planner.measure(asBilled(built, now.cluster), built.fleet);
    if (isAtRest) this.#costGap = costGap;
    this.#isGapOld = !isAtRest;
    const followsGap = (before !== undefined && this.#history.at(-1) === before) || undefined;
    const sample = sampleOf({ ...now, costGap }, built.fleet);
    this.#history = withSample(this.#history, { ...sample, ...totals, followsGap });
  }
}
