/** Joiner's Helm values, from those of Karpenter's release. */
import { isRecord } from "../../manifests/documents.ts";
import type { Installed } from "./release.ts";

export const RELEASE = "joiner";
export const ROLE_ANNOTATION = "eks.amazonaws.com/role-arn";

const SAME_NAME = "Joiner's objects need names of their own";
/** By path, why a value stays behind. */
const LEFT_OUT: Readonly<Record<string, string>> = {
  nameOverride: SAME_NAME,
  fullnameOverride: SAME_NAME,
  "podDisruptionBudget.name": SAME_NAME,
  "controller.image": "it is Karpenter's image",
  webhook: "Joiner has no webhook",
  postInstallHook: "Joiner has no webhook",
  logConfig: "Joiner goes by logLevel and logOutputPaths",
  logErrorOutputPaths: "Joiner tells of its own failures on standard error",
};

export interface Target {
  /** With or without a tag. */
  readonly image: string;
  readonly isBeside: boolean;
  /** For IRSA. */
  readonly roleArn: string | undefined;
}

export const ownQueueOf = ({ clusterName }: Installed) => `Joiner-${clusterName}`;

export function valuesFor(installed: Installed, { image, isBeside, roleArn }: Target) {
  const values = structuredClone(installed.values);
  const at = (...path: string[]) =>
    path.reduce(
      (parent, key) => (isRecord(parent[key]) ? parent[key] : (parent[key] = {})),
      values,
    );
  const reasons = {
    ...LEFT_OUT,
    ...(isBeside && { "settings.featureGates.capacityBuffer": "buffers stay with Karpenter" }),
  };
  const notes = Object.entries(reasons).flatMap(([path, reason]) => {
    const keys = path.split(".");
    const last = keys.pop()!;
    const parent = keys.reduce<unknown>(
      (each, key) => (isRecord(each) ? each[key] : undefined),
      values,
    );
    return isRecord(parent) && last in parent && delete parent[last]
      ? `${path} is left out, as ${reason}.`
      : [];
  });

  const { repository, tag, digest } =
    /^(?<repository>.+?)(?::(?<tag>[^:/@]+))?(?:@(?<digest>.+))?$/.exec(image)!.groups!;
  at("controller").image = { repository, tag, digest, ...(tag && { isJoiner: true }) };
  Object.assign(at("serviceAccount"), { create: true, name: RELEASE });
  if (roleArn) at("serviceAccount", "annotations")[ROLE_ANNOTATION] = roleArn;
  if (isBeside) at("settings").besideKarpenter = true;
  if (isBeside && installed.queue) at("settings").interruptionQueue = ownQueueOf(installed);
  return { values, notes };
}
