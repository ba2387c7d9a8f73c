/** Instance profiles that are made for classes that name a role. */
import { hash } from "node:crypto";
import * as iam from "@aws-sdk/client-iam";
import { PROFILE_ANNOTATION, REGION, NODE_CLASS } from "../../../api/names.ts";
import type { EC2NodeClass } from "../../ec2/node-class.ts";
import { collect, tolerating } from "../clients.ts";
import { Memo } from "../memo.ts";
import { ownerTags, marksOf, ownMarks, toTags, type AwsPorts } from "../settings.ts";

const GOOD_FOR_MS = 15 * 60_000;
/** A profile that has just been made or replaced may be in a launch that no claim shows yet. */
const SPARED_FOR_MS = 60 * 60_000;
const isGone = tolerating("NoSuchEntityException");

const memoKeyOf = ({ metadata, spec }: EC2NodeClass) => `${metadata.uid} ${spec.role}`;

export class Profiles {
  readonly #ports: AwsPorts;
  readonly #names: Memo<string>;
  /** When each was last known to be wanted, on the monotonic clock. */
  readonly #wantedAtMs = new Map<string, number>();

  constructor(ports: AwsPorts) {
    this.#ports = ports;
    this.#names = new Memo(ports.clock);
  }

  /** Returns the name of the profile that the class's nodes get. */
  ensure(nodeClass: EC2NodeClass): Promise<string> {
    const { spec } = nodeClass;
    if (spec.instanceProfile) return Promise.resolve(spec.instanceProfile);
    const role = spec.role!.split("/").at(-1)!;
    return this.#names.get(memoKeyOf(nodeClass), GOOD_FOR_MS, () => this.#make(nodeClass, role));
  }

  /** For a profile that EC2 cannot find. It is looked up again, and made again if it is gone. */
  doubt(nodeClass: EC2NodeClass): void {
    this.#names.forget(memoKeyOf(nodeClass));
  }

  async release(nodeClass: EC2NodeClass): Promise<void> {
    if (this.#ports.settings.isolatedVpc) return;
    this.doubt(nodeClass);
    for (const profile of await this.#list(this.#pathOf(nodeClass))) await this.#delete(profile);
  }

  /** Deletes the cluster's profiles that no class or claim has named for an hour. */
  async sweep(): Promise<void> {
    const { classes, claims, settings, clock } = this.#ports;
    const roots = ownMarks(settings).map((marks) => this.#root(marks.profiles));
    const profiles = (await Promise.all(roots.map((root) => this.#list(root)))).flat();
    const named = new Set([
      ...classes
        .all()
        .flatMap(({ spec, status }) => [spec.instanceProfile, status?.instanceProfile]),
      ...claims.all().map(({ metadata }) => metadata.annotations?.[PROFILE_ANNOTATION]),
    ]);
    for (const profile of profiles) {
      const name = profile.InstanceProfileName ?? "";
      if (named.has(name) || !this.#wantedAtMs.has(name))
        this.#wantedAtMs.set(name, clock.monotonicMs());
      if (clock.monotonicMs() - this.#wantedAtMs.get(name)! > SPARED_FOR_MS)
        await this.#delete(profile);
    }
  }

  async #make(nodeClass: EC2NodeClass, RoleName: string): Promise<string> {
    const { aws, settings } = this.#ports;
    const hasRole = async (InstanceProfileName: string) => {
      const reply = await aws.iam
        .send(new iam.GetInstanceProfileCommand({ InstanceProfileName }))
        .catch(isGone);
      return reply?.InstanceProfile?.Roles?.some((role) => role.RoleName === RoleName);
    };
    const current = nodeClass.status?.instanceProfile;
    if (current && (await hasRole(current))) return current;

    // The name follows from the class and the role, so a retry finds what the last try made.
    const { uid } = nodeClass.metadata;
    const InstanceProfileName = `${settings.clusterName}_${BigInt(`0x${hash("sha256", `${uid} ${RoleName}`).slice(0, 16)}`)}`;
    const isComplete = await hasRole(InstanceProfileName);
    if (isComplete === undefined) {
      const Tags = toTags({
        ...ownerTags(settings.clusterName, nodeClass),
        // Karpenter's IAM policy asks for these two, whatever the kind of class.
        [NODE_CLASS]: nodeClass.metadata.name,
        [REGION]: aws.region,
      });
      await aws.iam
        .send(
          new iam.CreateInstanceProfileCommand({
            InstanceProfileName,
            Path: this.#pathOf(nodeClass),
            Tags,
          }),
        )
        .catch(tolerating("EntityAlreadyExistsException"));
    }
    if (!isComplete)
      await aws.iam
        .send(new iam.AddRoleToInstanceProfileCommand({ InstanceProfileName, RoleName }))
        // A profile holds one role. This one has it already, and IAM's reads have yet to show that.
        .catch(tolerating("LimitExceededException"));
    return InstanceProfileName;
  }

  #root(owner: string): string {
    return `/${owner}/${this.#ports.aws.region}/${this.#ports.settings.clusterName}/`;
  }

  #pathOf(nodeClass: EC2NodeClass): string {
    return `${this.#root(marksOf(nodeClass).profiles)}${nodeClass.metadata.uid}/`;
  }

  async #list(PathPrefix: string): Promise<iam.InstanceProfile[]> {
    const all = await collect(
      iam.paginateListInstanceProfiles({ client: this.#ports.aws.iam }, { PathPrefix }),
      (page) => page.InstanceProfiles,
    );
    return all.filter(({ Path }) => Path?.startsWith(PathPrefix));
  }

  async #delete({ InstanceProfileName, Roles = [] }: iam.InstanceProfile): Promise<void> {
    const client = this.#ports.aws.iam;
    for (const { RoleName } of Roles)
      await client
        .send(new iam.RemoveRoleFromInstanceProfileCommand({ InstanceProfileName, RoleName }))
        .catch(isGone);
    await client.send(new iam.DeleteInstanceProfileCommand({ InstanceProfileName })).catch(isGone);
    this.#wantedAtMs.delete(InstanceProfileName ?? "");
  }
}
