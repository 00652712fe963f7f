// Against a stand-in for GitHub's contents API, on loopback with a certificate of its own.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { createWorld } from "../support/world.ts";

const TOKEN = "dummy-github-token";
const current = useWorld(createWorld);
const seen: { url: URL; authorization: string | null }[] = [];
const github = (path: string, repository?: string) => ({ kind: "github", path, repository });
const FILES: Record<string, string> = {
  "critic.json": JSON.stringify({
    name: "critic",
    resources: { skills: [github("pdf")], files: [{ path: "a.txt", resource: github("big.txt") }] },
  }),
  "pdf/SKILL.md": "main",
  "pdf/scripts/x.py": "x",
  "pdf/logo.png": "PNG\0",
  "big.txt": "sent raw",
};
let servers: Bun.Server<undefined>[];
let origin: string;

function contents(path: string, request: Request) {
  if (path === "moved.json") return Response.redirect(`https://localhost:${servers[1].port}/critic.json`);
  if (request.headers.get("accept")?.includes("raw")) return new Response(FILES[path]);
  if (path === "big.txt") return Response.json({ type: "file", encoding: "none", content: "" });
  if (FILES[path]) return Response.json({ type: "file", encoding: "base64", content: btoa(FILES[path]) });
  const below = Object.keys(FILES).flatMap((file) =>
    file.startsWith(`${path}/`) ? [file.slice(path.length + 1)] : [],
  );
  const entries = below.map((file) => ({ name: file.split("/")[0], type: file.includes("/") ? "dir" : "file" }));
  return entries.length > 0 ? Response.json(entries) : new Response(null, { status: 404 });
}

function answer(request: Request) {
  const [url, authorization] = [new URL(request.url), request.headers.get("authorization")];
  seen.push({ url, authorization });
  if (url.pathname === "/critic.json") return Response.json({ name: "web" });
  if (url.pathname === "/huge") return new Response(" ".repeat(9 * 2 ** 20));
  if (url.pathname === "/loop") return Response.redirect(request.url);
  if (url.pathname === "/plain") return Response.redirect(`http://localhost:${url.port}/critic.json`);
  const path = url.pathname.match(/^\/repos\/acme\/agents\/contents\/(.*)/)?.[1];
  return path && authorization === `Bearer ${TOKEN}` ? contents(path, request) : new Response(null, { status: 404 });
}

beforeAll(async () => {
  const world = current();
  await world.sh(
    "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost",
  );
  const tls = { key: Bun.file(join(world.home, "key.pem")), cert: Bun.file(join(world.home, "cert.pem")) };
  servers = [0, 1].map(() => Bun.serve({ hostname: "127.0.0.1", port: 0, tls, fetch: answer }));
  origin = `https://localhost:${servers[0].port}`;
  Object.assign(world.env, { NODE_EXTRA_CA_CERTS: tls.cert.name, GITHUB_API_URL: origin, GITHUB_TOKEN: TOKEN });
});
afterAll(() => Promise.all(servers.map((server) => server.stop(true))));

const show = (source: string, env = {}) => current().tangle(["agent", "profile", "show", source], { env });

test("an https profile is fetched without the GitHub token, within limits, and never over plain http", async () => {
  expect((await show(`${origin}/critic.json`)).json).toEqual({ name: "web" });
  expect(seen.at(-1)?.authorization).toBeNull();
  expect((await show(`${origin}/huge`)).json.error.cause).toBe("the limit is 8 MiB");
  expect((await show(`${origin}/loop`)).json.error.cause).toContain("too many times");
  expect((await show(`${origin}/plain`)).json.error.cause).toContain("is not https");
  expect((await show(origin.replace("https", "http"))).exitCode).toBe(64);
  expect((await show(`${origin}/critic.json`, { NODE_EXTRA_CA_CERTS: undefined })).exitCode).toBe(69);
});

test("a private GitHub profile needs the token, which does not follow a redirect elsewhere", async () => {
  expect((await show("github:acme/agents/critic.json@feature/x")).json.name).toBe("critic");
  expect(seen.at(-1)?.url.searchParams.get("ref")).toBe("feature/x");
  expect((await show("github:acme/agents/critic.json", { GITHUB_TOKEN: undefined })).json.error.nextStep).toContain(
    "GITHUB_TOKEN",
  );
  await show("github:acme/agents/moved.json");
  expect([seen.at(-1)?.url.port, seen.at(-1)?.authorization]).toEqual([String(servers[1].port), null]);
  expect((await show("github:acme/agents/../../x")).json.error.cause).toContain("outside the repository");
});

test("refs reach the engine inline, those with no repository coming from the profile's own", async () => {
  const { json, stderr } = await current().ok([
    "sandbox",
    "create",
    "--profile",
    "github:acme/agents/critic.json@v2",
    "--json",
  ]);
  expect(json.backend.profile.resources).toEqual({
    skills: [
      { kind: "inline", name: "pdf", content: "main" },
      { kind: "inline", name: "pdf/scripts/x.py", content: "x" },
    ],
    files: [{ path: "a.txt", resource: { kind: "inline", name: "big.txt", content: "sent raw" } }],
  });
  expect(stderr).toContain("logo.png");
  expect(seen.at(-1)?.url.searchParams.get("ref")).toBe("v2");
});

test("a ref that cannot be fetched stops everything, unless failOnError is false", async () => {
  const create = (failOnError?: boolean) => {
    current().write(".", {
      "p.json": JSON.stringify({ resources: { tools: [github("gone.ts", "acme/agents")], failOnError } }),
    });
    return current().tangle(["sandbox", "create", "--profile", "p.json", "--json"]);
  };
  expect((await create()).exitCode).toBe(65);
  const { json, stderr } = await create(false);
  expect([json.backend.profile.resources.tools, stderr]).toEqual([
    [],
    expect.stringContaining("gone.ts: it was not found"),
  ]);
});
