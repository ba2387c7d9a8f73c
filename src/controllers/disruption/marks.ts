/** The taints and the condition that show which nodes are going. */
import { isTrue } from "../../api/conditions.ts";
import type { Node } from "../../api/core.ts";
import { formatTimestamp } from "../../api/duration.ts";
import { isDeleting } from "../../api/kinds.ts";
import { DISRUPTED_TAINT, LEAVING_SOON_TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import type { Reason } from "../../model/fleet.ts";
import { DISRUPTED, LEAVING_SOON } from "../../model/taints.ts";
import { inBatches } from "../../runtime/async.ts";
import { isOurs, type Context } from "../context.ts";
import { addTaint, hasTaint, removeTaint, writeClaimStatus } from "../writes.ts";

const MARKED = "marked";

export class Marks {
  readonly #context: Context;
  readonly #nodes: () => readonly Node[];
  readonly #claims: () => readonly NodeClaim[];

  constructor(context: Context) {
    this.#context = context;
    const { nodes, claims } = context.cluster;
    const tainted = nodes.index((node) =>
      hasTaint(node, DISRUPTED_TAINT) || hasTaint(node, LEAVING_SOON_TAINT) ? MARKED : undefined,
    );
    const chosen = claims.index((claim) =>
      isTrue(claim, "DisruptionReason") ? MARKED : undefined,
    );
    [this.#nodes, this.#claims] = [() => tainted(MARKED), () => chosen(MARKED)];
  }

  /** From here on the node takes no pods, and counts against its pool's budgets. */
  async mark(claim: NodeClaim, node: Node, reason: Reason): Promise<void> {
    const { cluster, clock } = this.#context;
    await addTaint(cluster.nodes, node, {
      ...DISRUPTED,
      timeAdded: formatTimestamp(clock.nowMs()),
    });
    const current = cluster.claims.get(claim.metadata.name) ?? claim;
    await writeClaimStatus(this.#context, current, {
      DisruptionReason: { status: "True", reason, message: reason },
    });
  }

  /** Lifts the marks that no move stands behind, as after a crash. `queued` has names of claims that go next. */
  async align(queued: ReadonlySet<string>): Promise<void> {
    const context = this.#context;
    const { cluster, cloud, board } = context;
    const stages = new Map(
      [...board.moves].flatMap(({ sources }) =>
        sources.map(({ claim, stage }) => [claim, stage] as const),
      ),
    );
    const isMarked = ({ metadata }: NodeClaim) => stages.get(metadata.name) === "marked";
    const isInPlay = (claim: NodeClaim | undefined): claim is NodeClaim =>
      claim !== undefined && isOurs(cloud, claim) && !isDeleting(claim);

    const soon = new Set([...queued, ...stages.keys()]);
    const expected = [...soon]
      .flatMap((name) => cluster.claims.get(name) ?? [])
      .flatMap((claim) => cluster.nodesOf(claim));
    const alignNode = async (node: Node) => {
      const claim = cluster.claimOf(node);
      if (!isInPlay(claim) || isDeleting(node) || isMarked(claim)) return;
      const open = await removeTaint(cluster.nodes, node, DISRUPTED_TAINT);
      await (soon.has(claim.metadata.name)
        ? addTaint(cluster.nodes, open, LEAVING_SOON)
        : removeTaint(cluster.nodes, open, LEAVING_SOON_TAINT));
    };
    await inBatches([
      ...Array.from(new Set([...this.#nodes(), ...expected]), (node) => () => alignNode(node)),
      ...this.#claims()
        .filter((claim) => isInPlay(claim) && !isMarked(claim))
        .map((claim) => () => writeClaimStatus(context, claim, { DisruptionReason: null })),
    ]);
  }
}
