// Every view has an address, and all that chooses what is shown is in it.
import { PAGE_PATH } from "../../../api/dashboard.ts";
import { createStore } from "./store.ts";

type Query = Record<string, string | number | undefined>;

export const address = createStore(new URL(location.href));

export function navigate(to: string, { replace = false } = {}): void {
  const { pathname } = location;
  history[replace ? "replaceState" : "pushState"](null, "", to);
  address.set(new URL(location.href));
  if (location.pathname === pathname) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export const runAddress = (id: string, query: Query = {}): string =>
  withQuery(`${PAGE_PATH}/runs/${encodeURIComponent(id)}`, query);

/** The present address, with these parts of its query changed. */
export const changed = (query: Query): string =>
  withQuery(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...query });

export const useQueryParts = (): Partial<Record<string, string>> => Object.fromEntries(address.use().searchParams);

/** Makes Back work, and plain links to other views load nothing. */
export function followLinks(): void {
  addEventListener("popstate", () => address.set(new URL(location.href)));
  document.addEventListener("click", (event) => {
    const href = (event.target as Element).closest("a:not([target])")?.getAttribute("href");
    const isPlain = event.button === 0 && !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
    if (!href?.startsWith(PAGE_PATH) || !isPlain) return;
    event.preventDefault();
    navigate(href);
  });
}
