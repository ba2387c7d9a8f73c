import { render, type ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import type { Page, Status } from "../src/insight/views.ts";
import { span } from "../src/ui/format.ts";
import { EmptyCard } from "../src/ui/parts.tsx";
import { absenceOf, lastAnswer, useApi, type Answer } from "./api.ts";
import { Budgets, WarmPools } from "./pages/capacity.tsx";
import { clockTime, type Props } from "./pages/common.tsx";
import { Cost } from "./pages/cost.tsx";
import { Decisions } from "./pages/decisions.tsx";
import { Fleet, focusSearch } from "./pages/fleet.tsx";
import { Gpus } from "./pages/gpus.tsx";
import { NodePage } from "./pages/node.tsx";
import { Overview } from "./pages/overview.tsx";
import { Pending } from "./pages/pending.tsx";
import { keepPlace, linkTo, useRoute } from "./route.ts";
import { TokenForm } from "./token-form.tsx";

const PAGES: readonly [path: string, title: string, ComponentType<Props>][] = [
  ["overview", "Overview", Overview],
  ["fleet", "Fleet", Fleet],
  ["pending", "Pending", Pending],
  ["decisions", "Decisions", Decisions],
  ["budgets", "Budgets", Budgets],
  ["gpus", "GPUs", Gpus],
  ["warm", "Warm pools", WarmPools],
  ["cost", "Cost", Cost],
];
const MODES: Record<Status["mode"], string> = {
  controller: "Controller",
  standby: "Standby",
  shadow: "Shadow: it does not act",
  watch: "Watching: it does not act",
  snapshot: "Snapshot",
  simulation: "Simulation",
};

const WITH_NODES = "view?nodes";

function App() {
  const { page, query } = useRoute();
  const own = useApi<Page>(page === "fleet" ? WITH_NODES : "view");
  // The other question's answer may be newer, and will do unless it lacks the nodes.
  const other = lastAnswer<Page>(page === "fleet" ? "view" : WITH_NODES);
  const isOthers = page !== "fleet" && (other.atMs ?? 0) > (own.atMs ?? 0);
  const answer = isOthers ? { ...other, problem: own.problem } : own;
  const { data, problem } = answer;
  const [, title, Shown] =
    page === "node"
      ? [page, query.get("name") ?? "", NodePage]
      : (PAGES.find(([name]) => name === page) ?? [page, "No such page", undefined]);
  useEffect(() => void (document.title = `${title} · Joiner`), [title]);
  // So that the Fleet page has something to show if Joiner goes down before it is opened.
  useApi<Page>(page !== "fleet" && !other.data?.view && own.data?.view ? WITH_NODES : undefined);
  const [warning, view] = [warningOf(answer), data?.view];
  return (
    <>
      <header>
        <strong>Joiner</strong>
        <nav>
          {PAGES.map(([name, label], index) => (
            <a
              href={linkTo(name)}
              title={`Press ${index + 1}`}
              aria-current={name === (page === "node" ? "fleet" : page) ? "page" : undefined}
            >
              {label}
            </a>
          ))}
        </nav>
        {data && <small title={data.source}>{MODES[data.mode]}</small>}
        <button onClick={switchTheme}>Light or dark</button>
      </header>
      {warning && (
        <div class="banner" role="alert">
          {warning}
        </div>
      )}
      <main class={warning && view ? "outdated" : undefined}>
        <h1>{title}</h1>
        {problem === "unauthorized" ? (
          <TokenForm refusal={own} />
        ) : view ? (
          Shown && <Shown view={view} page={data!} query={query} />
        ) : (
          <EmptyCard>{whyNoView(answer)}</EmptyCard>
        )}
      </main>
    </>
  );
}

function warningOf({ data, problem, atMs }: Answer<Page>): string | undefined {
  const since = (sinceMs: number) => `${clockTime(sinceMs)}, ${span(Date.now() - sinceMs)} ago`;
  const known = atMs && data?.view ? ` This is as of ${since(data.staleSinceMs ?? atMs)}.` : "";
  if (problem === "disconnected") return `Disconnected from Joiner, and trying again.${known}`;
  if (problem === "failed")
    return `Joiner failed to work this page out, and is trying again.${known}`;
  return data?.staleSinceMs
    ? `Joiner has learnt nothing of the cluster since ${since(data.staleSinceMs)}. This may be out of date.`
    : undefined;
}

function whyNoView(answer: Answer<Page>): string {
  if (answer.problem || !answer.data) return absenceOf(answer);
  return answer.data.mode === "standby"
    ? "This replica is not leading. The Lease names the one that is: forward a port to that."
    : "Reading the cluster…";
}

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
}

addEventListener("keydown", (event) => {
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    event.target instanceof HTMLInputElement ||
    event.target instanceof HTMLSelectElement
  )
    return;
  const [page] = PAGES[Number(event.key) - 1] ?? [];
  if (page === undefined && event.key !== "/") return;
  event.preventDefault();
  keepPlace(document.activeElement);
  if (page) location.hash = linkTo(page);
  else focusSearch();
});
addEventListener(
  "click",
  ({ target }) => keepPlace(target instanceof Element ? target : null),
  true,
);
const theme = localStorage.getItem("theme");
if (theme) document.documentElement.dataset.theme = theme;
render(<App />, document.body);
