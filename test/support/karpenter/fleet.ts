/** What Karpenter v1.14 leaves in a cluster and an account. */
import { AddRoleToInstanceProfileCommand, CreateInstanceProfileCommand } from "@aws-sdk/client-iam";
import { NodeClaims, NodePools, Nodes, ownedBy } from "../../../src/api/kinds.ts";
import { EC2NodeClasses } from "../../../src/cloud/ec2/class-kind.ts";
import { CLUSTER, ZONES } from "../aws-account.ts";
import { until } from "../cluster.ts";
import { annotated, budgeted, nodeClass, oneOf, POOL, pool, TYPE, ZONE } from "../objects.ts";

export const PROFILE = "test_1234";
export const [CAPACITY, CLASS] = ["karpenter.sh/capacity-type", "karpenter.k8s.aws/ec2nodeclass"];
const FINALIZER = "karpenter.sh/termination";
const POOL_STAMP = {
  "karpenter.sh/nodepool-hash": "6821555240594823858",
  "karpenter.sh/nodepool-hash-version": "v3",
};
const CLASS_STAMP = { [`${CLASS}-hash`]: "15948669318684211553", [`${CLASS}-hash-version`]: "v5" };

const base64 = (text) => Buffer.from(text).toString("base64");
export const bootstrap = (labels) =>
  base64(
    `#!/bin/bash\n/etc/eks/bootstrap.sh test --kubelet-extra-args '--node-labels=${labels}'\n`,
  );

/** An instance, claim and node as Karpenter v1.14 leaves them. */
async function addNode(cluster, account, name, owner, SecurityGroupIds) {
  const labels = {
    [POOL]: owner.metadata.name,
    [CLASS]: "default",
    [TYPE]: "m5.large",
    [ZONE]: ZONES[0],
    [CAPACITY]: "on-demand",
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/os": "linux",
  };
  const tags = {
    [POOL]: owner.metadata.name,
    [CLASS]: "default",
    "karpenter.sh/nodeclaim": name,
    "eks:eks-cluster-name": CLUSTER,
    [`kubernetes.io/cluster/${CLUSTER}`]: "owned",
  };
  const {
    Instances: [{ InstanceId }],
  } = await account.send("RunInstances", {
    ImageId: account.images.current,
    InstanceType: "m5.large",
    MinCount: 1,
    MaxCount: 1,
    SubnetId: account.subnets[0],
    SecurityGroupIds,
    UserData: bootstrap("by=karpenter"),
    TagSpecifications: [
      {
        ResourceType: "instance",
        Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
      },
    ],
  });
  const { spec, status } = await until("its node is there", () =>
    cluster.client.get(Nodes, { name: InstanceId }),
  );
  const common = {
    labels,
    annotations: { ...POOL_STAMP, ...CLASS_STAMP },
    finalizers: [FINALIZER],
  };
  const claim = await cluster.client.create(NodeClaims, {
    metadata: { name, ...common, ownerReferences: [ownedBy(NodePools, owner)] },
    spec: { ...owner.spec.template.spec, resources: { requests: { cpu: "1500m", pods: "1" } } },
  });
  const conditions = ["Launched", "Registered", "Initialized", "Ready"].map((type) => ({
    type,
    status: "True",
    reason: type,
    message: "",
    observedGeneration: 1,
    lastTransitionTime: "2026-01-01T00:00:00Z",
  }));
  const { capacity, allocatable } = status;
  await cluster.client.patch(
    NodeClaims,
    { name },
    {
      status: {
        providerID: spec.providerID,
        nodeName: InstanceId,
        imageID: account.images.current,
        capacity,
        allocatable,
        conditions,
      },
    },
  );
  const ofNode = {
    ...labels,
    "karpenter.sh/registered": "true",
    "karpenter.sh/initialized": "true",
  };
  await cluster.client.patch(
    Nodes,
    { name: InstanceId },
    { metadata: { ...common, labels: ofNode, ownerReferences: [ownedBy(NodeClaims, claim)] } },
  );
}

/** The pool `general`, with two m5.large. */
export async function addFleet(cluster, account) {
  const InstanceProfileName = PROFILE;
  await account.aws.iam.send(new CreateInstanceProfileCommand({ InstanceProfileName }));
  await account.aws.iam.send(
    new AddRoleToInstanceProfileCommand({ InstanceProfileName, RoleName: "nodes" }),
  );
  const requirements = [oneOf(TYPE, "m5.large"), oneOf(CAPACITY, "on-demand")];
  await cluster.apply(
    annotated(nodeClass(), CLASS_STAMP),
    annotated(pool("general", { requirements, ...budgeted("100%") }), POOL_STAMP),
  );
  await cluster.client.patch(
    EC2NodeClasses,
    { name: "default" },
    { status: { instanceProfile: InstanceProfileName } },
  );
  const {
    SecurityGroups: [{ GroupId }],
  } = await account.send("DescribeSecurityGroups", {
    Filters: [{ Name: "group-name", Values: ["nodes"] }],
  });
  for (const name of ["general-a", "general-b"])
    await addNode(
      cluster,
      account,
      name,
      await cluster.client.get(NodePools, { name: "general" }),
      [GroupId],
    );
}
