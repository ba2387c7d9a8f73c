/** The cluster's instances, allowing for EC2 being slow to show a change, or leaving some out. */
import * as ec2 from "@aws-sdk/client-ec2";
import { CLASS_GENERATION_ANNOTATION, NODE_POOL } from "../../api/names.ts";
import { RateLimiter } from "../../kube/rate-limiter.ts";
import { getOrCreate } from "../../model/collections.ts";
import { messageOf } from "../../runtime/errors.ts";
import { Batcher } from "./batcher.ts";
import { collect, hasCode, wasRefused } from "./clients.ts";
import { Memo } from "./memo.ts";
import { tagFilters } from "./node-class/selectors.ts";
import { limiterFor, NEVER } from "./rate-limits.ts";
import { CLUSTER_TAG, CLASS_TAGS, ownMarks, tagOf, toTags, type AwsPorts } from "./settings.ts";

export const TOKEN_TAG = "joiner.sh/launch-token";
/** Unlike the cluster's name, it cannot be given to the wrong controller by mistake. */
export const CLUSTER_UID_TAG = "joiner.sh/cluster-uid";
export const CLAIM_TAG = "karpenter.sh/nodeclaim";

/** AWS advises waiting this long for a change to show everywhere. */
export const UNSEEN_FOR_MS = 5 * 60_000;
/** A terminated instance stays listed for about an hour, so one that just vanishes has been left out. */
const REMEMBERED_MS = 30 * 60_000;
const LIST_GOOD_FOR_MS = 5 * 60_000;
const TAG_RETRY_MS = 10_000;
const LIVING = ["pending", "running", "stopping", "stopped", "shutting-down"];
const ENDINGS = ["shutting-down", "terminated"];
const READ_TAGS = [
  TOKEN_TAG,
  CLUSTER_UID_TAG,
  CLAIM_TAG,
  ...CLASS_TAGS,
  CLASS_GENERATION_ANNOTATION,
  "Name",
];

/** From -1, for an instance that is not ending. */
const endOf = (instance: ec2.Instance | undefined) => ENDINGS.indexOf(instance?.State?.Name ?? "");
const isOver = ({ State }: ec2.Instance) => State?.Name === "terminated";

export function instanceIdOf(providerId: string): string | undefined {
  return /^aws:\/\/\/?[^/]*\/(i-[0-9a-f]+)$/.exec(providerId)?.[1];
}

export class ClusterInstances {
  readonly #ports: AwsPorts;
  readonly #byId: Batcher<unknown>;
  readonly #byToken: Batcher<ec2.Instance[]>;
  readonly #terminations: Batcher<unknown>;
  readonly #firstList: Memo<unknown>;
  /** EC2's last word on each instance, oldest first. Times are on the monotonic clock. */
  readonly #known = new Map<string, { instance: ec2.Instance; atMs: number }>();
  readonly #unknownSinceMs = new Map<string, number>();
  #listedAtMs = -Infinity;

  constructor(ports: AwsPorts) {
    const { clock } = (this.#ports = ports);
    // Many claims poll at once, and the whole account shares the bucket of this API.
    const lookups = { name: "describe_instances", clock, limiter: new RateLimiter(clock, 1, 10) };
    // A filter, unlike a list of ids, does not fail the whole call for one that is unknown.
    this.#byId = new Batcher(lookups, (Values) =>
      this.#describe([{ Name: "instance-id", Values }]),
    );
    this.#byToken = new Batcher(lookups, (Values) =>
      this.#describe([{ Name: `tag:${TOKEN_TAG}`, Values }]),
    );
    this.#terminations = new Batcher(
      { name: "terminate_instances", clock, limiter: limiterFor("TerminateInstances", clock) },
      (ids) => this.#terminate(ids),
    );
    this.#firstList = new Memo(clock);
  }

  /** Returns what is now known of the instance. A read that lags never brings one back to life. */
  learn(found: ec2.Instance): ec2.Instance {
    const [id, atMs] = [found.InstanceId ?? "", this.#ports.clock.monotonicMs()];
    const last = this.#known.get(id)?.instance;
    const instance = trimmed(endOf(last) > endOf(found) ? { ...found, State: last?.State } : found);
    this.#known.delete(id);
    this.#known.set(id, { instance, atMs });
    this.#unknownSinceMs.delete(id);
    return instance;
  }

  /** Undefined once it is terminated. EC2's silence counts as that only after a while, and until then this throws. */
  async get(id: string): Promise<ec2.Instance | undefined> {
    await this.#byId.ask(id);
    const instance = this.#known.get(id)?.instance;
    if (instance !== undefined) return isOver(instance) ? undefined : instance;
    const nowMs = this.#ports.clock.monotonicMs();
    if (nowMs < getOrCreate(this.#unknownSinceMs, id, () => nowMs) + UNSEEN_FOR_MS)
      throw new Error(`EC2 does not list ${id}, and it is too soon to take it for gone`);
    return undefined;
  }

  /** From the list that garbage collection polls, so it costs no call. */
  async lastSeen(id: string): Promise<ec2.Instance | undefined> {
    if (this.#ports.clock.monotonicMs() > this.#listedAtMs + LIST_GOOD_FOR_MS)
      await this.#firstList.get("", LIST_GOOD_FOR_MS, () => this.list());
    return this.#known.get(id)?.instance;
  }

  /** Those that EC2 shows so far, and that are not ending. */
  async withToken(token: string): Promise<ec2.Instance[]> {
    const found = await this.#byToken.ask(token);
    return found.filter((each) => tagOf(each, TOKEN_TAG) === token && endOf(each) < 0);
  }

  async list(): Promise<ec2.Instance[]> {
    const { settings, clock } = this.#ports;
    const owned = tagFilters({ [CLUSTER_TAG]: settings.clusterName, [NODE_POOL]: "*" });
    const found = await this.#describe(
      [...owned, { Name: "instance-state-name", Values: LIVING }],
      // Checked again here, since these are the instances that may be terminated as garbage.
      (each) =>
        tagOf(each, CLUSTER_TAG) === settings.clusterName &&
        tagOf(each, NODE_POOL) !== undefined &&
        ownMarks(settings).some(({ tag }) => tagOf(each, tag) !== undefined),
    );
    this.#listedAtMs = clock.monotonicMs();
    return found.filter((each) => !isOver(each));
  }

  /** Adds those that it lacks, one by one, as a role may be allowed only some keys. It never fails. */
  async tag(id: string, tags: Record<string, string | undefined>): Promise<void> {
    const { aws, clock, log } = this.#ports;
    for (const [key, value] of Object.entries(tags)) {
      const add = async () => {
        const found = this.#known.get(id)?.instance ?? (await this.get(id));
        if (!value || !found || endOf(found) >= 0 || tagOf(found, key) !== undefined) return;
        const Tags = toTags({ [key]: value });
        await aws.ec2.send(new ec2.CreateTagsCommand({ Resources: [id], Tags }));
      };
      // EC2 may not know a new instance everywhere yet.
      await add()
        .catch(() => clock.sleep(TAG_RETRY_MS, NEVER).then(add))
        .catch((error: unknown) =>
          log.error({ instance: id, key, error: messageOf(error) }, "cannot tag an instance"),
        );
    }
  }

  /** `isNew` if it may be too young for EC2 to know it everywhere. */
  async terminate(id: string, isNew: boolean): Promise<void> {
    const { instance, atMs = -Infinity } = this.#known.get(id) ?? {};
    if (endOf(instance) >= 0) return;
    // One that EC2 has just spoken of is not long gone, however the wall clock has jumped.
    const mayLag = isNew || this.#ports.clock.monotonicMs() < atMs + UNSEEN_FOR_MS;
    try {
      // One instance that is unknown or has termination protection fails its whole batch.
      await this.#terminations
        .ask(id)
        .catch((error: unknown) =>
          wasRefused(error) ? this.#terminate([id]) : Promise.reject(error),
        );
    } catch (error) {
      if (hasCode(error, "InvalidInstanceID.NotFound") && !mayLag)
        return void this.learn({ InstanceId: id, State: { Name: "terminated" } });
      // The right to terminate goes by tags, which an instance that is long gone no longer has.
      const mayBeGone = hasCode(error, "InvalidInstanceID.NotFound", "UnauthorizedOperation");
      if (!mayBeGone || (await this.get(id))) throw error;
    }
  }

  async #terminate(InstanceIds: string[]): Promise<void> {
    const { TerminatingInstances = [] } = await this.#ports.aws.ec2.send(
      new ec2.TerminateInstancesCommand({ InstanceIds }),
    );
    for (const { InstanceId = "", CurrentState: State } of TerminatingInstances)
      this.learn({ ...this.#known.get(InstanceId)?.instance, InstanceId, State });
  }

  async #describe(
    Filters: ec2.Filter[],
    isWanted: (instance: ec2.Instance) => boolean = () => true,
  ): Promise<ec2.Instance[]> {
    const { aws, clock } = this.#ports;
    const pages = ec2.paginateDescribeInstances({ client: aws.ec2, pageSize: 1000 }, { Filters });
    const found = await collect(pages, ({ Reservations = [] }) =>
      Reservations.flatMap(({ Instances = [] }) => Instances)
        .filter(isWanted)
        .map((each) => this.learn(each)),
    );
    const oldestMs = clock.monotonicMs() - REMEMBERED_MS;
    for (const [id, { atMs }] of this.#known) {
      if (atMs >= oldestMs) break;
      this.#known.delete(id);
    }
    for (const [id, atMs] of this.#unknownSinceMs)
      if (atMs < oldestMs) this.#unknownSinceMs.delete(id);
    return found;
  }
}

/** Thousands are remembered, and a whole description takes several kilobytes. */
function trimmed(found: ec2.Instance): ec2.Instance {
  return {
    InstanceId: found.InstanceId,
    InstanceType: found.InstanceType,
    InstanceLifecycle: found.InstanceLifecycle,
    ImageId: found.ImageId,
    State: found.State,
    LaunchTime: found.LaunchTime,
    PrivateDnsName: found.PrivateDnsName,
    Placement: found.Placement,
    SubnetId: found.SubnetId,
    SecurityGroups: found.SecurityGroups,
    CapacityReservationId: found.CapacityReservationId,
    Tags: found.Tags?.filter(({ Key = "" }) => READ_TAGS.includes(Key)),
  };
}
