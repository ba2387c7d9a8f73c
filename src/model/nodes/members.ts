/** Which claim has which Node, and what runs there. */
import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Member } from "./pools.ts";

export interface MemberWithPods extends Member {
  readonly pods: readonly Pod[];
}

/** Matches by provider ID, never by name: a new instance can reuse a dead node's name. */
export function pairUp(claims: readonly NodeClaim[], nodes: readonly Node[]): Member[] {
  const byProviderId = new Map(nodes.map((node) => [node.spec.providerID, node]));
  const members = claims.map((claim): Member => {
    const providerId = claim.status?.providerID;
    return { claim, node: providerId ? byProviderId.get(providerId) : undefined };
  });
  const paired = new Set(members.map(({ node }) => node));
  return members.concat(nodes.filter((node) => !paired.has(node)).map((node) => ({ node })));
}

export function withPods(
  { claim, node }: Member,
  podsOn: (nodeName: string) => readonly Pod[],
): MemberWithPods {
  return { claim, node, pods: node ? podsOn(node.metadata.name) : [] };
}
