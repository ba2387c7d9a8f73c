import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { JOINER } from "./support/cluster.ts";
import { nodeTemplate, provisioner } from "./support/legacy.ts";
import {
  annotated,
  NO_IMPLIED_BUDGET,
  node,
  oneOf,
  pod,
  POOL,
  pool,
  TYPE,
  ZONE,
} from "./support/objects.ts";
import { disruptionsFor } from "./support/planning.ts";

const run = (args, input) =>
  spawnSync(process.execPath, [JOINER, ...args, "-f", "-"], {
    input: typeof input === "string" ? input : JSON.stringify(input),
    encoding: "utf8",
  });
function migrate(objects, ...flags) {
  const { stdout, stderr } = run(["migrate", ...flags], objects);
  const made = parseAllDocuments(stdout).map((each) => each.toJS());
  return {
    stdout,
    stderr,
    specOf: (kind, name) =>
      made.find((each) => each.kind === kind && each.metadata.name === name)?.spec,
  };
}

test("a bare Provisioner keeps the old defaults, and each choice has a comment", () => {
  const { specOf, stdout, stderr } = migrate(
    [
      provisioner("old", {
        labels: { team: "web" },
        limits: { resources: { cpu: "2k" } },
        requirements: [oneOf(ZONE, "eu-west-1b", "es-west-1a")],
        provider: {},
      }),
    ],
    "--cluster-name=shop",
    "--default-instance-profile=nodes",
  );
  const { template, disruption, limits } = specOf("NodePool", "old");
  expect(template.spec.requirements.slice(1).map(({ values }) => values.join())).toEqual([
    "on-demand",
    "amd64",
    "linux",
    "c,m,r",
    "2",
  ]);
  expect([template.metadata.labels, template.spec.expireAfter, limits]).toEqual([
    { team: "web" },
    "Never",
    { cpu: "2k" },
  ]);
  expect(disruption).toEqual({
    consolidationPolicy: "WhenEmpty",
    consolidateAfter: "Never",
    budgets: [{ nodes: "100%" }, { nodes: "0", reasons: ["Drifted"] }],
  });
  expect(specOf("EC2NodeClass", "old-provider")).toMatchObject({
    subnetSelectorTerms: [{ tags: { "kubernetes.io/cluster/shop": "*" } }],
    amiSelectorTerms: [{ alias: "al2@latest" }],
    instanceProfile: "nodes",
    metadataOptions: { httpPutResponseHopLimit: 2 },
  });
  for (const field of ["expireAfter", "budgets", "requirements", "subnetSelectorTerms"])
    expect(stdout).toContain(`# ${field}: `);
  expect(stderr).toContain("es-west-1a is not an AWS zone. Did you mean eu-west-1a?");
});

test("selectors become terms, kubelet settings get a class, and lifetimes carry over", () => {
  const { specOf } = migrate([
    nodeTemplate("shared", {
      subnetSelector: { tier: "a, b", env: "prod" },
      securityGroupSelector: { "aws-ids": "sg-1,sg-2" },
      amiFamily: "Ubuntu",
      amiSelector: { "aws::name": "jammy" },
    }),
    provisioner("plain", {
      providerRef: { name: "shared" },
      consolidation: { enabled: true },
      ttlSecondsUntilExpired: 86_400,
    }),
    provisioner("dense", {
      providerRef: { name: "shared" },
      ttlSecondsAfterEmpty: 30,
      kubeletConfiguration: {
        maxPods: 200,
        kubeReserved: { cpu: 1 },
        containerRuntime: "containerd",
      },
    }),
  ]);
  expect(specOf("EC2NodeClass", "shared")).toMatchObject({
    subnetSelectorTerms: [
      { tags: { tier: "a", env: "prod" } },
      { tags: { tier: "b", env: "prod" } },
    ],
    securityGroupSelectorTerms: [{ id: "sg-1" }, { id: "sg-2" }],
    amiFamily: "AL2",
    blockDeviceMappings: [{ deviceName: "/dev/sda1" }],
  });
  expect(specOf("EC2NodeClass", "shared-dense").kubelet).toEqual({
    maxPods: 200,
    kubeReserved: { cpu: "1" },
  });
  expect(specOf("NodePool", "plain")).toMatchObject({
    template: { spec: { expireAfter: "86400s", nodeClassRef: { name: "shared" } } },
    disruption: { consolidateAfter: "0s" },
  });
  expect(specOf("NodePool", "dense")).toMatchObject({
    template: { spec: { nodeClassRef: { name: "shared-dense" } } },
    disruption: { consolidateAfter: "30s" },
  });
});

test("v1beta1 objects convert", () => {
  const [terms, metadata] = [[{ tags: { a: "b" } }], { name: "beta" }];
  const { specOf } = migrate([
    {
      apiVersion: "karpenter.k8s.aws/v1beta1",
      kind: "EC2NodeClass",
      metadata,
      spec: {
        amiFamily: "Bottlerocket",
        role: "nodes",
        subnetSelectorTerms: terms,
        securityGroupSelectorTerms: terms,
      },
    },
    {
      apiVersion: "karpenter.sh/v1beta1",
      kind: "NodePool",
      metadata,
      spec: {
        template: { spec: { nodeClassRef: { name: "beta" } } },
        disruption: { consolidationPolicy: "WhenUnderutilized", expireAfter: "24h" },
      },
    },
  ]);
  expect(specOf("EC2NodeClass", "beta").amiSelectorTerms).toEqual([
    { alias: "bottlerocket@latest" },
  ]);
  expect(specOf("NodePool", "beta")).toMatchObject({
    template: { spec: { expireAfter: "24h" } },
    disruption: { consolidationPolicy: "WhenEmptyOrUnderutilized" },
  });
});

test("plan reads a Provisioner, and places a pod that selects it by name", () => {
  const objects = [
    provisioner("old"),
    pod("a", { nodeSelector: { "karpenter.sh/provisioner-name": "old" } }),
  ];
  expect(JSON.parse(run(["plan", "-o", "json"], objects).stdout).nodes).toMatchObject([
    { nodePool: "old", capacityType: "on-demand" },
  ]);
});

test.for([
  [
    stringify(
      provisioner("old", { requirements: [oneOf(TYPE, "a"), oneOf(ZONE, "b")] }),
    ).replaceAll(/^ +/gm, ""),
    "3:1: this manifest has lost its indentation",
  ],
  [[provisioner("old", { ttlSecondsAfterEmtpy: 30 })], "Did you mean ttlSecondsAfterEmpty?"],
  [
    [provisioner("old", { ttlSecondsAfterEmpty: 30, consolidation: { enabled: true } })],
    "cannot be set with consolidation",
  ],
  [[provisioner("old", { labels: { "karpenter.sh/x": "y" } })], 'Provisioner "old", as NodePool'],
  [[pool()], "add --from-karpenter"],
])("bad input %# is explained", ([input, message]) => {
  expect(run(["migrate"], input)).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test.for([
  ["karpenter.sh/do-not-evict", "true", "PodProtected"],
  ["cluster-autoscaler.kubernetes.io/safe-to-evict", "false", "PodProtected"],
  ["karpenter.sh/do-not-consolidate", "true", "NodeProtected"],
  ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "true", "NodeProtected"],
])("%s keeps a node", ([annotation, value, code]) => {
  const large = node("large", {
    cpu: "16",
    labels: { [POOL]: "general", [TYPE]: "XL", "karpenter.sh/capacity-type": "on-demand" },
  });
  const small = pod("a", { nodeName: "large" });
  const general = annotated(pool(), NO_IMPLIED_BUDGET);
  expect(disruptionsFor([general, large, small]).moves).toHaveLength(1);
  (code === "PodProtected" ? small : large).metadata.annotations = { [annotation]: value };
  expect(disruptionsFor([general, large, small]).blockers.get("large")).toMatchObject([
    { code, annotation },
  ]);
});
