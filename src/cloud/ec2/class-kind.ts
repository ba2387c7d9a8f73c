/** The EC2NodeClass, as the rest of Joiner needs to know it. */
import { z } from "zod";
import { READY_AND_AGE, wide } from "../../api/crds.ts";
import { defineKind } from "../../api/kinds.ts";
import { LAUNCH_TEMPLATE_ANNOTATION, RESERVATION_ID, TENANCY } from "../../api/names.ts";
import type { NodePool } from "../../api/node-pool.ts";
import type { InstanceType } from "../../model/catalog/catalog.ts";
import { meetsAll, requireLabels } from "../../model/labels.ts";
import { attachResource, EBS_DRIVER } from "../../model/nodes/attach-limits.ts";
import type { ClassKind } from "../../model/nodes/class-kind.ts";
import { builtInPluginOf } from "./bottlerocket-plugin.ts";
import { cardOf } from "./cards.ts";
import { catalogForClass } from "./class-catalog.ts";
import { amiFamilyOf, ec2NodeClassSchema, type EC2NodeClass } from "./node-class.ts";
import { withoutUnnamedSwap } from "./suitable-types.ts";

/** Nitro's 28 attachments are shared with the root disk and network interfaces. */
const EBS_ESTIMATE = { nitro: 25, xen: 39 };

export const EC2NodeClasses: ClassKind<EC2NodeClass> = {
  ...defineKind("karpenter.k8s.aws/v1", "EC2NodeClass", ec2NodeClassSchema),
  crd: { shortNames: ["ec2nc", "ec2ncs"], columns: [...READY_AND_AGE, wide("Role", ".spec.role")] },
  provider: "EC2",
  finalizer: "karpenter.k8s.aws/termination",
  readyInputs: [
    "AMIsReady",
    "SubnetsReady",
    "SecurityGroupsReady",
    "InstanceProfileReady",
    "PlacementGroupReady",
    "CapacityReservationsReady",
    "ValidationSucceeded",
  ],
  pinnedLabels: [RESERVATION_ID],
  catalogOf: (nodeClass, listed) => catalogForClass(listed, nodeClass),
  catalogForPool(pool, ofClass) {
    const catalog = withoutUnnamedSwap(pool, ofClass);
    return isDedicated(pool) ? catalog.map(asDedicated) : catalog;
  },
  hashInputsOf(nodeClass) {
    // What selectors find is compared with the instance itself, by the cloud.
    const fields = Object.entries(nodeClass.spec).filter(
      ([name]) => !name.endsWith("SelectorTerms") && name !== "ipPrefixCount",
    );
    return {
      ...Object.fromEntries(fields),
      amiFamily: amiFamilyOf(nodeClass),
      launchTemplate: nodeClass.metadata.annotations?.[LAUNCH_TEMPLATE_ANNOTATION],
    };
  },
  cardOf,
  gpuPluginOf: builtInPluginOf,
  attachLimitOf(resource, { allocatable, labels }) {
    if (resource !== attachResource(EBS_DRIVER)) return {};
    const hypervisor = labels["karpenter.k8s.aws/instance-hypervisor"] === "xen" ? "xen" : "nitro";
    return { known: allocatable["attachable-volumes-aws-ebs"], estimate: EBS_ESTIMATE[hypervisor] };
  },
};

/** The same class under a kind that Karpenter does not know, so that it leaves the pools and nodes alone. */
export const JoinerNodeClasses: ClassKind<EC2NodeClass> = {
  ...EC2NodeClasses,
  ...defineKind(
    "joiner.sh/v1alpha1",
    "JoinerNodeClass",
    ec2NodeClassSchema
      .extend({ kind: z.string().default("JoinerNodeClass") })
      .describe("An EC2NodeClass whose pools Joiner serves, and Karpenter does not."),
  ),
  crd: { columns: EC2NodeClasses.crd.columns },
  finalizer: "joiner.sh/termination",
  isOptional: true,
};

export const EC2_KINDS: readonly ClassKind<EC2NodeClass>[] = [EC2NodeClasses, JoinerNodeClasses];

/** Instances share their hardware unless the pool rules that out. */
function isDedicated({ spec: { template } }: NodePool): boolean {
  const rules = [...template.spec.requirements, ...requireLabels(template.metadata?.labels)].filter(
    ({ key }) => key === TENANCY,
  );
  return !meetsAll({ [TENANCY]: "default" }, rules) && meetsAll({ [TENANCY]: "dedicated" }, rules);
}

/** Dedicated instances cost somewhat more than the list price, which is all that we know. */
function asDedicated(type: InstanceType): InstanceType {
  const offerings = type.offerings.map((offering) => ({ ...offering, estimated: true }));
  return { ...type, labels: { ...type.labels, [TENANCY]: "dedicated" }, offerings };
}
