/** Creates and changes a simulation's workloads, as their owners would. */
import { Deployments, StatefulSets } from "../../api/kinds.ts";
import type { ResourceList } from "../../api/schema.ts";
import { STARTUP } from "../../cloud/simulated/pod-runner.ts";
import { labelled } from "../../manifests/workloads/workload.ts";
import type { Policies } from "../../model/pods/admission.ts";
import { DURATION } from "../jobs.ts";
import type { World } from "../world.ts";
import type { App } from "./apps.ts";
import { annotated, asPlayed, withRequests } from "./templates.ts";
import type { JobRun, Timeline } from "./timeline-schema.ts";

const kindOf = (app: App) => (app.podManagementPolicy ? StatefulSets : Deployments);

export class Workloads {
  readonly #world: World;
  readonly #policies: Policies;
  readonly #timeline: Timeline;
  readonly #twins: ReadonlyMap<string, string>;
  /** By `namespace/name`, the key of the last Job of that name. */
  readonly #lastJobs = new Map<string, string>();

  /** `twins` has the simulated nodes' names, by their names in the input. */
  constructor(
    world: World,
    policies: Policies,
    timeline: Timeline,
    twins: ReadonlyMap<string, string>,
  ) {
    [this.#world, this.#policies, this.#timeline, this.#twins] = [world, policies, timeline, twins];
  }

  create(app: App, replicas: number) {
    const { name, namespace, strategy, annotations, claimTemplates } = app;
    this.#hint(`${namespace}/${name}`, app.nodeNames);
    const template = this.#templateOf(app);
    const rolling = app.podManagementPolicy
      ? { updateStrategy: strategy, volumeClaimTemplates: claimTemplates }
      : { strategy };
    return this.#world.client.create(kindOf(app), {
      metadata: { name, namespace, annotations },
      spec: { replicas, template, ...rolling },
    });
  }

  /** Until this is called a StatefulSet's pods start together, so that the warm-up is long enough for all. */
  async keepOrder(app: App): Promise<void> {
    const { podManagementPolicy } = app;
    if (podManagementPolicy) await this.#patch(app, { podManagementPolicy });
  }

  scale(app: App, replicas: number) {
    return this.#patch(app, { replicas });
  }

  /** As `kubectl rollout restart` does, but with an annotation that the cache keeps. */
  restart(app: App, requests: ResourceList | undefined) {
    const annotations = { "joiner.sh/simulated-restart": String(this.#world.clock.nowMs()) };
    const resized =
      requests && this.#templateOf({ ...app, template: withRequests(app.template, requests) }).spec;
    const spec = resized && { ...resized, initContainers: null, resources: null };
    return this.#patch(app, { template: { metadata: { annotations }, spec } });
  }

  async run(job: JobRun): Promise<void> {
    const { jobs, chance, clock } = this.#world;
    const {
      namespace,
      atMs,
      pods: parallelism,
      completions,
      backoffLimit,
      concurrencyPolicy,
    } = job;
    const last = jobs.get(this.#lastJobs.get(`${namespace}/${job.name}`) ?? "");
    if (last && !last.status?.conditions?.length) {
      if (concurrencyPolicy === "Forbid") return;
      if (concurrencyPolicy === "Replace") await jobs.delete(last);
    }
    const name = `${job.name}-${chance.letters(8)}`;
    this.#lastJobs.set(`${namespace}/${job.name}`, `${namespace}/${name}`);
    if (job.nodeName) this.#hint(`${namespace}/${name}`, [job.nodeName]);
    // One that is under way ends when it would have, though it starts in the warm-up.
    const durationMs = Math.round(this.#timeline.startMs + atMs + job.duration - clock.nowMs());
    const template = annotated(
      labelled(asPlayed(namespace, job.template, this.#policies), { "job-name": job.name }),
      { [DURATION]: `${Math.max(0, durationMs)}ms` },
    );
    await jobs.create({
      metadata: { name, namespace },
      spec: { parallelism, completions, backoffLimit, template },
    });
  }

  #templateOf({ namespace, template }: App) {
    const { podStartupMs } = this.#timeline;
    const played = asPlayed(namespace, template, this.#policies);
    const isSlow = podStartupMs > 0 && played.metadata?.annotations?.[STARTUP] === undefined;
    return isSlow ? annotated(played, { [STARTUP]: `${podStartupMs}ms` }) : played;
  }

  #hint(workload: string, nodeNames: readonly string[]): void {
    this.#world.nominationHints.set(
      workload,
      nodeNames.flatMap((each) => this.#twins.get(each) ?? []),
    );
  }

  #patch(app: App, spec: object) {
    return this.#world.client.patch(kindOf(app), app, { spec });
  }
}
