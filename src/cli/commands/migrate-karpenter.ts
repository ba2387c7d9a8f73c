/** `joiner migrate --from-karpenter` and `--pool`. Each prints YAML, with its checks and steps as comments. */
import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { connect } from "../../cloud/aws/clients.ts";
import { pass, type Finding } from "../../doctor/check.ts";
import { ServiceAccounts } from "../../doctor/kinds.ts";
import { identityOf, queueGrantOf } from "../../migrate/karpenter/identity.ts";
import { poolMove } from "../../migrate/karpenter/pool-move.ts";
import { preconditionsOf } from "../../migrate/karpenter/preconditions.ts";
import { readInstalled } from "../../migrate/karpenter/release.ts";
import { stepsOf, type Step } from "../../migrate/karpenter/steps.ts";
import { ROLE_ANNOTATION, valuesFor } from "../../migrate/karpenter/values.ts";
import { failWith, InputError, UserError } from "../../runtime/errors.ts";
import type { Options } from "../flags/command-flags.ts";
import { printJson, warn } from "../output/print.ts";
import { asComment, asYaml } from "../output/yaml.ts";
import { loadCatalog } from "../wiring/catalog.ts";
import { withClient } from "../wiring/connect.ts";

const HOME = fileURLToPath(new URL("../../..", import.meta.url));
const unreadable = (server: string) =>
  failWith(
    `Cannot read ${server}`,
    "Check the kubeconfig, the network and the account's permissions.",
  );

export async function fromKarpenterCommand(options: Options<"migrate">): Promise<void> {
  const { image, besideKarpenter: isBeside = false } = options;
  if (!image)
    throw new InputError(
      "--image",
      "it is needed with --from-karpenter.",
      "Give your build of Joiner, such as registry.example.com/joiner.",
    );
  const { installed, found, annotated } = await withClient(options, async (client, server) => {
    const own = await readInstalled(client).catch(unreadable(server));
    const account = await client.get(ServiceAccounts, {
      namespace: own.namespace,
      name: own.account,
    });
    return {
      installed: own,
      found: await preconditionsOf(client, own, isBeside),
      annotated: account?.metadata.annotations?.[ROLE_ANNOTATION],
    };
  });
  stopAtFailures(found);
  const aws = await connect();
  const identity = await identityOf(aws, installed, annotated)
    .catch(
      failWith(
        "Cannot read Karpenter's role",
        "It takes iam:GetRole, and the right to read the cluster's Pod Identity associations.",
      ),
    )
    .finally(aws.close);
  const checks = [...found, pass(`It assumes ${identity.roleArn} through ${identity.kind}`)];
  const { values, notes } = valuesFor(installed, { image, isBeside, roleArn: annotated });
  const { there, back, removal } = stepsOf(installed, {
    home: relative(process.cwd(), HOME),
    isBeside,
    iamCommands: identity.commands,
    queueGrant:
      isBeside && installed.queue ? queueGrantOf(identity, installed, aws.region) : undefined,
  });
  if (options.output === "json") return printJson({ checks, values, notes, there, back, removal });
  const ending = [
    ...numbered("Save this as joiner-values.yaml. To move to Joiner:", there),
    ...numbered("To go back:", back),
    ...numbered("Once you will not go back:", removal),
  ];
  console.log(
    [...asComment([...checks.map(inWords), ...notes]), asYaml(values), ...asComment(ending)].join(
      "\n",
    ),
  );
}

export async function poolCommand(options: Options<"migrate">, pool: string): Promise<void> {
  const catalog = await loadCatalog(undefined);
  const { checks, objects, steps } = await withClient(options, (client, server) =>
    poolMove(client, pool, options.to, catalog).catch(unreadable(server)),
  );
  stopAtFailures(checks);
  if (options.output === "json") return printJson({ checks, objects, steps });
  const documents = objects.map((object) => `---\n${asYaml(object)}`);
  const ending = numbered(`Save this as ${pool}.yaml. Then:`, steps);
  console.log([...asComment(checks.map(inWords)), ...documents, ...asComment(ending)].join("\n"));
}

function stopAtFailures(checks: readonly Finding[]): void {
  for (const { status, found, fix } of checks) if (status === "warn") warn(`${found}. ${fix}.`);
  const failed = checks.filter(({ status }) => status === "fail");
  if (failed.length > 0)
    throw new UserError(
      failed.map(({ found }) => `${found}.`).join(" "),
      failed.map(({ fix }) => `${fix}.`).join(" "),
    );
}

const inWords = ({ found, fix }: Finding) =>
  fix ? `WARNING: ${found}. ${fix}.` : `Checked: ${found}.`;

function numbered(title: string, steps: readonly Step[]): string[] {
  const lines = steps.flatMap(({ text, commands }, index) => [
    `${index + 1}. ${text}`,
    ...commands.map((command) => `   ${command}`),
  ]);
  return steps.length > 0 ? ["", title, ...lines] : [];
}
