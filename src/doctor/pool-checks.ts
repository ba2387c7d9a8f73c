/** Whether the pools can launch nodes, and let go of them. */
import { conditionOf, type Conditioned } from "../api/conditions.ts";
import * as kinds from "../api/kinds.ts";
import { keyOf } from "../api/kinds.ts";
import { GPU, NODE_POOL, ZONE } from "../api/names.ts";
import type { NodePool } from "../api/node-pool.ts";
import { CLASS_KINDS } from "../cloud/class-kinds.ts";
import { EC2_KINDS } from "../cloud/ec2/class-kind.ts";
import { amiFamilyOf } from "../cloud/ec2/node-class.ts";
import { isAwsZone } from "../cloud/ec2/zones.ts";
import { offeringLabels, type Catalog } from "../model/catalog/catalog.ts";
import { BUDGET_REASONS, Budgets } from "../model/disruption/budgets.ts";
import { protectedUntilMs, protectorOf, wantsSurge } from "../model/disruption/eviction.ts";
import { PodBudgets } from "../model/disruption/pod-budgets.ts";
import { GpuForecast } from "../model/gpu/forecast.ts";
import { isDevicePlugin, readGpuObjects, setupOf } from "../model/gpu/setup.ts";
import {
  canonicalKey,
  MACHINE_LABELS,
  meetsAll,
  requireLabels,
  withAliases,
} from "../model/labels.ts";
import { kindFor } from "../model/nodes/class-kind.ts";
import { poolLabels } from "../model/nodes/pools.ts";
import { runsOn, toDaemon } from "../model/pods/daemons.ts";
import { isWorkload } from "../model/pods/pods.ts";
import { nearest } from "../model/spelling.ts";
import { formatTaint, untolerated } from "../model/taints.ts";
import { fail, listed, warn, worstOf, type Check, type Finding } from "./check.ts";
import type { Survey } from "./survey.ts";

const WEEK_MS = 7 * 24 * 3_600_000;
const NO_POLICIES = { limitRanges: [], runtimeClasses: [], priorityClasses: [] };

const edit = ({ metadata }: NodePool) => `kubectl edit nodepool ${metadata.name}`;

function rulesOf({ spec: { template } }: NodePool) {
  return [...template.spec.requirements, ...requireLabels(template.metadata?.labels)].map(
    (each) => ({ ...each, key: canonicalKey(each.key) }),
  );
}

/** The types that the pool allows in any zone, each with the labels of one of its nodes. */
function machinesOf(pool: NodePool, catalog: Catalog) {
  const rules = rulesOf(pool).filter(
    ({ key }) => MACHINE_LABELS.has(key) && !/zone|capacity-reservation|placement-group/.test(key),
  );
  return catalog.flatMap((type) => {
    const labels = type.offerings
      .map((offering) => offeringLabels(type, offering))
      .find((each) => meetsAll(each, rules));
    return labels ? { type, labels: withAliases({ ...labels, ...poolLabels(pool) }) } : [];
  });
}

async function eachPool(
  survey: Survey,
  judge: (pool: NodePool, catalog: Catalog) => Finding | Finding[],
): Promise<Finding[]> {
  const catalogs = await survey.catalogs();
  const known = (await survey.list(kinds.NodePools)).filter(
    ({ metadata, spec }) =>
      catalogs.has(metadata.name) && kindFor(CLASS_KINDS, spec.template.spec.nodeClassRef),
  );
  return known.flatMap((pool) => judge(pool, catalogs.get(pool.metadata.name)!));
}

export function unready(kind: kinds.Kind, objects: readonly Conditioned[]): Finding[] {
  return objects.flatMap((object) => {
    if (conditionOf(object, "Ready")?.status === "True") return [];
    const cause = object.status?.conditions?.find(
      ({ type, status }) => type !== "Ready" && status === "False",
    )?.message;
    const { name } = object.metadata;
    return fail(
      `${kind.kind} ${name} is not Ready: ${cause ?? "no controller has checked it"}`,
      `kubectl describe ${kind.kind.toLowerCase()} ${name}`,
    );
  });
}

export const POOL_CHECKS: readonly Check<Survey>[] = [
  {
    id: "pools-ready",
    expected: "There are NodePools, and they and their classes are Ready",
    async run(survey) {
      const { length } = await survey.list(kinds.NodePools);
      if (length === 0) return fail("There is no NodePool", "kubectl apply -f POOL.yaml");
      const all = [...CLASS_KINDS, kinds.NodePools].map(async (kind: kinds.Kind<Conditioned>) =>
        unready(kind, await survey.list(kind)),
      );
      return worstOf((await Promise.all(all)).flat(), `Ready pools: ${length}`);
    },
  },
  {
    id: "pool-types",
    expected: "Each pool matches an instance type",
    async run(survey) {
      const problems = await eachPool(survey, (pool, catalog) =>
        machinesOf(pool, catalog).length > 0 ||
        rulesOf(pool).some(({ values }) => values?.includes("reserved"))
          ? []
          : fail(
              `No known type meets the requirements of NodePool ${pool.metadata.name}`,
              edit(pool),
            ),
      );
      return worstOf(problems, "Each does");
    },
  },
  {
    id: "zones",
    expected: "The zones that pools name exist, and have a subnet",
    async run(survey) {
      const classes = await survey.ec2Classes();
      const problems = await eachPool(survey, (pool, catalog) => {
        const { kind, name } = pool.spec.template.spec.nodeClassRef;
        const isResolved =
          EC2_KINDS.every((each) => each.kind !== kind) ||
          classes.some((each) => each.metadata.name === name && each.status?.subnets?.length);
        const known = [
          ...new Set(catalog.flatMap(({ offerings }) => offerings.map(({ zone }) => zone))),
        ];
        const named = rulesOf(pool).flatMap(({ key, operator, values = [] }) =>
          key === ZONE && operator === "In" ? values : [],
        );
        return named
          .filter((zone) => !known.includes(zone) && (isResolved || !isAwsZone(zone)))
          .map((zone) => {
            const meant = nearest(zone, known, 3);
            const text = `NodePool ${pool.metadata.name} names ${zone}, which ${isAwsZone(zone) ? "has none of its subnets" : `is no zone${meant ? ` (${meant}?)` : ""}`}`;
            return (named.some((each) => known.includes(each)) ? warn : fail)(text, edit(pool));
          });
      });
      return worstOf(problems, "They do");
    },
  },
  {
    id: "budgets",
    expected: "Budgets can be read, open at times, and cover every hour",
    async run(survey) {
      const problems = (await survey.list(kinds.NodePools)).flatMap((pool) => {
        const [budgets, title] = [Budgets.of(pool), `NodePool ${pool.metadata.name}`];
        if (budgets.problems[0]) return fail(`${title}: ${budgets.problems[0]}`, edit(pool));
        const capsFor = (reason: (typeof BUDGET_REASONS)[number]) => {
          const caps = [];
          for (
            let atMs = survey.nowMs;
            atMs < survey.nowMs + WEEK_MS && caps.length < 1000;
            atMs = budgets.nextChangeMs(reason, 100, atMs)
          )
            caps.push(budgets.cap(reason, 100, atMs));
          return caps;
        };
        const shut = BUDGET_REASONS.filter(
          (reason) =>
            budgets.cap(reason, 100, survey.nowMs) === 0 &&
            budgets.nextChangeMs(reason, 100, survey.nowMs) === Infinity,
        );
        const uncovered = BUDGET_REASONS.filter((reason) => capsFor(reason).includes(Infinity));
        const warnings: string[] = [];
        if (shut.length > 0) warnings.push(`never allows disruption for ${listed(shut)}`);
        if (uncovered.length > 0)
          warnings.push(
            `has hours with no budget for ${listed(uncovered)}, in which all its nodes may go at once`,
          );
        return warnings.map((text) => warn(`${title} ${text}`, edit(pool)));
      });
      return worstOf(problems, "They do");
    },
  },
  {
    id: "pinned-nodes",
    expected: "No pod keeps its node for ever",
    async run(survey) {
      const managed = new Set(
        (await survey.list(kinds.Nodes)).flatMap(({ metadata }) =>
          metadata.labels?.[NODE_POOL] ? metadata.name : [],
        ),
      );
      const budgets = new PodBudgets(await survey.list(kinds.DisruptionBudgets));
      const pods = (await survey.list(kinds.Pods)).filter(
        (pod) => isWorkload(pod) && managed.has(pod.spec.nodeName ?? ""),
      );
      const problems = pods.flatMap((pod) => {
        const [{ namespace, name }, refusal] = [pod.metadata, budgets.refusal(pod)];
        if (protectedUntilMs(pod) === Infinity && pod.status?.startTime)
          return warn(
            `${keyOf(pod)} has ${protectorOf(pod).split("/")[1]}`,
            `kubectl -n ${namespace} annotate pod ${name} ${protectorOf(pod)}-`,
          );
        if (!refusal?.lasting || wantsSurge(pod)) return [];
        return warn(
          `${listed(refusal.budgets)} never lets ${keyOf(pod)} go`,
          `kubectl -n ${namespace} edit pdb ${refusal.budgets[0]!.split("/").at(-1)}`,
        );
      });
      return worstOf(problems, "None does");
    },
  },
  {
    id: "daemon-tolerations",
    expected: "DaemonSets tolerate the taints of the pools that they select",
    async run(survey) {
      const sets = await survey.list(kinds.DaemonSets);
      const problems = await eachPool(survey, (pool, catalog) => {
        const machines = machinesOf(pool, catalog);
        return sets.flatMap((set) => {
          const daemon = toDaemon(set, NO_POLICIES);
          const machine = machines.find(({ labels }) => runsOn(daemon, labels, []));
          if (machine === undefined) return [];
          const taints = [pool.spec.template.spec.taints ?? [], machine.type.taints ?? []].flat();
          const taint = untolerated(daemon.podClass.tolerations, taints);
          if (taint === undefined) return [];
          return warn(
            `${daemon.name} is kept off NodePool ${pool.metadata.name} by ${formatTaint(taint)}`,
            `kubectl -n ${set.metadata.namespace} edit daemonset ${set.metadata.name}`,
          );
        });
      });
      return worstOf(problems, "They do");
    },
  },
  {
    id: "gpu-plugin",
    expected: "GPU pools have a device plugin, and name a configuration that it has",
    async run(survey) {
      const objects = await readGpuObjects(
        (...args) => survey.client.listIfAny(...args),
        await survey.list(kinds.DaemonSets),
      );
      const classes = await survey.ec2Classes();
      const forecast = new GpuForecast(setupOf(objects), CLASS_KINDS, classes, []);
      const isNvidias = ({ metadata, spec }: (typeof objects.daemonSets)[number]) =>
        /nvidia/.test(
          [metadata.name, ...spec.template.spec.containers.map(({ image }) => image)].join(),
        );
      const hasPlugin =
        objects.policies.length > 0 ||
        objects.daemonSets.some((each) => isDevicePlugin(each) && isNvidias(each));
      const problems = await eachPool(survey, (pool, catalog) => {
        const title = `NodePool ${pool.metadata.name}`;
        const machines = machinesOf(pool, catalog);
        const problem = forecast.problemWith(pool);
        if (problem) return fail(`${title}: ${problem}`, edit(pool));
        const isBuiltIn = classes.some(
          (each) =>
            each.metadata.name === pool.spec.template.spec.nodeClassRef.name &&
            amiFamilyOf(each) === "Bottlerocket",
        );
        const isForGpus =
          machines.length > 0 && machines.every(({ type }) => type.cards ?? type.capacity[GPU]);
        return isForGpus && !hasPlugin && !isBuiltIn
          ? fail(
              `${title} has only GPU types, and no DaemonSet runs NVIDIA's device plugin`,
              "helm install nvidia-device-plugin nvdp/nvidia-device-plugin -n nvidia-device-plugin --create-namespace",
            )
          : [];
      });
      return worstOf(problems, "They do, or there are none");
    },
  },
];
