// Previews, the web terminal and a live change of the network limit, on servers that the tests start themselves.
import { afterAll, expect, test } from "bun:test";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { openBrowser } from "../support/browser.ts";
import { createWorld, ROOT, until } from "../support/world.ts";

const VITE_BIN = realpathSync(join(ROOT, "test/checks/fixtures/node_modules/.bin"));
const world = createWorld({ env: { PATH: `${VITE_BIN}:${process.env.PATH}` } });
afterAll(() => world[Symbol.asyncDispose]());

const json = async (...args: string[]) => (await world.ok([...args, "--json"])).json;

/** As a browser would, whatever this machine makes of `*.localhost`. */
function ask(url: string, { headers, ...init }: RequestInit = {}) {
  const { host, port, pathname, search } = new URL(url);
  const all = { host, ...headers } as Record<string, string>;
  return fetch(`http://127.0.0.1:${port}${pathname}${search}`, { ...init, headers: all, redirect: "manual" });
}

const ECHO = `require("http").createServer(async (request, response) => {
  if (request.url === "/away") return response.writeHead(302, { location: "http://localhost:8000/there" }).end();
  if (request.method === "PUT") return request.pipe(response);
  response.setHeader("set-cookie", ["a=1", "b=2"]);
  response.end(JSON.stringify({ url: request.url, headers: request.headers }));
}).listen(8000, "::1");`;

test("Vite reloads a module in Chromium, and its open page keeps the sandbox running", async () => {
  const page = (text: string) => `document.body.textContent = "${text}"; import.meta.hot.accept();`;
  const repo = await world.repo({
    "web/package.json": JSON.stringify({ scripts: { dev: "vite" } }),
    "web/index.html": '<link rel="icon" href="data:,"><body><script type="module" src="/main.js"></script>',
    "web/main.js": page("first"),
  });
  const box = await world.create("--from", repo, "--web-terminal", "--idle-timeout", "4");
  await using browser = await openBrowser();
  const started = await json("preview", "start", box, "--cwd", "web", "--name", "app");
  expect(started).toMatchObject({ port: 5173, name: "app", status: "ready" });

  await browser.page.goto(started.url);
  await browser.page.getByText("first").waitFor();
  const { origin } = new URL(started.url);
  expect(await browser.page.evaluate("window.kept = true, [location.href, document.cookie]")).toEqual([
    `${origin}/`,
    "",
  ]);
  // It would have stopped by the time that one made after it, with the same timeout, has.
  const idle = await world.create("--idle-timeout", "4");
  while ((await json("sandbox", "get", idle)).status !== "stopped") await Bun.sleep(500);
  await world.exec(box, `echo '${page("second")}' > web/main.js`);
  await browser.page.getByText("second").waitFor();
  expect(await browser.page.evaluate("window.kept")).toBe(true);
  expect(browser.problems).toEqual([]);
  const again = await world.ok(["preview", "start", box, "--cwd", "web"]);
  expect([again.stdout, again.stderr]).toEqual([`${started.url}\n`, expect.stringContaining("already running")]);

  const { webTerminalUrl } = (await json("sandbox", "get", box)).connection;
  expect((await fetch(`${webTerminalUrl}x`)).status).toBe(401);
  await browser.page.goto(webTerminalUrl);
  await browser.page.getByText("agent@sandbox").or(browser.page.getByText("bash-")).waitFor();
  await browser.page.keyboard.type("echo $((6 * 7))-$PWD\n");
  await browser.page.getByText("42-/workspace").waitFor();
});

test("a preview needs its own token and origin, hides the token from the app, and outlasts its engine", async () => {
  const box = await world.create("--from", await world.repo({ "echo.cjs": ECHO }));
  const { url } = await json("sandbox", "expose", box);
  const other = await json("preview", "publish", box, "--port", "9000");
  expect([other.status, (await ask(other.url)).status]).toEqual(["waiting", 503]);
  expect((await world.tangle(["preview", "start", box])).stderr).toContain("no package.json");
  const failed = await world.tangle(["preview", "start", box, "--command", "echo broken; exit 3"]);
  expect(failed.stderr).toMatch(/exit code 3.*broken/s);
  expect((await world.tangle(["preview", "list", "--self"])).stderr).toContain("--self is not supported");
  const start = () => json("preview", "start", box, "--command", "node echo.cjs");
  const { previewId, ...preview } = await start();
  expect(preview).toMatchObject({ url, port: 8000 });
  expect(await json("sandbox", "urls", box)).toEqual({ 8000: url, 9000: other.url });

  const { origin, hostname, search } = new URL(url);
  const cookie = search.slice(1);
  expect(hostname).not.toBe(new URL(other.url).hostname);
  const statusOf = async (at: string, headers = {}) => (await ask(at, { headers })).status;
  expect(await statusOf(origin)).toBe(401);
  expect(await statusOf(origin + new URL(other.url).search)).toBe(401);
  expect(await statusOf(origin, { connection: "upgrade", upgrade: "websocket" })).toBe(401);
  expect(await statusOf(url, { host: "example.com" })).toBe(403);
  expect(await statusOf(origin, { cookie, origin: new URL(other.url).origin })).toBe(403);
  const answer = await ask(`${origin}/a?x=%20&${cookie}&y`, { headers: { cookie: `mine=1; ${cookie}` } });
  expect(answer.headers.getSetCookie()).toEqual(["a=1", "b=2"]);
  const seen = await answer.json();
  expect(seen).toMatchObject({ url: "/a?x=%20&y", headers: { cookie: "mine=1" } });
  expect(JSON.stringify(seen)).not.toContain(cookie.split("=")[1]);
  expect((await ask(`${origin}/away${search}`)).headers.get("location")).toBe(`${origin}/there`);
  const body = Buffer.alloc(5_000_000, "large");
  expect(Buffer.from(await (await ask(url, { method: "PUT", body })).bytes()).equals(body)).toBe(true);

  await world.ok(["engine", "stop", "--force"]);
  await world.ok(["sandbox", "list"]);
  expect(await (await ask(url)).text()).toContain("The sandbox is stopped");
  expect((await start()).url).toBe(url);
  expect(await statusOf(url)).toBe(200);
  await world.ok(["preview", "rm", box, previewId]);
  await expect(ask(url)).rejects.toThrow();
  expect(await json("preview", "ls", box)).toMatchObject([{ port: 9000 }]);
  await world.ok(["sandbox", "delete", "--force", box]);
  await until(() =>
    ask(other.url).then(
      () => false,
      () => true,
    ),
  );
});

test("a new egress policy holds at once, ends open connections, and is kept", async () => {
  let held = false;
  using site = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    fetch({ url }) {
      if (!url.endsWith("/hold")) return new Response("reached");
      held = true;
      return new Promise<Response>(() => {});
    },
  });
  const box = await world.create("--network", "none");
  const curl = (path = "") => world.exec(box, `curl -s --noproxy "" http://127.0.0.1:${site.port}/${path} || echo cut`);
  expect(await curl()).toContain("--network none");
  const policy = { mode: "strict", allowDomains: [{ domain: "127.0.0.1", allowPrivateIps: ["127.0.0.1/32"] }] };
  const unix = join(world.tangleHome, "engine.sock");
  await fetch(`http://engine/v1/sandboxes/${box}/egress`, { unix, method: "PATCH", body: JSON.stringify(policy) });
  expect(await curl()).toBe("reached");
  expect(await json("sandbox", "network", box)).toMatchObject({ egressPolicy: policy, ports: [] });

  const holding = curl("hold");
  await until(() => held);
  expect((await world.ok(["sandbox", "network", box, "--egress", "blocked"])).stdout).toMatch(/Reaches +nothing/);
  expect(await holding).toBe("cut\n");
  await world.ok(["sandbox", "stop", box]);
  expect(await curl()).toContain("egressPolicy does not allow");
});
