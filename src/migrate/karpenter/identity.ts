/** The IAM change that lets Joiner's service account use Karpenter's role. */
import * as eks from "@aws-sdk/client-eks";
import { z } from "zod";
import type { Aws } from "../../cloud/aws/clients.ts";
import { findRole } from "../../doctor/account.ts";
import { UserError } from "../../runtime/errors.ts";
import { quoted } from "../../runtime/shell.ts";
import type { Installed } from "./release.ts";
import { ownQueueOf, RELEASE } from "./values.ts";

const statement = z.looseObject({
  Effect: z.string(),
  Condition: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
});
const policy = z.looseObject({
  Statement: z.preprocess((value) => [value].flat(), z.array(statement)),
});

export interface Identity {
  readonly roleArn: string;
  readonly kind: "Pod Identity" | "IRSA";
  readonly commands: readonly string[];
}

/** `annotated` is the role that Karpenter's account names for IRSA, which wins over Pod Identity. */
export async function identityOf(
  aws: Aws,
  installed: Installed,
  annotated: string | undefined,
): Promise<Identity> {
  const { clusterName, namespace, account } = installed;
  const associationOf = async (serviceAccount: string) => {
    const asked = { clusterName, namespace, serviceAccount };
    const { associations = [] } = await aws.eks.send(
      new eks.ListPodIdentityAssociationsCommand(asked),
    );
    return associations[0]?.associationId;
  };
  const associationId = annotated ? undefined : await associationOf(account);
  const described =
    associationId &&
    (await aws.eks.send(
      new eks.DescribePodIdentityAssociationCommand({ clusterName, associationId }),
    ));
  const roleArn = annotated ?? (described ? described.association?.roleArn : undefined);
  const role = roleArn && (await findRole(aws, roleArn.split("/").at(-1)));
  if (!role)
    throw new UserError(
      roleArn
        ? `Karpenter's role ${roleArn} is not in this AWS account.`
        : `The account ${namespace}/${account} gets no role through IRSA or Pod Identity.`,
      "Check your AWS credentials, or give Joiner a role of its own as docs/eks.md says.",
    );

  const trust = trustingJoiner(decodeURIComponent(role.AssumeRolePolicyDocument ?? ""), installed);
  const commands = [
    trust &&
      `aws iam update-assume-role-policy --role-name ${quoted(role.RoleName!)} --policy-document ${quoted(trust)}`,
    !annotated &&
      !(await associationOf(RELEASE)) &&
      `aws eks create-pod-identity-association --cluster-name ${quoted(clusterName)} --namespace ${namespace} --service-account ${RELEASE} --role-arn ${quoted(roleArn)}`,
  ];
  return {
    roleArn,
    kind: annotated ? "IRSA" : "Pod Identity",
    commands: commands.filter((each) => typeof each === "string"),
  };
}

/** Adds Joiner's account wherever a condition names Karpenter's. Undefined if that changes nothing. */
function trustingJoiner(document: string, { namespace, account }: Installed): string | undefined {
  const trust = policy.parse(JSON.parse(document));
  const before = JSON.stringify(trust);
  for (const byKey of trust.Statement.flatMap(({ Condition = {} }) => Object.values(Condition)))
    for (const [key, value] of Object.entries(byKey)) {
      if (!/:sub$|\/kubernetes-service-account$/.test(key)) continue;
      const prefix = key.endsWith(":sub") ? `system:serviceaccount:${namespace}:` : "";
      const names = [value].flat();
      if (names.includes(prefix + account) && !names.includes(prefix + RELEASE))
        byKey[key] = [...names, prefix + RELEASE];
    }
  return JSON.stringify(trust) === before ? undefined : JSON.stringify(trust);
}

/** Karpenter's role may read only Karpenter's queue. */
export function queueGrantOf({ roleArn }: Identity, installed: Installed, region: string): string {
  const [, partition, , , accountId] = roleArn.split(":");
  const Statement = {
    Effect: "Allow",
    Action: ["sqs:GetQueueUrl", "sqs:ReceiveMessage", "sqs:DeleteMessage"],
    Resource: `arn:${partition}:sqs:${region}:${accountId}:${ownQueueOf(installed)}`,
  };
  const document = JSON.stringify({ Version: "2012-10-17", Statement: [Statement] });
  return `aws iam put-role-policy --role-name ${quoted(roleArn.split("/").at(-1)!)} --policy-name joiner-queue --policy-document ${quoted(document)}`;
}
