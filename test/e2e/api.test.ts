import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  Commitments,
  ConfigMaps,
  NodeClaims,
  NodeOverlays,
  NodePools,
} from "../../src/api/kinds.ts";
import { EC2NodeClasses } from "../../src/cloud/ec2/class-kind.ts";
import { JOINER, startCluster, type TestCluster } from "../support/cluster.ts";
import { INVALID, VALID } from "../support/invalid-resources.ts";
import { commitment, nodeClass, pool, savingsPlan } from "../support/objects.ts";

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const kindOf = ({ kind }) =>
  [NodePools, EC2NodeClasses, NodeOverlays, Commitments].find((each) => each.kind === kind);
function dryRun(body) {
  const path = `/apis/${body.apiVersion}/${kindOf(body).plural}?dryRun=All&fieldValidation=Strict`;
  return cluster.transport.call({ method: "POST", path, body });
}
const kubectl = (args, input?) =>
  execFileSync(
    cluster.kubectl,
    [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${cluster.folder}`, ...args],
    {
      input,
      encoding: "utf8",
    },
  );

test.for(INVALID)("the server and the file reader both refuse %s", async ([, object]) => {
  await expect(dryRun(object)).rejects.toThrow("HTTP 422");
  expect(kindOf(object).schema.safeParse(object).success).toBe(false);
});

test.for(VALID)("both accept %s, with the same defaults", async ([, object]) => {
  const asJson = (value) => JSON.parse(JSON.stringify(value));
  expect(asJson(kindOf(object).schema.parse(object).spec)).toEqual((await dryRun(object)).spec);
});

test("the example's Commitments are accepted, and a bad one is told what is wrong", async () => {
  const created = kubectl([
    "create",
    "--dry-run=server",
    "-o=name",
    "-f=examples/commitments.yaml",
  ]);
  expect(created).toContain("commitment.joiner.sh/m6i-reserved\ncommitment.joiner.sh/compute-plan");
  await expect(dryRun(savingsPlan(1, { type: "EC2Instance" }))).rejects.toThrow(
    "instanceFamily must be set for the type EC2Instance, and only for that",
  );
  await expect(dryRun(commitment("c", {}))).rejects.toThrow(
    /one of reservedInstances, savingsPlan.* discovery/,
  );
});

test("defaults are Karpenter's", async () => {
  expect((await dryRun(pool())).spec).toMatchObject({
    template: { spec: { expireAfter: "720h" } },
    disruption: {
      consolidateAfter: "0s",
      consolidationPolicy: "WhenEmptyOrUnderutilized",
      budgets: [{ nodes: "10%" }],
    },
  });
  expect((await dryRun(nodeClass())).spec.metadataOptions).toEqual({
    httpEndpoint: "enabled",
    httpProtocolIPv6: "disabled",
    httpPutResponseHopLimit: 1,
    httpTokens: "required",
  });
});

test("a claim's spec, a pool's class kind and its being static cannot change", async () => {
  const { client } = cluster;
  const ref = { name: "fixed" };
  await cluster.apply(pool("fixed"));
  await client.create(NodeClaims, { metadata: ref, spec: pool().spec.template.spec });
  const otherKind = { template: { spec: { nodeClassRef: { kind: "Other" } } } };

  await expect(client.patch(NodeClaims, ref, { spec: { expireAfter: "1h" } })).rejects.toThrow(
    "cannot be changed",
  );
  await expect(client.patch(NodePools, ref, { spec: otherKind })).rejects.toThrow(
    "cannot be changed",
  );
  await expect(client.patch(NodePools, ref, { spec: { replicas: 1 } })).rejects.toThrow(
    "cannot be added",
  );
});

test("kubectl takes the printed CRDs and shows Karpenter's columns", async () => {
  const crds = execFileSync(process.execPath, [JOINER, "crds"]);
  expect(kubectl(["replace", "-f", "-"], crds).match(/replaced/g)).toHaveLength(10);

  await cluster.apply(pool("shown"), nodeClass("shown"));
  await cluster.client.create(NodeClaims, {
    metadata: { name: "shown" },
    spec: pool().spec.template.spec,
  });
  const header = (name) =>
    kubectl(["get", name, "-o", "wide"]).split("\n")[0].split(/\s+/).join(" ");
  expect(header("nodepools")).toBe("NAME NODECLASS NODES READY AGE WEIGHT CPU MEMORY");
  expect(header("ec2nc")).toBe("NAME READY AGE ROLE");
  expect(header("nodeclaims")).toBe(
    "NAME TYPE CAPACITY ZONE NODE READY AGE IMAGEID ID NODEPOOL NODECLASS DRIFTED",
  );
});

test("a list longer than one page comes back whole", async () => {
  const metadata = (index) => ({
    name: `page-${index}`,
    namespace: "default",
    labels: { paged: "yes" },
  });
  await Promise.all(
    Array.from({ length: 520 }, (_, index) =>
      cluster.client.create(ConfigMaps, { metadata: metadata(index) }),
    ),
  );
  expect(await cluster.client.list(ConfigMaps, { labelSelector: "paged" })).toHaveLength(520);
});
