import { existsSync } from "node:fs";
import { intro, outro, select, text } from "@clack/prompts";
import { type BuiltInHarness, HARNESS_IDS } from "../../../base/names.ts";
import { answerTo } from "../../../cli/ask.ts";
import { isGithub } from "../../../client/profile/load.ts";
import { resolveUserPath } from "../../../formats/user-file.ts";

export interface Answers {
  name?: string;
  description?: string;
  harness?: BuiltInHarness;
  model?: string;
  systemPrompt?: string;
  skills: string[];
  tools: string[];
}

const splitList = (typed = ""): string[] =>
  typed
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

function findMissing(typed: string | undefined): string | undefined {
  const missing = splitList(typed).find((ref) => !isGithub(ref) && !existsSync(resolveUserPath(ref)));
  return missing && `There is no ${missing}`;
}

/** Asks for whatever the flags left open. */
export async function runWizard(given: Answers, signal: AbortSignal): Promise<Answers> {
  const common = { output: process.stderr, signal };
  async function ask(message: string, placeholder: string, validate?: typeof findMissing): Promise<string | undefined> {
    const typed = await answerTo(text({ ...common, message, placeholder, validate }));
    return typed?.trim() || undefined;
  }
  const askForRefs = async (message: string, refs: string[]): Promise<string[]> =>
    refs.length > 0
      ? refs
      : splitList(await ask(message, "paths or github: sources, with commas; Enter for none", findMissing));
  const agents = [
    { value: undefined, label: "Any", hint: "chosen at each run" },
    ...HARNESS_IDS.map((value) => ({ value, label: value })),
  ];

  intro("New agent profile", common);
  const answers = {
    name: await ask("Name", "critic", (typed) => (typed?.trim() ? undefined : "A profile needs a name")),
    description: given.description ?? (await ask("What is it for?", "Enter to skip")),
    harness:
      given.harness ??
      (await answerTo(select<BuiltInHarness | undefined>({ ...common, message: "Agent", options: agents }))),
    model: given.model ?? (await ask("Model", "provider/model; Enter for the agent's own")),
    systemPrompt: given.systemPrompt ?? (await ask("System prompt", "Enter to keep the agent's own")),
    skills: await askForRefs("Skills", given.skills),
    tools: await askForRefs("Tool files", given.tools),
  };
  outro("That is all", common);
  return answers;
}
