import { afterAll, beforeAll, expect, test } from "bun:test";
import { engineSocket } from "../../src/base/local-engine.ts";
import { CellOutput } from "../../src/engine/kernels/kernel.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";
import { handleIn, serve } from "./support.ts";

const world = createWorld();
let box: string;
beforeAll(async () => {
  box = await world.create();
});
afterAll(() => world[Symbol.asyncDispose]());

const ok = (text) => ({ isError: false, text: `${text}\n[Exit code 0]` });

test("a session's state outlives its server and its errors, and no other session sees it", async () => {
  {
    await using first = await serve(world, box, "-s", "one");
    await first.run("python", "import asyncio\nx = await asyncio.sleep(0, 20)");
    await first.run("node", 'import { sep } from "node:path"; const x = await Promise.resolve(20); let y = 1');
    await first.run("bash", "x=20; double() { echo $(($1 * 2)); }; cd /tmp");
    expect(await first.run("python", "1 / 0")).toMatchObject({
      isError: true,
      text: expect.stringContaining("ZeroDiv"),
    });
    expect((await first.run("node", "null.y")).text).toContain("TypeError");
    expect((await first.run("node", "const = ;")).text).toContain("syntax error");
    expect((await first.run("bash", "if then")).isError).toBe(true);
  }
  await using again = await serve(world, box, "--session", "one");
  expect(await again.run("python", "print('é'); x + 1")).toMatchObject(ok("é\n=> 21"));
  expect(await again.run("typescript", "y++; const z: number = x + y; sep + z")).toMatchObject(ok("=> '/22'"));
  expect(await again.run("node", 'require("os").EOL + typeof Bun')).toMatchObject(ok("=> '\\nundefined'"));
  expect(await again.run("bash", "cat; double $x; pwd")).toMatchObject(ok("40\n/tmp"));
  await using other = await serve(world, box);
  expect((await other.run("python", "x")).text).toContain("NameError");
});

test("cells take the forms that people write, and a runaway one times out", async () => {
  await using mcp = await serve(world, box, "-s", "forms");
  await mcp.call("write", { path: "lib/one.mjs", content: "export default 1" });
  await mcp.run(
    "typescript",
    "class A { n = 1 }\nfunction f(a: A) { return a.n }\nenum E { B = 5 }\nconst { c } = { c: 2 }",
  );
  const source = 'import one from "./one.mjs"; f(new A()) + E.B + c + one + process.env.V.length';
  expect(await mcp.run("node", source, { cwd: "lib", env: { V: "\u2028" } })).toMatchObject(ok("=> 10"));
  expect(await mcp.run("node", "({ value: 1 })")).toMatchObject(ok("=> { value: 1 }"));
  expect((await mcp.run("node", "// nothing")).text).toBe("[Exit code 0]");
  expect((await mcp.run("python", "print('x' * 99999, end='')")).text).toContain("bytes cut");
  expect((await mcp.run("python", "while True: pass", { timeoutMs: 200 })).text).toContain("did not finish");
  expect((await mcp.run("python", "1")).text).toMatch(/^=> 1\n.*was lost/);
});

test("a plot comes back as a PNG, once", async () => {
  await using mcp = await serve(world, box, "-s", "plot");
  const { text, images } = await mcp.run("python", "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.show()");
  expect({ text, images }).toMatchObject({ images: [{ type: "image", mimeType: "image/png" }] });
  expect(Buffer.from(images[0].data, "base64").toString("latin1", 1, 4)).toBe("PNG");
  expect((await mcp.run("python", "1")).images).toEqual([]);
});

test("it says when state has been lost, and why", async () => {
  await using mcp = await serve(world, box, "-s", "lost");
  await mcp.run("bash", "x=1");
  await world.ok(["sandbox", "stop", box]);
  expect((await mcp.run("bash", "echo x=$x")).text).toMatch(/^x=\n.*lost when the sandbox was stopped/);
  const seconds = uniqueSeconds();
  const handle = handleIn(await mcp.run("bash", `sleep ${seconds}`, { waitMs: 1 }));
  await until(() => processesWith(seconds).length > 0);
  await mcp.call("exec", { handle, cancel: true });
  await until(() => processesWith(seconds).length === 0);
  expect((await mcp.run("bash", "true")).text).toContain("lost when its kernel was ended");
  expect((await mcp.run("bash", "exit 4")).text).toMatch(/kernel exited.*\n\[Exit code 4\]/);
});

test("the API runs code, restarts a kernel and lists a folder", async () => {
  const unix = engineSocket(world.tangleHome);
  const api = async (method, path, body = undefined) =>
    (
      await fetch(`http://engine/v1/sandboxes/${box}/runtime/${path}`, { unix, method, body: JSON.stringify(body) })
    ).json();
  const run = async (source) => (await api("POST", "code/exec", { language: "bash", source })).data;
  expect(await run("x=1; mkdir 'a b'; touch 'a b/c'; echo $x")).toMatchObject({
    exitCode: 0,
    stdout: "1\n",
    stderr: "",
  });
  expect((await api("GET", "fs/list/a%20b")).data.entries).toMatchObject([
    { name: "c", type: "file", size: 0, isDir: false },
  ]);
  expect((await api("GET", "fs/list/100%")).error.code).toBe("VALIDATION_ERROR");
  expect((await api("GET", "code/kernels")).kernels.map(({ key }) => key)).toContain("bash:default");
  await api("POST", "code/kernels/bash:default/restart");
  expect(await run("echo $x")).toMatchObject({ stdout: "\n", notes: [] });
});

test("a cell's end is found wherever its output is cut", () => {
  const bytes = Buffer.from("é\0to\0tokené\n");
  for (let cut = 0; cut <= bytes.length; cut++) {
    const stream = new CellOutput("\0token");
    const output = Buffer.concat([stream.add(bytes.subarray(0, cut)), stream.add(bytes.subarray(cut))]);
    expect([output.toString(), stream.lastLine]).toEqual(["é\0to", "é"]);
  }
});
