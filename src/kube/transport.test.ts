import { expect, test } from "vitest";
import { until } from "../../test/support/cluster.ts";
import { serverWith } from "../../test/support/scratch.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { Credentials } from "./credentials.ts";
import { HttpTransport } from "./transport.ts";

test("lists that wait to be read hold up no other call, and one that is cut off fails alone", async () => {
  const held = new Map();
  const server = await serverWith((request, response) => {
    if (request.url === "/one") return void response.end("{}");
    response.write('{"items": ');
    held.set(request.url, response);
  });
  const [connection, limits] = [{ server }, { qps: 1000, burst: 1000 }];
  const credentials = new Credentials(connection, clock);
  const transport = new HttpTransport({ connection, credentials, clock, ...limits });
  const lists = [];
  for (const path of ["/a", "/b", "/c", "/d"]) {
    lists.push(transport.call({ method: "GET", path, isList: true }).catch(() => "failed"));
    await until(`${path} is asked for`, () => held.has(path));
  }
  held.get("/c").destroy();
  expect(await transport.call({ method: "GET", path: "/one" })).toEqual({});

  for (const path of ["/d", "/b", "/a"]) held.get(path).end(`"${path}"}`);
  expect(await Promise.all(lists)).toEqual([
    { items: "/a" },
    { items: "/b" },
    "failed",
    { items: "/d" },
  ]);
});
