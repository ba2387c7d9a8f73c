import type { Decision } from "../../src/controllers/state/journal.ts";
import { dollars, tally, whole } from "../../src/ui/format.ts";
import { Names, TableCard } from "../../src/ui/parts.tsx";
import { clockTime, type Props } from "./common.tsx";

const OUTCOMES = {
  proposed: ["Would do", ""],
  underWay: ["Under way", "warn"],
  done: ["Done", "good"],
  partlyDone: ["Partly done", "warn"],
  failed: ["Failed", "bad"],
  calledOff: ["Called off", "bad"],
  unknown: ["Unknown, as the leader changed", "warn"],
};
const capitalized = (text: string) => text.replace(/^./, (letter) => letter.toUpperCase());
const amount = (perHour: number | undefined) =>
  perHour === undefined
    ? "–"
    : perHour === 0
      ? "No change"
      : `${perHour < 0 ? "Costs" : "Saves"} ${dollars(Math.abs(perHour))}`;

export function DecisionCard({
  title,
  rows,
  page,
}: Pick<Props, "page"> & { title?: string; rows: readonly Decision[] }) {
  return (
    <TableCard
      title={title}
      rows={rows}
      empty={
        page.mode === "snapshot" ? "Joiner would do nothing." : "No decision has been recorded."
      }
      columns={{
        Time: ({ atMs }) => clockTime(atMs),
        Reason: ({ reason }) => capitalized(reason.replaceAll("_", " ")),
        Nodes: ({ removed, launched }) => (
          <>
            {removed.length > 0 && (
              <div>
                Remove <Names all={removed} />
              </div>
            )}
            {launched.length > 0 && <div>Launch {tally(launched, Infinity)}</div>}
          </>
        ),
        "#Pods": ({ pods }) => whole(pods),
        "#Per hour, predicted": ({ predictedPerHour }) => amount(predictedPerHour),
        "#Reached": ({ reachedPerHour }) => amount(reachedPerHour),
        Outcome: ({ outcome, detail }) => (
          <>
            <p class={OUTCOMES[outcome][1]}>{OUTCOMES[outcome][0]}</p>
            {detail && <small>{capitalized(detail)}</small>}
          </>
        ),
      }}
    />
  );
}

export const Decisions = ({ view, page }: Props) => (
  <>
    <DecisionCard rows={view.decisions} page={page} />
    {view.areDecisionsCut && page.mode !== "snapshot" && (
      <small>Older decisions are only in the log.</small>
    )}
  </>
);
