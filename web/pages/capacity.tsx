/** What may be taken away, and what is kept ready. */
import type { View } from "../../src/insight/view.ts";
import { dollars, whole } from "../../src/ui/format.ts";
import { Bar, TableCard } from "../../src/ui/parts.tsx";
import type { Props } from "./common.tsx";

const amount = (count: number | null) => (count === null ? "any number" : whole(count));
const moment = (atMs: number) =>
  new Date(atMs).toLocaleString(undefined, {
    weekday: "short",
    year: "numeric",
    month: "short",
    day: "numeric",
    timeZoneName: "short",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  });

const allowedFor =
  (wanted: string) =>
  ({ allowedByReason, pausedBy, problems }: View["budgets"][number]) => {
    const { allowed, next } = allowedByReason.find(({ reason }) => reason === wanted)!;
    return (
      <>
        <span class={allowed === 0 ? "warn" : undefined}>{amount(allowed)} now</span>
        <br />
        <small>
          {pausedBy
            ? "until it is resumed"
            : problems.length > 0
              ? "until its budgets are corrected"
              : next
                ? `${next.allowed === 0 ? "none" : `up to ${amount(next.allowed)}`} from ${moment(next.atMs)}`
                : "no change ahead"}
        </small>
      </>
    );
  };

export const Budgets = ({ view }: Props) => (
  <TableCard
    title="Nodes that may start to leave"
    rows={view.budgets}
    empty="There is no NodePool."
    columns={{
      Pool: ({ pool, pausedBy, problems }) => (
        <>
          {pool}
          {pausedBy && <p class="warn">Paused on {pausedBy}</p>}
          {problems.map((problem) => (
            <p class="bad">{problem}</p>
          ))}
        </>
      ),
      "#Nodes": ({ nodes }) => whole(nodes),
      "#Leaving or unready": ({ unavailable }) => whole(unavailable),
      ...Object.fromEntries(
        ["Empty", "Underutilized", "Drifted"].map((reason) => [reason, allowedFor(reason)]),
      ),
    }}
  />
);

export const WarmPools = ({ view }: Props) => (
  <TableCard
    rows={view.warmPools}
    empty="There is no WarmPool. One keeps room on running nodes, for pods that must start at once."
    columns={{
      WarmPool: ({ name, note }) => (
        <>
          {name}
          {note && <p class="bad">{note}</p>}
        </>
      ),
      NodePool: ({ nodePool }) => nodePool,
      Slots: ({ warm = 0, warming = 0, stuck, wanted }) => (
        <Bar
          slices={[
            [155, (100 * warm) / (wanted || 1)],
            [75, (100 * warming) / (wanted || 1)],
            [25, (100 * stuck) / (wanted || 1)],
          ]}
        />
      ),
      "#Warm": ({ warm }) => warm ?? "Unknown",
      "#Warming": ({ warming }) => warming ?? "Unknown",
      "#Cannot be placed": ({ stuck }) => (
        <span class={stuck > 0 ? "bad" : undefined}>{stuck}</span>
      ),
      "#Wanted": ({ wanted }) => wanted ?? "Unknown",
      "#Per hour": ({ costPerHour }) =>
        costPerHour === undefined ? "Unknown" : dollars(costPerHour),
    }}
  />
);
