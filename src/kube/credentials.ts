import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { z } from "zod";
import type { Clock } from "../runtime/clock.ts";
import { codeOf } from "../runtime/errors.ts";
import type { Connection, ExecPlugin } from "./kubeconfig.ts";

const PLUGIN_TIMEOUT_MS = 30_000;
/** The kubelet rotates a pod's token on disk. */
const TOKEN_FILE_LIFE_MS = 60_000;
const EARLY_REFRESH_MS = 60_000;

export interface Credential {
  readonly token?: string;
  readonly cert?: string;
  readonly key?: string;
}

const pluginOutput = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

/** Keeps a credential fresh. However many requests are waiting, a plugin runs once. */
export class Credentials {
  readonly #connection: Connection;
  readonly #clock: Clock;
  #current: Promise<Credential> | undefined;
  #settled: Credential | undefined;
  #refreshAtMs = Infinity;

  constructor(connection: Connection, clock: Clock) {
    this.#connection = connection;
    this.#clock = clock;
  }

  get(): Promise<Credential> {
    if (this.#current === undefined || this.#clock.nowMs() >= this.#refreshAtMs) {
      this.#refreshAtMs = Infinity;
      this.#settled = undefined;
      this.#current = this.#fetch().then(
        (credential) => (this.#settled = credential),
        (error: unknown) => {
          this.#current = undefined;
          throw error;
        },
      );
    }
    return this.#current;
  }

  /** The server refused this one. */
  reject(credential: Credential): void {
    if (credential === this.#settled) this.#current = undefined;
  }

  async #fetch(): Promise<Credential> {
    const { token, tokenFile, exec, cert, key } = this.#connection;
    if (tokenFile !== undefined) {
      const fromFile = (await readFile(tokenFile, "utf8")).trim();
      this.#refreshAtMs = this.#clock.nowMs() + TOKEN_FILE_LIFE_MS;
      return { token: fromFile, cert, key };
    }
    if (exec === undefined || token !== undefined) return { token, cert, key };

    const status = await runPlugin(exec);
    const lifeMs = Date.parse(status.expirationTimestamp ?? "") - this.#clock.nowMs();
    if (!Number.isNaN(lifeMs)) {
      this.#refreshAtMs =
        this.#clock.nowMs() + Math.max(1000, lifeMs / 2, lifeMs - EARLY_REFRESH_MS);
    }
    return {
      token: status.token,
      cert: status.clientCertificateData ?? cert,
      key: status.clientKeyData ?? key,
    };
  }
}

async function runPlugin(plugin: ExecPlugin) {
  const { apiVersion, command, args, provideClusterInfo, cluster, installHint } = plugin;
  const spec = { interactive: false, cluster: provideClusterInfo ? cluster : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  const running = promisify(execFile)(command, args ?? [], { env, timeout: PLUGIN_TIMEOUT_MS });
  running.child.stdin?.end();
  // Neither the arguments nor the output may reach a log: both can hold secrets.
  const { stdout } = await running.catch((error: unknown) => {
    const stderr = error instanceof Error && "stderr" in error ? String(error.stderr) : "";
    const detail =
      codeOf(error) === "ENOENT" ? `it is not installed. ${installHint ?? ""}` : stderr;
    throw new Error(`credential plugin ${command} failed: ${detail.trim().slice(0, 500)}`);
  });
  try {
    return pluginOutput.parse(JSON.parse(stdout)).status;
  } catch {
    throw new Error(`credential plugin ${command} did not print an ExecCredential`);
  }
}
