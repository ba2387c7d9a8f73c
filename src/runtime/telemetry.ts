/** How the lower layers tell of their work without knowing of metrics. With no listener it costs nothing. */
import { channel } from "node:diagnostics_channel";

function topic<T>(name: string) {
  const own = channel(`joiner:${name}`);
  return {
    tell: (message: T): void => own.publish(message),
    listen: (listener: (message: T) => void): void =>
      // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- only `tell` publishes here
      own.subscribe((message) => listener(message as T)),
  };
}

export const reconciled = topic<{
  controller: string;
  result: "success" | "error" | "requeue_after";
  seconds: number;
  /** The keys that still wait. */
  depth: number;
}>("reconciled");
export const kubeCalled = topic<{ method: string; path: string; code: number; seconds: number }>(
  "kube",
);
export const awsCalled = topic<{
  service: string;
  action: string;
  code: number;
  attempts: number;
  seconds: number;
}>("aws");
export const batched = topic<{ batcher: string; size: number; seconds: number }>("batched");
export const messageHandled = topic<{ queuedSeconds: number | undefined }>("message");
