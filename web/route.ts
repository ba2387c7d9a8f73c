/** All that a page shows is in its address, so that a link can be shared. */
import { useEffect, useLayoutEffect, useState } from "preact/hooks";

/** Where the user was on an entry of the browser's history. */
interface Place {
  readonly scrollY: number;
  readonly link: string | null | undefined;
}

history.scrollRestoration = "manual";

export function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [path = "", ...rest] = hash.replace(/^#\/?/, "").split("?");
  const query = new URLSearchParams(rest.join("?"));
  useLayoutEffect(returnToPlace, [path, query.get("name")]);
  return { page: path || "overview", query };
}

/** Call it before going elsewhere, so that Back leads to the same spot. */
export function keepPlace(element: Element | null): void {
  const place: Place = { scrollY, link: element?.closest("main a")?.getAttribute("href") };
  history.replaceState(place, "");
}

function returnToPlace(): void {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- only keepPlace sets it
  const place = history.state as Place | null;
  const links = [...document.querySelectorAll<HTMLElement>("main a")];
  links.find((each) => each.getAttribute("href") === place?.link)?.focus({ preventScroll: true });
  scrollTo(0, place?.scrollY ?? 0);
}

export function linkTo(page: string, query: Record<string, string> = {}): string {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${page}${given && `?${given}`}`;
}

/** The browser's own event would come later, or not at all. */
export function replaceRoute(link: string): void {
  history.replaceState(null, "", link);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
