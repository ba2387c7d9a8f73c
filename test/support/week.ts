/** A week of a small cluster whose bill can be worked out by hand. */
import { deployment, nodeClass, oneOf, pool, TYPE } from "./objects.ts";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const START = Date.UTC(2026, 0, 5);
const GIB = 2 ** 30;

export const during = (fromMs, untilMs) => ({ fromMs: START + fromMs, untilMs: START + untilMs });
export const pastNode = (name, instanceType, period, more = {}) => ({
  name,
  instanceType,
  nodePool: "general",
  zone: "us-east-1a",
  capacityType: "on-demand",
  ...period,
  ...more,
});
export const pastPod = (node, period, { cpu = 1, waitMs = 0, ...more } = {}) => ({
  ...period,
  node,
  boundAtMs: period.fromMs + waitMs,
  requests: { cpu: 1000 * cpu, memory: GIB },
  ...more,
});
export const pastWorkload = (kind, name, pods, more = {}) => ({
  kind,
  namespace: "shop",
  name,
  pods,
  ...more,
});
export const historyOf = (lengthMs, nodes, workloads, more = {}) => ({
  ...during(0, lengthMs),
  gaps: [],
  nodes,
  workloads,
  evictions: [],
  spotInterruptions: [],
  hasWaits: true,
  notes: [],
  ...more,
});

export const RULES = [
  nodeClass(),
  pool("general", {
    requirements: [
      oneOf(TYPE, "m5.large", "m5.xlarge", "m5.2xlarge", "m5.4xlarge"),
      oneOf("karpenter.sh/capacity-type", "on-demand"),
      oneOf("kubernetes.io/arch", "amd64"),
    ],
  }),
  deployment("web", 1, { namespace: "shop", cpu: "1", memory: "1Gi" }),
];

/**
 * One m5.2xlarge runs all week. Each day, an m5.4xlarge of the same name runs for 8 hours and 7 minutes, with two more
 * replicas, and an m5.xlarge runs for 53 minutes, with a Job of half an hour. An m5.large of a node group runs CoreDNS.
 */
export function week() {
  const [all, days] = [during(-DAY, 7 * DAY), Array.from({ length: 7 }, (_, day) => day * DAY)];
  const peakOf = (day) => during(day + 9 * HOUR + 10_000, day + 17 * HOUR + 10_000);
  const web = { owner: "web-5d8f7b6c9d" };
  const nodes = [
    pastNode("base", "m5.2xlarge", all),
    pastNode("system", "m5.large", all, { nodePool: undefined, capacityType: undefined }),
    ...days.flatMap((day) => [
      pastNode(
        "peak",
        "m5.4xlarge",
        during(day + 9 * HOUR + 50_000, day + 17 * HOUR + 7 * MINUTE + 50_000),
      ),
      pastNode(
        `batch-${day / DAY}`,
        "m5.xlarge",
        during(day + 2 * HOUR + 40_000, day + 2 * HOUR + 53 * MINUTE + 40_000),
      ),
    ]),
  ];
  const replicas = days.flatMap((day) => [
    [peakOf(day).fromMs, 4],
    [peakOf(day).untilMs, 2],
  ]);
  const pods = [
    ...[0, 1].map(() => pastPod("base", all, web)),
    ...days.flatMap((day) =>
      [0, 1].map(() => pastPod("peak", peakOf(day), { ...web, waitMs: MINUTE })),
    ),
  ];
  const reports = days.map((day) =>
    pastPod(`batch-${day / DAY}`, during(day + 2 * HOUR, day + 2 * HOUR + 31 * MINUTE), {
      cpu: 3,
      waitMs: MINUTE,
      owner: `report-${29_000_000 + day / MINUTE}`,
      hasSucceeded: true,
    }),
  );
  const workloads = [
    pastWorkload("Deployment", "web", pods, { replicas: [[all.fromMs, 2], ...replicas] }),
    pastWorkload("CronJob", "report", reports),
    pastWorkload(
      "Deployment",
      "coredns",
      [pastPod("system", all, { owner: "coredns-6f7b8c9d4f" })],
      {
        namespace: "kube-system",
        replicas: [[all.fromMs, 1]],
      },
    ),
  ];
  const evictions = days.map((day) => ({ ...during(day + 12 * HOUR, day + 12 * HOUR), count: 3 }));
  return historyOf(7 * DAY, nodes, workloads, { evictions });
}
