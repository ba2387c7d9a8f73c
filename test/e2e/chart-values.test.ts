// Karpenter's Helm values in Joiner's chart, and upgrades of the chart.
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { RUN_FLAGS } from "../../src/cli/flags/run-flags.ts";
import { startCluster, type TestCluster } from "../support/cluster.ts";
import { CHART, helm } from "../support/helm.ts";
import { installKarpenter } from "../support/karpenter/release.ts";

const MARK = "mark";
const [NAMED, MAP] = [{ name: MARK }, { [MARK]: "x" }];
const [CONTAINERS, MOUNTS] = [[{ ...NAMED, image: "x" }], [{ ...NAMED, mountPath: "/x" }]];
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const [POD, OWN] = ["Deployment.spec.template.spec", "Deployment.spec.template.spec.containers.0"];
const GATES = [
  "nodeRepair",
  "nodeOverlay",
  "spotToSpotConsolidation",
  "staticCapacity",
  "capacityBuffer",
];

/** The values that Karpenter 1.14's chart documents: one to give, and where it must show. Together they make a valid release. */
const EFFECTS = {
  fullnameOverride: [MARK, "Deployment.metadata.name"],
  additionalLabels: [MAP, "ClusterRole.metadata.labels"],
  additionalAnnotations: [MAP, "ServiceAccount.metadata.annotations"],
  imagePullPolicy: ["Always", `${OWN}.imagePullPolicy`],
  imagePullSecrets: [[NAMED], `${POD}.imagePullSecrets`],
  "service.annotations": [{ own: "x" }, "Service.metadata.annotations"],
  "serviceAccount.name": ["account", `${POD}.serviceAccountName`],
  "serviceAccount.annotations": [{ own: "x" }, "ServiceAccount.metadata.annotations"],
  additionalClusterRoleRules: [
    [{ apiGroups: [MARK], resources: ["x"], verbs: ["get"] }],
    "ClusterRole.rules",
  ],
  "serviceMonitor.additionalLabels": [{ own: "x" }, "ServiceMonitor.metadata.labels"],
  "serviceMonitor.relabelings": [
    [{ targetLabel: MARK }],
    "ServiceMonitor.spec.endpoints.0.relabelings",
  ],
  "serviceMonitor.metricRelabelings": [
    [{ regex: MARK }],
    "ServiceMonitor.spec.endpoints.0.metricRelabelings",
  ],
  "serviceMonitor.endpointConfig": [{ interval: "7s" }, "ServiceMonitor.spec.endpoints.0"],
  "serviceMonitor.sampleLimit": [7_000_000, "ServiceMonitor.spec.sampleLimit"],
  replicas: [3, "Deployment.spec.replicas"],
  revisionHistoryLimit: [0, "Deployment.spec.revisionHistoryLimit"],
  strategy: [{ type: "Recreate" }, "Deployment.spec.strategy"],
  podLabels: [MAP, "Deployment.spec.template.metadata.labels"],
  podAnnotations: [MAP, "Deployment.spec.template.metadata.annotations"],
  "podDisruptionBudget.name": ["budget", "PodDisruptionBudget.metadata.name"],
  "podDisruptionBudget.maxUnavailable": ["50%", "PodDisruptionBudget.spec.maxUnavailable"],
  podSecurityContext: [{ fsGroup: 7 }, `${POD}.securityContext`],
  priorityClassName: [MARK, `${POD}.priorityClassName`],
  terminationGracePeriodSeconds: [7, `${POD}.terminationGracePeriodSeconds`],
  hostNetwork: [true, `${POD}.hostNetwork`],
  schedulerName: [MARK, `${POD}.schedulerName`],
  dnsPolicy: ["Default", `${POD}.dnsPolicy`],
  dnsConfig: [{ searches: [MARK] }, `${POD}.dnsConfig`],
  initContainers: [[{ name: "init", image: "x" }], `${POD}.initContainers`],
  nodeSelector: [MAP, `${POD}.nodeSelector`],
  affinity: [{ podAffinity: { [REQUIRED]: [{ topologyKey: MARK }] } }, `${POD}.affinity`],
  topologySpreadConstraints: [
    [{ maxSkew: 7, topologyKey: MARK, whenUnsatisfiable: "DoNotSchedule" }],
    `${POD}.topologySpreadConstraints`,
  ],
  tolerations: [[{ key: MARK, operator: "Exists" }], `${POD}.tolerations`],
  extraVolumes: [[{ ...NAMED, emptyDir: {} }], `${POD}.volumes`],
  "controller.containerName": ["own", `${OWN}.name`],
  "controller.env": [[{ name: "AWS_CA_BUNDLE", value: "/x" }], `${OWN}.env`],
  "controller.envFrom": [[{ secretRef: NAMED }], `${OWN}.envFrom`],
  "controller.securityContext.appArmorProfile": [
    { type: "RuntimeDefault" },
    `${OWN}.securityContext.appArmorProfile`,
  ],
  "controller.securityContext.seLinuxOptions": [
    { type: MARK },
    `${OWN}.securityContext.seLinuxOptions`,
  ],
  "controller.securityContext.seccompProfile": [
    { type: "Unconfined" },
    `${OWN}.securityContext.seccompProfile`,
  ],
  "controller.resources": [
    { requests: { memory: "4Gi" }, limits: { cpu: "500m" } },
    `${OWN}.resources`,
  ],
  "controller.extraVolumeMounts": [MOUNTS, `${OWN}.volumeMounts`],
  "controller.sidecarContainer": [CONTAINERS, `${POD}.containers`],
  "controller.sidecarVolumeMounts": [
    [{ ...NAMED, mountPath: "/y" }],
    `${POD}.containers.1.volumeMounts`,
  ],
  "controller.metrics.port": [7001, "Service.spec.ports.0.port"],
  "controller.healthProbe.port": [7002, `${OWN}.ports.1.containerPort`],
};
/** Each with the flag that it sets. */
const FLAGS = {
  logLevel: ["debug", "log-level"],
  logOutputPaths: [["stderr"], "log-output-paths"],
  "settings.batchMaxDuration": ["7s", "batch-max-duration"],
  "settings.batchIdleDuration": ["7s", "batch-idle-duration"],
  "settings.preferencePolicy": ["Ignore", "preference-policy"],
  "settings.minValuesPolicy": ["BestEffort", "min-values-policy"],
  "settings.clusterCABundle": [MARK, "cluster-ca-bundle"],
  "settings.clusterName": [MARK, "cluster-name"],
  "settings.clusterEndpoint": [MARK, "cluster-endpoint"],
  "settings.isolatedVPC": [true, "isolated-vpc"],
  "settings.eksControlPlane": [true, "eks-control-plane"],
  "settings.vmMemoryOverheadPercent": [0.07, "vm-memory-overhead-percent"],
  "settings.interruptionQueue": [MARK, "interruption-queue"],
  "settings.enableZonalShift": [true, "enable-zonal-shift"],
  "settings.reservedENIs": ["1", "reserved-enis"],
  "settings.ignoreDRARequests": [true, "ignore-dra-requests"],
  "settings.disableClusterStateObservability": [true, "disable-cluster-state-observability"],
  "settings.disableDryRun": [true, "disable-dry-run"],
  "settings.amiRefreshInterval": ["7m", "ami-refresh-interval"],
  "settings.subnetRefreshInterval": ["7m", "subnet-refresh-interval"],
};

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

function valuesOf(byPath) {
  const values = {};
  for (const [path, value] of Object.entries({ "settings.clusterName": "shop", ...byPath })) {
    const keys = path.split(".");
    const last = keys.pop();
    keys.reduce((parent, key) => (parent[key] ??= {}), values)[last] = value;
  }
  return values;
}
const givenIn = (table) =>
  Object.fromEntries(Object.entries(table).map(([path, [value]]) => [path, value]));

/** Returns a function that finds a path such as `Service.spec` among the objects. */
async function rendered(byPath) {
  const text = await helm(cluster, ["template", "joiner", CHART], valuesOf(byPath));
  const byKind = Object.fromEntries(
    parseAllDocuments(text).map((each) => [each.toJS()?.kind, each.toJS()]),
  );
  return (path) => path.split(".").reduce((parent, key) => parent?.[key], byKind);
}
const like = (value) =>
  Array.isArray(value) ? expect.arrayContaining([expect.objectContaining(value[0])]) : value;
const variablesIn = (at) =>
  Object.fromEntries(at(`${OWN}.env`).map(({ name, value }) => [name, value]));

test("each value that shapes an object shows in it, and the API server accepts the result", async () => {
  const at = await rendered({ ...givenIn(EFFECTS), "serviceMonitor.enabled": true });
  for (const [path, [value, where]] of Object.entries(EFFECTS)) {
    expect({ [path]: at(where) }).toMatchObject({ [path]: like(value) });
  }
  expect(variablesIn(at).NODE_EXTRA_CA_CERTS).toBe("/x");
  await helm(cluster, ["install", "everything", CHART], valuesOf(givenIn(EFFECTS)));
  await helm(cluster, ["uninstall", "everything", "--namespace=kube-system"]);
});

test("each setting becomes the variable of a flag that has an effect", async () => {
  const gates = {
    ...Object.fromEntries(GATES.map((name) => [name, true])),
    reservedCapacity: false,
  };
  const variables = variablesIn(
    await rendered({ ...givenIn(FLAGS), "settings.featureGates": gates }),
  );
  for (const [value, flag] of Object.values(FLAGS))
    expect([flag, flag in RUN_FLAGS, variables[flag.toUpperCase().replaceAll("-", "_")]]).toEqual([
      flag,
      true,
      String(value),
    ]);
  expect(variables.FEATURE_GATES).toBe(
    "CapacityBuffer=true,NodeOverlay=true,NodeRepair=true,ReservedCapacity=false,SpotToSpotConsolidation=true,StaticCapacity=true",
  );
});

test("the image is the user's, and Karpenter's defaults that ask for nothing are accepted", async () => {
  const at = await rendered({
    "controller.image": { repository: "example.com/joiner", tag: "7", digest: "sha256:7" },
    "serviceAccount.create": false,
    "settings.awsFeatureGates.nodeClassCEL": false,
    "webhook.enabled": false,
    logErrorOutputPaths: ["stderr"],
    initContainers: {},
    nameOverride: "",
  });
  expect([at(`${OWN}.image`), at("ServiceAccount")]).toEqual([
    "example.com/joiner:7@sha256:7",
    undefined,
  ]);
});

test.each([
  ["nameOverride", MARK, "Use fullnameOverride"],
  ["controller.image.repository", "example.com/karpenter/controller", "is Karpenter's image"],
  ["controller.image.tag", "1.14.1", "is a version of Karpenter"],
  ["logErrorOutputPaths", ["/x"], "can only be stderr"],
  ["settings.awsFeatureGates.nodeClassCEL", true, "does not have that feature"],
  ["settings.featureGates.drift", false, "a budget of 0"],
  ["settings.featureGates.other", true, "does not have that feature"],
  ["settings.aws.enablePodENI", true, "no longer a setting"],
  ["webhook.enabled", true, "has no webhook"],
  ["controller.env", [{ name: "HTTPS_PROXY", value: "x" }], "uses no proxy"],
  ["controller.sidecarContainers", [], "not allowed"],
  ["toleration", [], "not allowed"],
])("%s is refused by name, with the reason", async (path, value, reason) => {
  await expect(rendered({ [path]: value })).rejects.toThrow(
    new RegExp(`${path.split(".").at(-1)}.*${reason}`),
  );
});

const deployed = async (name) =>
  (await cluster.get(`/apis/apps/v1/namespaces/kube-system/deployments/${name}`)).spec;
const IRSA = { "eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/karpenter" };
const uninstall = (name) => helm(cluster, ["uninstall", name, "--namespace=kube-system"]);

test.for([[[]], [["--reuse-values"]]])(
  "the first release's chart upgrades in place %j",
  async ([flags]) => {
    const values = {
      logLevel: "debug",
      settings: {
        clusterLimits: "nodes=9",
        aws: { clusterName: "shop", interruptionQueueName: "shop" },
      },
      serviceAccount: { name: "own", annotations: IRSA },
      controller: {
        image: { repository: "example.com/joiner" },
        resources: { limits: { memory: "4Gi" } },
      },
      tolerations: [{ operator: "Exists" }],
    };
    await helm(cluster, ["install", "joiner", "test/support/chart-9f80edf.tgz"], values);
    const { selector, template } = await deployed("joiner");
    await helm(cluster, ["upgrade", "joiner", CHART, ...flags], flags.length > 0 ? {} : values);
    expect(await deployed("joiner")).toMatchObject({ selector, template });
    await uninstall("joiner");
  },
);

test.for([true, false])(
  "with Karpenter's own values and create=%s, Joiner's account outlives Karpenter's release",
  async (create) => {
    const values = {
      settings: { clusterName: "shop", interruptionQueue: "shop" },
      serviceAccount: { create, name: "karpenter", annotations: IRSA },
      podDisruptionBudget: { name: "karpenter" },
    };
    await installKarpenter(cluster, values);
    const beside = { ...values, settings: { ...values.settings, besideKarpenter: true } };
    await expect(helm(cluster, ["install", "joiner", CHART], beside)).rejects.toThrow(
      "interruptionQueue is Karpenter's",
    );
    await helm(cluster, ["install", "joiner", CHART], values);
    const accountOf = async () => {
      const { serviceAccountName } = (await deployed("joiner")).template.spec;
      return (
        await cluster.get(`/api/v1/namespaces/kube-system/serviceaccounts/${serviceAccountName}`)
      ).metadata;
    };
    const { uid } = await accountOf();
    // The API server takes a moment to load a policy.
    await expect
      .poll(
        () =>
          cluster.runKubectl("delete crd nodepools.karpenter.sh --dry-run=server").catch(String),
        { timeout: 60_000 },
      )
      .toContain("uninstall Joiner first");
    expect(
      await uninstall("karpenter").then(
        () => true,
        () => false,
      ),
    ).toBe(create);
    await helm(cluster, ["upgrade", "joiner", CHART], values);
    expect(await accountOf()).toMatchObject({ uid, annotations: IRSA });
    await uninstall("joiner");
  },
);
