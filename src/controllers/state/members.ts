import type { Node } from "../../api/kubernetes/core.ts";
import type { Pod } from "../../api/kubernetes/pod.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Store } from "../../kube/store.ts";
import { withPods, type MemberWithPods } from "../../model/nodes/members.ts";
import type { AssumedPods } from "./assumed-pods.ts";

interface Sources {
  readonly claims: Store<NodeClaim>;
  readonly nodes: Store<Node>;
  readonly pods: Store<Pod>;
  readonly assumed: AssumedPods;
  claimsOfNode(node: Node): readonly NodeClaim[];
  nodesOf(claim: NodeClaim): readonly Node[];
  podsOn(nodeName: string): readonly Pod[];
}

/**
 * Gives every claim with its Node, and then the Nodes that have none. A member stays the same object
 * until something of it changes, so what was worked out from it can be found again in one step.
 */
export function keepMembers(cluster: Sources): () => readonly MemberWithPods[] {
  const { claims, nodes, pods, assumed } = cluster;
  /** By name. Undefined is for one that has changed, and false for a Node that is its claim's member. */
  const ofClaims = new Map<string, MemberWithPods | undefined>();
  const ofNodes = new Map<string, MemberWithPods | false | undefined>();
  let members: MemberWithPods[] | undefined;

  function forget(changed: readonly NodeClaim[]): void {
    members = undefined;
    for (const claim of changed) {
      ofClaims.set(claim.metadata.name, undefined);
      for (const { metadata } of cluster.nodesOf(claim)) ofNodes.set(metadata.name, undefined);
    }
  }

  function forgetNode(node: Node | undefined): void {
    if (node === undefined) return;
    ofNodes.set(node.metadata.name, undefined);
    forget(cluster.claimsOfNode(node));
  }

  claims.onChange((previous, next) => {
    forget([previous ?? next!, next ?? previous!]);
    if (next === undefined) ofClaims.delete(previous!.metadata.name);
  });
  nodes.onChange((previous, next) => {
    for (const node of [previous, next]) forgetNode(node);
    if (next === undefined) ofNodes.delete(previous!.metadata.name);
  });
  pods.onChange((previous, next) => {
    for (const pod of [previous, next]) forgetNode(nodes.get(pod?.spec.nodeName ?? ""));
  });
  assumed.onChange((nodeName) => forgetNode(nodes.get(nodeName)));

  const podsOn = (name: string) => cluster.podsOn(name);
  const nodeOf = (claim: NodeClaim) => cluster.nodesOf(claim).at(-1);

  function list(): MemberWithPods[] {
    const all: MemberWithPods[] = [];
    ofClaims.forEach((member, name) => {
      if (member === undefined) {
        const claim = claims.get(name)!;
        ofClaims.set(name, (member = withPods({ claim, node: nodeOf(claim) }, podsOn)));
      }
      all.push(member);
    });
    ofNodes.forEach((member, name) => {
      if (member === undefined) {
        const node = nodes.get(name)!;
        const isClaimed = cluster.claimsOfNode(node).some((claim) => nodeOf(claim) === node);
        ofNodes.set(name, (member = !isClaimed && withPods({ node }, podsOn)));
      }
      if (member) all.push(member);
    });
    return all;
  }

  return () => (members ??= list());
}
