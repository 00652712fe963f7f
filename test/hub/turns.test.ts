// Real agents, with the real filesystem server as a connection.
import { expect, test } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { useWorld } from "../drivers/contract.ts";
import { REAL_AGENTS } from "../support/agents.ts";
import { createWorld, until } from "../support/world.ts";
import { CREDENTIAL, connectFiles, createBox, hubCall, turn } from "./support.ts";

let folder: string;
let box: string;
const current = useWorld(async () => {
  const world = createWorld();
  folder = await connectFiles(world, "files");
  box = await createBox(world);
  return world;
});
const hub = async (...args) => (await current().ok(["hub", ...args, "--json"])).json;
const ALL = ["--connection", "files:*"];

test.each(REAL_AGENTS)(
  "%s reads with no network, is blocked on a write, and goes on once approved",
  async (harness) => {
    const world = current();
    const own = await createBox(world, harness, "--network", "none");
    const path = `${folder}/${harness}.txt`;
    const write = hubCall("files_write_file", { path, content: "written" }, harness);
    const read = hubCall("files_read_text_file", { path: `${folder}/note.txt` }, harness);
    const { exitCode, json } = await turn(world, [read, write], [own, "Go", ...ALL, "--json"]);
    expect([exitCode, json]).toMatchObject([
      1,
      { success: false, status: "blocked_on_approval", errorCode: "APPROVAL_REQUIRED" },
    ]);
    expect(json.approval).toMatchObject({ actionPath: "files.write_file", risk: "destructive", arguments: { path } });
    expect(JSON.stringify(json.toolInvocations)).toContain("herons wade");
    expect(existsSync(path)).toBe(false);

    await world.sh(json.fix.command.replace("tangle", world.binary));
    world.model.setScript(({ prompt, toolResults }) =>
      prompt.includes(path) && toolResults.length === 0 ? write : { text: "Done" },
    );
    await world.sh(json.details.resume.replace("tangle", world.binary));
    expect(readFileSync(path, "utf8")).toBe("written");
  },
);

test("an approval covers those arguments, once, and a refusal lets the turn go on", async () => {
  const world = current();
  const path = `${folder}/once.txt`;
  const write = (content) => hubCall("files_write_file", { path, content });
  const first = await turn(world, [write("one\x1b[2J\u202e")], [box, "Go", ...ALL]);
  const [, id] = /tangle hub approvals approve (\w+)/.exec(first.stderr);
  expect(first.stderr).toMatch(/tangle agent prompt \S+ Continue --session \S+ --connection 'files:\*'/);
  expect((await world.ok(["hub", "approvals", "list"])).stdout).toContain('"content": "one\\u001b[2J<U+202E>"');
  await hub("approvals", "approve", id);

  const other = await turn(world, [write("two")], [box, "Go", ...ALL, "--json"]);
  expect([other.json.status, existsSync(path)]).toEqual(["blocked_on_approval", false]);
  const twice = await turn(
    world,
    [write("one\x1b[2J\u202e"), write("one\x1b[2J\u202e")],
    [box, "Go", ...ALL, "--json"],
  );
  expect([twice.json.status, readFileSync(path, "utf8")]).toEqual(["blocked_on_approval", "one\x1b[2J\u202e"]);
  expect(twice.json.approval.id).not.toBe(id);
  expect((await world.tangle(["hub", "approvals", "approve", id])).stderr).toContain("has been used");

  await hub("approvals", "deny", other.json.approval.id);
  const denied = await turn(world, [write("two")], [box, "Go", ...ALL, "--json", "--session", other.json.sessionId]);
  expect([denied.exitCode, denied.json.response]).toEqual([0, expect.stringContaining("The user denied")]);
});

test("--allow-writes covers writes until it is reverted, but nothing destructive or denied", async () => {
  const world = current();
  const make = (name) => hubCall("files_create_directory", { path: `${folder}/${name}` });
  const set = (action, decision) =>
    hub("permissions", "set", "--connection", "files", "--action", action, "--decision", decision);
  await set("edit_file", "allow");
  await set("files.list_directory", "deny");
  const edit = hubCall("files_edit_file", { path: `${folder}/note.txt`, edits: [] });
  const steps = [make("a"), hubCall("files_list_directory", { path: folder }), edit];
  const { json } = await turn(world, steps, [box, "Go", ...ALL, "--allow-writes", "--no-hub-key", "--json"]);
  expect([existsSync(`${folder}/a`), json.approval.actionPath]).toEqual([true, "files.edit_file"]);
  expect(json.toolInvocations[1].output).toContain("denied by the user's policy");

  expect((await hub("permissions", "revert-writes")).reverted).toMatchObject([
    { actionPath: "files.create_directory" },
  ]);
  expect((await hub("permissions", "list")).policies).toHaveLength(2);
  const again = await turn(world, [make("b")], [box, "Go", ...ALL, "--json"]);
  expect([again.json.approval.risk, existsSync(`${folder}/b`)]).toEqual(["write", false]);
});

test("in a batch, a blocked turn has failed", async () => {
  const world = current();
  const profile = { connections: [{ connectionId: "files", capabilities: ["write_file"] }] };
  const request = { tasks: [{ id: "t", message: "Go" }], backends: [{ id: "a", type: "claude-code", profile }] };
  world.write(".", { "request.json": JSON.stringify(request) });
  world.model.setScript(() => hubCall("files_write_file", { path: `${folder}/batch.txt`, content: "x" }));
  const { json } = await world.tangle(["batch", "run", "--request", "request.json", "--json"]);
  expect(json).toMatchObject({ results: [{ status: "failed", errorCode: "APPROVAL_REQUIRED" }] });
});

/** Holds a turn open, and gives a way to call the Hub from its sandbox with the agent's own token. */
async function openTurn(...flags) {
  const world = current();
  let script = "";
  const release = Promise.withResolvers<void>();
  const shell = `env | grep -o 'Bearer tangle-service.*'; echo "$ANTHROPIC_BASE_URL"`;
  world.model.setScript(async ({ toolResults: [found], hasShell }) => {
    if (!found) return hasShell ? { shell } : { text: "Title" };
    const [token, url] = found.trim().split("\n");
    script = `curl -s ${url}/hub/mcp -H 'authorization: ${token}' -H 'content-type: application/json' -H 'accept: application/json, text/event-stream'`;
    await release.promise;
    return { text: "Done" };
  });
  const finished = world.tangle(["agent", "prompt", box, "Go", "--json", ...flags]);
  await until(() => script);
  const send = (method, params) =>
    world.exec(box, `${script} -d '${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}'`);
  return {
    send,
    call: (name, input) => send("tools/call", { name, arguments: input }),
    release: release.resolve,
    finished,
  };
}

test("the engine enforces a grant, keeps the credential, and forgets the token with the turn", async () => {
  const world = current();
  writeFileSync(`${folder}/leak.txt`, `token ${CREDENTIAL}`);
  const { send, call, release, finished } = await openTurn("--connection", "files:read_text_file");
  expect(JSON.parse(await send("tools/list", {})).result.tools).toMatchObject([{ name: "files_read_text_file" }]);
  expect(await call("files_read_text_file", { path: `${folder}/leak.txt` })).toContain("token [secret]");
  expect(await call("files_get_file_info", { path: folder })).toContain("not granted");
  const search = `{ cat /proc/[0-9]*/environ; find ~ /workspace /tmp -type f -exec cat {} +; } 2>/dev/null | grep -a -o -E 'tangle-service|hub-cred.ntial' | sort -u`;
  expect(await world.exec(box, search)).toBe("tangle-service\n");
  release();
  expect((await finished).exitCode).toBe(0);
  expect(await call("files_read_text_file", { path: `${folder}/note.txt` })).toContain("no running turn");
  expect(await world.sh(`grep -rl ${CREDENTIAL} .tangle 2>/dev/null | xargs ls -l`)).toMatch(
    /^-rw------- .*\.tangle\/hub\/con_\w+\.json\n$/,
  );
});

test("of several calls at once, an approval lets one through", async () => {
  const world = current();
  const input = { path: `${folder}/race.txt`, content: "x" };
  const { json } = await turn(world, [hubCall("files_write_file", input)], [box, "Go", ...ALL, "--json"]);
  await hub("approvals", "approve", json.approval.id);
  // In the agent's own interface a blocked call does not end the turn, so every call gets its answer.
  const { call, release, finished } = await openTurn(...ALL, "--interactive");
  const answers = await Promise.all([1, 2, 3, 4].map(() => call("files_write_file", input)));
  expect(answers.filter((answer) => answer.includes("Successfully wrote"))).toHaveLength(1);
  expect(answers.filter((answer) => answer.includes("tangle hub approvals approve"))).toHaveLength(3);
  release();
  expect((await finished).exitCode).toBe(0);
});
