// A task with no image: the top folders that it names are the sandbox's own, beside this machine's tools.
import { join } from "node:path";
import type { PlainDockerfile } from "../../api/batch/harbor.ts";
import { TangleError } from "../../base/errors.ts";
import { isWithin } from "../../workspace/tree/paths.ts";
import { LAYOUT, type PreparedTask, type SandboxSpec, type TaskPlace, type TaskRequirements } from "../driver.ts";
import { copyFolder, makeFolder } from "../private-copy.ts";
import { sandboxOwner } from "../sandbox-user.ts";
import type { VisibleTools } from "./visible-tools.ts";

export interface LocalTask extends TaskPlace {
  tops: string[];
}

export async function prepareTask({ local }: TaskRequirements): Promise<PreparedTask> {
  const { workdir, folders, copies, env } = local as PlainDockerfile;
  const named = [workdir, ...folders, ...copies.map(({ to }) => to)].map((path) => `/${path.split("/")[1]}`);
  const tops = [...new Set([...named, "/app", "/tests", "/logs", "/solution"])];
  const task: LocalTask = { workdir, hasOwnTests: named.includes("/tests"), tops };
  return { machine: { task }, env, copies, folders, warnings: [] };
}

export async function taskFlags(spec: SandboxSpec, { tops }: LocalTask, tools: VisibleTools): Promise<string[]> {
  const flags: string[] = [];
  for (const top of [...tops, LAYOUT.home]) {
    // A mount inside a folder that the sandbox can change could be led elsewhere by a link.
    const taken = top !== LAYOUT.home && [...tools.mounts, ...tools.links.keys()].find((path) => isWithin(path, top));
    if (taken || top === "/" || top === "/..") {
      throw new TangleError("SETUP_FAILED", `The local runtime cannot give a task ${top}`, {
        cause: taken ? `${taken} is one of this machine's tools` : undefined,
        nextStep: "Use --runtime docker.",
      });
    }
    const folder = join(copyFolder(spec), top === LAYOUT.home ? "home" : `root${top}`);
    await makeFolder(folder, sandboxOwner);
    flags.push("--bind", folder, top);
  }
  return flags;
}
