import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { pipeline } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import { messageOf, UserError } from "../runtime/errors.ts";

export interface Reply {
  readonly ok: boolean;
  /** A long one comes in pieces, between which other work goes on. */
  readonly body: string | Iterable<string>;
  readonly contentType?: string;
}

export type Routes = ReadonlyMap<string, () => Reply | Promise<Reply>>;

export interface Listening {
  readonly port: number;
  close(): void;
}

const CHUNK_LENGTH = 2 ** 16;

async function* inChunks(pieces: Iterable<string>): AsyncIterable<string> {
  let chunk = "";
  for (const piece of pieces) {
    if ((chunk += piece).length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = await setImmediate("");
  }
  yield chunk;
}

interface Address {
  readonly host: string | undefined;
  readonly port: number;
  /** The setting to name if the port is taken. */
  readonly flag: string;
}

/** Serves a few fixed paths. */
export function serve(address: Address, routes: Routes): Promise<Listening> {
  return listen(address, (request, response) => {
    const route = routes.get(request.url?.split("?")[0] ?? "");
    if (route === undefined) return void response.writeHead(404).end("not found\n");
    Promise.resolve(route())
      .then(({ ok, body, contentType = "text/plain" }) =>
        pipeline(
          inChunks(typeof body === "string" ? [body] : body),
          response.writeHead(ok ? 200 : 503, { "content-type": contentType }),
        ),
      )
      .catch(() => response.destroy());
  });
}

export async function listen(
  { host, port, flag }: Address,
  onRequest: RequestListener,
): Promise<Listening> {
  const server = createServer(onRequest);
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new UserError(
      `Cannot listen on port ${port}: ${messageOf(error)}.`,
      `Choose another with ${flag}.`,
    );
  });
  const address = server.address();
  return {
    port: typeof address === "object" && address !== null ? address.port : port,
    close() {
      server.close().closeAllConnections();
    },
  };
}
