import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, serverWith } from "../../test/support/scratch.ts";
import { VirtualClock } from "../simulation/virtual-clock.ts";
import { Credentials } from "./credentials.ts";
import { findConnection } from "./kubeconfig.ts";
import { HttpTransport } from "./transport.ts";

const config = (name, user, cluster = {}) =>
  JSON.stringify({
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server: `https://${name}.example/`, ...cluster } }],
    users: [{ name, user }],
  });

test("files in KUBECONFIG are merged, the first wins, and paths are relative to their file", () => {
  const folder = folderWith({
    one: config("one", { token: "secret" }),
    "deep/two": config(
      "two",
      { "client-key-data": btoa("KEY") },
      { "certificate-authority": "ca" },
    ),
    "deep/ca": "CA",
  });
  const env = {
    KUBECONFIG: ["missing", "one", "deep/two"].map((name) => join(folder, name)).join(":"),
  };
  expect(findConnection({ env })).toMatchObject({ server: "https://one.example", token: "secret" });
  expect(findConnection({ env, context: "two" })).toMatchObject({ ca: "CA", key: "KEY" });
  expect(() => findConnection({ env, context: "three" })).toThrow("defined are: one, two");
});

test("with no configuration it says so, and does not guess a server", () => {
  expect(() => findConnection({ env: { HOME: folderWith() } })).toThrow("no such kubeconfig");
});

test("a broken kubeconfig is not quoted", () => {
  const kubeconfig = join(folderWith({ bad: "token: secret: [" }), "bad");
  expect(() => findConnection({ kubeconfig })).toThrow(/^(?![^]*secret)[^]*not valid YAML/);
});

test("in a pod it uses the service account, and follows the token's rotation", async () => {
  const serviceAccountFolder = folderWith({ token: "first\n", "ca.crt": "CA", namespace: "ops" });
  const env = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "6443" };
  const connection = findConnection({ env, serviceAccountFolder });
  expect(connection).toMatchObject({ server: "https://[::1]:6443", ca: "CA", ownNamespace: "ops" });

  const clock = new VirtualClock();
  const credentials = new Credentials(connection, clock);
  expect((await credentials.get()).token).toBe("first");
  writeFileSync(join(serviceAccountFolder, "token"), "second");
  await clock.advance(60_000);
  expect((await credentials.get()).token).toBe("second");
});

test("an exec plugin runs once for many requests, again before expiry, and again on a 401", async () => {
  const plugin = `#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> "$0.runs"
printf '{"status":{"token":"%s%d","expirationTimestamp":"2026-01-01T00:15:00Z"}}' "$STEM" $(wc -l < "$0.runs")`;
  const seen = [];
  let refused = "";
  const server = await serverWith(({ headers: { authorization } }, response) => {
    seen.push(authorization);
    response.writeHead(authorization === refused ? 401 : 200).end("{}");
  });
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "./plugin",
    env: [{ name: "STEM", value: "t" }],
  };
  const folder = folderWith({ plugin, config: config("eks", { exec }, { server }) });
  const [connection, clock] = [
    findConnection({ kubeconfig: join(folder, "config") }),
    new VirtualClock(),
  ];
  const credentials = new Credentials(connection, clock);
  const transport = new HttpTransport({ connection, credentials, clock, qps: 100, burst: 100 });
  const call = () => transport.call({ method: "GET", path: "/" });

  await Promise.all([call(), call()]);
  await clock.advance(14 * 60_000);
  await call();
  refused = "Bearer t2";
  await call();
  expect(seen).toEqual(["t1", "t1", "t2", "t2", "t3"].map((token) => `Bearer ${token}`));
  expect(readFileSync(join(folder, "plugin.runs"), "utf8")).toContain('"kind":"ExecCredential"');
});
