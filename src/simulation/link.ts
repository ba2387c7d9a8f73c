import type { Call, Transport } from "../kube/transport.ts";
import { route, type ApiServer } from "./api-server.ts";
import type { Change } from "./object-store.ts";

/** One client's connection to the in-memory API server. */
export class Link implements Transport {
  readonly #server: Pick<ApiServer, "store" | "handle">;
  /** Waited for before each request, reply and batch of watch events. */
  readonly #delay: () => Promise<void>;
  #isCut = false;

  constructor(server: Pick<ApiServer, "store" | "handle">, delay: () => Promise<void>) {
    this.#server = server;
    this.#delay = delay;
  }

  /** As when the client's process is killed: nothing more gets through. */
  cut(): void {
    this.#isCut = true;
  }

  async call(call: Call): Promise<unknown> {
    await this.#pass();
    const reply = this.#server.handle(call);
    await this.#pass();
    return reply;
  }

  async *stream(path: string, signal: AbortSignal): AsyncIterable<unknown[]> {
    const { store } = this.#server;
    const { plural, selects, query } = route(path);
    const isWanted = (change: Change) => change.plural === plural && selects(change.object);
    const queue = store.since(Number(query.get("resourceVersion"))).filter(isWanted);
    let wake: () => void = () => undefined;
    const listener = (change: Change) => {
      if (!isWanted(change)) return;
      queue.push(change);
      wake();
    };
    store.listeners.add(listener);
    const end = () => {
      store.listeners.delete(listener);
      signal.removeEventListener("abort", end);
      wake();
    };
    signal.addEventListener("abort", end);
    try {
      while (!signal.aborted) {
        if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        await this.#pass();
        yield queue.splice(0).map(({ type, object }) => ({ type, object }));
      }
    } finally {
      end();
    }
  }

  async #pass(): Promise<void> {
    await this.#delay();
    if (this.#isCut) throw new Error("the connection is cut");
  }
}
