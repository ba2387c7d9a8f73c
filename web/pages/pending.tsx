import { whole } from "../../src/ui/format.ts";
import { paragraphs, TableCard } from "../../src/ui/parts.tsx";
import type { Props } from "./common.tsx";

const STATES = {
  planned: ["Planned", "good"],
  unplanned: ["Waiting", "warn"],
  stuck: ["Stuck", "bad"],
};

export const Pending = ({ view }: Props) => (
  <TableCard
    rows={view.pending}
    empty="No pod is waiting for a node."
    isWide
    columns={{
      Workload: ({ workload, example }) => (
        <>
          {workload}
          <br />
          <small>such as {example}</small>
        </>
      ),
      "#Pods": ({ pods }) => whole(pods),
      State: ({ state }) => <span class={STATES[state][1]}>{STATES[state][0]}</span>,
      "Why, and the fix": ({ reason, otherReasons }) => (
        <>
          <p>{reason}</p>
          {otherReasons.length > 0 && (
            <details>
              <summary>Why the other pools do not take it</summary>
              {paragraphs(otherReasons)}
            </details>
          )}
        </>
      ),
    }}
  />
);
