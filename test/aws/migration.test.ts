// The commands of docs/migrate.md, with real Helm, kubectl and control plane, and moto.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import * as iam from "@aws-sdk/client-iam";
import { expect, onTestFinished, test } from "vitest";
import { Leases, Pods } from "../../src/api/kinds.ts";
import { Deployments, ServiceAccounts } from "../../src/doctor/kinds.ts";
import { trusts } from "../../src/doctor/trust-policy.ts";
import { ignoring } from "../../src/kube/transport.ts";
import { freePorts } from "../../src/sandbox/control-plane.ts";
import { CLUSTER, environmentFor, openAccount } from "../support/aws-account.ts";
import { jsonReply } from "../support/aws-proxy.ts";
import { JOINER, startCluster, until } from "../support/cluster.ts";
import { HELM, helm, podOf } from "../support/helm.ts";
import { addFleet, CLASS } from "../support/karpenter/fleet.ts";
import { installCrdRelease, installKarpenter } from "../support/karpenter/release.ts";
import { playKubelets } from "../support/kubelets.ts";
import { deployment, POOL } from "../support/objects.ts";
import { folderWith } from "../support/scratch.ts";

const PAGE = readFileSync("docs/migrate.md", "utf8");
const ROLE = "arn:aws:iam::123456789012:role/karpenter";
const LEASE = { name: "karpenter-leader-election", namespace: "kube-system" };
const CALLERS = {
  IRSA: (name) => ({
    principal: "arn:aws:iam::123456789012:oidc-provider/oidc.example.com",
    actions: ["sts:AssumeRoleWithWebIdentity"],
    context: { "oidc.example.com:sub": `system:serviceaccount:kube-system:${name}` },
  }),
  "Pod Identity": (name) => ({
    principal: "pods.eks.amazonaws.com",
    actions: ["sts:AssumeRole", "sts:TagSession"],
    context: { "aws:RequestTag/kubernetes-service-account": name },
  }),
};

/** The commands under a heading of the page. */
const commandsUnder = (heading) =>
  [
    ...PAGE.split(`# ${heading}\n`)[1]
      .split("\n#")[0]
      .matchAll(/```sh\n([^`]*)```/g),
  ]
    .flatMap(([, text]) => text.trim().split("\n"))
    .map((line) => line.trim());

/** A cluster that Karpenter serves. Its Deployment does no more than hold the Lease, and Joiner's runs the real command. */
async function withKarpenter(identity) {
  const account = await openAccount();
  const env = environmentFor(account.proxy.url);
  const cluster = await startCluster(undefined, env);
  const { client } = cluster;
  const stopKubelets = playKubelets(cluster, account.machines);

  const { principal, actions, context } = CALLERS[identity]("karpenter");
  const Principal = { [identity === "IRSA" ? "Federated" : "Service"]: principal };
  const Statement = [
    { Effect: "Allow", Principal, Action: actions, Condition: { StringEquals: context } },
  ];
  const AssumeRolePolicyDocument = JSON.stringify({ Version: "2012-10-17", Statement });
  await account.aws.iam.send(
    new iam.CreateRoleCommand({ RoleName: "karpenter", AssumeRolePolicyDocument }),
  );
  // moto has no Pod Identity.
  const associated = identity === "IRSA" ? [] : ["karpenter"];
  account.proxy.on("eks:ListPodIdentityAssociations", ({ url }) =>
    jsonReply({
      associations: associated
        .filter((name) => url.includes(`serviceAccount=${name}`))
        .map((associationId) => ({ associationId })),
    }),
  );
  account.proxy.on("eks:DescribePodIdentityAssociation", () =>
    jsonReply({ association: { roleArn: ROLE } }),
  );

  await addFleet(cluster, account);
  await cluster.apply(deployment("web", 2, { cpu: "1500m", nodeSelector: { [POOL]: "general" } }));
  await cluster.running("web", 2);
  await installCrdRelease(cluster);
  await installKarpenter(cluster, {
    fullnameOverride: "karpenter",
    settings: { clusterName: CLUSTER, interruptionQueue: "" },
    controller: { image: { tag: "1.14.1", digest: `sha256:${"0".repeat(64)}` } },
    nodeSelector: { "example.com/controllers": "true" },
    serviceAccount:
      identity === "IRSA" ? { annotations: { "eks.amazonaws.com/role-arn": ROLE } } : {},
  });

  const replicasOf = async (name) =>
    (await client.get(Deployments, { namespace: "kube-system", name }))?.spec.replicas ?? 0;
  const holder = async () => (await client.get(Leases, LEASE))?.spec.holderIdentity;
  async function markReady(name) {
    for (const { metadata } of await cluster.pods(`app.kubernetes.io/instance=${name}`))
      await client
        .patch(Pods, metadata, {
          status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
        })
        .catch(ignoring(404));
  }
  await client.create(Leases, { metadata: LEASE, spec: {} });
  let [joiner, isOver] = [undefined, false];
  const [port] = await freePorts(1);
  async function playControllers() {
    const [isUp, held] = [(await replicasOf("karpenter")) > 0, await holder()];
    if (isUp ? !held : held === "karpenter") {
      const renewTime = new Date().toISOString().replace("Z", "000Z");
      await client.patch(Leases, LEASE, {
        spec: { holderIdentity: isUp ? "karpenter" : "", leaseDurationSeconds: 600, renewTime },
      });
    }
    await markReady("karpenter");
    const isWanted = !isOver && (await replicasOf("joiner")) > 0;
    if (isWanted && !joiner) {
      const pod = await podOf(cluster, "joiner");
      const ports = [
        `--health-probe-port=${port}`,
        "--metrics-port=0",
        "--dashboard-port=0",
        "--garbage-collection-interval=1s",
      ];
      joiner = spawn(process.execPath, [JOINER, ...pod.args, ...ports], {
        env: { ...pod.env, ...env },
        stdio: "ignore",
      });
    }
    if (joiner && !isWanted) {
      joiner.kill("SIGKILL");
      await once(joiner, "close");
      joiner = undefined;
      // It would run out in a few seconds.
      if (held !== "karpenter") await client.patch(Leases, LEASE, { spec: { holderIdentity: "" } });
    }
    if (joiner && (await fetch(`http://127.0.0.1:${port}/readyz`).catch(() => undefined))?.ok)
      await markReady("joiner");
  }
  const playing = (async () => {
    const goesOn = () => !isOver || joiner;
    for (; goesOn(); await setTimeout(300)) await playControllers();
  })();
  onTestFinished(async () => {
    isOver = true;
    await Promise.all([playing, stopKubelets()]);
    await Promise.all([cluster.stop(), account.stop()]);
  });

  const cwd = folderWith({
    "bin/aws": `#!/bin/sh\nprintf '%s\\n' "$@" > aws.txt\n`,
    "aws.txt": "",
  });
  for (const [name, path] of Object.entries({
    "bin/joiner": JOINER,
    "bin/helm": HELM,
    "bin/kubectl": cluster.kubectl,
    charts: resolve("charts"),
  }))
    symlinkSync(path, `${cwd}/${name}`);
  const PATH = `${cwd}/bin:${dirname(process.execPath)}:/usr/bin:/bin`;

  async function hasCredentials(name) {
    const found = await client.get(ServiceAccounts, { namespace: "kube-system", name });
    const { Role } = await account.aws.iam.send(new iam.GetRoleCommand({ RoleName: "karpenter" }));
    const isGiven =
      associated.includes(name) ||
      found?.metadata.annotations["eks.amazonaws.com/role-arn"] === ROLE;
    return (
      found !== undefined &&
      isGiven &&
      trusts(decodeURIComponent(Role.AssumeRolePolicyDocument), CALLERS[identity](name))
    );
  }

  /** After each command, every controller that runs must have its credentials. */
  async function run(...commands) {
    for (const command of commands) {
      writeFileSync(`${cwd}/aws.txt`, "");
      await promisify(execFile)("bash", ["-c", command], {
        cwd,
        env: { ...env, PATH, HOME: cwd, KUBECONFIG: cluster.kubeconfig },
      });
      const words = readFileSync(`${cwd}/aws.txt`, "utf8").split("\n");
      const after = (flag) => words[words.indexOf(flag) + 1];
      if (words[1] === "create-pod-identity-association")
        associated.push(after("--service-account"));
      if (words[1] === "update-assume-role-policy")
        await account.aws.iam.send(
          new iam.UpdateAssumeRolePolicyCommand({
            RoleName: after("--role-name"),
            PolicyDocument: after("--policy-document"),
          }),
        );
      for (const name of ["karpenter", "joiner"])
        if (await replicasOf(name))
          expect(await hasCredentials(name), `${name} after ${command}`).toBe(true);
    }
  }
  /** The commands that migrate wrote into a file's comments. */
  const printed = (file) =>
    Array.from(readFileSync(`${cwd}/${file}`, "utf8").matchAll(/^# {4}(.*)/gm), ([, command]) =>
      command.replace(/\S*charts\/joiner/, "charts/joiner"),
    );
  return { cluster, account, run, printed, holder };
}

test.for(["IRSA", "Pod Identity"])(
  "with %s, the page's steps lead there and back, and replace no node",
  async (identity) => {
    const { cluster, account, run, printed, holder } = await withKarpenter(identity);
    const fleet = async () =>
      [await cluster.claims(), await cluster.nodes(), await cluster.pods("app=web")]
        .flat()
        .map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]);
    const before = await fleet();
    const [[prepare, ...there], back, removal] = [
      "Moving to Joiner",
      "Going back to Karpenter",
      "Removing Karpenter",
    ].map(commandsUnder);
    const joinerLeads = () => until("Joiner leads", async () => (await holder())?.includes("_"));

    await run(prepare);
    const ofIam = printed("joiner-values.yaml").filter((command) => command.startsWith("aws "));
    expect(printed("joiner-values.yaml")).toEqual([...ofIam, ...there, ...back, ...removal]);
    await run(...ofIam, ...there);
    await joinerLeads();
    await until(
      "it has judged the nodes",
      async () => (await cluster.events("Unconsolidatable")).length >= 4,
    );
    await run(...back);
    await until("Karpenter leads", async () => (await holder()) === "karpenter");
    expect(await fleet()).toEqual(before);

    await run(...there);
    await joinerLeads();
    await expect(
      helm(cluster, ["uninstall", "karpenter-crd", "--namespace=kube-system"]),
    ).rejects.toThrow("failed to delete");
    await run(...removal);
    expect(await helm(cluster, ["list", "--namespace=kube-system", "--short"])).toBe("joiner\n");
    expect([await fleet(), account.proxy.callsTo("ec2:TerminateInstances")]).toEqual([before, []]);
  },
);

test("beside Karpenter, a pool moves over, and nothing of Joiner's looks like Karpenter's", async () => {
  const { cluster, account, run, printed, holder } = await withKarpenter("IRSA");
  const old = await cluster.claims();
  const [prepare, ...install] = commandsUnder("Installing beside Karpenter");
  await run(prepare);
  await expect(run("joiner migrate --pool general")).rejects.toThrow(
    "not installed beside Karpenter",
  );
  await run(
    ...printed("joiner-values.yaml").filter((command) => command.startsWith("aws ")),
    ...install,
  );
  expect(await cluster.claims()).toEqual(old);

  await run(
    ...commandsUnder("Moving a pool").map((command) => command.replaceAll("batch", "general")),
  );
  const isOld = ({ metadata }) => old.some((each) => each.metadata.uid === metadata.uid);
  await until("Karpenter's claims are deleted", async () => {
    const running = (await cluster.pods("app=web")).filter(
      ({ metadata, status }) => status.phase === "Running" && !metadata.deletionTimestamp,
    );
    expect(running.length).toBeGreaterThan(0);
    return (await cluster.claims())
      .filter(isOld)
      .every(({ metadata }) => metadata.deletionTimestamp);
  });
  const own = (await cluster.claims()).filter((claim) => !isOld(claim));
  expect(new Set((await cluster.running("web", 2)).map(({ spec }) => spec.nodeName))).toEqual(
    new Set(own.map(({ status }) => status.nodeName)),
  );

  // Karpenter goes by this label and this tag, and by the path of profiles.
  const { Reservations } = await account.send("DescribeInstances", {
    Filters: [{ Name: "tag-key", Values: [CLASS] }],
  });
  expect([
    Reservations.flatMap(({ Instances }) => Instances).length,
    (await cluster.nodes(CLASS)).length,
  ]).toEqual([2, 2]);
  const { InstanceProfiles } = await account.aws.iam.send(new iam.ListInstanceProfilesCommand({}));
  expect(InstanceProfiles.map(({ Path }) => Path.split("/")[1]).filter(Boolean)).toEqual([
    "joiner",
  ]);
  expect([await holder(), account.proxy.callsTo("ec2:TerminateInstances")]).toEqual([
    "karpenter",
    [],
  ]);
});
