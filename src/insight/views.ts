/** Answers the dashboard's questions. Nothing is worked out unless someone is looking. */
import type { Clock } from "../runtime/clock.ts";
import type { Sample } from "./cost-history.ts";
import type { Findings } from "./findings.ts";
import { nodeView, podsMatching } from "./node-view.ts";
import { viewOf, type View } from "./view.ts";

const FRESH_MS = 500;
/** Making views may take up this share of the time. */
const SHARE = 0.2;

export interface Status {
  readonly mode: "controller" | "standby" | "shadow" | "watch" | "snapshot" | "simulation";
  /** The server or the files. */
  readonly source: string;
  /** Since when nothing new has been learnt of the cluster. */
  readonly staleSinceMs?: number;
}

export type Look = () => Status & { readonly findings?: Findings };

/** It has no view until the cluster has been read, nor on a standby. */
export interface Page extends Status {
  readonly view?: View;
  readonly history: readonly Sample[];
}

/** The function that it returns gives undefined for a question that has no answer. */
export function dashboardViews(look: Look, teamLabel: string, clock: Clock) {
  let cached: { view: Promise<View>; untilMs: number } | undefined;

  function cachedView(findings: Findings): Promise<View> {
    const startMs = clock.monotonicMs();
    if (cached && startMs < cached.untilMs) return cached.view;
    const view = viewOf(findings, teamLabel).finally(() => {
      entry.untilMs = startMs + Math.max(FRESH_MS, (clock.monotonicMs() - startMs) / SHARE);
    });
    const entry = (cached = { view, untilMs: Infinity });
    return view;
  }

  return async (name: string, query: URLSearchParams): Promise<unknown> => {
    const { findings, ...status } = look();
    if (name === "node") return findings && nodeView(findings, query.get("name") ?? "");
    if (name === "pods")
      return findings && podsMatching(findings, query.get("text")?.toLowerCase() ?? "");
    if (name !== "view") return undefined;
    const view = findings && (await cachedView(findings));
    const shown = view && (query.has("nodes") ? view : { ...view, nodes: [] });
    return { ...status, view: shown, history: findings?.history ?? [] } satisfies Page;
  };
}
