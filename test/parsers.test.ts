// Each parser gets valid input whose meaning is known, and the same input damaged at random.
import { writeFileSync } from "node:fs";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { labelSelector } from "../src/api/kubernetes/pod.ts";
import { formatTimestamp, parseDurationMs } from "../src/api/values/duration.ts";
import { parseQuantity } from "../src/api/values/quantity.ts";
import { parseSchedule } from "../src/api/values/schedule.ts";
import { Prometheus } from "../src/backtest/prometheus/client.ts";
import { noticesIn } from "../src/cloud/aws/signals.ts";
import { userDataFor } from "../src/cloud/aws/user-data/user-data.ts";
import { EC2NodeClasses } from "../src/cloud/ec2/class-kind.ts";
import { LaunchError } from "../src/cloud/provider.ts";
import { readingsIn } from "../src/model/gpu/metrics-text.ts";
import { meetsAll, selectorRequirements } from "../src/model/labels.ts";
import { systemClock } from "../src/runtime/clock.ts";
import { UserError } from "../src/runtime/errors.ts";
import { readTimeline } from "../src/simulation/replay/timeline.ts";
import { forSeeds } from "./support/damage.ts";
import { nodeClass } from "./support/objects.ts";
import { folderWith, serverWith } from "./support/scratch.ts";

const isAllZeros = (text) => !/[1-9]/.test(text);

test("quantities", async () => {
  const factors = {
    m: 0.001,
    "": 1,
    k: 1e3,
    M: 1e6,
    G: 1e9,
    Ki: 2 ** 10,
    Mi: 2 ** 20,
    Gi: 2 ** 30,
    e3: 1e3,
  };
  await forSeeds(1000, ({ upTo, pick, damage }) => {
    const [count, suffix] = [upTo(999), pick(...Object.keys(factors))];
    expect(parseQuantity(`${count}${suffix}`, 1000)).toBe(
      Math.round(count * factors[suffix] * 1000),
    );
    const damaged = damage(`${count}.5${suffix}`);
    const amount = parseQuantity(damaged, 1);
    if (amount === undefined) return;
    expect(Number.isInteger(amount)).toBe(true);
    expect(amount === 0).toBe(isAllZeros(damaged.split(/e/i)[0]));
  });
});

test("durations", async () => {
  await forSeeds(1000, ({ upTo, damage }) => {
    const [hours, minutes, seconds] = [upTo(999), upTo(99), upTo(99)];
    const text = `${hours}h${minutes}m${seconds}.5s`;
    expect(parseDurationMs(text)).toBe(((hours * 60 + minutes) * 60 + seconds) * 1000 + 500);
    const damaged = damage(text);
    const ms = parseDurationMs(damaged);
    if (ms === undefined) return;
    expect(ms === 0).toBe(isAllZeros(damaged));
    expect(formatTimestamp(Date.UTC(2026, 0) + ms)).toMatch(/^2\d{3}-/);
  });
});

test("label selectors", async () => {
  const [keys, values] = [
    ["app", "constructor", "toString", "a/b"],
    ["x", "y", ""],
  ];
  const blockers = {
    In: (value, listed) => listed.includes(value),
    NotIn: (value, listed) => !listed.includes(value),
    Exists: (value) => value !== undefined,
    DoesNotExist: (value) => value === undefined,
  };
  await forSeeds(1000, ({ upTo, pick, times, damage }) => {
    const pairs = (most) => times(upTo(most), () => [pick(...keys), pick(...values)]);
    const [labels, wanted] = [new Map(pairs(4)), new Map(pairs(1))];
    const matchExpressions = times(upTo(2), () => ({
      key: pick(...keys),
      operator: pick(...Object.keys(blockers)),
      values: times(1 + upTo(1), () => pick(...values)),
    }));
    const selector = labelSelector.parse({
      matchLabels: Object.fromEntries(wanted),
      matchExpressions,
    });
    expect(meetsAll(Object.fromEntries(labels), selectorRequirements(selector))).toBe(
      [...wanted].every(([key, value]) => labels.get(key) === value) &&
        matchExpressions.every((each) =>
          blockers[each.operator](labels.get(each.key), each.values),
        ),
    );
    const operator = damage(pick(...Object.keys(blockers)));
    const { error } = labelSelector.safeParse({ matchExpressions: [{ key: "app", operator }] });
    expect(error?.issues[0].path.at(-1)).toBe(
      Object.hasOwn(blockers, operator) ? undefined : "operator",
    );
  });
});

test("schedules", async () => {
  await forSeeds(300, ({ upTo, pick, damage }) => {
    const [minute, hour, day] = [upTo(59), upTo(23), upTo(6)];
    const afterMs = Date.UTC(2026, 0, 1 + upTo(364), upTo(23), upTo(59));
    const next = new Date(parseSchedule(`${minute} ${hour} * * ${day}`, "UTC")(afterMs));
    expect([next.getUTCMinutes(), next.getUTCHours(), next.getUTCDay()]).toEqual([
      minute,
      hour,
      day,
    ]);
    expect(Math.ceil((next.getTime() - afterMs) / (7 * 86_400_000))).toBe(1);
    const text = pick(
      "*/5 9-17 * * mon-fri",
      "0 0 29 2 *",
      "0 0 31 2 *",
      "30 2 1,15 */2 *",
      "@weekly",
    );
    const damaged = parseSchedule(damage(text), pick("UTC", "Europe/Berlin"));
    expect(damaged?.(afterMs) ?? Infinity).toBeGreaterThan(afterMs);
  });
});

test("queue messages", async () => {
  const nowMs = Date.UTC(2026, 0, 5);
  await forSeeds(1000, ({ upTo, pick, damage }) => {
    const sentAtMs = nowMs - 1000 * upTo(100);
    const message = {
      source: "aws.ec2",
      "detail-type": "EC2 Spot Instance Interruption Warning",
      time: formatTimestamp(sentAtMs),
      detail: { "instance-id": "i-0abc" },
    };
    expect(noticesIn(JSON.stringify(message), nowMs)).toEqual([
      { kind: "spot_interrupted", instanceId: "i-0abc", endsAtMs: sentAtMs + 120_000 },
    ]);
    const odd = { ...message, [pick(...Object.keys(message))]: pick(null, 0, [], {}, "") };
    for (const text of [damage(JSON.stringify(message)), JSON.stringify(odd)])
      for (const { kind, endsAtMs } of noticesIn(text, nowMs)) {
        expect(kind).toBe("spot_interrupted");
        // A deadline that is long past would have pods deleted with no grace.
        expect(Math.abs(endsAtMs - nowMs)).toBeLessThanOrEqual(24 * 3_600_000);
      }
  });
});

test("metrics text", async () => {
  await forSeeds(1000, ({ upTo, pick, damage }) => {
    const [percent, pod] = [11 + upTo(88), pick("a", "a} 0", 'a\\"b', "a,b=c")];
    const text = `# TYPE DCGM_FI_DEV_GPU_UTIL gauge\nDCGM_FI_DEV_GPU_UTIL{gpu="0",pod="${pod}"} ${percent}\n`;
    expect(readingsIn(text)).toEqual([{ labels: { gpu: "0", pod }, use: percent / 100 }]);
    expect(readingsIn(text.slice(0, upTo(text.length - 1)))).toEqual([]);
    expect(
      readingsIn(text.replace(/\d+\n$/, `${pick("NaN", "N/A", "", "+Inf", "0x0")}\n`)),
    ).toEqual([]);
    for (const { use } of readingsIn(damage(text))) expect(use).not.toBeNaN();
  });
});

test("user data keeps the user's part beside the node's, or is refused without being quoted", async () => {
  const SECRET = "hunter2hunter2";
  const script = `#!/bin/bash\nexport TOKEN=${SECRET}\n`;
  const mime = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n--B\nContent-Type: text/x-shellscript\n\n${script}--B--\n`;
  const samples = [
    ...["al2023", "al2"].flatMap((family) => [
      [family, script],
      [family, mime],
    ]),
    ["al2023", `apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: { token: ${SECRET} }\n`],
    ["bottlerocket", `[settings.kubernetes]\nbootstrap-token = "${SECRET}"\nmax-pods = 5\n`],
    ["windows2022", `<powershell>\n$token = "${SECRET}"\n</powershell>`],
  ];
  const cluster = {
    name: "the-cluster",
    endpoint: "https://example.com",
    caBundle: "Q0E=",
    serviceCidr: "10.96.0.0/16",
  };
  const merged = (family, userData) =>
    userDataFor(
      EC2NodeClasses.schema.parse(
        nodeClass("c", { amiSelectorTerms: [{ alias: `${family}@latest` }], userData }),
      ),
      cluster,
      { labels: {}, taints: [], maxPods: 29 },
    );

  const refusals = new Set();
  await forSeeds(1000, ({ pick, damage }) => {
    const [family, own] = pick(...samples);
    expect(merged(family, own)).toContain(SECRET);
    const damaged = damage(own);
    let [text, refusal] = [];
    try {
      text = merged(family, damaged);
    } catch (error) {
      if (!(error instanceof LaunchError)) throw error;
      refusal = error;
    }
    expect(refusal?.message ?? "").not.toContain(SECRET);
    if (refusal) return void refusals.add(refusal.reason);
    expect([text.includes("the-cluster"), text.includes(SECRET)]).toEqual([
      true,
      damaged.includes(SECRET),
    ]);
    if (family !== "bottlerocket") return;
    expect(parseToml(text).settings.kubernetes["max-pods"]).toBe(29);
  });
  expect(refusals).toEqual(new Set(["UserDataInvalid", "UserDataSizeLimitExceeded"]));
});

/** Undefined for a refusal, which must be one that the user can act on. */
const unlessRefused = (reading) =>
  reading.catch((error) => {
    if (!(error instanceof UserError)) throw error;
    expect(error.message.length).toBeLessThan(20_000);
  });

const RANGE_REPLY = JSON.stringify({
  status: "success",
  data: {
    resultType: "matrix",
    result: [
      {
        metric: { deployment: "web" },
        values: [
          [1_768_809_600, "2"],
          [1_768_813_200, "5"],
        ],
      },
    ],
  },
});

test("timelines", async () => {
  const fields = [{ type: "time" }, { type: "number", labels: { deployment: "web" } }];
  const values = [
    [1_768_809_600_000, 1_768_813_200_000],
    [2, 5],
  ];
  const samples = [
    ["a.csv", "time,web,api\n2026-01-19 08:00,2,1\n2026-01-19 09:00,5,1\n"],
    ["a.csv", 'Time;"web"\n"19 Jan 2026, 8:00 am";2\n"19 Jan 2026, 9:00 am";5\n'],
    ["a.csv", "time,workload,replicas\n0s,web,2\n1h,web,5\n"],
    ["a.json", RANGE_REPLY],
    ["a.json", JSON.stringify([{ schema: { fields }, data: { values } }])],
    [
      "a.yaml",
      "duration: 2h\ncurves: [{ workload: web, min: 2, max: 5, every: 10m }]\njobs:\n  - { name: j, at: 5m, every: 1h, duration: 9m, requests: { cpu: 1 } }\n",
    ],
  ];
  const folder = folderWith();
  const read = (name, text) => {
    writeFileSync(`${folder}/${name}`, text);
    return readTimeline(`${folder}/${name}`, {});
  };
  for (const [name, text] of samples)
    expect((await read(name, text)).timeline.scalings[0]).toMatchObject({ workload: "web" });
  const nested = read("a.yaml", `curves: [{ ${"min: ".repeat(50_000)}2 }]`);
  await expect(nested).rejects.toThrow("nested more than 100 deep");
  const untimed = read("a.json", samples[4][1].replace("1768813200000", '"soon"'));
  await expect(untimed).rejects.toThrow("one of its times is not a time");
  await forSeeds(300, async ({ pick, damage }) => {
    const [name, text] = pick(...samples);
    const { timeline } = (await unlessRefused(read(name, damage(text)))) ?? {};
    if (timeline === undefined) return;
    expect(formatTimestamp(timeline.startMs + timeline.durationMs)).toMatch(/^\d{4}-/);
    const isSound = ({ atMs, replicas = 0 }) =>
      atMs >= 0 && atMs < Infinity && Number.isInteger(replicas) && replicas >= 0;
    expect([...timeline.scalings, ...timeline.jobs].find((each) => !isSound(each))).toBeUndefined();
  });
});

test("Prometheus replies", async () => {
  let reply = RANGE_REPLY;
  const url = new URL(await serverWith((_, response) => response.end(reply)));
  const prometheus = new Prometheus({ url, matchers: [] }, systemClock);
  const ask = () => prometheus.steps({ fromMs: 0, untilMs: 60_000 }, "up", []);
  expect((await ask())[0].points.map(([, value]) => value)).toEqual([2, 5]);
  for (const odd of ['"NaN"', '"+Inf"', '""', "null"]) {
    reply = RANGE_REPLY.replace('"2"', odd);
    expect((await ask())[0].points).toEqual([[1_768_813_200_000, 5]]);
  }
  await forSeeds(300, async ({ damage }) => {
    reply = damage(RANGE_REPLY);
    for (const { points } of (await unlessRefused(ask())) ?? [])
      expect(points.flat().filter((each) => !Number.isFinite(each))).toEqual([]);
  });
});
