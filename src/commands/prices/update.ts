import { messageOf, TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { LIMITS } from "../../base/names.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { parsePriceList, priceListPath } from "../../formats/price-list.ts";
import { readUserStream, readUserText, resolveUserPath } from "../../formats/user-file.ts";

const PUBLISHED = "https://raw.githubusercontent.com/pydantic/genai-prices/main/prices/new_data/v2/data.json";
const TIMEOUT_MS = 60_000;

async function download(url: string, cancel: AbortSignal): Promise<string> {
  try {
    const response = await fetch(url, { signal: AbortSignal.any([cancel, AbortSignal.timeout(TIMEOUT_MS)]) });
    if (!response.ok || !response.body) throw new Error(`it answered ${response.status}`);
    return await readUserStream(response.body, url, LIMITS.inputFileBytes);
  } catch (thrown) {
    cancel.throwIfAborted();
    const nextStep = "The prices are as they were. Try again, or give a copy of the list with --from.";
    throw new TangleError("NETWORK_ERROR", `Cannot download ${url}`, { cause: messageOf(thrown), nextStep });
  }
}

export default command({
  details:
    "Keeps the newest genai-prices list in the Tangle home, where it comes before the one in this binary until the binary is upgraded. Your own `prices` in config.json still come first.",
  flags: { from: flag.string("url|file", "Another copy of that list") },
  examples: ["tangle prices update", "tangle prices update --from data.json"],
  async run({ flags: { from = PUBLISHED }, signal }) {
    const text = await (/^https?:/.test(from) ? download(from, signal) : readUserText(resolveUserPath(from)));
    const models = parsePriceList(text, from).flatMap((provider) => provider.models).length;
    const path = priceListPath(tangleHome());
    writePrivateFile(path, text);
    return { data: { path, models }, done: `Kept the prices of ${models} models in ${path}` };
  },
});
