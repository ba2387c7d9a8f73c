import { execFile } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../src/sandbox/control-plane.ts";
import { browser, openPage } from "../support/browser.ts";
import { JOINER } from "../support/cluster.ts";
import { openMetricsOf } from "../support/kube-state-metrics.ts";
import { nodeClass } from "../support/objects.ts";
import { prometheusWith, promtool } from "../support/prometheus.ts";
import { folderWith, serverWith } from "../support/scratch.ts";
import {
  DAY,
  during,
  historyOf,
  HOUR,
  pastNode,
  pastPod,
  pastWorkload,
  RULES,
  START,
  week,
} from "../support/week.ts";

/** Not `spawnSync`, since some of the servers are in this process. */
function joiner(args, env = {}) {
  return new Promise((resolve) =>
    execFile(
      process.execPath,
      [JOINER, ...args],
      { env: { HOME: folderWith(), ...env }, maxBuffer: 2 ** 26 },
      (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
    ),
  );
}
async function jsonOf(args, env?) {
  const { status, stdout, stderr } = await joiner([...args, "-o", "json"], env);
  expect({ status, stderr }).toMatchObject({ status: 0 });
  return JSON.parse(stdout);
}
const fileWith = (text) => `${folderWith({ file: text })}/file`;
const reading = (url, since, untilMs, rules = RULES) => [
  "backtest",
  "--prometheus-url",
  url,
  "--since",
  since,
  "--until",
  new Date(START + untilMs).toISOString(),
  "-f",
  fileWith(JSON.stringify(rules)),
];

describe.skipIf(promtool.isSkipped)("a week in a real Prometheus", () => {
  // Both halves of the pair miss the fourth day's morning, and each misses some hours alone.
  const gap = during(3 * DAY + 6 * HOUR, 3 * DAY + 11 * HOUR);
  const scrapers = [
    {
      labels: { cluster: "prod", prometheus_replica: "a" },
      outages: [gap, during(DAY, DAY + 10 * HOUR)],
    },
    {
      labels: { cluster: "prod", prometheus_replica: "b" },
      offsetMs: 20_000,
      outages: [gap, during(5 * DAY, 5 * DAY + 3 * HOUR)],
    },
  ];
  const other = historyOf(HOUR, [pastNode("base", "m5.24xlarge", during(0, HOUR))], []);
  let prometheus;
  beforeAll(async () => {
    const text = [
      ...[...openMetricsOf(other, { scrapers: [{ labels: { cluster: "test" } }] })].slice(0, -1),
      ...openMetricsOf(week(), { scrapers }),
    ];
    // Too few for six hours of the larger queries.
    prometheus = await prometheusWith(text, ["--query.max-samples=6000"]);
  });
  afterAll(() => prometheus?.stop());
  const ofProd = (url, since = "2h", untilMs = 4 * HOUR, rules?) => [
    ...reading(url, since, untilMs, rules),
    "--selector",
    "cluster=prod",
  ];

  /** A server in front of Prometheus that answers 401 unless `accepts` holds. */
  const guarded = (accepts, methods = new Set()) =>
    serverWith(async (request, response) => {
      methods.add(request.method);
      if (!accepts(request)) return response.writeHead(401).end("Unauthorized");
      const reply = await fetch(`${prometheus.url}${request.url.replace("/prefix", "")}`);
      response.writeHead(reply.status).end(await reply.text());
    });

  test("its bill is the known one, and the saved file gives the same result offline", async () => {
    const saved = `${folderWith()}/week.json`;
    const rules = [
      nodeClass("default", { userData: "TOKEN=hunter2" }),
      ...structuredClone(RULES.slice(1)),
    ];
    rules[2].spec.template.spec.containers[0].env = [{ name: "PASSWORD", value: "hunter2" }];
    rules[2].spec.template.metadata.annotations = { "example.com/key": "hunter2" };
    rules.push({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "app", namespace: "kube-system" },
      data: { key: "hunter2" },
    });
    const url = prometheus.url.replace("//", "//admin:hunter2@");
    const result = await jsonOf([...ofProd(url, "7d", 7 * DAY, rules), "--save", saved]);

    // The gap takes 5 hours of the base node, and 2 of one peak node.
    const known = 0.384 * (168 - 5) + 0.768 * (7 * (8 + 7 / 60) - 2) + 0.192 * 7 * (53 / 60);
    expect(Math.abs(result.actual.cost / known - 1)).toBeLessThan(0.002);
    expect(result.hoursCompared).toBeCloseTo(163, 1);
    expect(result.gaps).toHaveLength(1);
    expect(result.actual).toMatchObject({ evictions: 21, nodesLaunched: 13, newPods: 19 });
    expect(result.actual.waitSeconds).toEqual({ total: 19 * 60, p95: 60, max: 60 });
    expect(result.leftOut).toMatchObject([{ code: "OutsideNodePools", nodes: 1 }]);
    expect(result.modelledShare).toBeCloseTo(known / (known + 0.096 * 163), 2);
    expect(result.demandShare).toBeCloseTo(1, 1);
    expect(result.verdict).toBe("Cheaper");
    expect(result.byNamespace.map(({ name }) => name)).not.toContain("kube-system");
    const inGap = (side) => side.samples.filter(({ costPerHour }) => costPerHour === null).length;
    expect([inGap(result.actual), inGap(result.joiner)]).toEqual([
      inGap(result.actual),
      inGap(result.actual),
    ]);
    expect(inGap(result.actual)).toBeGreaterThan(7);

    expect(readFileSync(saved, "utf8")).not.toMatch(/hunter2|127\.0\.0\.1/);
    expect(await jsonOf(["backtest", "--history", saved])).toEqual(result);
  });

  test("two clusters are not added up", async () => {
    const { status, stderr } = await joiner(reading(prometheus.url, "1h", HOUR));
    expect(status).toBe(1);
    expect(stderr).toMatch(/has several clusters, such as \w+ and \w+\.\n.*--selector cluster=/);
  });

  test("a selector's value stays text in the queries", async () => {
    const selector = `cluster='prod"} or kube_node_info{cluster="test'`;
    const { stderr } = await joiner([
      ...reading(prometheus.url, "1h", HOUR),
      "--selector",
      selector,
    ]);
    expect(stderr).toContain("has no kube_node_info");
  });

  test("a period that begins before the data is cut, and says so", async () => {
    const result = await jsonOf(ofProd(prometheus.url, "12h", 2 * HOUR));
    expect(result.hoursCompared).toBeCloseTo(2, 1);
    expect(result.notes.join()).toContain("The server has data only from 2026-01-04T23:5");
  });

  test("a token, a tenant and a path get through, and only GETs are sent", async () => {
    const methods = new Set();
    const url = await guarded(
      ({ url, headers }) =>
        url.startsWith("/prefix/api/") &&
        headers.authorization === "Bearer abc" &&
        headers["x-scope-orgid"] === "team-a",
      methods,
    );
    const flags = ["--prometheus-token-file", fileWith("abc\r\n"), "--prometheus-tenant", "team-a"];
    expect((await jsonOf([...ofProd(`${url}/prefix/`), ...flags])).actual.cost).toBeGreaterThan(
      0.7,
    );
    expect([...methods]).toEqual(["GET"]);
  });

  test("basic auth gets through", async () => {
    const url = await guarded(
      ({ headers }) => headers.authorization === `Basic ${btoa("me:p%s:@w")}`,
    );
    const flags = ["--prometheus-user", "me", "--prometheus-password-file", fileWith("p%s:@w\n")];
    expect((await jsonOf([...ofProd(url), ...flags])).actual.cost).toBeGreaterThan(0.7);
  });

  test("SigV4 gets through a server that works the signature out for itself", async () => {
    const sha = (text) => createHash("sha256").update(text).digest("hex");
    const escaped = (text) =>
      encodeURIComponent(text).replaceAll(
        /[!'()*]/g,
        (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`,
      );
    const url = await guarded(({ url, headers }) => {
      const [, scope, names, signature] =
        /Credential=dummy\/(\d+\/eu-west-1\/aps\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)/.exec(
          headers.authorization,
        ) ?? [];
      if (!scope) return false;
      const [path, query] = url.split("?");
      const pairs = query
        .split("&")
        .map((pair) => pair.split("=").map(decodeURIComponent).map(escaped).join("="));
      const lines = names.split(";").map((name) => `${name}:${headers[name]}\n`);
      const canonical = [
        "GET",
        path,
        pairs.toSorted().join("&"),
        lines.join(""),
        names,
        sha(""),
      ].join("\n");
      const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha(canonical)].join("\n");
      const signed = [...scope.split("/"), text].reduce(
        (key, part) => createHmac("sha256", key).update(part).digest(),
        "AWS4dummy",
      );
      return signed.toString("hex") === signature;
    });
    const env = {
      AWS_ACCESS_KEY_ID: "dummy",
      AWS_SECRET_ACCESS_KEY: "dummy",
      AWS_REGION: "eu-west-1",
      AWS_ENDPOINT_URL: url,
      AWS_EC2_METADATA_DISABLED: "true",
    };
    expect((await jsonOf([...ofProd(url), "--prometheus-sigv4"], env)).actual.cost).toBeGreaterThan(
      0.7,
    );
  });

  test.for([
    ["kube_node_labels", /has no node's instance type .*\n.*--metric-labels-allowlist=nodes=/],
    [
      "kube_pod_container_resource_requests",
      /has no kube_pod_container_resource_requests with \{cluster="prod"\}, from 2026/,
    ],
  ])("without %s it says what is missing", async ([metric, message]) => {
    const { status, stderr } = await joiner(ofProd(await lacking(metric)));
    expect(status).toBe(1);
    expect(stderr).toMatch(message);
  });

  test("without Karpenter's metrics the evictions are unknown, and not zero", async () => {
    const { stdout } = await joiner(ofProd(await lacking(/karpenter_(pods|nodes|build)\w+/g)));
    expect(stdout).toMatch(/Evictions +unknown +\d+ +unknown/);
    expect(stdout).toContain("no karpenter_pods_drained_total");
  });

  function lacking(metric) {
    return serverWith(async (request, response) => {
      const reply = await fetch(`${prometheus.url}${request.url.replaceAll(metric, "dropped")}`);
      response.writeHead(reply.status).end(await reply.text());
    });
  }
});

test.skipIf(promtool.isSkipped)(
  "Joiner's own run, scraped by Prometheus, backtests to its own bill",
  async () => {
    const folder = folderWith({
      "timeline.json": JSON.stringify({
        duration: "6h",
        curves: [{ workload: "web", min: 10, max: 40, peakAt: "03:00", every: "10m" }],
        jobs: [
          {
            name: "report",
            at: "1h",
            every: "3h",
            pods: 3,
            duration: "40m",
            requests: { cpu: 4, memory: "8Gi" },
          },
        ],
        rollouts: [{ workload: "api", at: "2h" }],
      }),
    });
    const input = ["-f", "examples/shop.yaml"];
    const { runs } = await jsonOf([
      "simulate",
      ...input,
      "--timeline",
      `${folder}/timeline.json`,
      "--save",
      `${folder}/run.json`,
    ]);
    const prometheus = await prometheusWith(
      openMetricsOf(JSON.parse(readFileSync(`${folder}/run.json`, "utf8")), { everyMs: 30_000 }),
    );
    onTestFinished(prometheus.stop);

    const results = await Promise.all([
      jsonOf(["backtest", "--history", `${folder}/run.json`]),
      jsonOf([...reading(prometheus.url, "6h", 6 * HOUR).slice(0, -2), ...input]),
    ]);
    for (const { actual, joiner: replayed } of results) {
      expect(Math.abs(actual.cost / runs[0].cost - 1)).toBeLessThan(0.01);
      expect(Math.abs(replayed.cost / runs[0].cost - 1)).toBeLessThan(0.03);
      expect(actual.nodesLaunched).toBe(runs[0].nodesLaunched);
    }
  },
);

describe("a server that fails", () => {
  const empty = { status: "success", data: { resultType: "vector", result: [] } };
  test.for([
    [
      "a 401",
      (response) => response.writeHead(401).end("no org id"),
      /answered 401: no org id\n.*--prometheus-token-file/,
    ],
    [
      "a login page",
      (response) => response.end("<html>"),
      /does not answer as Prometheus does\.\n.*\/api\/v1\/query/,
    ],
    [
      "JSON that breaks off",
      (response) => response.end(JSON.stringify(empty).slice(0, 30)),
      /only a part of its reply: its JSON breaks off/,
    ],
    [
      "a connection that breaks off",
      (response) =>
        response.writeHead(200, { "content-length": 999 }).write("{", () => response.destroy()),
      /sent only a part of its reply/,
    ],
    [
      "a store that is down",
      (response) =>
        response.end(JSON.stringify({ ...empty, warnings: ["store-1: connection refused"] })),
      /only a part of its reply: store-1: connection refused\n.*too low/,
    ],
    [
      "a limit that nothing meets",
      (response) => response.writeHead(422).end("query processing would load too many samples"),
      /too many samples\n.*Even 5 minutes are more than the server allows/,
    ],
    [
      "no metrics",
      (response) => response.end(JSON.stringify(empty)),
      /has no kube_node_info.*\n.*kube-state-metrics is scraped/,
    ],
  ])("%s", async ([, answer, message]) => {
    const url = await serverWith((_, response) => answer(response));
    const { status, stdout, stderr } = await joiner(
      reading(url.replace("//", "//me:hunter2@"), "1h", HOUR),
    );
    expect([status, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/hunter2|\n +at /);
  });

  test("one that is not there", async () => {
    const [port] = await freePorts(1);
    const { status, stderr } = await joiner(reading(`http://127.0.0.1:${port}`, "1h", HOUR));
    expect(status).toBe(1);
    expect(stderr).toMatch(/cannot be reached: .*ECONNREFUSED.*\n.*port-forward/);
  });
});

test.skipIf(browser.isSkipped)(
  "the report begins with the verdict, and names stay text in it",
  async () => {
    const name = `<img src=x onerror="alert(1)">`;
    const all = during(0, 6 * HOUR);
    const pods = [0, 1].map(() => pastPod("big", all));
    const history = historyOf(
      6 * HOUR,
      [
        pastNode("big", "m5.4xlarge", all),
        pastNode("odd", "m5.large", all, { nodePool: "</style><script>alert(2)</script>" }),
      ],
      [pastWorkload("Deployment", "web", pods, { namespace: name, replicas: [[START, 2]] })],
      { gaps: [during(2 * HOUR, 3 * HOUR)] },
    );
    const file = fileWith(
      JSON.stringify({ joinerHistory: 1, ...history, snapshot: { kind: "List", items: RULES } }),
    );
    const result = await jsonOf(["backtest", "--history", file, "--report", `${file}.html`]);

    const { page, complaints, shows } = await openPage();
    await page.goto(`file://${file}.html`);
    expect(await page.locator("h2").first().textContent()).toContain(
      `Joiner would have saved $${result.saving.toFixed(2)}`,
    );
    await shows(name);
    await shows("</style><script>alert(2)</script>");
    await shows("1 gap of 1 hour in all");
    const advised = result.whatIfs.filter(({ isAdvised }) => isAdvised);
    expect(advised.length).toBeGreaterThan(0);
    expect(await page.locator("ol strong").allTextContents()).toEqual(
      advised.map(({ change }) => `${change}.`),
    );
    // Each line is drawn in two parts, one on either side of the gap.
    const lines = await page
      .locator("svg path")
      .evaluateAll((paths) => paths.map((path) => path.getAttribute("d").match(/M/g).length));
    expect(lines).toEqual([2, 2, 2, 2]);
    expect(await page.locator("img, script").count()).toBe(0);
    expect(complaints).toEqual([]);
  },
);
