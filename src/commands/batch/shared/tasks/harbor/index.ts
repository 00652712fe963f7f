// A Harbor task's folder, or a folder of them. Somebody else wrote it, so nothing in it may reach outside it.
import { existsSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { BATCH_ID } from "../../../../../api/batch/names.ts";
import type { BatchTask } from "../../../../../api/batch/request.ts";
import { TangleError } from "../../../../../base/errors.ts";
import { LIMITS } from "../../../../../base/names.ts";
import { tryRead } from "../../../../../base/try-read.ts";
import { readUserText } from "../../../../../formats/user-file.ts";
import { isWithin } from "../../../../../workspace/tree/paths.ts";
import { namesIn, statAt, walkTree } from "../../../../../workspace/tree/walk.ts";
import { Fault, type Reading, readConfig } from "./config.ts";
import { instructionsOf, plainDockerfile, refuseUnhonoured } from "./dockerfile.ts";

const MAX_PROBLEMS = 10;
const MAX_WARNINGS = 5;
const UNHONOURED_FILES = {
  "environment/docker-compose.yaml": "a task has one container, with no Compose",
  "trajectory.json": "the agent starts with no earlier conversation",
};
/** Marks that keep a benchmark out of training data, which Harbor does not show to the agent. */
const CANARIES = /^([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*(\n|$))*([ \t]*\n)*/i;
/** Signs that a script or an instruction counts on being root in an image. */
const NEEDS_IMAGE =
  /\b(apt-get|apt install|apk add|yum|dnf|dpkg|sudo|useradd|adduser|chown|systemctl|pip3? install)\b|(?<![\w./-])\/(etc|opt|root|home|srv|mnt|var|usr\/(local|lib|share))\b/;

/** The real path of something that the task has. */
function inside(folder: string, name: string): string | undefined {
  const path = join(folder, name);
  if (!statAt(folder, name)) return undefined;
  const real = tryRead(() => realpathSync(path));
  if (real && isWithin(real, folder)) return real;
  throw new Fault(`${path} is a link that leads ${real ? "outside the task" : "nowhere"}`);
}

async function textOf(folder: string, name: string): Promise<string | undefined> {
  const path = inside(folder, name);
  if (path && !statSync(path).isFile()) throw new Fault(`${join(folder, name)} is not a file`);
  return path && readUserText(path, LIMITS.promptBytes);
}

/** Each of these folders is copied alone, so a link has to stay in its own. */
async function checkTree(folder: string, name: string): Promise<void> {
  const root = inside(folder, name);
  if (!root) return;
  if (root !== join(folder, name)) throw new Fault(`${join(folder, name)} is a link, where a folder is needed`);
  for await (const { path, stats } of walkTree(root)) {
    const file = join(root, path);
    if (name !== "environment" && basename(path) === ".harborignore")
      throw new Fault(`${file} cannot be honoured: the whole folder is copied`);
    if (!stats.isSymbolicLink()) continue;
    const target = tryRead(() => realpathSync(file)) ?? posix.resolve(dirname(file), readlinkSync(file));
    if (!isWithin(target, root)) throw new Fault(`${file} is a link that leads outside ${name}/`);
  }
}

function signOfImage(folder: string): string | undefined {
  for (const name of ["instruction.md", "tests/test.sh", "solution/solve.sh"]) {
    const lines = tryRead(() => readFileSync(join(folder, name), "utf8").split("\n")) ?? [];
    for (const [index, line] of lines.entries()) {
      const sign = !(name.endsWith(".sh") && /^\s*#/.test(line)) && NEEDS_IMAGE.exec(line)?.[0];
      if (sign) return `${join(folder, name)}, line ${index + 1}: ${sign} needs an image`;
    }
  }
  return undefined;
}

async function readTask(given: string, reading: Reading): Promise<BatchTask> {
  const [id, folder] = [basename(given), realpathSync(given)];
  if (!BATCH_ID.pattern.test(id)) throw new Fault(`${given}: its name, the task's id, must be ${BATCH_ID.expected}`);
  const required = async (name: string): Promise<string> => {
    const text = await textOf(folder, name);
    if (text === undefined) throw new Fault(`${join(folder, name)} is missing`);
    return text;
  };
  const { timeoutMs, ...settings } = readConfig(await required("task.toml"), join(folder, "task.toml"), reading);
  for (const name of ["environment", "tests", "solution"]) await checkTree(folder, name);
  for (const [name, why] of Object.entries(UNHONOURED_FILES))
    if (statAt(folder, name)) throw new Fault(`${join(folder, name)} cannot be honoured: ${why}`);
  const message = (await required("instruction.md")).replace(CANARIES, "");
  if (!message.trim()) throw new Fault(`${join(folder, "instruction.md")} is empty`);
  if (!inside(folder, "tests/test.sh")) throw new Fault(`${join(folder, "tests/test.sh")} is missing`);

  const { image, workdir } = settings;
  const path = join(folder, "environment/Dockerfile");
  const dockerfile = await textOf(folder, "environment/Dockerfile");
  if (dockerfile === undefined && !image) throw new Fault(`${path} is missing, and task.toml has no docker_image`);
  const instructions = instructionsOf(dockerfile ?? "", path);
  refuseUnhonoured(instructions, !image);
  const plain = image
    ? `${join(folder, "task.toml")}: docker_image needs an image`
    : plainDockerfile(instructions, path, workdir);
  const hasLooseFiles = dockerfile === undefined && namesIn(folder, "environment").length > 0;
  const harbor = {
    ...settings,
    folder,
    copies: hasLooseFiles ? [{ from: ".", to: "." }] : [],
    local: typeof plain === "string" ? plain : (signOfImage(folder) ?? plain),
    hasSolution: Boolean(inside(folder, "solution/solve.sh")),
  };
  return { id, message, timeoutMs, harbor };
}

/** Takes out of `env`, which the agent gets, the variables that only tests and solutions ask for. */
export async function readHarborTasks(
  root: string,
  env: Record<string, string>,
  warn: (message: string) => void,
): Promise<BatchTask[]> {
  const isTask = (folder: string): boolean =>
    ["task.toml", "instruction.md"].some((name) => existsSync(join(folder, name)));
  const folders = isTask(root)
    ? [root]
    : namesIn(root, "")
        .map((name) => join(root, name))
        .filter(isTask);
  const [tasks, problems, warnings]: [BatchTask[], string[], string[]] = [[], [], []];
  const reading: Reading = { given: env, asked: new Map(), warn: (message) => warnings.push(message) };
  if (folders.length === 0) problems.push("neither it nor any folder in it has a task.toml");
  for (const folder of folders) {
    try {
      if (!isWithin(realpathSync(folder), realpathSync(root)))
        throw new Fault(`${folder} is a link that leads outside ${root}`);
      tasks.push(await readTask(folder, reading));
    } catch (thrown) {
      problems.push(thrown instanceof Fault ? thrown.message : TangleError.from(thrown).summary);
    }
  }
  const first = (lines: string[], count: number): string[] =>
    lines.length > count ? [...lines.slice(0, count), `and ${lines.length - count} more`] : lines;
  if (problems.length > 0) {
    throw new TangleError("FILE_INVALID", `${root} cannot be run as Harbor tasks`, {
      cause: first(problems, MAX_PROBLEMS).join("\n"),
      nextStep: "Mend those tasks, or give --tasks a folder without them.",
    });
  }
  for (const warning of first(warnings, MAX_WARNINGS)) warn(warning);
  for (const [name, isForAgent] of reading.asked) if (!isForAgent) delete env[name];
  return tasks;
}
