import { afterAll, beforeAll, expect, test } from "bun:test";
import fc from "fast-check";
import type { GraphReport } from "../../src/api/graph/report.ts";
import { graphPage, type PatchReader, runPage } from "../../src/web/graph/pages.ts";
import { openBrowser } from "../support/browser.ts";
import { chain, graphOf, RELEASE, reportOf, route, shell, TANGLED, UNDER_WAY, visit } from "./view-fixtures.ts";

const HOSTILE = `"'></title></text></svg></pre><img src=x.png><script>alert(1)</script>`;

let browser: Awaited<ReturnType<typeof openBrowser>>;
beforeAll(async () => {
  browser = await openBrowser();
}, 60_000);
afterAll(() => browser[Symbol.asyncDispose]());

async function* namedPatch(id: string, from?: string) {
  yield Buffer.from(`-${from}\n+${id}\n`);
}
const render = async (report: GraphReport, readPatch: PatchReader = namedPatch) =>
  (await Array.fromAsync(runPage(report, readPatch))).join("");
const texts = (selector: string) => browser.page.locator(selector).allTextContents();

test("a graph's page keeps text inside its boxes, and follows the colour scheme", async () => {
  const { page } = browser;
  await page.setContent(graphPage("release", RELEASE));
  expect(await texts(".box .name")).toEqual([
    "plan",
    "each item of plan",
    "write",
    "build",
    "merge",
    "lint",
    "test",
    "review",
    "ship",
  ]);
  expect(await texts(".arrow.loop")).toEqual([
    expect.stringContaining("at most 3"),
    expect.stringContaining("at most 2"),
  ]);
  const spills = `[...document.querySelectorAll(".box")].filter((box) => box.getBBox().width > box.firstChild.getBBox().width).length`;
  expect(await page.evaluate<number>(spills)).toBe(0);
  const ink = () => page.evaluate<string>(`getComputedStyle(document.querySelector(".box .name")).fill`);
  const light = await ink();
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await ink()).not.toBe(light);
});

test("a run's page marks the way it took, and a node leads to its visit", async () => {
  const { page } = browser;
  await page.goto(`data:text/html;base64,${Buffer.from(await render(UNDER_WAY)).toString("base64")}`);
  expect(await texts(".box.running")).toEqual([expect.stringMatching(/merge.*waiting until.*2 visits/s)]);
  expect(await texts(".box.unreached .name")).toEqual(["ship"]);
  expect(await texts(".arrow.loop.taken")).toEqual([expect.stringMatching(/at most 3.*×1/s)]);
  const target = await page.locator("a:has(.name:text-is('write'))").getAttribute("href");
  expect((await texts(String(target)))[0]).toMatch(/parser.*Write the parser.*bash ls.*Written\..*-before\n\+after/s);
});

test("hostile text stays text on both pages", async () => {
  const { page, problems, requests } = browser;
  const graph = graphOf([shell(HOSTILE, HOSTILE)], [route(HOSTILE, { stop: HOSTILE })], { describe: HOSTILE });
  const error = { code: "INVALID_STATE", message: HOSTILE, fix: HOSTILE };
  const transcript = [{ type: "tool" as const, tool: HOSTILE, input: HOSTILE, output: HOSTILE }];
  const visited = visit(`${HOSTILE}#1`, { task: HOSTILE, result: HOSTILE, changesId: HOSTILE, error, transcript });
  requests.length = 0;
  for (const html of [graphPage(HOSTILE, graph), await render(reportOf([visited], { name: HOSTILE, graph, error }))]) {
    await page.setContent(html);
    expect(await texts("h1")).toEqual([HOSTILE]);
    expect(await page.locator("img, script").count()).toBe(0);
    expect(await page.locator("meta[http-equiv]").getAttribute("content")).toContain("default-src 'none'");
  }
  expect(await texts(".diff .added")).toEqual([`+${HOSTILE}`]);
  expect([...problems, ...requests]).toEqual([]);
});

test("a diff that cannot be read leaves the rest of the page", async () => {
  const broken = () => new ReadableStream<Uint8Array>({ start: (stream) => stream.error(new Error("gone")) });
  expect(await render(UNDER_WAY, broken)).toMatch(/The diff could not be read: gone.*merge#2/s);
});

test("any routes can be laid out", () => {
  fc.assert(
    fc.property(TANGLED, (graph) => void expect(graphPage("any", graph)).not.toMatch(/NaN|Infinity|d=""/)),
    { numRuns: 40 },
  );
});

test("a graph too large for a picture still lists every node", () => {
  expect(graphPage("long", chain(10_000))).toMatch(/too large for a picture.*<th>n9999</s);
});
