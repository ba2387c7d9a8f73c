/** The simulation's API server over HTTP on loopback, with pages and watches. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { route } from "../../src/simulation/api-server.ts";
import { Link } from "../../src/simulation/link.ts";

const BOOKMARK_MS = 60_000;

export async function serveOverHttp(api) {
  const link = new Link(api, () => Promise.resolve());
  const lists = new Map();
  let lastPage = 0;

  /** Every page of a list comes from the moment of its first. The next is made while the client reads this one. */
  function page(path, query): Buffer {
    const token = query.get("continue");
    const { body, makeNext } = token
      ? lists.get(token)()
      : pageOf(api.handle({ method: "GET", path }), 0, Number(query.get("limit")));
    lists.delete(token);
    setTimeout(() => makeNext(), 5);
    return body;
  }

  function pageOf(list, from: number, limit: number) {
    const token = from + limit < list.items.length ? `${++lastPage}` : undefined;
    let next;
    const makeNext = () => token && (next ??= pageOf(list, from + limit, limit));
    if (token) lists.set(token, makeNext);
    const items = list.items.slice(from, from + limit);
    return {
      body: Buffer.from(JSON.stringify({ metadata: { ...list.metadata, continue: token }, items })),
      makeNext,
    };
  }

  async function answer(request, response) {
    const { method, url: path } = request;
    const { query } = route(path);
    if (query.has("watch")) {
      response.flushHeaders();
      const ended = new AbortController();
      response.on("close", () => ended.abort());
      const send = (...events) =>
        response.write(events.map((event) => `${JSON.stringify(event)}\n`).join(""));
      const bookmarks = setInterval(
        () =>
          send({
            type: "BOOKMARK",
            object: { metadata: { resourceVersion: `${api.store.version}` } },
          }),
        BOOKMARK_MS,
      );
      try {
        for await (const batch of link.stream(path, ended.signal)) send(...batch);
      } catch ({ status: code, message }) {
        send({ type: "ERROR", object: { code, message } });
      }
      clearInterval(bookmarks);
      return response.end();
    }
    const body = JSON.parse((await text(request)) || "null");
    return response.end(
      query.has("limit") ? page(path, query) : JSON.stringify(api.handle({ method, path, body })),
    );
  }

  const server = createServer((request, response) => {
    answer(request, response).catch(({ status = 500, message }) =>
      response.writeHead(status).end(JSON.stringify({ message })),
    );
  });
  // The bench's own work can keep this server from noticing that a connection is in use.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
