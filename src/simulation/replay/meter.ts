/** Measures a simulated cluster from outside, as its owner's bill and users would. */
import { ConfigMaps } from "../../api/kinds.ts";
import { CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, ZONE } from "../../api/names.ts";
import { INSTANCE_LABEL, recordOf } from "../../cloud/simulated/instance-record.ts";
import type { Context } from "../../controllers/context.ts";
import { typeNamed, type Catalog } from "../../model/catalog/catalog.ts";
import { sumOf } from "../../model/collections.ts";
import { summaryOf } from "../../model/commitments/bill.ts";
import type { Commitment } from "../../model/commitments/commitment.ts";
import { billOfPeriod } from "../../model/commitments/period.ts";
import { recommend } from "../../model/commitments/recommend.ts";
import { usageOfOffering } from "../../model/commitments/usage.ts";
import type { World } from "../world.ts";
import { CostSplit } from "./cost-split.ts";
import { Recorder } from "./recorder.ts";
import { UsageLog } from "./usage-log.ts";
import { isUsers, Waits } from "./waits.ts";

export type Outcome = ReturnType<Meter["outcome"]>;

const rounded = (amount: number, digits: number) => Number(amount.toFixed(digits));

export class Meter {
  readonly #world: World;
  readonly #costs: CostSplit;
  readonly #usage: UsageLog;
  readonly #recorder: Recorder;
  readonly #waits: Waits;
  #hasEstimates = false;
  #tally: Tally;

  /** `joiner` gives the running controller, which has each pool's prices and the reasons why pods get no node. */
  constructor(world: World, listed: Catalog, joiner: () => Context | undefined) {
    this.#world = world;
    this.#recorder = new Recorder(world);
    this.#waits = new Waits(world, () => joiner()?.journal.plan);
    this.#costs = new CostSplit(world);
    this.#usage = new UsageLog(world.clock);
    this.#tally = this.#newTally();
    world.server.store.listeners.add(({ plural, type, object }) => {
      if (
        plural !== ConfigMaps.plural ||
        type === "MODIFIED" ||
        !object.metadata.labels?.[INSTANCE_LABEL]
      )
        return;
      this.#tally[type === "ADDED" ? "launched" : "removed"]++;
      const { labels, nodeName } = recordOf(ConfigMaps.schema.parse(object));
      if (type === "DELETED") {
        this.#costs.terminated(nodeName);
        this.#usage.terminated(nodeName);
        this.#recorder.terminated(nodeName);
        return;
      }
      const catalog =
        joiner()
          ?.catalogs.overlaid()
          .catalogs.get(labels[NODE_POOL] ?? "") ?? listed;
      const instanceType = typeNamed(catalog, labels[INSTANCE_TYPE]);
      const offering = instanceType?.offerings.find(
        ({ zone, capacityType }) => zone === labels[ZONE] && capacityType === labels[CAPACITY_TYPE],
      );
      this.#costs.launched(nodeName, offering?.price ?? 0);
      this.#recorder.launched(nodeName, labels);
      const usage =
        instanceType &&
        offering &&
        usageOfOffering(
          { ...instanceType, labels: { ...instanceType.labels, ...labels } },
          offering,
        );
      if (usage) this.#usage.launched(nodeName, usage);
      this.#hasEstimates ||= offering?.estimated ?? false;
    });
    world.server.evictionListeners.add(({ metadata }) => {
      if (!isUsers({ metadata, spec: { containers: [] } })) return;
      this.#tally.evictions++;
      this.#recorder.evicted();
    });
  }

  /** Forgets what has been measured so far. */
  restart(): void {
    this.#costs.restart();
    this.#usage.restart();
    this.#waits.restart();
    this.#tally = this.#newTally();
  }

  sample(): void {
    const tally = this.#tally;
    tally.samples.push({
      seconds: Math.round((this.#world.clock.nowMs() - tally.startMs) / 1000),
      costPerHour: rounded(this.#costs.costPerHour, 4),
      nodes: this.#costs.instances,
      pods: this.#world.pods.all().filter(isUsers).length,
      waitedSeconds: Math.round(this.#waits.totalMs() / 1000),
      evictions: tally.evictions,
    });
  }

  /** `commitments` is undefined if the input has none. `discount` is that of the plan to recommend. */
  outcome(commitments: readonly Commitment[] | undefined, discount: number) {
    const { startMs, evictions, launched, removed, samples } = this.#tally;
    const { waitsMs, ofArrivalsMs, ofSuccessorsMs, stillWaiting, unplaceable, starting } =
      this.#waits.outcome();
    const [spent, hours] = [this.#costs.spent(4), this.#usage.hours()];
    return {
      ...spent,
      commitments: commitments && summaryOf(billOfPeriod(commitments, hours, spent.cost)),
      recommendation: recommend(commitments ?? [], hours, discount),
      finalCostPerHour: rounded(this.#costs.costPerHour, 4),
      hasEstimates: this.#hasEstimates,
      newPods: waitsMs.length,
      podsStillWaiting: stillWaiting,
      unplaceable,
      starting,
      waitSeconds: secondsOf(waitsMs),
      arrivals: { pods: ofArrivalsMs.length, waitSeconds: secondsOf(ofArrivalsMs) },
      successors: { pods: ofSuccessorsMs.length, waitSeconds: secondsOf(ofSuccessorsMs) },
      evictions,
      jobsFailed: this.#world.jobs
        .all()
        .filter(({ status }) => status?.conditions?.some(({ type }) => type === "Failed")).length,
      nodesLaunched: launched,
      nodesRemoved: removed,
      samples,
      history: this.#recorder.history(startMs),
    };
  }

  #newTally(): Tally {
    const startMs = this.#world.clock.nowMs();
    return {
      startMs,
      launched: 0,
      removed: 0,
      evictions: 0,
      samples: [],
    };
  }
}

interface Tally extends Record<"startMs" | "launched" | "removed" | "evictions", number> {
  /** Waiting and evictions are added up from the start. */
  readonly samples: Record<
    "seconds" | "costPerHour" | "nodes" | "pods" | "waitedSeconds" | "evictions",
    number
  >[];
}

function secondsOf(sortedMs: readonly number[]) {
  const at = (share: number) =>
    rounded((sortedMs[Math.ceil(share * sortedMs.length) - 1] ?? 0) / 1000, 1);
  const total = sumOf(sortedMs, (each) => each) / 1000;
  const mean = rounded(total / (sortedMs.length || 1), 1);
  return { total: rounded(total, 1), mean, median: at(0.5), p95: at(0.95), max: at(1) };
}
