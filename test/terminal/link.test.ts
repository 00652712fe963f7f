import { afterAll, expect, test } from "bun:test";
import { join } from "node:path";
import { openBrowser } from "../support/browser.ts";
import { createWorld, ROOT, until } from "../support/world.ts";
import { openWindow } from "./tmux.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());

const UPGRADE = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
};
const statusOf = async (url: string, headers = {}) => (await fetch(url.replace(/^ws/, "http"), { headers })).status;
const startShell = async (box: string) => (await world.ok(["shell", box, "--json"])).json;

test("a browser and a terminal watch and type at once", async () => {
  world.model.setScript(({ prompt }) => ({ text: `You said ${prompt.toUpperCase()}` }));
  const flags = ["--from", await world.repo(), "--harness", "claude-code", "--model", "claude-sonnet-4-6"];
  const { json: started } = await world.ok(["agent", "prompt", "--interactive", "--json", ...flags, "--", "-v one"]);
  expect(started).toMatchObject({
    state: "running",
    harness: "claude-code",
    sessionId: expect.stringMatching(/^int-/),
  });

  await using browser = await openBrowser();
  const { page } = browser;
  await page.goto(started.webUrl);
  await page.getByText("You said -V ONE").waitFor();
  await using window = await openWindow(world);
  await window.tangle("agent", "attach", started.sandboxId);
  await page.getByText("2 watching").waitFor();

  await page.keyboard.type("from the page");
  await window.sees("from the page");
  await page.keyboard.press("Enter");
  await page.getByText("You said FROM THE PAGE").waitFor();
  await window.type("from the terminal");
  await page.getByText("from the terminal").waitFor();
  await window.press("Enter");
  await page.getByText("You said FROM THE TERMINAL").waitFor();
  await page.screenshot({ path: join(ROOT, "dist/terminal-page.png") });

  await world.ok(["sandbox", "stop", started.sandboxId]);
  await page.getByRole("status").getByText("stopped").waitFor();
  expect(browser.problems).toEqual([]);
  expect(browser.requests).toEqual([started.webUrl, started.streamUrl]);
});

test("the port serves only a terminal's own token, host and origin, and closes with the last terminal", async () => {
  const box = await world.create();
  const [{ webUrl, streamUrl }, other] = [await startShell(box), await startShell(box)];
  const { origin, port, search } = new URL(webUrl);
  const withToken = (url: string, from: string) => url.replace(/token=.*/, from.replace(/.*(?=token=)/, ""));
  expect(await statusOf(webUrl, { origin })).toBe(200);
  for (const [url, headers] of [
    [webUrl, {}],
    [streamUrl, UPGRADE],
  ]) {
    expect(await statusOf(withToken(url, "token=wrong"), headers)).toBe(401);
    expect(await statusOf(withToken(url, ""), headers)).toBe(401);
    expect(await statusOf(url, { ...headers, host: `rebound.example:${port}` })).toBe(403);
    expect(await statusOf(url, { ...headers, origin: "http://127.0.0.1:1" })).toBe(403);
  }
  expect(await statusOf(withToken(streamUrl, other.streamUrl), UPGRADE)).toBe(404);
  expect(await statusOf(`${origin}/v1/sandboxes${search}`)).toBe(404);

  await world.ok(["sandbox", "stop", box]);
  await expect(fetch(webUrl, { keepalive: false })).rejects.toThrow();
});

test("the socket takes its token as a subprotocol, survives a flood and hangs up on nonsense", async () => {
  const { streamUrl } = await startShell(await world.create());
  const [address, token] = streamUrl.split("?token=");
  const socket = new WebSocket(address, [`bearer.${Buffer.from(token).toString("base64url")}`]);
  let tail = "";
  socket.onmessage = ({ data }) => (tail = (tail + data).slice(-2000));
  await new Promise((resolve) => (socket.onopen = resolve));
  socket.send(JSON.stringify({ type: "init", cols: 80, rows: 24 }));
  socket.send(JSON.stringify({ type: "input", data: "seq 1000000; echo $((6 * 7)) at last\r" }));
  await until(() => tail.includes("42 at last"));
  socket.send('{"type":"resize","cols":-1}');
  expect(await new Promise((resolve) => (socket.onclose = ({ code }) => resolve(code)))).toBe(1008);
});

test("the page is served when run from source too", async () => {
  await using source = createWorld();
  const tangle = async (...args: string[]) =>
    (await source.spawn([process.execPath, join(ROOT, "src/main.ts"), ...args, "--json"]).finished).json;
  const { webUrl } = await tangle("shell", (await tangle("sandbox", "create")).id);
  expect(await (await fetch(webUrl)).text()).toContain("new FitAddon.FitAddon()");
});
