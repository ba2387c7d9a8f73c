import { z } from "zod";
import { ConfigMaps, DisruptionBudgets, type Kind } from "../../api/kinds.ts";
import { ignoring } from "../../kube/transport.ts";
import type { Conversion } from "../../legacy/conversion.ts";
import { LEGACY_KINDS } from "../../legacy/schemas.ts";
import { Manifests } from "../../manifests/manifests.ts";
import { exposedPods, PodsWithDisks } from "../../migrate/protections.ts";
import { groupSteps, LEGACY_STEPS } from "../../migrate/steps.ts";
import { failWith, InputError, messageOf, UserError } from "../../runtime/errors.ts";
import type { Options } from "../flags/command-flags.ts";
import { printJson, warn } from "../output/print.ts";
import { asComment, asYaml } from "../output/yaml.ts";
import { withClient } from "../wiring/connect.ts";
import { readFiles } from "../wiring/input.ts";

interface Migration {
  readonly conversions: readonly Conversion[];
  readonly steps: readonly string[];
  readonly exposed?: ReturnType<typeof exposedPods>;
}

const sentence = (text: string) => (text.endsWith("?") ? text : `${text}.`);

export async function migrateCommand(options: Options<"migrate">): Promise<void> {
  if (options.fromKarpenter)
    return (await import("./migrate-karpenter.ts")).fromKarpenterCommand(options);
  if (options.pool)
    return (await import("./migrate-karpenter.ts")).poolCommand(options, options.pool);
  const convert = options.nodeGroups ? fromNodeGroups : fromOlderApis;
  const { conversions, steps, exposed = [] } = await convert(options);
  const cautions = (conversion: Conversion) => [...conversion.gaps, ...conversion.warnings];
  for (const conversion of conversions)
    for (const text of cautions(conversion))
      warn(`${conversion.kind.kind} ${conversion.metadata.name}: ${sentence(text)}`);
  if (options.output === "json") {
    const objects = conversions.map((conversion) => ({
      object: conversion.manifest(),
      notes: conversion.notes,
      warnings: cautions(conversion),
    }));
    return printJson({ objects, exposedPods: exposed, steps });
  }

  const documents = conversions.map((conversion) => [
    "---",
    ...asComment([
      ...cautions(conversion).map((text) => `WARNING: ${sentence(text)}`),
      ...conversion.notes.map(sentence),
    ]),
    asYaml(conversion.manifest()),
  ]);
  const ofPods = [
    "Cluster Autoscaler never moved these pods, and Joiner may. Give karpenter.sh/do-not-disrupt to any that must stay:",
    ...exposed.map(({ pod, why }) => `  ${pod}: ${why}`),
    "",
  ];
  const ending = asComment([
    ...(exposed.length > 0 ? ofPods : []),
    "What remains:",
    ...steps.map((step, index) => `${index + 1}. ${step}`),
  ]);
  console.log([...documents.flat(), ...ending].join("\n"));
}

async function fromOlderApis(options: Options<"migrate">): Promise<Migration> {
  const sources = await readFiles(options.filename);
  const found = options.filename ? undefined : await readLegacy(options);
  const {
    clusterName = found?.settings["aws.clusterName"],
    defaultInstanceProfile = found?.settings["aws.defaultInstanceProfile"],
  } = options;
  const { converted: conversions } = new Manifests(found ? [found.source] : sources, {
    clusterName,
    defaultInstanceProfile,
  });
  if (conversions.length > 0) return { conversions, steps: LEGACY_STEPS };
  throw new InputError(
    options.filename?.join(", ") ?? "the cluster",
    "there is no Provisioner, AWSNodeTemplate or v1beta1 object here.",
    "For Karpenter v1, add --from-karpenter. For Cluster Autoscaler, add --node-groups.",
  );
}

function readLegacy(options: Options<"migrate">) {
  return withClient(options, async (client, server) => {
    const lists = LEGACY_KINDS.map(async (kind: Kind) => {
      const objects = await client.listIfAny(kind);
      return objects.map((object) => ({ apiVersion: kind.apiVersion, kind: kind.kind, ...object }));
    });
    const settings = client
      .list(ConfigMaps, { fieldSelector: "metadata.name=karpenter-global-settings" })
      .catch(ignoring(403));
    const [[found] = [], ...objects] = await Promise.all([settings, ...lists]).catch(
      failWith(
        `Cannot read ${server}`,
        "Check the kubeconfig, the network and the account's permissions.",
      ),
    );
    return {
      source: { name: server, text: JSON.stringify(objects.flat()) },
      settings: found?.data ?? {},
    };
  });
}

async function fromNodeGroups(options: Options<"migrate">): Promise<Migration> {
  const { clusterName } = options;
  if (!clusterName)
    throw new InputError(
      "--cluster-name",
      "it is needed with --node-groups.",
      "Give the EKS cluster's name.",
    );
  const [{ connect }, { readNodeGroups }, { convertGroups }] = await Promise.all([
    import("../../cloud/aws/clients.ts"),
    import("../../migrate/node-groups.ts"),
    import("../../migrate/group-pools.ts"),
  ]);
  const aws = await connect();
  const fix = "Check the name, the region and the credentials.";
  const { groups, clusterSecurityGroup } = await readNodeGroups(aws, clusterName)
    .catch(failWith(`Cannot read the node groups of ${clusterName}`, fix))
    .finally(aws.close);
  if (groups.length === 0)
    throw new UserError(
      `Cluster ${clusterName} has no node groups.`,
      `An Auto Scaling group counts if it has the tag k8s.io/cluster-autoscaler/${clusterName}.`,
    );
  const conversions = convertGroups(groups, clusterSecurityGroup);
  for (const conversion of conversions) {
    const { error } = conversion.kind.schema.safeParse(conversion.manifest());
    if (error) conversion.gaps.push(`The API server will refuse it: ${z.prettifyError(error)}`);
  }
  const exposed = await withClient(options, async (client) =>
    exposedPods(await client.list(PodsWithDisks), await client.list(DisruptionBudgets)),
  ).catch((error: unknown) => {
    warn(`the pods could not be checked: ${messageOf(error)}`);
    return undefined;
  });
  return { conversions, exposed, steps: groupSteps(groups, clusterName) };
}
