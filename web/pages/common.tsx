import type { View } from "../../src/insight/view.ts";
import type { Page } from "../../src/insight/views.ts";
import { linkTo } from "../route.ts";

export interface Props {
  readonly view: View;
  readonly page: Page;
  readonly query: URLSearchParams;
}

export const clockTime = (atMs: number) =>
  new Date(atMs).toLocaleTimeString(undefined, { hourCycle: "h23" });
export const NodeLink = ({ name }: { name: string }) => (
  <a href={linkTo("node", { name })}>{name}</a>
);
