import { useEffect, useState } from "preact/hooks";

const EVERY_MS = 1500;
const PATIENCE_MS = 10_000;
const ANSWERS_KEPT = 50;

/** With neither `data` nor a `problem`, it is loading. With both, the data is from before the problem. */
export interface Answer<T> {
  readonly data?: T;
  readonly atMs?: number;
  readonly problem?: "disconnected" | "failed" | "unauthorized" | "missing";
}

/** By path, so that a page has its last data at once, and while Joiner is down. */
const answers = new Map<string, Answer<unknown>>();

export function lastAnswer<T>(path: string | undefined): Answer<T> {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- the server is built with this page
  return (answers.get(path ?? "") ?? {}) as Answer<T>;
}

/** Keeps asking for as long as the page is shown. */
export function useApi<T>(path: string | undefined): Answer<T> {
  const [, setCount] = useState(0);
  useEffect(() => {
    if (path === undefined) return undefined;
    let [timer, isWanted] = [0, true];
    async function ask(wanted: string) {
      const next = document.hidden ? undefined : await fetchOnce(wanted);
      if (!isWanted) return;
      if (next) remember(wanted, next);
      setCount((count) => count + 1);
      timer = window.setTimeout(() => void ask(wanted), EVERY_MS);
    }
    void ask(path);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path]);
  return lastAnswer(path);
}

function remember(path: string, next: Answer<unknown>): void {
  const isOutage = next.problem === "disconnected" || next.problem === "failed";
  const last = answers.get(path);
  answers.delete(path);
  answers.set(path, isOutage ? { ...last, ...next } : next);
  const oldest = [...answers.keys()].find((each) => !each.startsWith("view"));
  if (answers.size > ANSWERS_KEPT) answers.delete(oldest!);
}

async function fetchOnce(path: string): Promise<Answer<unknown>> {
  const token = sessionStorage.getItem("token");
  try {
    const reply = await fetch(`api/${path}`, {
      // A header cannot hold every character.
      headers: token ? { authorization: `Bearer ${encodeURIComponent(token)}` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (reply.status === 401) return { problem: "unauthorized" };
    if (reply.status === 404) return { problem: "missing" };
    if (!reply.ok) return { problem: reply.status === 500 ? "failed" : "disconnected" };
    return { data: await reply.json(), atMs: Date.now() };
  } catch {
    return { problem: "disconnected" };
  }
}

/** What to say in place of data that has not come. */
export function absenceOf({ problem }: Answer<unknown>): string {
  if (problem === undefined) return "Loading…";
  return problem === "failed"
    ? "Joiner failed to work this out."
    : "This is not known, as Joiner does not answer.";
}
