import { styleText } from "node:util";
import type { Tile } from "../../insight/fleet-view.ts";
import { viewOf, type View } from "../../insight/view.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { counted, dollars, HOURS_PER_MONTH, percent } from "../../ui/format.ts";
import type { Options } from "../flags/command-flags.ts";
import { coverageInWords } from "../output/bill-output.ts";
import { printable, printJson } from "../output/print.ts";
import { priceCell, tableOf } from "../output/table.ts";
import { lookAt } from "../wiring/observing.ts";
import { stopOnSignals } from "../wiring/signals.ts";

const BAR_LENGTH = 10;
const REDRAW_MS = 1000;
const [ENTER, LEAVE, HOME, CLEAR_LINE, CLEAR_REST] = ["?1049h", "?1049l", "H", "K", "J"].map(
  (code) => `\u001B[${code}`,
);

const usedOf = ({ requested, allocatable }: Tile, measure: "cpu" | "memory") =>
  requested[measure] / (allocatable[measure] || 1);
const ORDERS = {
  cost: (tile: Tile) => -tile.price,
  waste: (tile: Tile) => -tile.wastePerHour,
  name: () => 0,
};

export async function topCommand(options: Options<"top">): Promise<void> {
  const { stdout, stdin } = process;
  const stop = stopOnSignals();
  await lookAt(options, stop.signal, async (look) => {
    const isLive =
      stdout.isTTY && !options.once && options.output === "table" && look().mode === "watch";
    const onKey = (key: Buffer) => ["q", "\u0003"].includes(key.toString()) && stop.abort();
    if (isLive) stdout.write(ENTER!);
    if (isLive && stdin.isTTY) stdin.setRawMode(true).on("data", onKey);
    try {
      for (; !stop.signal.aborted; await clock.sleep(REDRAW_MS, stop.signal)) {
        const { findings, staleSinceMs } = look();
        const view = await viewOf(findings!, "");
        if (options.output === "json")
          return printJson({ ...view.totals, nodes: view.nodes.map(asJson) });
        const lines = linesOf(view, options.sort);
        if (!isLive) return console.log(lines.map(coloured).join("\n"));
        const footer = `${staleSinceMs ? "The cluster does not answer. " : ""}${lines.length >= stdout.rows ? "More nodes are below. " : ""}q quits.`;
        const shown = [...lines.slice(0, stdout.rows - 1), footer].map(
          (line) => coloured(line.slice(0, stdout.columns - 1)) + CLEAR_LINE,
        );
        stdout.write(HOME + shown.join("\n") + CLEAR_REST);
      }
    } finally {
      if (isLive) stdout.write(LEAVE!);
      if (isLive && stdin.isTTY) stdin.setRawMode(false).pause();
    }
  });
}

function asJson(tile: Tile) {
  const { name, zone, capacityType, state, pods, allocatable, requested } = tile;
  const load = { state, pods, allocatable, requested };
  return {
    name,
    zone,
    capacityType,
    ...load,
    nodePool: tile.pool,
    instanceType: tile.type,
    pricePerHour: tile.price,
    priceIsEstimate: tile.isEstimate,
    wastePerHour: tile.wastePerHour,
  };
}

function bar(share: number): string {
  const filled = Math.min(BAR_LENGTH, Math.round(share * BAR_LENGTH));
  return `${"█".repeat(filled)}${"░".repeat(BAR_LENGTH - filled)} ${`${Math.round(100 * share)}%`.padStart(4)}`;
}

function coloured(line: string): string {
  if (!process.stdout.isTTY || process.env.NO_COLOR) return line;
  return line.replaceAll(/█+/g, (filled) =>
    styleText(filled.length >= 0.7 * BAR_LENGTH ? "green" : "yellow", filled),
  );
}

function linesOf({ totals, nodes }: View, sort: Options<"top">["sort"]): string[] {
  const sorted = nodes.toSorted(
    (a, b) => ORDERS[sort](a) - ORDERS[sort](b) || a.name.localeCompare(b.name),
  );
  const gap =
    totals.gap === undefined ? "" : `, at most ${percent(totals.gap)} above the best possible`;
  const bill = totals.commitments;
  return printable(
    [
      `${dollars(totals.costPerHour)} an hour, ${dollars(totals.costPerHour * HOURS_PER_MONTH)} a month${gap}`,
      ...(bill
        ? [`At list prices, as below, ${dollars(bill.listCost)} an hour. ${coverageInWords(bill)}`]
        : []),
      `${counted(totals.nodes, "node")} (${percent(totals.spotShare)} spot), ${counted(totals.pods, "pod")}, ${totals.pending} pending.  CPU ${bar(totals.cpu)}  Memory ${bar(totals.memory)}`,
      "",
      tableOf(sorted, {
        NODE: ({ name }) => name,
        POOL: ({ pool }) => pool || "-",
        TYPE: ({ type }) => type,
        "#$/HOUR": ({ price, isEstimate }) => (price > 0 ? priceCell(price, isEstimate) : "?"),
        CPU: (tile) => bar(usedOf(tile, "cpu")),
        MEMORY: (tile) => bar(usedOf(tile, "memory")),
        "#PODS": ({ pods }) => pods,
        CAPACITY: ({ capacityType }) => capacityType,
        STATE: ({ state }) => state,
      }),
    ].join("\n"),
  ).split("\n");
}
