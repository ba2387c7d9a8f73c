import { once } from "node:events";
import { createServer } from "node:http";
import { messageOf, UserError } from "../runtime/errors.ts";

export interface Reply {
  readonly ok: boolean;
  readonly body: string;
  readonly contentType?: string;
}

export type Routes = ReadonlyMap<string, () => Reply | Promise<Reply>>;

export interface Listening {
  readonly port: number;
  close(): void;
}

/** Serves a few fixed paths. `flag` is the setting to name if the port is taken. */
export async function serve(
  { host, port, flag }: { host: string | undefined; port: number; flag: string },
  routes: Routes,
): Promise<Listening> {
  const server = createServer((request, response) => {
    const route = routes.get(request.url?.split("?")[0] ?? "");
    if (route === undefined) return void response.writeHead(404).end("not found\n");
    Promise.resolve(route()).then(
      ({ ok, body, contentType = "text/plain" }) =>
        response.writeHead(ok ? 200 : 503, { "content-type": contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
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
