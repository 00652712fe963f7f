// A newer copy of the genai-prices list, which `tangle prices update` keeps in the Tangle home.
import { join } from "node:path";
import * as v from "valibot";
import { validate } from "../base/validate.ts";
import { parseUserJson } from "./user-file.ts";

export const priceListPath = (home: string): string => join(home, "prices.json");

const Model = v.looseObject({ id: v.string(), match: v.looseObject({}), prices: v.nonNullish(v.unknown()) });
const PriceList = v.pipe(v.array(v.looseObject({ id: v.string(), models: v.array(Model) })), v.minLength(1));

export const parsePriceList = (text: string, name: string): v.InferOutput<typeof PriceList> =>
  validate(PriceList, parseUserJson(text, name), "FILE_INVALID", `${name} is not a genai-prices list`);

let latest: { stamp: string; list: Promise<unknown[]> } | undefined;

/** Empty where there is none, or where this program is newer and so has a newer list of its own. */
export function readRefreshedPrices<Provider>(home: string): Promise<Provider[]> {
  const file = Bun.file(priceListPath(home));
  if (file.size === 0 || file.lastModified < Bun.file(process.execPath).lastModified) return Promise.resolve([]);
  const stamp = `${file.name} ${file.lastModified}`;
  if (latest?.stamp !== stamp) {
    const list = file.text().then((text) => parsePriceList(text, priceListPath(home)));
    latest = { stamp, list: list.catch(() => []) };
  }
  return latest.list as Promise<Provider[]>;
}
