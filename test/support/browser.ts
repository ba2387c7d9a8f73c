import { chromium } from "playwright-core";
import { onTestFinished } from "vitest";
import { systemProgram } from "./programs.ts";

export const browser = systemProgram("chromium", "google-chrome");

/** A page that lasts for one test. `complaints` collects its errors, dialogs and requests to other hosts. */
export async function openPage() {
  const running = await chromium.launch({ executablePath: browser.path });
  onTestFinished(() => running.close());
  const page = await running.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(60_000);
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("dialog", (dialog) => {
    complaints.push(`a script opened a dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on("request", (request) => {
    if (!/^(http:\/\/127\.0\.0\.1:|file:|data:)/.test(request.url()))
      complaints.push(request.url());
  });
  const shows = (text, within = "main") => page.locator(within).getByText(text).first().waitFor();
  return { page, complaints, shows };
}

/** The text of the figure with this label. */
export const figureOn = (page, label) =>
  page
    .locator(".figure", { has: page.getByText(label, { exact: true }) })
    .locator("strong")
    .textContent();
