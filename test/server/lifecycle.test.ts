import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { batchRun, CALL_MODEL, standIn } from "../batch/support.ts";
import { serve } from "../mcp/support.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, processesWith, REAL_KEY, uniqueSeconds, until } from "../support/world.ts";
import { type Client, startServer } from "./support.ts";

/** Starts a command that will not end, and waits until it runs. */
async function startSleeping(client: Client, box: string) {
  const marker = uniqueSeconds();
  const running = client.start(["exec", box, "--", `echo up; sleep ${marker}`]);
  await until(() => running.output("stdout"));
  return { ...running, isOver: () => processesWith(marker).length === 0 };
}

/** Types into a terminal's socket, and resolves once `expected` has been shown. */
async function attach(streamUrl: string, input: string, expected: string, options = {}) {
  const socket = new WebSocket(streamUrl, options);
  let shown = "";
  socket.onopen = () => {
    socket.send(JSON.stringify({ type: "init", cols: 80, rows: 24 }));
    socket.send(JSON.stringify({ type: "input", data: input }));
  };
  socket.onmessage = ({ data }) => {
    shown += data;
  };
  await until(() => shown.includes(expected));
  return socket;
}

// This one mostly waits, so the others run beside it.
test.concurrent("an answer may be silent for longer than Bun's own timeout", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const route = `POST /v1/sandboxes/${await alice.create()}/runtime/terminals/commands`;
  const response = await server.call(route, { key: alice.key, body: { command: "sleep 13; echo late" } });
  expect((await response.json()).result.stdout).toBe("late\n");
});

test.concurrent("a real agent works on the server's key, its work outlasts a kill, and the log holds no secret", async () => {
  await using server = await startServer();
  const alice = await server.client();
  server.model.setScript(shellThenSay(["echo kept > note"], "Written"));
  const box = await alice.create("--backend", "claude-code");
  expect((await alice.ok(["agent", "prompt", box, "private words"])).stdout).toContain("Written");
  const refused = await server.call(`GET /v1/sandboxes/${alice.key}?key=${alice.key}`);
  const requestId = refused.headers.get("x-request-id");
  expect((await refused.json()).error.requestId).toBe(requestId);
  expect(await until(() => server.logs().find((line) => line.requestId === requestId))).toMatchObject({ status: 401 });
  expect(server.logs()).toContainEqual(
    expect.objectContaining({ user: "alice", credential: alice.keyId, status: 200 }),
  );
  for (const secret of [alice.key, REAL_KEY, "private words"])
    expect(JSON.stringify(server.logs())).not.toContain(secret);

  await server.restart();
  expect(await alice.exec(box, "cat note")).toBe("kept\n");
  await using mcp = await serve(alice, box);
  expect((await mcp.run("bash", "cat note")).text).toContain("kept");
  expect(await server.world.sh(`grep -rl ${alice.key} .tangle || true`)).toBe("");
});

test.concurrent("revoking ends a key's streams, terminals and tokens, and the next key finds the work", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const box = await alice.create();
  const machines = [{ machineId: "m", sandboxId: box }];
  await server.call("POST /v1/fleets", { key: alice.key, body: { id: "f", machines } });
  const { token } = (await alice.ok(["fleet", "token", "f", "--json"])).json;
  const socket = await attach((await alice.ok(["shell", box, "--json"])).json.streamUrl, "echo $((6*7))\r", "42");
  const sleeping = await startSleeping(alice, box);

  const next = await server.createKey("alice");
  await server.world.ok(["serve", "keys", "revoke", alice.keyId]);
  expect((await alice.tangle(["sandbox", "list"])).exitCode).toBe(77);
  expect((await sleeping.finished).stderr).toContain("That key has been revoked");
  await until(() => sleeping.isOver() && socket.readyState === WebSocket.CLOSED);
  expect((await server.call("GET /v1/fleets/f", { key: token })).status).toBe(401);
  const statusWith = async (key: string) =>
    (await (await server.call(`GET /v1/sandboxes/${box}`, { key })).json()).status;
  expect(await statusWith(next.key)).toBe("running");

  await server.world.ok(["serve", "keys", "revoke", "alice"]);
  await until(() => server.logs().some(({ event }) => event === "user.closed"));
  expect(await statusWith((await server.createKey("alice")).key)).toBe("stopped");
  const { json: keys } = await server.world.ok(["serve", "keys", "list", "--json"]);
  expect(keys.map(({ status }) => status)).toEqual(["revoked", "revoked", "active"]);
  expect((await server.world.tangle(["serve", "keys", "revoke", "nobody", "--json"])).json.error.code).toBe(
    "NOT_FOUND",
  );
});

test.concurrent("SIGTERM lets open work finish for a while, takes no more, and leaves nothing running", async () => {
  await using server = await startServer({ flags: ["--drain", "3"] });
  const alice = await server.client();
  const box = await alice.create();
  const endless = await startSleeping(alice, box);
  const brief = alice.start(["exec", box, "--", "echo up; sleep 1; echo finished"]);
  await until(() => brief.output("stdout"));
  expect((await server.call("GET /health")).status).toBe(200);

  const ended = server.kill("SIGTERM");
  await until(async () => (await server.call("GET /health")).status === 503);
  expect(await brief.finished).toMatchObject({ exitCode: 0, stdout: "up\nfinished\n" });
  expect((await endless.finished).stderr).toContain("The server was stopped");
  expect((await ended).exitCode).toBe(143);
  expect(endless.isOver()).toBe(true);
  expect(server.logs().at(-1).event).toBe("stopped");
});

test.concurrent("HTTPS serves the API, the document and terminals", async () => {
  await using files = createWorld();
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(files.home, name));
  await files.sh(
    `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:203.0.113.40 -out ${cert} -keyout ${key}`,
  );
  await using server = await startServer({ flags: ["--host", "203.0.113.40", "--tls-cert", cert, "--tls-key", key] });
  const alice = await server.client("alice", { env: { NODE_EXTRA_CA_CERTS: cert } });
  const { streamUrl, webUrl } = (await alice.ok(["shell", await alice.create(), "--json"])).json;
  const tls = { ca: await Bun.file(cert).text() };
  expect(streamUrl).toStartWith(server.url.replace("https:", "wss:"));
  (await attach(streamUrl, "echo $((6*7))\r", "42", { tls })).close();
  expect((await fetch(webUrl, { tls })).headers.get("content-security-policy")).toContain("connect-src wss://203.");
  expect((await fetch(webUrl, { tls, headers: { origin: "https://example.com" } })).status).toBe(403);
  expect((await fetch(`${webUrl}x`, { tls })).status).toBe(401);
  expect((await (await fetch(`${server.url}/openapi.json`, { tls })).json()).paths).toHaveProperty(["/v1/sandboxes"]);
});

test.concurrent("a server does not start unsafely, or twice", async () => {
  await using server = await startServer();
  const refusal = async (flags: string[], env = {}) => (await server.world.tangle(["serve", ...flags], { env })).stderr;
  expect(await refusal(["--host", "203.0.113.41"])).toContain("--allow-http");
  expect(await refusal([], { TANGLE_RUNTIME: "host" })).toContain("cannot use the host runtime");
  expect(await refusal(["--runtime", "host"])).toContain("--runtime");
  expect(await refusal(["--port", "0"])).toContain("Another server");
  const elsewhere = { TANGLE_HOME: join(server.world.home, "second") };
  expect(await refusal(["--port", new URL(server.url).port], elsewhere)).toContain("Cannot listen");
  expect((await server.world.tangle(["serve", "keys", "create", "--name", "../up"])).exitCode).toBe(64);
});

test.concurrent("size and rate limits refuse by name, for that user alone", async () => {
  await using server = await startServer({ flags: ["--rate-limit", "4", "--max-body", "1", "--max-upload", "2"] });
  const [alice, bob] = [await server.createKey("alice"), await server.createKey("bob")];
  const send = async (method: string, path: string, body: BodyInit) => {
    const response = await fetch(server.url + path, {
      method,
      body,
      headers: { authorization: `Bearer ${alice.key}` },
    });
    return (await response.json()).error.code;
  };
  const spaces = (mebibytes: number) => new Blob([" ".repeat(mebibytes * 2 ** 20)]);
  const undeclared = spaces(1.5).stream().pipeThrough(new TransformStream());
  expect(await send("POST", "/v1/budgets", spaces(1.5))).toBe("LIMIT_EXCEEDED");
  expect(await send("POST", "/v1/budgets", undeclared)).toBe("LIMIT_EXCEEDED");
  expect(await send("PUT", "/v1/sources/x", spaces(1.5))).toBe("VALIDATION_ERROR");
  expect(await send("PUT", "/v1/sources/x", spaces(2.5))).toBe("LIMIT_EXCEEDED");

  const limited = await server.call("GET /v1/sandboxes", alice);
  expect(limited.status).toBe(429);
  expect(Number(limited.headers.get("retry-after"))).toBeWithin(3, 16);
  expect((await server.call("GET /v1/sandboxes", bob)).status).toBe(200);
});

test.concurrent("a command that meets the rate limit midway waits, and loses none of its input", async () => {
  await using server = await startServer({ flags: ["--rate-limit", "60"] });
  const alice = await server.client();
  const box = await alice.create();
  while ((await server.call("GET /v1/sandboxes", alice)).ok);
  expect((await alice.ok(["exec", box, "--", "cat"], { stdin: "all of it" })).stdout).toBe("all of it");
  expect(server.logs()).toContainEqual(expect.objectContaining({ method: "POST", status: 429 }));
});

test.concurrent("at the cap an idle sandbox gives way, a busy one does not, and a batch keeps within it", async () => {
  await using server = await startServer({ flags: ["--max-sandboxes", "2"] });
  const [alice, bob] = [await server.client(), await server.client("bob")];
  const boxes = [await alice.create(), await alice.create(), await alice.create()];
  expect((await alice.ok(["sandbox", "get", boxes[0], "--json"])).json.status).toBe("stopped");
  for (const box of boxes.slice(1)) await startSleeping(alice, box);
  const refused = await server.call("POST /v1/sandboxes", alice);
  expect([refused.status, (await refused.json()).error.code]).toEqual([429, "CONCURRENT_LIMIT"]);

  standIn(server.world, "answer done");
  const tasks = ["a", "b", "c"].flatMap((id) => ["--task", `${id}=go`]);
  await bob.ok([
    "batch",
    "run",
    "--backend",
    "a=claude-code",
    ...tasks,
    "--concurrency",
    "3",
    "--verify",
    "true",
    "--allow-empty",
  ]);
});

test.concurrent("a running server frees a resting user's files, and leaves their running sandbox alone", async () => {
  await using server = await startServer({ env: { TANGLE_ENGINE_IDLE_MS: "100" } });
  const alice = await server.client();
  const box = await alice.create("--from", await alice.repo());
  const home = server.world.write(".tangle/server/users/alice", {
    "layers/unused/file": "",
    "layers/foreign/file": "",
  });
  using database = new Database(join(home, "state.db"));
  database.run(`PRAGMA busy_timeout = 5000; INSERT INTO folders VALUES ('layers/unused', '{"id":"layers/unused"}')`);
  await alice.exec(box, "true");
  await until(() => !existsSync(join(home, "layers/unused")));
  expect(readdirSync(join(home, "layers"))).toContain("foreign");
  expect((await alice.ok(["sandbox", "get", box, "--json"])).json.status).toBe("running");
  expect(await alice.exec(box, "cat README.md")).toBe("hello\n");
});

test.concurrent("two users run batches under the same keys at once, on a server that is not root", async () => {
  await using server = await startServer({ ordinary: true });
  standIn(server.world, `${CALL_MODEL}\nanswer done`);
  const both = Promise.withResolvers<void>();
  server.model.setScript(async () => {
    if (server.model.requests.length === 2) both.resolve();
    await both.promise;
    return { text: "Go." };
  });
  const run = batchRun(1, "--idempotency-key", "nightly", "--persistent", "--reuse-key", "nightly");
  const [alice, bob] = await Promise.all(["alice", "bob"].map(async (name) => (await server.client(name)).ok(run)));
  expect(alice.json.batchId).not.toBe(bob.json.batchId);
});
