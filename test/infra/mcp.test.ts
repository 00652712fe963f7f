import { expect, test } from "bun:test";
import { serve } from "../mcp/support.ts";
import { startDockerd } from "./support/daemons.ts";
import { dockerWorld } from "./support/docker-world.ts";

test("mcp serve reaches the files and kernels of a container", async () => {
  await using daemon = await startDockerd();
  await using world = dockerWorld(daemon.host, await daemon.importImage("tools"));
  await using mcp = await serve(world, await world.create("--from", await world.repo()));
  await mcp.call("write", { path: "a/b.txt", content: "one\n" });
  await mcp.call("edit", { path: "a/b.txt", oldText: "one", newText: "two" });
  expect((await mcp.call("search", { pattern: "tw." })).text).toBe("a/b.txt:1:two");
  expect((await mcp.call("diff", { stat: true })).text).toBe("added a/b.txt +1 -0");
  await mcp.run("bash", "text=$(cat a/b.txt)");
  expect((await mcp.run("bash", "echo $text")).text).toBe("two\n[Exit code 0]");
  // This image has no node.
  expect(await mcp.run("node", "1")).toMatchObject({ isError: true, text: "The sandbox has no program named node" });
});
