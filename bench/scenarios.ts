/** Seeded synthetic workloads. Each scenario is a list of ordinary manifests. */
import { existsSync, readFileSync } from "node:fs";
import { dice } from "../test/support/dice.ts";
import {
  apartFrom,
  daemonSet,
  deployment,
  GPU,
  HOST,
  near,
  nodeClass,
  oneOf,
  pool,
  spreadBy,
  ZONE,
} from "../test/support/objects.ts";

const AWS = "karpenter.k8s.aws/instance";
const ARCH = "kubernetes.io/arch";

const RULES = {
  free: () => ({}),
  overZones: (app) => spreadBy(ZONE, app),
  overHosts: (app) => spreadBy(HOST, app, { maxSkew: 2 }),
  alonePerHost: (app) => apartFrom(HOST, app),
  inOneZone: (app) => near(ZONE, app),
  x86: () => ({ nodeSelector: { [ARCH]: "amd64" } }),
};
const WEB = { free: 6, overZones: 4 };
const PRODUCTION = { free: 3, overZones: 3, x86: 2, overHosts: 1, alonePerHost: 1 };
const STRICT = { free: 1, overZones: 1, overHosts: 1, alonePerHost: 1, inOneZone: 1 };

const sized = (millicores, gibPerCore) => ({
  cpu: `${Math.round(millicores)}m`,
  memory: `${Math.max(96, Math.round(millicores * gibPerCore * 1.024))}Mi`,
});
const service = ({ weighted }) =>
  sized(
    Number(weighted({ 100: 3, 200: 2, 300: 2, 500: 4, 750: 1, 1000: 3, 2000: 2, 3000: 1 })),
    Number(weighted({ 1: 2, 2: 4, 3: 2, 4: 4, 6: 1, 8: 2 })),
  );
const job = ({ weighted }) =>
  sized(
    1000 * Number(weighted({ 1: 2, 2: 2, 3: 1, 4: 2, 6: 1, 7: 1 })),
    Number(weighted({ 1.5: 1, 2: 2, 3.75: 2, 5: 1, 7.5: 1 })),
  );
const autosized = ({ roll }) => sized(40 * 70 ** roll(), 1 + 6 * roll() ** 1.5);
const model = ({ weighted }) => {
  const cards = Number(weighted({ 1: 7, 2: 2, 4: 1 }));
  const cores = cards * Number(weighted({ 1: 1, 2: 2, 3: 2, 6: 1 }));
  const tolerations = [{ key: GPU, operator: "Exists" }];
  return {
    ...sized(cores * 1000, Number(weighted({ 2: 1, 4: 2 }))),
    limits: { [GPU]: cards },
    tolerations,
  };
};

/** Deployments with `pods` replicas in all: mostly small ones, and a few of up to `most`. */
function workloads(random, stem, pods, most, size, rules = { free: 1 }) {
  const made = [];
  for (let left = pods; left > 0;) {
    const name = `${stem}${made.length}`;
    const replicas = Math.min(left, Math.ceil(most * random.roll() ** 3));
    made.push(
      deployment(name, replicas, { ...size(random), ...RULES[random.weighted(rules)](name) }),
    );
    left -= replicas;
  }
  return made;
}

/** Each has five replicas and a spread constraint of its own. */
const spreadServices = (random, count) =>
  Array.from({ length: count }, (_, index) =>
    deployment(`web${index}`, 5, { ...service(random), ...RULES.overZones(`web${index}`) }),
  );

const onDemand = oneOf("karpenter.sh/capacity-type", "on-demand");
const general = (archs = ["amd64"], ...more) =>
  pool("general", {
    requirements: [
      onDemand,
      oneOf(ARCH, ...archs),
      oneOf(`${AWS}-category`, "c", "m", "r"),
      { key: `${AWS}-generation`, operator: "Gte", values: ["3"] },
      ...more,
    ],
  });
const accelerated = pool("gpu", {
  requirements: [onDemand, oneOf(`${AWS}-family`, "g4dn", "g5", "g6", "g6e")],
  taints: [{ key: GPU, effect: "NoSchedule" }],
});
const upTo32Cores = { key: `${AWS}-cpu`, operator: "Lte", values: ["32"] };
const bothArchs = general(["amd64", "arm64"]);

const SCENARIOS = {
  "shop-200": (r) => [general(), ...workloads(r, "web", 200, 30, service, WEB)],
  "shop-1k": (r) => [general(), ...workloads(r, "web", 1000, 60, service, WEB)],
  "small-nodes-1k": (r) => [
    general(["amd64"], upTo32Cores),
    ...workloads(r, "web", 1000, 60, service, PRODUCTION),
  ],
  "jobs-2k": (r) => [general(), ...workloads(r, "job", 2000, 450, job)],
  "inference-500": (r) => [
    general(),
    accelerated,
    ...workloads(r, "web", 300, 45, service, WEB),
    ...workloads(r, "model", 200, 40, model),
  ],
  "strict-5k": (r) => [general(), ...workloads(r, "web", 5000, 160, service, STRICT)],
  "autosized-5k": (r) => [general(), ...workloads(r, "app", 5000, 1, autosized)],
  "autosized-50k": (r) => [general(), ...workloads(r, "app", 50_000, 1, autosized)],
  "spreads-10k": (r) => [general(), ...spreadServices(r, 2000)],
  "spreads-100k": (r) => [general(), ...spreadServices(r, 20_000)],
  "platform-10k": (r) => [bothArchs, ...workloads(r, "web", 10_000, 100, service, PRODUCTION)],
  "platform-100k": (r) => [bothArchs, ...workloads(r, "web", 100_000, 200, service, PRODUCTION)],
};

/** Pods of every production kind, for nodes of 32 cores. */
export const largeCluster = (pods: number, seed: number) =>
  withAgents([
    general(["amd64", "arm64"], oneOf(`${AWS}-cpu`, "32")),
    ...workloads(dice(seed), "web", pods, 200, service, PRODUCTION),
  ]);

/** Pools for batch work with and without GPUs, and the size of one of its pods. */
export const batchCluster = () => withAgents([general(), accelerated]);
export const batchPod = (random, hasGpus: boolean) => (hasGpus ? model : job)(random);

export const SCENARIO_NAMES = Object.keys(SCENARIOS);

export function scenario(name: string, seed: number) {
  if (!SCENARIO_NAMES.includes(name)) throw new Error(`scenarios: ${SCENARIO_NAMES.join(" ")}`);
  return withAgents(SCENARIOS[name](dice(seed)));
}

function withAgents(items) {
  const agents = Object.entries({ network: [125, 1], logs: [100, 2], metrics: [200, 1.5] }).map(
    ([agent, size]) =>
      daemonSet(agent, { ...sized(...size), tolerations: [{ operator: "Exists" }] }),
  );
  return [nodeClass(), ...agents, ...items];
}

/** A scenario by its name, or the items of a file that holds a List. */
export function itemsOf(name: string, seed: number) {
  return existsSync(name) ? JSON.parse(readFileSync(name, "utf8")).items : scenario(name, seed);
}
