/** The manifests and steps that give one NodePool to the other controller. */
import { z } from "zod";
import { groupOf, NodePools, Nodes, Pods, type Kind } from "../../api/kinds.ts";
import { namedSchema } from "../../api/kubernetes/core.ts";
import { NODE_POOL } from "../../api/names.ts";
import { classLabelOf, refersTo } from "../../api/node-class.ts";
import { EC2NodeClasses, JoinerNodeClasses } from "../../cloud/ec2/class-kind.ts";
import { fail, listed, pass, warn, type Finding } from "../../doctor/check.ts";
import { Deployments } from "../../doctor/kinds.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Catalog } from "../../model/catalog/catalog.ts";
import { couldServe } from "../../model/nodes/could-serve.ts";
import { isWorkload, podClassOf, workloadKeyOf } from "../../model/pods/pods.ts";
import { InputError } from "../../runtime/errors.ts";
import { step } from "./steps.ts";

const whole = namedSchema.extend({ spec: z.record(z.string(), z.unknown()) });
const template = z.looseObject({ spec: z.looseObject({}) });
/** What a controller or a tool wrote, and would be wrong on a new object. */
const RECORDED =
  /-hash(-version)?$|last-applied-configuration$|^joiner\.sh\/(demand|observed-allocatable|moved-workloads)$/;

export async function poolMove(
  client: KubeClient,
  name: string,
  to: "joiner" | "karpenter",
  catalog: Catalog,
) {
  const [from, kind] =
    to === "joiner" ? [EC2NodeClasses, JoinerNodeClasses] : [JoinerNodeClasses, EC2NodeClasses];
  const pools = await client.list(NodePools);
  const pool = pools.find(({ metadata }) => metadata.name === name);
  const ref = pool?.spec.template.spec.nodeClassRef;
  if (!ref || !refersTo(ref, from))
    throw new InputError(
      "--pool",
      `there is no NodePool ${name} whose class is of the kind ${from.kind}.`,
      "See kubectl get nodepools, and check --to.",
    );

  /** With every field, also those that Joiner does not know. */
  async function copyOf(source: Kind, own: string, { apiVersion, kind: as }: Kind) {
    const found = await client.get({ ...source, schema: whole }, { name: own });
    const { labels, annotations = {} } = found?.metadata ?? {};
    const kept = Object.fromEntries(
      Object.entries(annotations).filter(([key]) => !RECORDED.test(key)),
    );
    return (
      found && {
        apiVersion,
        kind: as,
        metadata: { name: own, labels, annotations: kept },
        spec: found.spec,
      }
    );
  }
  const [copy, nodeClass, existing] = await Promise.all([
    copyOf(NodePools, name, NodePools),
    copyOf(from, ref.name, kind),
    client.get(kind, { name: ref.name }),
  ]);
  const moved = template.parse(copy!.spec.template);
  moved.spec.nodeClassRef = { group: groupOf(kind), kind: kind.kind, name: ref.name };
  const objects = [
    ...(existing || !nodeClass ? [] : [nodeClass]),
    { ...copy!, spec: { ...copy!.spec, template: moved } },
  ];

  const nodes = new Set(
    (await client.list(Nodes, { labelSelector: `${NODE_POOL}=${name}` })).map(
      ({ metadata }) => metadata.name,
    ),
  );
  const pods = (await client.list(Pods)).filter(
    (pod) => isWorkload(pod) && nodes.has(pod.spec.nodeName ?? ""),
  );
  const workloadsWhere = (holds: (podClass: ReturnType<typeof podClassOf>) => boolean) => [
    ...new Set(
      pods
        .filter((pod) => holds(podClassOf(pod)))
        .map((pod) => workloadKeyOf(pod) ?? pod.metadata.name),
    ),
  ];
  const label = classLabelOf(ref);
  const tied = workloadsWhere(({ nodeTerms }) => nodeTerms.flat().some(({ key }) => key === label));
  const rivals = pools.filter(
    (each) => each !== pool && refersTo(each.spec.template.spec.nodeClassRef, EC2NodeClasses),
  );
  const shared = workloadsWhere(
    (podClass) => to === "joiner" && rivals.some((each) => couldServe(each, podClass, catalog)),
  );
  const isRunning = (await client.list(Deployments)).some(
    ({ spec }) =>
      spec.replicas > 0 &&
      spec.template.spec.containers.some(({ env }) =>
        env.some((each) => each.name === "BESIDE_KARPENTER" && each.value === "true"),
      ),
  );
  const checks: Finding[] = [
    isRunning
      ? pass("Joiner is installed beside Karpenter")
      : fail(
          "Joiner is not installed beside Karpenter",
          "Run joiner migrate --from-karpenter --beside-karpenter",
        ),
    existing
      ? warn(
          `The pool will use the ${kind.kind} ${ref.name} that is there already`,
          `Check that it is as current as the ${from.kind}`,
        )
      : nodeClass
        ? pass(`The pool gets a copy of its class, as a ${kind.kind}`)
        : fail(`The ${from.kind} ${ref.name} does not exist`, "Create it"),
    tied.length > 0
      ? fail(
          `The new nodes will not have the label ${label}, which these select: ${listed(tied)}`,
          `Select ${NODE_POOL} instead`,
        )
      : pass("None of its pods selects the class"),
    shared.length > 0
      ? warn(
          `Karpenter will still launch for these, which fit its other pools: ${listed(shared)}`,
          `Have them select ${NODE_POOL}: ${name}`,
        )
      : pass("No other controller will launch for its pods"),
  ];
  const steps = [
    step(
      "A pool's kind of class cannot be edited, so make the pool again. Without --cascade=orphan its nodes would all be drained.",
      `kubectl delete nodepool ${name} --cascade=orphan`,
      `kubectl apply -f ${name}.yaml`,
    ),
    step(
      "Watch its nodes being replaced, within its budgets for drift.",
      `kubectl get nodeclaims -l ${NODE_POOL}=${name} --watch`,
    ),
  ];
  return { checks, objects, steps };
}
