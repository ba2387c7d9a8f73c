import { Component } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Tile } from "../../src/insight/fleet-view.ts";
import type { Matches } from "../../src/insight/node-view.ts";
import { groupBy, sumOf } from "../../src/model/collections.ts";
import { counted, dollars, smallDollars } from "../../src/ui/format.ts";
import { Card, EmptyCard, fillOf, Table } from "../../src/ui/parts.tsx";
import { absenceOf, useApi } from "../api.ts";
import { linkTo, replaceRoute } from "../route.ts";
import { NodeLink, type Props } from "./common.tsx";

const GROUPINGS = ["pool", "zone", "type"] as const;
const MOST_LABELLED = 150;

const MOST_WASTEFUL = 25;
/** Typing must not wait for thousands of tiles to be drawn. */
const TYPING_MS = 150;

let wantsFocus = false;

export function focusSearch(): void {
  const input = document.querySelector<HTMLElement>("input[type=search]");
  wantsFocus = input === null;
  if (input) input.focus();
  else location.hash = linkTo("fleet");
}

/** It keeps what is typed itself, since a render from the address would be behind. */
function Search({ text, onText }: { text: string; onText: (text: string) => void }) {
  const [input, timer] = [useRef<HTMLInputElement>(null), useRef(0)];
  useLayoutEffect(() => {
    if (document.activeElement !== input.current) input.current!.value = text;
    if (wantsFocus) input.current!.focus();
    wantsFocus = false;
  }, [text]);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search"
      placeholder="Search nodes and pods (press /)"
      onInput={({ currentTarget }) => {
        clearTimeout(timer.current);
        timer.current = window.setTimeout(() => onText(currentTarget.value), TYPING_MS);
      }}
    />
  );
}

export function Fleet({ view: { nodes, totals }, query }: Props) {
  const text = query.get("q") ?? "";
  const by = GROUPINGS.find((each) => each === query.get("by")) ?? "pool";
  const wanted = text
    .trim()
    .toLowerCase()
    .replace(/^(pods?|po|nodes?|no)\//, "");
  const ofPods = useApi<Matches>(wanted ? `pods?text=${encodeURIComponent(wanted)}` : undefined);
  const withPod = new Set(ofPods.data?.nodes);
  const shown = nodes.filter(
    ({ name, pool, zone, type, capacityType, state }) =>
      withPod.has(name) ||
      [name, pool, zone, type, capacityType, state].join(" ").toLowerCase().includes(wanted),
  );
  const isUnknown = wanted !== "" && ofPods.data === undefined;
  const wasteful = shown
    .filter(({ wastePerHour }) => wastePerHour > 0)
    .toSorted((a, b) => b.wastePerHour - a.wastePerHour);
  const sorted = shown.toSorted((a, b) => b.price - a.price || (a.name < b.name ? -1 : 1));
  const groups = [...groupBy(sorted, (tile) => tile[by])].toSorted(([a], [b]) =>
    a.localeCompare(b),
  );
  const change = (own: Record<string, string>) =>
    replaceRoute(linkTo("fleet", { q: text, by, ...own }));
  const isDense = shown.length > MOST_LABELLED;
  return (
    <>
      <div class="controls">
        <Search text={text} onText={(q) => change({ q })} />
        <label>
          Group by{" "}
          <select value={by} onChange={({ currentTarget }) => change({ by: currentTarget.value })}>
            {GROUPINGS.map((each) => (
              <option>{each}</option>
            ))}
          </select>
        </label>
        <small>
          {counted(shown.length, "node")}. Each colour is a workload's share of the fullest
          resource. An outline marks nodes that are starting (blue), leaving (amber) or unready
          (red).
        </small>
      </div>
      {isUnknown && (
        <EmptyCard>
          {ofPods.problem
            ? `Pods have not been searched. ${absenceOf(ofPods)}`
            : "Searching the pods…"}
        </EmptyCard>
      )}
      {ofPods.data?.example && (
        <Card>
          <a href={linkTo("pending")}>
            {counted(ofPods.data.pending, "pending pod")}, such as {ofPods.data.example}
          </a>
        </Card>
      )}
      <div class="fleet">
        <div>
          {groups.map(([name, tiles]) => (
            <section class="card group" key={name}>
              <h2>
                {name || `No ${by}`}
                <small>
                  {counted(tiles.length, "node")}, {dollars(sumOf(tiles, ({ price }) => price))} an
                  hour
                  {totals.commitments && " at list prices"}
                  {tiles.some(({ price }) => price === 0) && ", not counting those with no price"}
                </small>
              </h2>
              <div class={isDense ? "tiles dense" : "tiles"} onKeyDown={moveFocus}>
                {tiles.map((tile, index) => (
                  <NodeTile key={tile.name} tile={tile} isDense={isDense} isFirst={index === 0} />
                ))}
              </div>
            </section>
          ))}
          {shown.length === 0 && !isUnknown && !ofPods.data?.example && (
            <EmptyCard>
              {wanted ? "No node or pod matches." : "The cluster has no nodes."}
            </EmptyCard>
          )}
        </div>
        {wasteful.length > 0 && (
          <Card title="Most waste">
            <Table
              rows={wasteful.slice(0, MOST_WASTEFUL)}
              columns={{
                Node: ({ name }) => <NodeLink name={name} />,
                "#Per hour": ({ wastePerHour }) => smallDollars(wastePerHour),
              }}
            />
            <small>
              {counted(wasteful.length, "node")} with{" "}
              {dollars(sumOf(wasteful, (each) => each.wastePerHour))} an hour in all
              {wasteful.length > MOST_WASTEFUL && `, of which the first ${MOST_WASTEFUL} are shown`}
              . Waste is the list price of what no pod requests, and of idle GPUs.
            </small>
          </Card>
        )}
      </div>
    </>
  );
}

interface TileProps {
  readonly tile: Tile;
  readonly isDense: boolean;
  readonly isFirst: boolean;
}

class NodeTile extends Component<TileProps> {
  /** Of thousands, few change from one answer to the next. */
  override shouldComponentUpdate({ tile, isDense, isFirst }: TileProps): boolean {
    const last = this.props;
    const isSame =
      (["state", "pods", "price", "type", "idleGpus"] as const).every(
        (key) => tile[key] === last.tile[key],
      ) && tile.slices.join() === last.tile.slices.join();
    return !isSame || isDense !== last.isDense || isFirst !== last.isFirst;
  }

  override render({ tile, isDense, isFirst }: TileProps) {
    const { name, type, capacityType, price, pods, state, slices, idleGpus } = tile;
    const title = `${name}: ${type} ${capacityType}, ${state}, ${counted(pods, "pod")}, ${price > 0 ? `${dollars(price)} an hour` : "price unknown"}${idleGpus > 0 ? `, ${counted(idleGpus, "idle GPU")}` : ""}`;
    return (
      <a
        class={`tile ${state}${idleGpus > 0 ? " idle" : ""}`}
        href={linkTo("node", { name })}
        title={title}
        aria-label={title}
        tabIndex={isFirst ? 0 : -1}
        style={{ backgroundImage: fillOf(slices) }}
      >
        {!isDense && (
          <>
            {type || (state === "starting" ? "Launching" : "Unknown type")}
            <small>
              {price > 0 && dollars(price)} {capacityType === "spot" && "spot"}
            </small>
          </>
        )}
      </a>
    );
  }
}

/** Tab goes from group to group, and the arrows from tile to tile. */
function moveFocus(event: KeyboardEvent & { currentTarget: HTMLElement }): void {
  const tiles = [...event.currentTarget.querySelectorAll("a")];
  const across = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  tiles[tiles.findIndex((tile) => tile === event.target) + step]?.focus();
}
