// Headless Chromium, for the pages that the binary serves.
import { chromium } from "playwright-core";

/** `requests` collects every URL asked for, and `problems` every script error and content-policy violation. */
export async function openBrowser(viewport = { width: 1200, height: 760 }) {
  const executablePath = Bun.which("chromium") ?? Bun.which("chromium-browser");
  if (!executablePath) throw new Error("chromium is not on PATH; `npm run setup` installs it");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({ viewport });
  page.setDefaultTimeout(60_000);
  const requests: string[] = [];
  const problems: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  page.on("websocket", (socket) => requests.push(socket.url()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  return { page, requests, problems, [Symbol.asyncDispose]: () => browser.close() };
}
