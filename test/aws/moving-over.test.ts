// From Karpenter v1, its alpha API and node groups, on the real control plane and moto.
import { AutoScalingClient, CreateAutoScalingGroupCommand } from "@aws-sdk/client-auto-scaling";
import { CreateNodegroupCommand } from "@aws-sdk/client-eks";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Leases, NodePools } from "../../src/api/kinds.ts";
import { EC2NodeClasses } from "../../src/cloud/ec2/class-kind.ts";
import { microTime } from "../../src/kube/leader-election.ts";
import { CLUSTER, environmentFor, openAccount, type Account } from "../support/aws-account.ts";
import { conditionOf, startCluster, until, type TestCluster } from "../support/cluster.ts";
import { addFleet, bootstrap, CAPACITY, PROFILE } from "../support/karpenter/fleet.ts";
import { playKubelets } from "../support/kubelets.ts";
import { provisioner } from "../support/legacy.ts";
import { deployment, oneOf, pod, POOL, TYPE } from "../support/objects.ts";
import { folderWith } from "../support/scratch.ts";

let cluster: TestCluster;
let account: Account;
let [joiner, stopKubelets] = [];

const addTemplate = (LaunchTemplateName, more = {}) =>
  account.send("CreateLaunchTemplate", {
    LaunchTemplateName,
    LaunchTemplateData: {
      ImageId: account.images.current,
      UserData: bootstrap("own=template"),
      ...more,
    },
  });

beforeAll(async () => {
  account = await openAccount();
  cluster = await startCluster(undefined, environmentFor(account.proxy.url));
  stopKubelets = playKubelets(cluster, account.machines);
});
afterAll(async () => {
  await stopKubelets?.();
  await Promise.all([cluster?.stop(), account?.stop()]);
});

test("Karpenter's fleet is adopted in place once its Lease is free, and stays fit to be handed back", async () => {
  await addFleet(cluster, account);
  await cluster.apply(deployment("web", 2, { cpu: "1500m" }));
  const [pods, before] = [await cluster.running("web", 2), await cluster.claims()];

  const lease = { name: "karpenter-leader-election", namespace: "kube-system" };
  await cluster.client.create(Leases, {
    metadata: lease,
    spec: {
      holderIdentity: "karpenter",
      leaseDurationSeconds: 600,
      renewTime: microTime(Date.now()),
    },
  });
  joiner = await cluster.startJoiner(
    "--provider=aws",
    `--cluster-name=${CLUSTER}`,
    "--serve-alpha-api=true",
    "--garbage-collection-interval=1s",
  );
  expect([joiner.logged("leading"), await cluster.claims()]).toEqual([[], before]);
  await cluster.client.patch(Leases, lease, { spec: { holderIdentity: "" } });

  await until(
    "each node has been judged and kept",
    async () => (await cluster.events("Unconsolidatable")).length >= 4,
  );
  const [after, adopted] = [
    await cluster.claims(),
    await cluster.client.get(EC2NodeClasses, { name: "default" }),
  ];
  const lasting = ({ metadata: { uid, labels, finalizers, ownerReferences }, spec, status }) => [
    uid,
    labels,
    finalizers,
    ownerReferences,
    spec,
    status.providerID,
    status.imageID,
  ];
  expect(after.map(lasting)).toEqual(before.map(lasting));
  expect([
    joiner.logged("nodeclaim has drifted"),
    account.proxy.callsTo("ec2:CreateFleet"),
    account.proxy.callsTo("ec2:TerminateInstances"),
  ]).toEqual([[], [], []]);
  const running = ({ metadata, spec, status }) => [metadata.uid, spec, status];
  expect([(await cluster.pods("app=web")).map(running), adopted.status.instanceProfile]).toEqual([
    pods.map(running),
    PROFILE,
  ]);
  // Karpenter restamps whatever has a version that is not its own.
  const versions = [adopted, ...after, ...(await cluster.client.list(NodePools))].flatMap(
    ({ metadata }) =>
      Object.entries(metadata.annotations).filter(([key]) => key.endsWith("-hash-version")),
  );
  expect(versions.map(([, version]) => version)).toEqual(Array(6).fill("joiner1"));
});

test("a later edit of the pool drifts the adopted nodes", async () => {
  await cluster.client.patch(
    NodePools,
    { name: "general" },
    {
      spec: {
        template: { metadata: { labels: { edition: "2" } } },
        disruption: { budgets: [{ nodes: "0" }] },
      },
    },
  );
  const reasons = async () =>
    (await cluster.claims()).map((claim) => conditionOf(claim, "Drifted")?.reason);
  await expect.poll(reasons, { timeout: 60_000 }).toEqual(["NodePoolDrifted", "NodePoolDrifted"]);
});

test("a live Provisioner launches spot from its own template, and its node goes ttlSecondsAfterEmpty after it empties", async () => {
  await addTemplate("team-nodes");
  const old = provisioner("old", {
    requirements: [oneOf(CAPACITY, "spot"), oneOf(TYPE, "m5.large", "c5.large")],
    provider: {
      launchTemplate: "team-nodes",
      subnetSelector: { "karpenter.sh/discovery": CLUSTER },
    },
    limits: { resources: { cpu: "2k" } },
    ttlSecondsAfterEmpty: 30,
  });
  await cluster.runKubectl("apply -f -", JSON.stringify(old));
  await cluster.apply(
    deployment("job", 1, { nodeSelector: { "karpenter.sh/provisioner-name": "old" } }),
  );
  await cluster.running("job");
  const [[node], [{ params }]] = [
    await cluster.nodes(`${POOL}=old`),
    account.proxy.callsTo("ec2:CreateFleet"),
  ];
  expect(node.metadata.labels).toMatchObject({
    own: "template",
    [CAPACITY]: "spot",
    "karpenter.sh/provisioner-name": "old",
  });
  expect(params.get("LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName")).toBe(
    "team-nodes",
  );
  await expect
    .poll(() => cluster.runKubectl("get provisioner"), { timeout: 30_000 })
    .toMatch(/^old +1 +True/m);

  const emptiedAtMs = Date.now();
  await cluster.scale("job", 0);
  const { time } = await until(
    "its claim is deleted",
    () => joiner.logged("deleting nodeclaim")[0],
  );
  console.log(`removed ${Date.parse(time) - emptiedAtMs} ms after it emptied`);
  expect(Date.parse(time) - emptiedAtMs).toBeGreaterThanOrEqual(30_000);
});

test("edits of a Provisioner reach its pool, migrate reads it, and it never takes over another's pool", async () => {
  await cluster.runKubectl(
    'patch provisioner old --type=merge -p {"spec":{"limits":null,"weight":7}}',
  );
  const specOf = async (name) => (await cluster.client.get(NodePools, { name }))?.spec;
  await until(
    "the pool follows",
    async () => (await specOf("old")).weight === 7 && !(await specOf("old")).limits,
  );
  expect(await cluster.joiner("migrate")).toContain(
    "joiner.sh/launch-template: team-nodes:$Latest",
  );

  await cluster.apply(
    provisioner("general", { weight: 3, provider: { launchTemplate: "team-nodes" } }),
  );
  await expect
    .poll(() => cluster.runKubectl("get provisioner general -o yaml"), { timeout: 30_000 })
    .toContain("exists already");
  expect((await specOf("general")).weight).toBeUndefined();
  await cluster.runKubectl("delete provisioner old general");
  await until("its pool has gone", async () => !(await specOf("old")));
  expect(await specOf("general")).toBeDefined();
});

test("node groups convert to manifests that the API server accepts and that hold the same pods", async () => {
  await joiner.kill();
  await addTemplate("disks", {
    ImageId: undefined,
    UserData: undefined,
    KeyName: "ops",
    BlockDeviceMappings: [{ DeviceName: "/dev/xvda", Ebs: { VolumeSize: 200 } }],
  });
  const group = (nodegroupName, more) =>
    account.aws.eks.send(
      new CreateNodegroupCommand({
        clusterName: CLUSTER,
        nodegroupName,
        nodeRole: "arn:aws:iam::123456789012:role/nodes",
        subnets: account.subnets,
        scalingConfig: { minSize: 1, maxSize: 5 },
        ...more,
      }),
    );
  await group("Web_1", {
    amiType: "AL2023_x86_64_STANDARD",
    instanceTypes: ["m5.xlarge"],
    capacityType: "SPOT",
    diskSize: 80,
    labels: { team: "web" },
  });
  await group("gpu", {
    amiType: "AL2023_x86_64_NVIDIA",
    instanceTypes: ["g5.xlarge"],
    launchTemplate: { name: "disks", version: "1" },
    taints: [{ key: "gpu", value: "yes", effect: "NO_SCHEDULE" }],
  });
  const tags = {
    [CLUSTER]: "owned",
    "node-template/label/team": "batch",
    "node-template/taint/batch": "true:NoSchedule",
  };
  await new AutoScalingClient(account.aws.config).send(
    new CreateAutoScalingGroupCommand({
      AutoScalingGroupName: "batch",
      MinSize: 0,
      MaxSize: 3,
      VPCZoneIdentifier: account.subnets.join(),
      MixedInstancesPolicy: {
        LaunchTemplate: {
          LaunchTemplateSpecification: { LaunchTemplateName: "team-nodes", Version: "1" },
          Overrides: [{ InstanceType: "c5.2xlarge" }],
        },
        InstancesDistribution: { OnDemandBaseCapacity: 1, OnDemandPercentageAboveBaseCapacity: 0 },
      },
      Tags: Object.entries(tags).map(([key, Value]) => ({
        Key: `k8s.io/cluster-autoscaler/${key}`,
        Value,
      })),
    }),
  );
  await cluster.apply(pod("cache", { volumes: [{ name: "scratch", emptyDir: {} }] }));

  const manifests = await cluster.joiner("migrate", "--node-groups", `--cluster-name=${CLUSTER}`);
  expect(
    (await cluster.runKubectl("create --dry-run=server -f -", manifests)).trim().split("\n"),
  ).toHaveLength(6);
  for (const text of [
    "default/cache: no controller would make it again, and its volume scratch",
    "no key pair",
    "create-access-entry",
    "--replicas=0",
    "--nodegroup-name Web_1",
  ])
    expect(manifests).toContain(text);
  expect(manifests).not.toContain("default/web");

  const tolerating = (key) => ({ tolerations: [{ key, operator: "Exists" }] });
  const pods = [
    pod("web", {
      nodeSelector: { team: "web", "eks.amazonaws.com/nodegroup": "Web_1" },
      requests: { "ephemeral-storage": "60Gi" },
    }),
    pod("train", {
      limits: { "nvidia.com/gpu": 1 },
      requests: { "ephemeral-storage": "150Gi" },
      ...tolerating("gpu"),
    }),
    pod("sum", { cpu: "7", nodeSelector: { team: "batch" }, ...tolerating("batch") }),
    pod("stray", { nodeSelector: { team: "batch" } }),
  ];
  const plan = JSON.parse(
    await cluster.joiner(
      "plan",
      "-o",
      "json",
      "-f",
      folderWith({ "pools.yaml": manifests, "pods.json": JSON.stringify(pods) }),
    ),
  );
  expect(
    Object.fromEntries(
      plan.nodes.map(({ pods: [name], instanceType, capacityType }) => [
        name,
        `${instanceType} ${capacityType}`,
      ]),
    ),
  ).toEqual({
    "default/web": "m5.xlarge spot",
    "default/train": "g5.xlarge on-demand",
    "default/sum": "c5.2xlarge on-demand",
  });
});
