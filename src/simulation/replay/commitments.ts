/** The input's Commitments, for a run that has a clock of its own and no AWS to discover them from. */
import type { CommitmentResource } from "../../api/commitment.ts";
import { Commitments } from "../../api/kinds.ts";
import { formatTimestamp } from "../../api/values/duration.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { fault } from "../../manifests/validate.ts";
import { typeNamed, type Catalog } from "../../model/catalog/catalog.ts";
import { toCommitment, type Commitment } from "../../model/commitments/commitment.ts";
import { shareIn } from "../../model/commitments/period.ts";
import { resolveCommitments } from "../../model/commitments/resolve.ts";
import type { Timeline } from "./timeline-schema.ts";

/** Stated ones keep their dates. Those that were in force when they were discovered have none. */
export function commitmentsOfRun(
  resources: readonly CommitmentResource[],
  catalog: Catalog,
): Commitment[] {
  const { rejected } = resolveCommitments(resources, catalog, 0);
  const accepted = resources.filter(({ metadata }) => !rejected.has(metadata.name));
  return accepted.flatMap(({ metadata: { name }, spec, status }) => {
    if (!spec.discovery) {
      const cpu = typeNamed(catalog, spec.reservedInstances?.instanceType)?.capacity.cpu ?? 0;
      return toCommitment(name, spec, cpu / 1000);
    }
    return resolveCommitments(resources, catalog, Date.parse(status?.discoveredAt ?? ""))
      .active.filter((each) => each.name.startsWith(`${name}/`))
      .map((each) => ({
        ...each,
        terms: { ...each.terms, start: undefined, end: undefined },
        isStale: false,
        isEnding: false,
      }));
  });
}

/** The simulated controller gets each as a stated one. */
export const asResource = ({ name, terms }: Commitment) => ({
  apiVersion: Commitments.apiVersion,
  kind: Commitments.kind,
  metadata: { name: name.replaceAll("/", ".") },
  spec: terms,
});

/** Returns warnings. A wrong Commitment in a file is an error, as it is for a plan. */
export function checkCommitments(
  manifests: Manifests,
  catalog: Catalog,
  { startMs, durationMs }: Pick<Timeline, "startMs" | "durationMs">,
): string[] {
  const { rejected } = resolveCommitments(manifests.objects(Commitments), catalog, startMs);
  const run = { startMs, endMs: startMs + durationMs };
  return manifests.entries(Commitments).flatMap((entry) => {
    const { metadata, spec, status } = entry.object;
    const rejection = rejected.get(metadata.name);
    if (rejection && !entry.isFromCluster)
      throw fault(entry, rejection.path, rejection.message, rejection.fix);
    const notCounted = (why: string) => `Commitment ${metadata.name} is not counted: ${why}.`;
    if (rejection) return notCounted(rejection.message);
    if (spec.discovery)
      return status?.discoveredAt
        ? []
        : notCounted("its status has nothing that the controller has discovered");
    if (shareIn(run, toCommitment(metadata.name, spec)) > 0) return [];
    const why = `its dates lie outside the run, which starts at ${formatTimestamp(startMs)}`;
    return `${notCounted(why)} Set the timeline's start to a time within them.`;
  });
}
