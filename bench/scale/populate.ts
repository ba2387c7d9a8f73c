/** Fills an object store with a running fleet, as Joiner would have left it before pods went away. */
import { DaemonSets, NodeClaims, ownedBy, pluralOf, ReplicaSets } from "../../src/api/kinds.ts";
import { formatTimestamp } from "../../src/api/values/duration.ts";
import { builtInCatalog } from "../../src/cloud/ec2/built-in-catalog.ts";
import { EC2NodeClasses } from "../../src/cloud/ec2/class-kind.ts";
import {
  instanceName,
  PROVIDER_PREFIX,
  toConfigMap,
} from "../../src/cloud/simulated/instance-record.ts";
import { newClaim } from "../../src/controllers/claims/new-claim.ts";
import { groupBy } from "../../src/model/collections.ts";
import { classStamp } from "../../src/model/disruption/drift.ts";
import { withAliases } from "../../src/model/labels.ts";
import { toResourceList } from "../../src/model/resources.ts";
import { dice } from "../../test/support/dice.ts";
import { HOST, podBudget, TYPE, ZONE } from "../../test/support/objects.ts";
import { freshPlan } from "../fresh-plan.ts";
import { largeCluster } from "../scenarios.ts";
import {
  conditionsSince,
  NODE_IMAGES,
  POD_FIELDS,
  realisticTemplate,
  RUNNING,
} from "./realistic.ts";

/** Enough pods are planned to fill every node, and about a quarter of them are then left out. */
const PLANNED_PER_NODE = 42;
const BUDGETS = 20;

export async function populate(server, { nodes: nodeCount, pods: podCount, seed }) {
  const types = new Map((await builtInCatalog()).map((type) => [type.name, type]));
  const items = largeCluster(PLANNED_PER_NODE * nodeCount, seed);
  const byKind = groupBy(items, ({ kind }) => kind);
  const { shuffled } = dice(seed);
  const planned = shuffled(freshPlan(items).nodes).slice(0, nodeCount);
  const add = (object) => server.store.create(pluralOf(object.kind), object);
  const [pool, nodeClass] = [...byKind.get("NodePool"), ...byKind.get("EC2NodeClass")].map((body) =>
    server.handle({
      method: "POST",
      path: `/apis/${body.apiVersion}/${pluralOf(body.kind)}`,
      body,
    }),
  );
  const nodeNames = planned.map((node, index) =>
    addMachine(add, { pool, nodeClass, types }, node, index),
  );

  function addOwner(kind, { metadata, spec }, nominations: string[]) {
    const template = realisticTemplate(spec.template);
    const name = kind === ReplicaSets ? `${metadata.name}-5d8f7c9b64` : metadata.name;
    const owner = add({
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { ...metadata, name },
      spec: { ...spec, template, replicas: nominations.length },
    });
    const shared = {
      ...template.metadata,
      namespace: metadata.namespace,
      ownerReferences: [{ ...ownedBy(kind, owner), controller: true }],
      managedFields: POD_FIELDS,
    };
    for (const [index, nodeName] of nominations.entries())
      add({
        apiVersion: "v1",
        kind: "Pod",
        metadata: { ...shared, name: `${name}-${index}` },
        spec: { ...template.spec, nodeName },
        status: {
          ...RUNNING,
          startTime: formatTimestamp(Date.parse(RUNNING.startTime) + 1000 * index),
        },
      });
  }

  const daemonSets = byKind.get("DaemonSet");
  for (const each of daemonSets) addOwner(DaemonSets, each, nodeNames);
  const nominations = planned.flatMap(({ pods }, index) =>
    pods.map((key) => ({ app: /\/(.*)-\d+$/.exec(key)[1], nodeName: nodeNames[index] })),
  );
  const kept = groupBy(
    shuffled(nominations).slice(0, podCount - daemonSets.length * nodeCount),
    ({ app }) => app,
  );
  for (const each of byKind.get("Deployment"))
    addOwner(
      ReplicaSets,
      each,
      (kept.get(each.metadata.name) ?? []).map(({ nodeName }) => nodeName),
    );
  for (const app of [...kept.keys()].slice(0, BUDGETS))
    add(podBudget(app, { maxUnavailable: "20%" }));
}

/** An instance with its claim and its node. Returns the node's name. */
function addMachine(
  add,
  { pool, nodeClass, types },
  { instanceType, zone, capacityType, labels: own },
  index,
) {
  const { capacity, allocatable, labels: ofType } = types.get(instanceType);
  const unsaved = newClaim(pool, undefined, `${index}`);
  const labels = {
    ...ofType,
    ...own,
    [TYPE]: instanceType,
    [ZONE]: zone,
    "karpenter.sh/capacity-type": capacityType,
  };
  const resources = {
    capacity: toResourceList(capacity),
    allocatable: toResourceList(allocatable),
  };
  // The store gives the claim its UID, and the instance's name comes from that.
  const status = {
    ...resources,
    conditions: conditionsSince({
      Launched: true,
      Registered: true,
      Initialized: true,
      Ready: true,
      Consolidatable: true,
    }),
  };
  const claim = add({
    ...unsaved,
    apiVersion: NodeClaims.apiVersion,
    kind: NodeClaims.kind,
    metadata: {
      ...unsaved.metadata,
      labels,
      annotations: { ...unsaved.metadata.annotations, ...classStamp(EC2NodeClasses, nodeClass) },
    },
    status,
  });
  const name = instanceName(claim.metadata.uid);
  const providerID = `${PROVIDER_PREFIX}${zone}/${name}`;
  Object.assign(status, { providerID, nodeName: name });

  const record = {
    version: 1,
    providerId: providerID,
    token: claim.metadata.uid,
    nodeName: name,
    imageId: "ami-simulated",
  };
  add({
    apiVersion: "v1",
    kind: "ConfigMap",
    ...toConfigMap({
      ...record,
      launchedAtMs: 0,
      bootMs: 0,
      labels,
      taints: [],
      capacity,
      allocatable,
      faults: [],
    }),
  });
  add({
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        ...withAliases(labels),
        [HOST]: name,
        "karpenter.sh/registered": "true",
        "karpenter.sh/initialized": "true",
      },
      finalizers: claim.metadata.finalizers,
    },
    spec: { providerID },
    status: {
      ...resources,
      conditions: conditionsSince({
        MemoryPressure: false,
        DiskPressure: false,
        PIDPressure: false,
        Ready: true,
      }),
      images: NODE_IMAGES,
    },
  });
  return name;
}
