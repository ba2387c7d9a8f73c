import { describe, expect, test } from "vitest";
import { folderWith } from "../../../test/support/scratch.ts";
import { readTimeline } from "./timeline.ts";

const timelineOf = (text, name = "day.csv") =>
  readTimeline(`${folderWith({ [name]: text })}/${name}`, {});
async function read(text, name?) {
  const { startMs, scalings } = (await timelineOf(text, name)).timeline;
  return [
    startMs,
    scalings.map(({ atMs, workload, replicas }) => `${atMs / 60_000} ${workload} ${replicas}`),
  ];
}

describe("a CSV", () => {
  const rows = (first, second, delimiter = ",") =>
    [
      ["time", "web", "api"],
      [first, 2, 1],
      [second, 5, 1],
    ]
      .map((cells) => cells.join(delimiter))
      .join("\n");
  const plain = rows("2026-01-19 08:00", "2026-01-19 14:30");

  test.each([
    ["nothing odd", plain],
    ["full-width digits", plain.replace(",5,", ",５,")],
    ["a spreadsheet's day numbers", rows("46041.333333", "46041.604167")],
    ["a BOM", `\uFEFF${plain}`],
    ["UTF-16", Buffer.from(`\uFEFF${plain}`, "utf16le")],
    [
      "Grafana's series names",
      plain.replace("web,api", '"up{deployment=""web"", job=""ksm""}","{statefulset=""api""}"'),
    ],
    ["an HA pair", "time,web,api,web\n2026-01-19 08:00,2,1,2\n2026-01-19 14:30,,1,5"],
    [
      "columns of labels",
      "Time,Value #A,deployment,replica\n2026-01-19 08:00,2,web,a\n2026-01-19 08:00,2,web,b\n2026-01-19 08:00,1,api,a\n2026-01-19 14:30,5,web,a",
    ],
    ["semicolons", rows("2026-01-19 08:00", "2026-01-19 14:30", ";")],
    ["tabs", rows("2026-01-19 08:00", "2026-01-19 14:30", "\t")],
    ["the time last", "web,api,time\n2,1,2026-01-19 08:00\n5,1E+00,2026-01-19 14:30"],
    ["a title row", `Replicas, January\n\n${plain}\n`],
    [
      "Excel's sep= line and CRLF",
      `sep=;\n${plain.replaceAll(",", ";")}\n;;\n`.replaceAll("\n", "\r\n"),
    ],
    ["quotes and spaces", plain.replaceAll(/[^,\n]+/g, ' "$&"')],
    ["ISO times with an offset", rows("2026-01-19T09:00:00+01:00", "2026-01-19T14:30:00.000Z")],
    ["German dates", rows("19.01.2026 08:00", "19.01.2026 14:30", ";")],
    ["American dates", rows("1/19/2026 8:00 AM", "1/19/26 2:30 PM")],
    ["month names", rows('"Jan 19, 2026 08:00"', "19-Jan-2026 14:30")],
    ["Unix times", rows("1768809600", "1768833000000")],
    [
      "a row for each workload",
      "time,workload,replicas\n2026-01-19 08:00,web,2\n2026-01-19 08:00,api,1\n2026-01-19 14:30,web,5\n2026-01-19 14:30,api,1",
    ],
  ])("with %s reads the same", async (_, text) => {
    expect(await read(text)).toEqual([
      Date.UTC(2026, 0, 19, 8),
      ["0 web 2", "0 api 1", "390 web 5"],
    ]);
  });

  test.each([
    ["a total", `${plain}\nTotal,7,2`, /day\.csv:4: rows that do not begin with a time/],
    [
      "an N/A",
      `${plain}\n2026-01-19 15:00,N/A,1`,
      /day\.csv:4: "N\/A" is not a number, so "web" keeps/,
    ],
    ["an average", plain.replace(",5,", ",4.5,"), /day\.csv:3: counts such as 4\.5 are rounded/],
    [
      "a column of notes",
      `${plain.replace("api", "api,notes")},big sale`,
      /day\.csv:1: "notes" has no counts/,
    ],
  ])("with %s reads the same, and says what it did", async (_, text, warning) => {
    expect(await read(text)).toEqual(await read(plain));
    expect((await timelineOf(text)).warnings).toEqual([expect.stringMatching(warning)]);
  });

  test("lasts until after its last row, though that repeats the counts", async () => {
    const { timeline } = await timelineOf("time,web\n00:00,1\n01:00,1\n02:00,1\n");
    expect([timeline.durationMs / 3_600_000, timeline.scalings.length]).toEqual([3, 1]);
  });

  test("keeps a count through empty cells, unless monitoring wrote it", async () => {
    const text = "time,web,api\n00:00,,1\n00:01,2,1\n00:02,,1\n";
    expect((await read(text))[1]).toEqual(["0 api 1", "1 web 2"]);
    const exported = text.replace("web", '"{deployment=""web""}"');
    expect((await read(exported))[1]).toEqual(["0 api 1", "0 web 0", "1 web 2", "2 web 0"]);
  });

  test.each([
    [
      rows("02/03/2026 08:00", "02/03/2026 14:30"),
      /day\.csv:2: .*day or the month[^]*--date-order/,
    ],
    [`${plain}\n2026-13-45 08:00,7,2`, /day\.csv:4: "2026-13-45 08:00" is not a time/],
    [plain.replace(",5,", ",1,000,"), /day\.csv:3: .*4 cells/],
    [plain.replace(",5,", ',"1,250",'), /day\.csv:3: 1,250 could be a number of thousands/],
    [plain.replace(",5,", ",100001,"), /day\.csv:3: 100001 is not a number of replicas/],
    [plain.slice(plain.indexOf("\n") + 1), /no row above this one names the columns/],
    ["", /no row has a time and a count/],
  ])("that cannot be read is refused with its cause: %#", async (text, message) => {
    await expect(read(text)).rejects.toThrow(message);
  });
});

describe("JSON from monitoring", () => {
  const START = 1_768_809_600;
  const series = (deployment, counts, more = {}) => ({
    metric: { namespace: "shop", deployment, ...more },
    values: counts.flatMap((count, minute) =>
      count === null ? [] : [[START + 60 * minute, String(count)]],
    ),
  });
  const result = [series("web", [2, 2, null, 5]), series("new", [null, 1, 1, null])];
  const reply = { status: "success", data: { resultType: "matrix", result } };
  const frames = result.map(({ metric, values }) => ({
    schema: { fields: [{ type: "time" }, { type: "number", labels: metric }] },
    data: {
      values: [values.map(([seconds]) => 1000 * seconds), values.map(([, count]) => Number(count))],
    },
  }));
  const twice = [
    ...result,
    series("web", [2, "NaN", 2, 5], { namespace: "monitoring", exported_namespace: "shop" }),
  ];

  test.each([
    ["a reply", reply, "day.json"],
    ["a reply in a file of another name", reply, "out.txt"],
    ["its data", reply.data, "day.json"],
    ["its result", result, "day.json"],
    ["an HA pair", twice, "day.json"],
    ["Grafana's frames", { results: { A: { frames } } }, "day.json"],
  ])("%s gives workloads that appear and disappear", async (_, value, name) => {
    expect(await read(JSON.stringify(value), name)).toEqual([
      1000 * START,
      ["0 shop/web 2", "0 shop/new 0", "1 shop/new 1", "3 shop/web 5", "3 shop/new 0"],
    ]);
  });

  test.each([
    [{ status: "error", error: "parse error" }, /Prometheus' error, and no data: parse error/],
    [
      { status: "success", data: { result: [{ metric: {}, value: [START, "1"] }] } },
      /for one moment[^]*query_range/,
    ],
    [{ status: "success", data: { resultType: "matrix", result: [] } }, /has no replica counts/],
  ])("that has no counts says why: %#", async (value, message) => {
    await expect(read(JSON.stringify(value), "day.json")).rejects.toThrow(message);
  });
});
