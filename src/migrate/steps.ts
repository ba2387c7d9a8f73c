/** What is left to do by hand, once the manifests are made. */
import { quoted } from "../runtime/shell.ts";
import type { NodeGroup } from "./node-groups.ts";

export const LEGACY_STEPS = [
  "Scale the old controller to zero, and delete its webhook configurations. Keep its objects for now: deleting one deletes its nodes.",
  "Install Joiner with the v1 CRDs, and apply this file.",
  "Drain the old nodes a few at a time, and terminate their instances. Joiner takes over only nodes that have a v1 NodeClaim.",
];

export function groupSteps(groups: readonly NodeGroup[], clusterName: string): string[] {
  const cluster = quoted(clusterName);
  const shrink = ({ name, managed }: NodeGroup) =>
    managed
      ? `aws eks update-nodegroup-config --cluster-name ${cluster} --nodegroup-name ${quoted(name)} --scaling-config minSize=0,desiredSize=COUNT`
      : `aws autoscaling update-auto-scaling-group --auto-scaling-group-name ${quoted(name)} --min-size 0 --desired-capacity COUNT`;
  const subnets = [...new Set(groups.flatMap((group) => group.subnets))].map(quoted).join(" ");
  const roles = [...new Set(groups.flatMap(({ managed }) => managed?.nodeRole ?? []))];
  return [
    `Tags: the classes select by id and need none. To select by tag instead:\n  aws ec2 create-tags --resources ${subnets} --tags ${quoted(`Key=karpenter.sh/discovery,Value=${clusterName}`)}`,
    [
      "Node role access: let the controller pass each node role (iam:PassRole). EKS withdraws a role's access with its last node group, so then give it back:",
      ...roles.map(
        (role) =>
          `aws eks create-access-entry --cluster-name ${cluster} --type EC2_LINUX --principal-arn ${quoted(role)}`,
      ),
    ].join("\n  "),
    `Install Joiner, apply this file, and check it:\n  joiner doctor --cluster-name ${cluster}`,
    "Scale the old autoscaler to zero:\n  kubectl -n kube-system scale deployment cluster-autoscaler --replicas=0",
    [
      "Shrink the groups a few nodes at a time, draining those nodes first. Keep two nodes for Joiner itself:",
      ...groups.map(shrink),
    ].join("\n  "),
  ];
}
