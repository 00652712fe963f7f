import type { World } from "../support/world.ts";

/** Puts a script in claude-code's place. It has the task in $prompt, without the notice of its check, and ends with `answer <text>`. */
export function standIn(world: World, script: string) {
  const claude = `#!/bin/sh\nprompt=$(sed '/, the work is checked in/,$d')\nanswer() { echo "{\\"type\\":\\"result\\",\\"result\\":\\"$1\\"}"; }\n${script}`;
  world.write("bin", { claude });
}

/** Makes the stand-in call the model with its prompt, so that the test sees each execution and can hold it. */
export const CALL_MODEL = `curl -sf -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
  -d "{\\"model\\":\\"claude-sonnet-4-6\\",\\"messages\\":[{\\"role\\":\\"user\\",\\"content\\":\\"$prompt\\"}]}" || exit 1`;

export const taskFlags = (count: number) =>
  Array.from({ length: count }, (_, index) => ["--task", `t${index}=task ${index}`]).flat();

export const batchRun = (count: number, ...flags: string[]) => [
  ...["batch", "run", "--backend", "a=claude-code", "--json"],
  ...taskFlags(count),
  ...flags,
];

export const statuses = (document: { results: { status: string }[] }) => document.results.map(({ status }) => status);
