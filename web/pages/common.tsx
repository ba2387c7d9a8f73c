import type { View } from "../../src/insight/view.ts";
import type { Page } from "../../src/insight/views.ts";
import { smallDollars } from "../../src/ui/format.ts";
import { linkTo } from "../route.ts";

export interface Props {
  readonly view: View;
  readonly page: Page;
  readonly query: URLSearchParams;
}

/** With the date, unless it is today. */
export const clockTime = (atMs: number) =>
  new Date(atMs).toDateString() === new Date().toDateString()
    ? new Date(atMs).toLocaleTimeString(undefined, { hourCycle: "h23" })
    : new Date(atMs).toLocaleString(undefined, {
        month: "short",
        day: "numeric",
        hour: "2-digit",
        minute: "2-digit",
        hourCycle: "h23",
      });
/** A price of 0 is one that is not known. */
export const priced = (price: number, amount = price) =>
  price > 0 ? smallDollars(amount) : "Unknown";
export const NodeLink = ({ name }: { name: string }) => (
  <a href={linkTo("node", { name })}>{name}</a>
);
