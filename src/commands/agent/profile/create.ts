import { existsSync } from "node:fs";
import { messageOf, TangleError } from "../../../base/errors.ts";
import { HARNESS_IDS } from "../../../base/names.ts";
import { shellJoin, shellQuote } from "../../../base/shell.ts";
import { canAsk, confirm } from "../../../cli/ask.ts";
import { command } from "../../../cli/command.ts";
import { flag, usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import type { AgentProfile } from "../../../formats/profile/schema.ts";
import { resolveUserPath } from "../../../formats/user-file.ts";
import { ATTACHMENT_FLAGS } from "../../shared/profile.ts";
import type { Answers } from "./wizard.ts";

async function draft(answers: Answers, signal: AbortSignal): Promise<AgentProfile> {
  const { attachmentProfile, checkAssembled } = await import("../../../client/profile/resolve.ts");
  const { name, description, harness, model, systemPrompt } = answers;
  const { resources } = await attachmentProfile(answers, { signal, warn: status.warn });
  const prompt = systemPrompt ? { systemPrompt } : undefined;
  const chosen = model ? { default: model } : undefined;
  return checkAssembled({ name, description, harness, model: chosen, prompt, resources });
}

export default command({
  details:
    "Without `--name` it asks its questions on the terminal. Local skills and tools are copied into the profile; `github:` ones are fetched at each run. `--json` prints the profile and writes no file.",
  args: {
    output: { completes: "files", description: "The file to write (default: agent-profile.json)", optional: true },
  },
  flags: {
    name: flag.string("name", "The profile's name. With it, nothing is asked"),
    description: flag.string("text", "What the profile is for"),
    harness: flag.enum("name", HARNESS_IDS, "The agent that runs it by default"),
    model: flag.string("model", "The model, bare or as provider/model"),
    systemPrompt: flag.string("text", "Replace the agent's own system prompt"),
    ...ATTACHMENT_FLAGS,
    force: flag.boolean("Replace the file if it exists", { short: "f" }),
  },
  examples: [
    "tangle agent profile create",
    "tangle agent profile create --name critic --harness codex --json",
    "tangle agent profile create critic.json --name critic --skills skills/review github:acme/skills/lint@v2",
  ],
  async run({ args: { output = "agent-profile.json" }, flags, globals, signal }) {
    if (!flags.name && !canAsk()) {
      throw usageError("--name is required", {
        cause: "there is no terminal to ask on",
        fix: `tangle agent profile create ${shellQuote(output)} --name <name>`,
      });
    }
    const path = resolveUserPath(output);
    const unattended = { what: `${output} exists, and replacing it needs --force` };
    if (!globals.json && !flags.force && existsSync(path) && !(await confirm(`Replace ${output}?`, unattended))) {
      throw new TangleError("CANCELLED", `${output} was left as it was`);
    }
    const answers = flags.name ? flags : await (await import("./wizard.ts")).runWizard(flags, signal);
    const profile = await draft(answers, signal);
    if (globals.json) return { data: profile };
    await Bun.write(path, `${JSON.stringify(profile, null, 2)}\n`).catch((thrown) => {
      throw new TangleError("INVALID_STATE", `Cannot write ${output}`, { cause: messageOf(thrown) });
    });
    status.success(`Wrote ${output}`);
    const choices = ["--profile", output, ...(answers.harness ? ["--harness", answers.harness] : [])];
    status.info(`Run it with: tangle agent prompt "<task>" --from . ${shellJoin(choices)}`);
    return { data: profile };
  },
});
