// The agent and the model that the first format's home was made with, and that go on with its work.
import { CALL_MODEL, standIn } from "../batch/support.ts";
import type { World } from "../support/world.ts";

const spawn = (task: string) => ({ tool: "spawn_worker", input: { task } });
const AWAIT = { tool: "await_event", input: {} };
const SUBMIT = { tool: "submit_result", input: { summary: "All done." } };

/** An agent writes a file named after its prompt, and says its arguments. Returns the prompts that the model is asked. */
export function playScenario(world: World, hangsOn: string[] = []) {
  standIn(
    world,
    `echo '{"type":"system","subtype":"init","session_id":"native-'$prompt'"}'
     echo "$prompt" > "$prompt.txt"\n${CALL_MODEL}\nanswer "Done $(echo "$*" | grep -o 'resume.native-[a-z]*')"`,
  );
  const asked: string[] = [];
  world.model.setScript(({ tools, toolResults, prompt }) => {
    if (tools.includes("spawn_worker")) {
      const opening = [spawn("left"), AWAIT, spawn("right")];
      return opening[toolResults.length] ?? (toolResults.at(-1)?.includes('"running":[]') ? SUBMIT : AWAIT);
    }
    asked.push(prompt);
    return hangsOn.includes(prompt) ? { hang: true } : { text: "Done." };
  });
  return asked;
}

export const batchOf = (key: string, repo: string, ...tasks: string[]) => [
  ...["batch", "run", "--backend", "a=claude-code", "--from", repo, "--concurrency", "1", "--json"],
  ...["--idempotency-key", key, ...tasks.flatMap((task) => ["--task", `${task}=${task}`])],
];
