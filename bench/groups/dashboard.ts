// From asking for a page, with nothing cached, to the frame that shows its first screen.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openBrowser } from "../../test/support/browser.ts";
import { shellThenSay } from "../../test/support/scripted-model.ts";
import type { Group, Row } from "../benchmark.ts";
import { interleave, type Timing } from "../compare.ts";
import { copyRun } from "../stored-runs.ts";

const TARGET_MS = 1000;
const [RUNS, EVENTS, FILES] = [2000, 10_000, 500];
const WRITE = `mkdir -p made; for n in $(seq ${FILES}); do seq -f "export const value%g = compute('text', $n);" 40 > made/file-$n.js; done`;

function rowOf({ name, samples }: Timing): Row {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) =>
    Math.round(samples[Math.round((samples.length - 1) * share)] as number),
  );
  const target = { text: `≤ ${TARGET_MS} ms`, met: (middle as number) <= TARGET_MS };
  return { what: `dashboard, ${name}`, ours: `${middle} ms (${low}-${high})`, result: "", target };
}

/** Repeats a real run's text and tool calls, each under a new id, and ends with a line to look for. */
function lengthenLog(home: string, id: string): void {
  const path = join(home, "runs", id, "events.jsonl");
  const entries = readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const parts = entries.filter(({ event }) => event === "message.part.updated");
  const lineOf = (entry: (typeof parts)[0], part: object, more = {}): string =>
    `${JSON.stringify({ ...entry, data: { ...entry.data, part: { ...entry.data.part, ...part }, ...more } })}\n`;
  const copies = Array.from({ length: EVENTS - 1 }, (_, at) => {
    const entry = parts[at % parts.length];
    return lineOf(entry, { id: `${entry.data.part.id}-${Math.floor(at / parts.length)}` });
  });
  writeFileSync(path, copies.join(""));
  appendFileSync(path, lineOf(parts.at(-1), { id: "last" }, { delta: "The last line." }));
}

export const dashboard: Group = async function* ({ world, repository, tangle }) {
  // Only the tests have the engine check each event against its schema.
  world.env.TANGLE_CHECK_REPLIES = undefined;
  async function prompt(command: string): Promise<string> {
    world.model.setScript(shellThenSay([command], "I changed `sum.js`, and **the tests pass**.\n\n- One\n- Two"));
    return (
      await world.ok(["agent", "prompt", "Work", "--from", ".", "--harness", "pi", "--json"], { cwd: repository })
    ).json.runId;
  }
  const [long, wide] = [await prompt("seq 40 | tee lines"), await prompt(WRITE)];
  await tangle("engine", "stop", "--force");
  copyRun(world.tangleHome, long, RUNS - 2);
  lengthenLog(world.tangleHome, long);

  await using cleanUp = new AsyncDisposableStack();
  const { url } = (await world.ok(["ui", "--no-open", "--json"])).json;
  cleanUp.defer(async () => void (await world.ok(["ui", "stop"])));
  const { page } = cleanUp.use(await openBrowser());
  await page.goto(url);
  const session = await page.context().newCDPSession(page);
  await session.send("Network.enable");
  await session.send("Network.setCacheDisabled", { cacheDisabled: true });
  const view = (name: string, path: string, selector: string, text: string) => ({
    name,
    async run() {
      await page.goto(new URL(path, url).href, { waitUntil: "commit" });
      await page.evaluate(`new Promise((shown) => {
        const isThere = () => [...document.querySelectorAll("${selector}")].some((one) => one.textContent.includes("${text}"));
        const look = () => (isThere() ? setTimeout(shown) : requestAnimationFrame(look));
        requestAnimationFrame(look);
      })`);
    },
    // A line of text from the same origin, so that starting a process of the browser's is not timed.
    after: () => page.goto(new URL("/ui/assets/none", url).href),
  });
  const timings = await interleave(
    7,
    [
      view("a list of 2,000 runs", "/ui", ".run", "Work"),
      view("the end of a transcript of 10,000 events", `/ui/runs/${long}`, ".markdown", "The last line."),
      view("a diff of 500 files", `/ui/runs/${wide}?tab=changes`, ".diff .hljs-keyword", "export"),
    ],
    1,
  );
  yield* timings.map(rowOf);
};
