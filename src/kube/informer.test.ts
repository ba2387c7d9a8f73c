import { expect, onTestFinished, test } from "vitest";
import { until } from "../../test/support/cluster.ts";
import { serverWith, silentLog as log } from "../../test/support/scratch.ts";
import { ConfigMaps } from "../api/kinds.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { KubeClient } from "./client.ts";
import { Credentials } from "./credentials.ts";
import { Informer } from "./informer.ts";
import { HttpTransport } from "./transport.ts";

const object = (name, version, more = {}) => ({
  metadata: { name, uid: name, resourceVersion: String(version) },
  ...more,
});
const page = (version, items, next?) => (response) =>
  response.end(
    JSON.stringify({ metadata: { resourceVersion: String(version), continue: next }, items }),
  );
const lines = (events) =>
  events.map(([type, object]) => `${JSON.stringify({ type, object })}\n`).join("");
const watch =
  (...events) =>
  (response) =>
    response.end(lines(events));
const refuse = (status) => (response) =>
  response.writeHead(status, { "retry-after": "0.01" }).end("{}");

/** Answers each request with the next reply, and holds the one after the last open. */
const follow = (...replies) => followWith(replies, replies.length + 1);

async function followWith(replies, requests) {
  const asked = [];
  const server = await serverWith((request, response) => {
    const query = new URL(request.url, "http://test").searchParams;
    asked.push(
      query.has("watch")
        ? `watch ${query.get("resourceVersion")}`
        : `list ${query.get("continue") ?? ""}`.trim(),
    );
    replies[asked.length - 1]?.(response);
  });
  const credentials = new Credentials({ server }, clock);
  const transport = new HttpTransport({
    connection: { server },
    credentials,
    clock,
    qps: 1000,
    burst: 1000,
  });
  const informer = new Informer(ConfigMaps, { client: new KubeClient(transport), clock, log });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void informer.run(stop.signal);
  await until("the requests have come", () => asked.length >= requests);
  return { asked, informer, names: informer.all().map(({ metadata }) => metadata.name) };
}

test("it lists in pages, then resumes each watch from the last event or bookmark", async () => {
  const { asked, names } = await follow(
    page(5, [object("a", 1)], "more"),
    page(5, [object("b", 2)]),
    watch(["ADDED", object("c", 6)], ["DELETED", object("a", 7)]),
    watch(["BOOKMARK", { metadata: { resourceVersion: "40" } }]),
  );
  expect(asked).toEqual(["list", "list more", "watch 5", "watch 7", "watch 40"]);
  expect(names).toEqual(["b", "c"]);
});

test("a connection that drops in the middle of an event resumes before that event", async () => {
  const cut = (response) =>
    response.write(`${lines([["ADDED", object("a", 6)]])}{"type":`, () => response.destroy());
  expect((await follow(page(5, []), cut)).asked.at(-1)).toMatch(/^watch [56]$/);
});

test("after a 410 it lists again and drops what went away meanwhile", async () => {
  const { asked, names } = await follow(
    page(5, [object("a", 1), object("b", 2)]),
    watch(["ERROR", { code: 410, message: "too old" }]),
    page(9, [object("b", 2)]),
  );
  expect(asked).toEqual(["list", "watch 5", "list", "watch 9"]);
  expect(names).toEqual(["b"]);
});

test("a list that fails half way removes nothing", async () => {
  const { names } = await follow(
    page(5, [object("a", 1)]),
    refuse(410),
    page(9, [], "more"),
    refuse(500),
  );
  expect(names).toEqual(["a"]);
});

test("a 429 is retried where it happened", async () => {
  const { asked } = await follow(page(5, [], "more"), refuse(429), page(5, []));
  expect(asked).toEqual(["list", "list more", "list more", "watch 5"]);
});

test("it keeps only the fields in use, and sets an unreadable object aside", async () => {
  const bulky = object("a", 1, { binaryData: { x: "y" } });
  Object.assign(bulky.metadata, {
    managedFields: [{}],
    annotations: { big: "x", "joiner.sh/x": "y" },
  });
  const { informer } = await follow(page(5, [bulky, object("bad", 2, { data: 7 })]));
  expect(informer.all()).toEqual([
    { metadata: { ...object("a", 1).metadata, annotations: { "joiner.sh/x": "y" } } },
  ]);
  expect([...informer.unreadable]).toEqual(["bad"]);
});

test("after a refresh, a watch that is behind brings in nothing that has come and gone", async () => {
  let behind;
  const { informer } = await followWith(
    [page(5, []), (response) => (behind = response), page(9, [])],
    2,
  );
  await informer.refresh();
  behind.write(
    lines([
      ["ADDED", object("ghost", 6)],
      ["ADDED", object("new", 10)],
    ]),
  );
  await until("the watch has caught up", () => informer.get("new"));
  expect(informer.get("ghost")).toBeUndefined();
});

test("late news neither rolls an object back nor revives it", async () => {
  const { informer } = await follow(
    page(5, [object("a", 4), object("b", 5)]),
    watch(["DELETED", object("b", 7)]),
  );
  informer.put(object("a", 3));
  informer.put(object("b", 6));
  expect(informer.all()).toEqual([object("a", 4)]);
});
