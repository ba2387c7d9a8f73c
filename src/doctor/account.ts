/** What the checks of an AWS account share. */
import { GetRoleCommand } from "@aws-sdk/client-iam";
import { tolerating, type Aws } from "../cloud/aws/clients.ts";
import type { EC2NodeClass } from "../cloud/ec2/node-class.ts";
import { skip, worstOf, type Finding } from "./check.ts";
import type { Survey } from "./survey.ts";

export const STACK =
  "aws cloudformation deploy --stack-name joiner --template-file deploy/cloudformation.yaml --capabilities CAPABILITY_NAMED_IAM --parameter-overrides ClusterName=";

export interface Account {
  readonly survey: Survey;
  readonly aws: Aws;
  readonly clusterName: string;
  readonly interruptionQueue: string | undefined;
}

export const noSuchEntity = tolerating("NoSuchEntityException");

export async function eachClass(
  survey: Survey,
  otherwise: string,
  judge: (nodeClass: EC2NodeClass) => Promise<Finding | Finding[]>,
) {
  const classes = await survey.ec2Classes();
  return classes.length === 0
    ? skip("There is no EC2NodeClass")
    : worstOf((await Promise.all(classes.map(judge))).flat(), otherwise);
}

export async function findRole(aws: Aws, RoleName: string | undefined) {
  return (await aws.iam.send(new GetRoleCommand({ RoleName })).catch(noSuchEntity))?.Role;
}
