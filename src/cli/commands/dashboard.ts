import { dashboardViews, type Look } from "../../insight/views.ts";
import { untilAborted } from "../../runtime/async.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { serveDashboard, type DashboardSettings } from "../../server/dashboard.ts";
import type { Options } from "../flags/command-flags.ts";
import type { DashboardOptions } from "../flags/run-flags.ts";
import { lookAt } from "../wiring/observing.ts";
import { stopOnSignals } from "../wiring/signals.ts";

export function dashboardSettingsOf(options: DashboardOptions): DashboardSettings {
  const { dashboardAddress: host, dashboardPort: port } = options;
  // It is no flag, since any user of the machine can read those.
  return { host, port, token: process.env.DASHBOARD_TOKEN || undefined };
}

/** Serves until `signal` aborts, and gives its address. */
export async function startDashboard(
  options: DashboardOptions,
  look: Look,
  signal: AbortSignal,
): Promise<string> {
  const settings = dashboardSettingsOf(options);
  const port = await serveDashboard(
    settings,
    dashboardViews(look, options.teamLabel, clock),
    signal,
  );
  return `http://${settings.host.includes(":") ? `[${settings.host}]` : settings.host}:${port}`;
}

export async function dashboardCommand(options: Options<"dashboard">): Promise<void> {
  const { signal } = stopOnSignals();
  await lookAt(options, signal, async (look) => {
    console.log(
      `The dashboard is at ${await startDashboard(options, look, signal)}. Ctrl-C stops it.`,
    );
    await untilAborted(signal);
  });
}
