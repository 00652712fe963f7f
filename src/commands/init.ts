import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { tangleHome } from "../base/local-engine.ts";
import { DEFAULTS } from "../base/names.ts";
import { Tail } from "../base/tail.ts";
import { flag, needing, usageError } from "../cli/flags.ts";
import { createSpinner, status } from "../cli/progress.ts";
import { type Client, withSignal } from "../client/client.ts";
import { execCommand } from "../client/exec.ts";
import { deleteSandbox } from "../client/sandboxes.ts";
import { PROJECT_FILE, readProjectFile, settingsOf } from "../formats/project-file.ts";
import { trust } from "../formats/trust.ts";
import { resolveUserPath } from "../formats/user-file.ts";
import { repositoryTop } from "../workspace/git/top.ts";
import { findDifferences } from "./init/differences.ts";
import { findCheck } from "./init/find-check.ts";
import { clientCommand } from "./shared/command.ts";
import { envOf } from "./shared/flags.ts";
import { checkSourceFlags, createWithProgress, SOURCE_FLAGS, sourceRequest } from "./shared/source.ts";
import { VERIFY_FLAG } from "./shared/verify.ts";

const CANNOT_RUN = [126, 127];

async function runIn(client: Client, box: string, command: string): Promise<{ exitCode: number; output: string }> {
  const tail = new Tail(64 * 1024);
  const request = { command, env: { CI: "1" }, timeout: DEFAULTS.verifyTimeoutMs, services: true };
  const exitCode = await execCommand(client, box, request, { onOutput: async (_, bytes) => tail.add(bytes) });
  return { exitCode, output: tail.text() };
}

export default clientCommand({
  details: [
    "It finds the package manager and the check, and tries both in a sandbox. No model is called, and none of the project's code runs outside that sandbox. The flags that you give are written to the file.",
    "A check that fails is still written, as mending it may be the task. What the sandbox lacks of your shell is then named.",
  ],
  args: {
    folder: {
      description: "The project. Unset: this folder, or else its repository",
      optional: true,
      completes: "folders",
    },
  },
  flags: {
    verify: VERIFY_FLAG,
    ...needing(undefined, SOURCE_FLAGS),
    force: flag.boolean("Replace the file if there is one"),
  },
  examples: ["tangle init", 'tangle init --verify "make check" --service redis-server --env STAGE=test'],
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ args, flags, client }) {
    const here = resolveUserPath(args.folder ?? ".");
    const top = repositoryTop(here) ?? here;
    const folder = args.folder || findCheck(here, top) ? here : top;
    const path = join(folder, PROJECT_FILE);
    if (existsSync(path) && !flags.force)
      throw new TangleError("CONFLICT", `There is already a ${path}`, { fix: "tangle init --force" });
    const verify = flags.verify ?? findCheck(folder, top);
    if (!verify)
      throw usageError(`No tests were found in ${folder}`, {
        nextStep: "Name the command that checks the work.",
        fix: 'tangle init --verify "<command>"',
      });

    const env = envOf(flags.env);
    settingsOf({ env: env ?? {} }, "--env");

    const { id } = await createWithProgress(client, sourceRequest({ ...flags, from: folder }));
    await using cleanUp = new AsyncDisposableStack();
    cleanUp.defer(() => deleteSandbox(withSignal(client, undefined), id).then(() => {}));
    const spinner = cleanUp.use(createSpinner());
    spinner.show(`Checking: ${verify}`);
    const { exitCode, output } = await runIn(client, id, verify);
    const variables =
      exitCode === 0 ? [] : (await runIn(client, id, "env")).output.split("\n").map((line) => line.replace(/=.*/, ""));
    const differences = exitCode === 0 ? [] : await findDifferences({ folder, output, variables });
    await cleanUp.disposeAsync();
    const ending = output.trim().split("\n").slice(-15).join("\n");
    if (CANNOT_RUN.includes(exitCode)) {
      const nextStep = [...differences, "Correct it with --verify, or install what it needs with --setup."].join(" ");
      throw new TangleError("SETUP_FAILED", `The check (${verify}) cannot start in a sandbox`, {
        cause: ending,
        nextStep,
      });
    }

    const { setup, service: services, include, allowHost, runtime, environment, network, cpu, memory, disk } = flags;
    const settings = {
      verify,
      setup,
      services,
      include,
      "allow-host": allowHost,
      runtime,
      environment,
      network,
      cpu,
      memory,
      disk,
    };
    const given = Object.entries(settings).filter(([, value]) => [value ?? []].flat().length > 0);
    writeFileSync(path, Bun.TOML.stringify({ ...Object.fromEntries(given), env }) ?? "");
    trust(tangleHome(), await readProjectFile(path));
    const secret = Object.keys(env ?? {}).find((name) => /TOKEN|SECRET|PASSWORD|KEY/i.test(name));
    if (secret)
      status.warn(`${path} holds the value of ${secret}. If that is a real secret, take it out before you commit.`);
    if (exitCode !== 0) status.warn(`The check (${verify}) fails in a sandbox, with exit code ${exitCode}:\n${ending}`);
    for (const difference of differences) status.warn(difference);
    return {
      data: { path, verify, passed: exitCode === 0, exitCode, differences },
      done: `Wrote ${path}${exitCode === 0 ? `, and ${verify} passes in a sandbox` : ""}. Next: tangle agent prompt "<task>"`,
    };
  },
});
