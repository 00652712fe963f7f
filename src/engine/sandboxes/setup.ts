import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { TangleError } from "../../contract/errors.ts";
import { VENV_MARKER } from "../../contract/git/tool-output.ts";
import { unpackTree } from "../../contract/tree/archive.ts";
import { removeTree } from "../../contract/tree/remove.ts";
import { withDeadline } from "../deadline.ts";
import type { Progress } from "../drivers/driver.ts";
import { driverFor } from "../drivers/registry.ts";
import { sandboxOwner } from "../drivers/sandbox-user.ts";
import type { Context } from "../engine.ts";
import { oneAtATime } from "../one-at-a-time.ts";
import { type Blueprint, type Dependencies, newId } from "../store/store.ts";
import { describeDependencies } from "../workspace/manifests.ts";
import type { Box } from "./box.ts";
import { Script } from "./script.ts";

const SETUP_TIMEOUT_MINUTES = 30;
const Installed = v.object({ paths: v.array(v.string()) });

export const setupsFolder = (home: string): string => join(home, "setups");

export async function runSetup(box: Box, script: Script, signal: AbortSignal): Promise<void> {
  const failure = (how: string): TangleError =>
    new TangleError("SETUP_FAILED", `Set-up (${script.command}) ${how}`, {
      cause: script.output.trim().split("\n").slice(-15).join("\n"),
      nextStep: "Give a command that works with --setup, or --setup true to install nothing.",
    });
  const expired = (): TangleError => failure(`did not finish in ${SETUP_TIMEOUT_MINUTES} minutes`);
  const exitCode = await withDeadline(signal, SETUP_TIMEOUT_MINUTES * 60_000, expired, (cut) => script.run(box, cut));
  if (exitCode !== 0) throw failure(`failed with exit code ${exitCode}`);
}

async function install(context: Context, blueprint: Blueprint, script: Script, key: string): Promise<Dependencies> {
  const { home, pool, caller, signal } = context;
  const layer = join(setupsFolder(home), `${key}-${newId("run")}`);
  const partial = `${layer}.partial`;
  const network = { ...blueprint.network, mode: "public", alsoPublic: true } as const;
  try {
    await mkdir(partial, { recursive: true });
    const { paths } = await pool.useTemporary({ ...blueprint, network }, caller, async (box) => {
      await runSetup(box, script, signal);
      return box.ask({ op: "pack-installed" }, signal, async (stream) => {
        const installed = v.parse(Installed, await stream.message());
        await unpackTree(stream.bytes(), partial, { owner: sandboxOwner });
        return installed;
      });
    });
    await rename(partial, layer);
    return { layer, excluded: paths };
  } finally {
    await removeTree(partial);
  }
}

/** What is installed in the source, if it works in the sandbox. A Python environment needs its own interpreter too. */
function portableLayer({ snapshot, runtime }: Omit<Blueprint, "dependencies">): string | undefined {
  const { dependencyLayer: layer, excluded } = snapshot;
  if (!layer || driverFor(runtime).usesHostTools) return layer;
  return excluded.some((path) => existsSync(join(layer, "workspace", path, VENV_MARKER))) ? undefined : layer;
}

/** The host's installed dependencies where they work in the sandbox; else set-up's, run once for each set of manifests. */
export async function prepareDependencies(
  context: Context,
  plan: Omit<Blueprint, "dependencies">,
  progress: Progress,
): Promise<Dependencies> {
  const { snapshot, setup, runtime, machine, env } = plan;
  const own: Dependencies = { layer: portableLayer(plan), excluded: [] };
  const available = { ...snapshot, dependencyLayer: own.layer };
  const { manifestHash, defaultCommand, installed } = await describeDependencies(available, snapshot.base);
  const command = setup ?? (installed ? undefined : defaultCommand);
  if (!command) return own;

  // The user's own command may build from the source, so two sources never share its result.
  const source = setup && (snapshot.sourcePath ?? snapshot.id);
  const identity = JSON.stringify([command, manifestHash, source, own.layer, runtime, machine, env]);
  const key = Bun.SHA256.hash(identity, "hex").slice(0, 24);
  const id = `setup:${key}`;
  return oneAtATime(id, async () => {
    let dependencies = context.store.caches.get(id)?.dependencies;
    if (!dependencies?.layer || !existsSync(dependencies.layer)) {
      await progress.step(`Setting up: ${command}`);
      dependencies = await install(context, { ...plan, dependencies: own }, new Script(command, progress.output), key);
    }
    context.store.caches.put({ id, usedAt: Date.now(), dependencies });
    return dependencies;
  });
}
