/** Rules that must hold at every write, judged from the raw objects with none of Joiner's code. */
import { taintKeys } from "./cluster.ts";
import { watchWorkloads } from "./implied-budgets.ts";

const PROTECT = "karpenter.sh/do-not-disrupt";

export const isTrue = (object, type) =>
  object.status?.conditions?.some((each) => each.type === type && each.status === "True");
export const isGoing = ({ metadata }) => metadata.deletionTimestamp !== undefined;
const share = (amount, total) =>
  String(amount).endsWith("%") ? Math.ceil((parseInt(amount, 10) * total) / 100) : Number(amount);

/** What is wrong with a pod's eviction, given all pods, budgets and Deployments just before it. */
export function evictionFault(pod, { pods, budgets, deployments }) {
  const { name, labels, annotations } = pod.metadata;
  if (annotations?.[PROTECT] === "true") return `the protected pod ${name} was evicted`;
  const budget = budgets.find(({ spec }) => spec.selector.matchLabels.app === labels.app);
  if (budget === undefined || !isTrue(pod, "Ready")) return undefined;
  const { replicas = 1 } =
    deployments.find(({ metadata }) => metadata.name === labels.app)?.spec ?? {};
  const { minAvailable, maxUnavailable } = budget.spec;
  const least =
    maxUnavailable === undefined
      ? share(minAvailable, replicas)
      : replicas - share(maxUnavailable, replicas);
  const left = pods.filter(
    (each) =>
      each !== pod &&
      each.metadata.labels.app === labels.app &&
      isTrue(each, "Ready") &&
      !isGoing(each),
  );
  return left.length < least
    ? `evicting ${name} left ${left.length} Ready pods, not ${least}`
    : undefined;
}

/** What is wrong with the voluntary deletion of a claim, given the cluster just after it. */
export function deletionFault(claim, { claims, nodes, pods, pools, isUnforeseen }) {
  const given = claim.status?.conditions?.find(({ type }) => type === "DisruptionReason")?.reason;
  const poolOf = ({ metadata }) => metadata.labels["karpenter.sh/nodepool"];
  const nodeOf = ({ status }) => nodes.find(({ metadata }) => metadata.name === status?.nodeName);
  if (given === undefined) return undefined;
  const reason = ["Empty", "Underutilized"].includes(given) ? given : "Drifted";
  const { name } = claim.metadata;
  if (nodeOf(claim)?.metadata.annotations?.[PROTECT] === "true")
    return `the protected node of ${name} was removed`;
  const guarded = pods.find(
    (pod) =>
      pod.spec.nodeName === claim.status.nodeName &&
      pod.metadata.annotations?.[PROTECT] === "true" &&
      !isGoing(pod),
  );
  if (guarded && !(given === "Drifted" && claim.spec.terminationGracePeriod))
    return `${name} was removed under the protected pod ${guarded.metadata.name}`;

  const members = claims.filter(
    (each) =>
      poolOf(each) === poolOf(claim) &&
      isTrue(each, "Initialized") &&
      !isTrue(each, "InstanceTerminating") &&
      nodeOf(each),
  );
  const out = members.filter(
    (each) => (isGoing(each) || !isTrue(nodeOf(each), "Ready")) && !isUnforeseen?.(each),
  ).length;
  const broken = pools
    .find(({ metadata }) => metadata.name === poolOf(claim))
    ?.spec.disruption.budgets.find(
      ({ nodes: cap, reasons, schedule }) =>
        !schedule && (reasons?.includes(reason) ?? true) && out > share(cap, members.length),
    );
  return (
    broken &&
    `removing ${name} made ${out} of ${members.length} nodes unavailable, over a budget of ${broken.nodes}`
  );
}

/** What is wrong with a change to a node that had been open to pods, given its claim. */
function closingFault(node, previous, claim) {
  const added = (node.spec.taints ?? []).find(
    ({ key, effect }) =>
      /^(joiner|karpenter)\.sh\//.test(key) &&
      effect !== "PreferNoSchedule" &&
      !previous.spec.taints?.some((each) => each.key === key),
  );
  const isOpen = (each) => each.metadata.labels["karpenter.sh/registered"] === "true";
  if (!added || !isOpen(previous)) return undefined;
  if (added.key === "joiner.sh/handover") return undefined;
  const isLeaving = claim && (isGoing(claim) || isTrue(claim, "DisruptionReason"));
  return added.key === "karpenter.sh/disrupted" && isLeaving
    ? undefined
    : `${node.metadata.name} is staying, and was closed with ${added.key}`;
}

/**
 * Returns a list to which each violation is added as it happens. `isTaken` tells of a claim whose
 * machine the cloud takes back, and `isUnforeseen` of one lost too recently for Joiner to know.
 */
export function watchSafety(
  { store, evictionListeners },
  clock,
  { isTaken, isUnforeseen, aheadMs } = {},
) {
  const violations: string[] = [];
  const report = (fault) => fault && violations.push(fault);
  watchWorkloads({ store, evictionListeners }, clock, report, { isTaken, aheadMs });
  evictionListeners.add((pod) => {
    const [pods, budgets, deployments] = ["pods", "poddisruptionbudgets", "deployments"].map(
      (plural) => store.list(plural),
    );
    report(evictionFault(pod, { pods, budgets, deployments }));
  });
  store.listeners.add(({ plural, object, previous }) => {
    if (
      plural === "pods" &&
      object.status.phase === "Failed" &&
      previous?.status.phase !== "Failed"
    )
      report(`the kubelet refused ${object.metadata.name}: ${object.status.reason}`);
    if (plural === "nodes" && previous) {
      const claim = store
        .list("nodeclaims")
        .find(({ status }) => status?.providerID === object.spec.providerID);
      report(closingFault(object, previous, claim));
    }
    if (plural !== "nodeclaims" || !isGoing(object) || isGoing(previous)) return;
    const hours = parseFloat(/^\d+h$/.exec(object.spec.expireAfter)?.[0] ?? "Infinity");
    const hasExpired =
      clock.nowMs() >= Date.parse(object.metadata.creationTimestamp) + hours * 3_600_000;
    const [claims, nodes, pods, pools] = ["nodeclaims", "nodes", "pods", "nodepools"].map((each) =>
      store.list(each),
    );
    if (!hasExpired && !isTaken?.(object))
      report(deletionFault(object, { claims, nodes, pods, pools, isUnforeseen }));
  });
  return violations;
}

/** What shows that a simulated cluster has not come to rest with every pod running. */
export async function unrest(sim) {
  const writes = [];
  sim.store.listeners.add(({ plural, object }) => writes.push(`${plural}/${object.metadata.name}`));
  await sim.advance(3 * 3_600_000);
  const wanted = [
    ...["deployments", "statefulsets"].flatMap((plural) =>
      sim.store.list(plural).map(({ spec }) => spec.replicas),
    ),
    ...sim.store.list("jobs").map((job) => (isTrue(job, "Failed") ? 0 : job.spec.parallelism)),
    ...sim.pods().map(({ metadata }) => Number(!metadata.ownerReferences)),
  ].reduce((sum, count) => sum + count, 0);
  const [ready, pods, claims] = [sim.ready().length, sim.pods().length, sim.claims().length];
  const machines = sim.store.list("configmaps").filter(({ data }) => data["instance.json"]).length;
  const tainted = sim.nodes().find((node) => taintKeys(node).length > 0);
  if (ready !== wanted || pods !== wanted)
    return `${ready} of ${pods} pods are Ready, and ${wanted} are wanted`;
  if (machines !== claims || sim.nodes().length !== claims)
    return `${claims} claims have ${machines} instances and ${sim.nodes().length} nodes`;
  if (tainted) return `${tainted.metadata.name} keeps the taint ${taintKeys(tainted)[0]}`;
  return writes[0] && `${writes.length} writes at rest, the first to ${writes[0]}`;
}
