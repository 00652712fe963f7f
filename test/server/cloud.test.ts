import { afterAll, expect, test } from "bun:test";
import { byNode, commands, graphFile, route, startWitness, visitIds } from "../graph/support.ts";
import { createWorld, until } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";
import { startServer } from "./support.ts";

const witness = startWitness();
const server = await startServer({ flags: witness.flags });
afterAll(async () => {
  await server[Symbol.asyncDispose]();
  witness[Symbol.dispose]();
});
const [laptop, desktop] = [await server.client("alice"), await server.client("alice")];
const repo = await laptop.repo({ "log.txt": "" });
const start = (graph: object, ...flags: string[]) =>
  laptop.start(["graph", "run", graphFile(laptop, graph), "--cloud", "--json", ...witness.flags, ...flags], {
    cwd: repo,
  });
const resume = (runId: string, ...flags: string[]) =>
  desktop.tangle(["graph", "run", "--cloud", "--resume", runId, "--json", ...flags]);
const inspect = async (runId: string) => (await desktop.ok(["graph", "inspect", runId, "--json"])).json;
const reaches = (runId: string, status: string) => until(async () => (await inspect(runId)).status === status);
const callsOf = (id: string) => witness.calls.filter((call) => call === id).length;
const gate = { id: "ship", question: "Ship it?", choices: ["yes"] };
const shipped = (to: unknown) => route("ship", to, { when: { pointer: "/choice", equals: "yes" } });

test("a run finishes right after its client and then its server are killed, and is answered from another machine", async () => {
  server.model.setScript(byNode({ write: () => ({ shell: "echo agent >> log.txt", say: "Written" }) }));
  for (const id of ["one#1", "two#1"]) witness.hold(id);
  const step = (word: string) => `echo ${word} >> log.txt; ${witness.call}`;
  const running = start(
    {
      nodes: [{ id: "write" }, ...commands({ one: step("one"), two: step("two") })],
      gates: [gate],
      entry: ["write"],
      edges: [route("write", "one"), route("one", "two"), route("two", "ship"), shipped({ finish: "shipped" })],
      check: { command: { command: "test $(wc -l < log.txt) = 3" } },
    },
    ...["--seat", "claude"],
  );
  await until(() => callsOf("one#1") === 1 || running.child.exitCode !== null);
  running.child.kill("SIGKILL");
  const runId = (await running.finished).stderr.match(/run_\w+/)?.[0] as string;
  const modelCalls = server.model.requests.length;
  witness.release("one#1");
  await until(() => callsOf("two#1") === 1);
  await server.restart();
  await until(() => callsOf("two#1") === 2);
  witness.release("two#1");
  await reaches(runId, "waiting");

  // A run is waiting a moment before it stops, and only then says how to go on.
  const { fix } = await until(async () => (await inspect(runId)).error);
  expect(fix).toBe(`tangle graph run --cloud --resume ${runId} --param gate.ship=yes`);
  expect((await desktop.ok([...fix.split(" ").slice(1), "--json"])).json.outcome).toBe("winner");
  expect([callsOf("one#1"), server.model.requests.length]).toEqual([1, modelCalls]);
  await laptop.ok(["graph", "apply", runId], { cwd: repo });
  expect(await laptop.sh("cat log.txt; git checkout -q .", repo)).toBe("agent\none\ntwo\n");

  const stranger = await server.client("bob");
  expect((await stranger.tangle(["graph", "inspect", runId, "--json"])).json.error.code).toBe("NOT_FOUND");
  expect((await desktop.ok(["graph", "list", "--cloud", "--json"])).json.runs).toMatchObject([
    { runId, status: "completed" },
  ]);
});

test("a watching client waits out a restart, and Ctrl-C stops the run for good", async () => {
  witness.hold("slow#1");
  const running = start({ nodes: commands({ slow: witness.call }), entry: ["slow"] });
  await until(() => callsOf("slow#1") === 1);
  await server.kill("SIGTERM");
  await server.restart();
  await until(() => running.output("stderr").includes("attempt 2") && callsOf("slow#1") === 2);
  running.child.kill("SIGINT");
  const { json, exitCode } = await running.finished;
  expect([exitCode, json.error.code]).toEqual([130, "RUN_STOPPED"]);
  await server.restart();
  expect((await inspect(json.runId)).status).toBe("interrupted");
  witness.release("slow#1");
  expect((await resume(json.runId)).json.outcome).toBe("winner");
});

test("a gate takes its answer while another branch runs", async () => {
  witness.hold("busy#1");
  const graph = {
    nodes: commands({ busy: witness.call, after: witness.call }),
    gates: [gate],
    entry: ["busy", "ship"],
    edges: [shipped("after")],
  };
  const { runId } = (await start(graph, "--detach").finished).json;
  await until(() => callsOf("busy#1") === 1);
  expect((await resume(runId, "--max-tokens", "5")).json.error.code).toBe("IN_PROGRESS");
  const watching = resume(runId, "--param", "gate.ship=yes");
  await until(() => callsOf("after#1") === 1);
  witness.release("busy#1");
  expect(visitIds((await watching).json).sort()).toEqual(["(check)#1", "after#1", "busy#1", "ship#1"]);
});

test("a gate on the server asks on the client's terminal", async () => {
  await using window = await openWindow(laptop);
  const graph = {
    nodes: commands({ a: "echo new >> log.txt" }),
    gates: [gate],
    entry: ["a"],
    edges: [route("a", "ship"), shipped({ finish: "ok" })],
  };
  const ended = await window.tangle("graph", "run", graphFile(laptop, graph), "--cloud", "--from", repo);
  expect(await window.sees("● yes")).toContain("+new");
  await window.press("Enter");
  expect((await ended()).exitCode).toBe(0);
});

test("a server takes no seat command, and --cloud needs a server", async () => {
  const { runId } = (await start({ nodes: commands({ a: "true" }), entry: ["a"] }).finished).json;
  const body = { input: { terms: { seats: { command: "/bin/true" } } } };
  expect((await server.call(`POST /v1/runs/${runId}/resume`, { key: laptop.key, body })).status).toBe(400);
  await using alone = createWorld();
  const refused = await alone.tangle(["graph", "run", "haiku-review", "--cloud"]);
  expect([refused.exitCode, refused.stderr]).toEqual([64, expect.stringContaining("--cloud needs a server")]);
});
