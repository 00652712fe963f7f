// Alice shares a sandbox with a user of each role.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROLES } from "../../src/api/roles.ts";
import { leastRoleFor } from "../../src/server/team/roles.ts";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import { startRemoteServer } from "../support/mcp-servers.ts";
import { processesWith, uniqueSeconds, until } from "../support/world.ts";
import { ROUTES } from "./routes.ts";
import { type Client, type Server, startServer } from "./support.ts";

let server: Server;
let alice: Client;
let repo: string;
let box: string;
let S: string;
/** Each is named for the role that they are given. */
const users: Record<string, Client> = {};

const ask = async ({ key }: Client, route: string, body?: object) => {
  const response = await server.call(route, { key, body });
  const text = await response.text();
  return { status: response.status, text, json: /^[{[]/.test(text) ? JSON.parse(text) : undefined };
};
const prompt = (who: Client, ...flags: string[]) =>
  who.tangle(["agent", "prompt", box, "work", "--harness", "claude-code", "--json", ...flags]);

beforeAll(async () => {
  server = await startServer({ flags: ["--max-spend-usd", "100"] });
  standIn(server.world, `${CALL_MODEL}\necho more >> README.md\nanswer done`);
  server.model.setScript(() => ({ text: "Done." }));
  alice = await server.client("alice");
  for (const name of [...ROLES, "stranger"]) users[name] = await server.client(name);
  repo = await alice.repo();
  box = await alice.create("--from", repo, "--name", "shared");
  S = `/v1/sandboxes/${box}`;
  for (const role of ROLES) await alice.ok(["permissions", "add", "shared", "--userId", role, "--role", role]);
});
afterAll(() => server[Symbol.asyncDispose]());

test("an editor's prompt spends their own quota, and gets nothing else of the owner's", async () => {
  const { editor } = users;
  const { exitCode, json } = await prompt(editor);
  expect([exitCode, json.response]).toEqual([0, "done"]);
  const spent = async (who: Client) => (await ask(who, "GET /subscription")).json.creditsUsedUsd;
  expect(json.costUsd).toBeGreaterThan(0);
  expect(await spent(editor)).toBeCloseTo(json.costUsd, 8);
  expect(await spent(alice)).toBe(0);

  using tools = startRemoteServer();
  const connect = { name: "tools", server: { transport: "http", url: `${tools.url}/mcp` } };
  expect((await ask(alice, "POST /v1/hub/connections", connect)).status).toBeLessThan(300);
  const connections = [{ connectionId: "*", capabilities: ["*"] }];
  const turn = (more: object) =>
    ask(editor, `POST ${S}/runtime/agents/run/stream`, { parts: [{ type: "text", text: "aGk=" }], ...more });
  expect((await turn({ connections })).text).toContain("--connection cannot be used");
  expect((await turn({ budgetId: "hers" })).text).toContain("budgetId cannot be used");
  const withProfile = await turn({ backend: { type: "claude-code", profile: { connections } } });
  expect(withProfile.text).toContain("Only alice can give an agent their Hub connections");
  expect((await prompt(editor, "--detach")).json.error.message).toContain("--detach cannot be used");
  expect((await prompt(users.viewer)).json.error.message).toContain("takes the editor role");
  expect(server.model.requests).toHaveLength(1);
});

test("another owner reaches its snapshots by name, and the branches that they make", async () => {
  const json = async (...args: string[]) => (await users.owner.ok([...args, "--json"])).json;
  const { snapshotId } = await json("snapshot", "create", "alice/shared");
  expect(await json("snapshot", "list", "alice/shared")).toMatchObject([{ snapshotId }]);
  expect((await json("snapshot", "delete", "alice/shared", snapshotId)).outcome).toBe("deleted");
  const { children } = await json("branch", "create", "alice/shared");
  await json("sandbox", "delete", children[0].sandboxId, "--force");
});

test("a viewer lists, diffs and applies it, reads only its workspace, and sees no link", async () => {
  const { viewer } = users;
  await alice.ok(["sandbox", "apply", box]);
  await alice.ok(["sandbox", "stop", box]);
  await alice.sh("git checkout -q README.md", repo);
  expect((await viewer.ok(["sandbox", "list", "--json"])).json).toMatchObject([{ id: box, name: "alice/shared" }]);
  expect((await viewer.ok(["sandbox", "diff", "alice/shared"])).stdout).toContain("+more");
  // That Alice has applied it takes nothing from what the viewer gets.
  await viewer.ok(["sandbox", "apply", box, "--to", repo]);
  expect(readFileSync(join(repo, "README.md"), "utf8")).toBe("hello\nmore\n");

  const read = (path: string, who = viewer) => ask(who, `POST ${S}/runtime/files/read`, { path });
  expect((await read("README.md")).text).toContain("hello");
  expect((await read("/etc/passwd", users.editor)).status).toBe(200);
  for (const path of ["/proc/self/environ", "../etc/passwd", "/workspace/../etc/passwd", "~/.profile"])
    expect((await read(path)).status, path).toBe(403);
  expect((await ask(viewer, `GET ${S}/runtime/fs/list/`)).status).toBe(200);
  for (const rest of ["list//etc", "list/%2Fetc", "%6Cist/a/runtime/fs/list%2Fetc"])
    expect((await ask(viewer, `GET ${S}/runtime/fs/${rest}`)).status, rest).toBe(403);
  expect((await ask(viewer, `POST ${S}/resume`, { resources: { memoryMB: 4096 } })).status).toBe(403);

  const { webUrl } = (await ask(alice, `POST ${S}/runtime/terminals`)).json;
  expect((await ask(alice, `GET ${S}/runtime/agents/sessions`)).text).toContain(webUrl);
  expect((await ask(viewer, `GET ${S}/runtime/agents/sessions`)).text).not.toContain(webUrl);
});

test("every route, with every role", async () => {
  const ids: Record<string, string> = {
    sandboxes: box,
    changes: (await ask(alice, `POST ${S}/changes`)).json.id,
    runs: (await ask(alice, "GET /v1/runs")).json.runs[0].id,
    budgets: (await ask(alice, "POST /v1/budgets", { maxUsd: 1 })).json.id,
    fleets: (await ask(alice, "POST /v1/fleets", { id: "hers", machines: [{ machineId: "m", sandboxId: box }] })).json
      .fleet.id,
    reports: (await alice.ok(["intelligence", "sandbox", box, "--json"])).json.jobId,
  };
  const unshared = await alice.create();
  const hers = [unshared, ids.budgets, ids.reports, "hers"];
  const wrong: string[] = [];
  const readable: string[] = [];
  for (const route of ROUTES) {
    const kind = route.match(/(\w+)\/\{id\}/)?.[1] ?? "";
    const least = leastRoleFor(route);
    const fill = (id: string) => route.replace("{id}", id).replace(/\{\w+\}/g, "0");
    for (const [role, user] of Object.entries(users)) {
      // A role is checked before the query is, so a request that passes is refused for this one and does nothing.
      const { status, text } = await ask(user, `${fill(ids[kind] ?? "0")}?untaken=1`);
      const outcome = status === 400 && text.includes("untaken") ? "let in" : status;
      const isShared = role !== "stranger" && /^(sandboxes|changes|runs)$/.test(kind);
      const isLetIn = least && ROLES.indexOf(role as never) >= ROLES.indexOf(least);
      if (isShared && outcome !== (isLetIn ? "let in" : 403)) wrong.push(`${role} ${route}: ${status} ${text}`);
      if (isShared && role === "viewer" && outcome === "let in") readable.push(route);
      if (isShared || !(ids[kind] || route.startsWith("GET")) || /doctor/.test(route)) continue;
      // The rest go to the user's own engine, where nothing of hers is.
      const own = await ask(user, fill(ids[kind] ?? "0"));
      const leaks = ids[kind] ? ![400, 404].includes(own.status) : hers.some((id) => own.text.includes(`"${id}"`));
      if (leaks) wrong.push(`${role} ${route}: ${own.status} ${own.text}`);
    }
    if (kind === "sandboxes" && (await ask(users.owner, fill(unshared))).status !== 404)
      wrong.push(`unshared ${route}`);
  }
  expect(wrong).toEqual([]);
  expect(
    readable.filter((route) => /terminals|commands|exec|spawn|ssh|preview|network|interactive/.test(route)),
  ).toEqual([]);
  expect(readable.filter((route) => !route.startsWith("GET")).map((route) => route.split("/").at(-1))).toSatisfy(
    (endings) => endings.every((end) => /^(changes|resume|read|list|search|part|applied|\{userId\})$/.test(end)),
  );
  const start = { kind: "prompt", spec: { text: "x", sandboxId: unshared } };
  expect((await ask(users.owner, "POST /v1/runs", start)).text).toContain("There is no sandbox");
});

test("an admin manages only editors and viewers, and nobody the maker", async () => {
  const { admin, editor, stranger } = users;
  const fails = async (who: Client, ...words: string[]) =>
    (await who.tangle(["permissions", ...words, "--json"])).json.error?.message;
  expect(await fails(editor, "add", box, "stranger")).toContain("takes the admin role");
  expect(await fails(editor, "remove", box, "viewer")).toContain("takes the admin role");
  expect(await fails(admin, "add", box, "stranger", "--role", "admin")).toContain("takes the owner role");
  expect(await fails(admin, "remove", box, "owner")).toContain("takes the owner role");
  expect(await fails(users.owner, "remove", box, "alice")).toContain("always its owner");
  expect(await fails(alice, "add", box, "nobody")).toContain("no user nobody");
  await admin.ok(["permissions", "add", box, "--user-id", "stranger"]);
  await server.restart();
  const listed = (await stranger.ok(["permissions", "list", box, "--json"])).json;
  expect(listed.map(({ userId, role }) => `${userId} ${role}`)).toEqual([
    "alice owner",
    ...ROLES.map((role) => `${role} ${role}`),
    "stranger viewer",
  ]);
  await stranger.ok(["permissions", "remove", box, "stranger"]);
  expect((await ask(stranger, `GET ${S}`)).status).toBe(404);

  const local = await server.world.tangle(["permissions", "list", await server.world.create()]);
  expect(local.stderr.trim()).toMatch(/^[^\n]*Only a sandbox on a `tangle serve` can be shared[^\n]*$/);
});

test("losing the role or the key ends commands, shells and background processes", async () => {
  const ways: [Client, string[], Pick<Client, "ok">][] = [
    [users.editor, ["permissions", "update", box, "editor", "--role", "viewer"], alice],
    [users.admin, ["serve", "keys", "revoke", "admin"], server.world],
  ];
  for (const [user, words, who] of ways) {
    const [behind, inFront] = [uniqueSeconds(), uniqueSeconds()];
    await user.exec(box, `setsid sleep ${behind} >/dev/null 2>&1 &`);
    const { webUrl } = (await ask(user, `POST ${S}/runtime/terminals`)).json;
    const running = user.start(["exec", box, "--", `echo begun; sleep ${inFront}`]);
    await until(() => running.output("stdout").includes("begun"));
    expect([(await fetch(webUrl)).status, processesWith(behind).length]).toEqual([200, 1]);
    await who.ok(words);
    expect((await running.finished).exitCode).not.toBe(0);
    await until(() => processesWith(behind).length + processesWith(inFront).length === 0);
    expect((await fetch(webUrl)).ok).toBe(false);
  }
  await users.owner.ok(["sandbox", "delete", box, "--force"]);
  expect((await users.viewer.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});
