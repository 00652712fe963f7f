import { join } from "node:path";
import type { Reply } from "../support/scripted-model/script.ts";
import { ROOT, type World } from "../support/world.ts";

export const FILESYSTEM_SERVER = join(ROOT, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
export const CREDENTIAL = "hub-credential-93be51d7";

/** Registers the real filesystem server on a new folder, which no sandbox can see. */
export async function connectFiles(world: World, name: string) {
  const folder = world.write(`served-${name}`, { "note.txt": "herons wade" });
  await world.ok(["hub", "connect", name, "--env", `TOKEN=${CREDENTIAL}`, "--", "node", FILESYSTEM_SERVER, folder]);
  return folder;
}

export function hubCall(name: string, input: object, harness = "claude-code"): Reply {
  if (harness === "codex")
    return { tool: "exec", input: `text(await tools.mcp__hub__${name}(${JSON.stringify(input)}))` };
  return { tool: harness === "opencode" ? `hub_${name}` : `mcp__hub__${name}`, input };
}

/** A turn in which the agent takes these steps, then answers with their results. */
export function turn(world: World, steps: Reply[], args: string[]) {
  world.model.setScript(
    ({ toolResults, hasShell }) =>
      (hasShell && steps[toolResults.length]) || { text: toolResults.join("\n") || "Done" },
  );
  return world.tangle(["agent", "prompt", ...args]);
}

export const createBox = (world: World, harness = "claude-code", ...flags: string[]) =>
  world.create(
    "--backend",
    harness,
    "--backend-model",
    harness === "codex" ? "gpt-6.2-sol" : "claude-sonnet-4-6",
    ...flags,
  );
