import { formatTimestamp } from "../api/values/duration.ts";
import type { Savings } from "../insight/savings.ts";
import { CommitmentsCard } from "./bill.tsx";
import { Card, Cells, paragraphs, TableCard } from "./parts.tsx";
import { writeReport } from "./report.tsx";
import * as words from "./savings-words.ts";

export function writeSavingsReport(path: string, savings: Savings, nowMs: number): Promise<void> {
  const { steps, commitments } = savings;
  const [bills, blockers] = [words.billsOf(savings), words.blockersOf(savings)];
  return writeReport(
    path,
    "What Joiner would save",
    <>
      <section class="card verdict">
        <h2>{words.verdictOf(savings)}</h2>
        <p>Worked out at {formatTimestamp(nowMs)}.</p>
      </section>
      <Cells cells={words.totalsOf(savings)} />
      {bills && <Cells cells={bills} />}
      {commitments && <CommitmentsCard title="Commitments now" bill={commitments} />}
      {steps.length > 0 && <TableCard title="Steps" rows={steps} columns={words.STEP_COLUMNS} />}
      {blockers.length > 0 && (
        <Card title="What blocks more">
          {blockers.map(({ title, messages }) => (
            <>
              <h3>{title}</h3>
              {paragraphs(messages)}
            </>
          ))}
        </Card>
      )}
      <Card title="What this rests on">{paragraphs(words.remarksOf(savings))}</Card>
    </>,
  );
}
