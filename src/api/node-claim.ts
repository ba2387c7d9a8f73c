import { z } from "zod";
import { conditionList } from "./conditions.ts";
import { NODE_POOL } from "./names.ts";
import { nodeTemplateFields } from "./node-template.ts";
import { metadata, resourceList, timestamp, withRules } from "./schema.ts";

const spec = withRules(
  z.object({
    ...nodeTemplateFields(NODE_POOL),
    resources: z
      .object({ requests: resourceList.optional() })
      .optional()
      .describe("The least that the node must have room for."),
  }),
  { message: "spec cannot be changed", cel: "self == oldSelf" },
);

const status = z.object({
  providerID: z.string().optional(),
  nodeName: z.string().optional(),
  imageID: z.string().optional(),
  capacity: resourceList.optional(),
  allocatable: resourceList.optional(),
  lastPodEventTime: timestamp.optional(),
  conditions: conditionList.optional(),
});

export const nodeClaimSchema = z
  .object({ metadata, spec, status: status.optional() })
  .describe("One machine, from the request to launch it until it is gone.");
export type NodeClaim = z.output<typeof nodeClaimSchema>;

export const CLAIM_READY_INPUTS = ["Launched", "Registered", "Initialized"];
