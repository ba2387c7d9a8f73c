import { pluralOf } from "../../../api/kinds.ts";
import { inlinePlanner } from "../../../controllers/planning/planner-thread.ts";
import { billingOf } from "../../../insight/billing.ts";
import { searchOf } from "../../../insight/node-search.ts";
import { realMoves } from "../../../insight/real-terms.ts";
import { WORKLOAD_KINDS } from "../../../manifests/workloads/kinds.ts";
import { nearest } from "../../../model/spelling.ts";
import { InputError } from "../../../runtime/errors.ts";
import { dollars } from "../../../ui/format.ts";
import type { Options } from "../../flags/command-flags.ts";
import { billInWords, coverageInWords } from "../../output/bill-output.ts";
import { print, printJson } from "../../output/print.ts";
import { makePlan, type Planned } from "../../wiring/input.ts";
import type { Answer, Target } from "./answer.ts";
import { explainClaim, explainNode } from "./node.ts";
import { explainPod } from "./pod.ts";
import { explainPool } from "./pool.ts";
import { explainWorkload } from "./workload.ts";

const EXPLAINERS = new Map<string, (target: Target, planned: Planned) => Answer>([
  ["Pod", explainPod],
  ["Node", explainNode],
  ["NodeClaim", explainClaim],
  ["NodePool", explainPool],
  ...WORKLOAD_KINDS.map((kind) => [kind, explainWorkload] as const),
]);

/** As kubectl takes them. */
const SPELLINGS = new Map([
  ...[...EXPLAINERS.keys()].flatMap((kind) =>
    [kind.toLowerCase(), pluralOf(kind)].map((each) => [each, kind] as const),
  ),
  ...Object.entries({
    po: "Pod",
    no: "Node",
    deploy: "Deployment",
    sts: "StatefulSet",
    rs: "ReplicaSet",
    cj: "CronJob",
  }),
]);

export async function explainCommand(given: string, options: Options<"explain">): Promise<void> {
  // `kubectl get -o name` writes the API group after the kind.
  const [, written = "", name = ""] = /^([^./]+)[^/]*\/([^/]+)$/.exec(given) ?? [];
  const kind = SPELLINGS.get(written.toLowerCase());
  if (kind === undefined) {
    const meant = written && nearest(written.toLowerCase(), SPELLINGS.keys(), 2);
    const problem =
      "this is not KIND/NAME for a pod, a workload, a node, a nodeclaim or a nodepool.";
    throw new InputError(
      given,
      problem,
      meant ? `Did you mean ${meant}/${name}?` : "Try pod/web-0 -n shop, or deployment/web.",
    );
  }
  const target = { given, kind, name, namespace: options.namespace };
  const whole = await makePlan(options);
  const node =
    whole.cluster.members.find(({ claim }) => kind === "NodeClaim" && claim?.metadata.name === name)
      ?.claim?.status?.nodeName ?? name;
  const found = (await searchOf({ ...whole, planner: inlinePlanner }, node))!;
  const billing = found !== whole.disruptions && billingOf(whole);
  const planned = {
    ...whole,
    disruptions: billing ? realMoves(found, billing, whole.cluster) : found,
  };
  const { json, summary, lines } = EXPLAINERS.get(kind)!(target, planned);
  if (options.output === "json") printJson({ ...json, commitments: planned.plannedBill });
  else print([summary, ...lines.map((line) => `  - ${line}`), ...billLines(planned)].join("\n"));
}

function billLines({ plannedBill: bill, result }: Planned): string[] {
  if (bill === undefined) return [];
  const hasLaunches = result.nodes.length > 0;
  const added = `All of the plan's new nodes list at ${dollars(result.listCostPerHour, 4)} an hour, and add ${dollars(result.costPerHour, 4)} to the real cost.`;
  return [
    "",
    "The prices of nodes are list prices, and savings come off the real cost.",
    ...(hasLaunches ? [added] : []),
    billInWords(hasLaunches ? "With them" : "Now", bill),
    coverageInWords(bill),
  ];
}
