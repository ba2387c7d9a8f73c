import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock as clock } from "../runtime/clock.ts";
import { UserError } from "../runtime/errors.ts";

const STARTUP_TIMEOUT_MS = 90_000;

/**
 * Runs the program and kills it when standard input closes. That happens however we end, `kill -9`
 * included, so no server is ever left behind.
 */
const TETHER = `exec 3<&0; "$@" 3<&- & child=$!
(read -r _ <&3; kill -9 $child) >/dev/null 2>&1 & watcher=$!
wait $child; status=$?; kill $watcher 2>/dev/null; exit $status`;

/** Programs that live and die together, each logging to a file in `folder`. */
export class Processes {
  readonly #folder: string;
  /** By name. */
  readonly #started = new Map<
    string,
    { command: readonly string[]; child: ChildProcess; exited: Promise<void> }
  >();
  readonly #failed = new AbortController();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Aborts, with a `UserError` as its reason, if a program ends by itself. */
  get failure(): AbortSignal {
    return this.#failed.signal;
  }

  start(name: string, command: readonly string[]): void {
    const logPath = join(this.#folder, `${name}.log`);
    const log = openSync(logPath, "a");
    const child = spawn("/bin/sh", ["-c", TETHER, name, ...command], {
      stdio: ["pipe", log, log],
      // Out of reach of the terminal's Ctrl-C, and of variables that point at a real cluster.
      detached: true,
      env: { PATH: process.env.PATH, HOME: this.#folder },
    });
    closeSync(log);
    const exited = new Promise<void>((resolve) => {
      child.once("close", () => resolve()).once("error", () => resolve());
    }).then(() => {
      if (this.#started.get(name)?.child !== child) return;
      const tail = readFileSync(logPath, "utf8").trimEnd().split("\n").slice(-5).join("\n  ");
      this.#failed.abort(new UserError(`${name} stopped unexpectedly. Its log ends with:`, tail));
    });
    this.#started.set(name, { command, child, exited });
  }

  /** Kills one program, and returns the command that would start it again. */
  async kill(name: string): Promise<readonly string[]> {
    const { command, child, exited } = this.#started.get(name)!;
    this.#started.delete(name);
    child.stdin?.destroy();
    await exited;
    return command;
  }

  /** Polls until `check` gives true. Errors from it only mean "not yet". */
  async waitFor(what: string, check: () => Promise<boolean>, signal?: AbortSignal): Promise<void> {
    const deadlineMs = clock.monotonicMs() + STARTUP_TIMEOUT_MS;
    while (!(await check().catch(() => false))) {
      signal?.throwIfAborted();
      this.failure.throwIfAborted();
      if (clock.monotonicMs() > deadlineMs) {
        throw new UserError(
          `Gave up waiting for ${what}.`,
          "Check that the machine has CPU and disk to spare.",
        );
      }
      await clock.sleep(100, this.failure);
    }
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#started.keys()].map((name) => this.kill(name)));
  }
}
