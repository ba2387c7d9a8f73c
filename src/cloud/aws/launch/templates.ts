/** Launch templates are named after their contents, made when needed, and deleted once unused. */
import { hash } from "node:crypto";
import * as ec2 from "@aws-sdk/client-ec2";
import type { EC2NodeClass } from "../../ec2/node-class.ts";
import { collect, tolerating } from "../clients.ts";
import { Memo } from "../memo.ts";
import { tagFilters } from "../node-class/selectors.ts";
import { CLUSTER_TAG, ownerTags, marksOf, ownMarks, toTags, type AwsPorts } from "../settings.ts";

const UNUSED_FOR_MS = 2 * 60_000;

export class Templates {
  readonly #ports: AwsPorts;
  readonly #made: Memo<unknown>;
  /** On the monotonic clock. */
  readonly #usedAtMs = new Map<string, number>();

  constructor(ports: AwsPorts) {
    this.#ports = ports;
    this.#made = new Memo(ports.clock);
  }

  /** Returns its name. */
  async ensure(
    nodeClass: EC2NodeClass,
    pool: string,
    LaunchTemplateData: ec2.RequestLaunchTemplateData,
  ): Promise<string> {
    const { aws, settings, clock } = this.#ports;
    const LaunchTemplateName =
      marksOf(nodeClass).templates +
      BigInt(`0x${hash("sha256", JSON.stringify(LaunchTemplateData)).slice(0, 16)}`);
    const TagSpecifications = [
      {
        ResourceType: "launch-template" as const,
        Tags: toTags(ownerTags(settings.clusterName, nodeClass, pool)),
      },
    ];
    this.#usedAtMs.set(LaunchTemplateName, clock.monotonicMs());
    await this.#made.get(LaunchTemplateName, UNUSED_FOR_MS, () =>
      aws.ec2
        .send(
          new ec2.CreateLaunchTemplateCommand({
            LaunchTemplateName,
            LaunchTemplateData,
            TagSpecifications,
          }),
        )
        .catch(tolerating("InvalidLaunchTemplateName.AlreadyExistsException")),
    );
    return LaunchTemplateName;
  }

  /** For one that turned out to be gone. */
  forget(name: string): void {
    this.#made.forget(name);
  }

  async sweep(): Promise<void> {
    const { clock } = this.#ports;
    for (const name of await this.#list({})) {
      // One that we have not used may be in a launch of the last leader's.
      if (!this.#usedAtMs.has(name)) this.#usedAtMs.set(name, clock.monotonicMs());
      if (clock.monotonicMs() - this.#usedAtMs.get(name)! >= UNUSED_FOR_MS)
        await this.#delete(name);
    }
  }

  async release(nodeClass: EC2NodeClass): Promise<void> {
    const tags = { [marksOf(nodeClass).tag]: nodeClass.metadata.name };
    for (const name of await this.#list(tags)) await this.#delete(name);
  }

  /** Only those that we or Karpenter made. A user's own may have the same tags. */
  async #list(tags: Record<string, string>): Promise<string[]> {
    const { aws, settings } = this.#ports;
    const Filters = tagFilters({ ...tags, [CLUSTER_TAG]: settings.clusterName });
    const found = await collect(
      ec2.paginateDescribeLaunchTemplates({ client: aws.ec2 }, { Filters }),
      (page) => page.LaunchTemplates,
    );
    return found
      .map(({ LaunchTemplateName = "" }) => LaunchTemplateName)
      .filter((name) => ownMarks(settings).some(({ templates }) => name.startsWith(templates)));
  }

  async #delete(LaunchTemplateName: string): Promise<void> {
    this.forget(LaunchTemplateName);
    this.#usedAtMs.delete(LaunchTemplateName);
    await this.#ports.aws.ec2
      .send(new ec2.DeleteLaunchTemplateCommand({ LaunchTemplateName }))
      .catch(tolerating("InvalidLaunchTemplateName.NotFoundException"));
  }
}
