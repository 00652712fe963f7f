import axe from "axe-core";
import type { Page } from "playwright-core";

/** What axe finds serious in the present view, in light and in dark, and whether it fits a phone. */
export async function faultsOf(page: Page): Promise<string[]> {
  const faults: string[] = [];
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 390],
    ["light", 1200],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 760 });
    const found = await page.evaluate<
      string[]
    >(`axe.run({ preload: false, resultTypes: ["violations"] }).then(({ violations }) => violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary].join(" "))))`);
    if (await page.evaluate("document.documentElement.scrollWidth > innerWidth")) found.push("wider than the screen");
    faults.push(...found.map((fault) => `${colorScheme}: ${fault}`));
  }
  return faults;
}

export function controlsOf(page: Page) {
  const click = (name: string) => page.getByRole("button", { name, exact: true }).click();
  return {
    click,
    follow: (name: string) => page.getByRole("link", { name, exact: true }).click(),
    see: (text: string | RegExp, within = "body") => page.locator(within).getByText(text).first().waitFor(),
    state: (text: string) => page.locator(".facts .badge", { hasText: text }).waitFor(),
    /** Presses a button of the open dialog. */
    confirm: (name: string) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
    closed: () => page.getByRole("dialog").waitFor({ state: "detached" }),
    texts: (selector: string) => page.locator(selector).allInnerTexts(),
  };
}
