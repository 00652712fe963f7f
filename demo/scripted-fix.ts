import type { Reply, Script } from "../test/support/scripted-model.ts";

const file_path = "/workspace/src/median.js";

const STEPS: Reply[] = [
  { text: "I'll run the tests to see what fails.", shell: "npm test" },
  { text: "The median of 9s, 20s and 45s is wrong. Let me read the code.", tool: "Read", input: { file_path } },
  {
    text: "sort() compares numbers as text, so 9000 comes after 45000.",
    tool: "Edit",
    input: { file_path, old_string: ".sort()", new_string: ".sort((a, b) => a - b)" },
  },
  { shell: "npm test" },
];

/** What the scripted model tells claude-code to do. The agent carries out each step for real. */
export const scriptedFix: Script = ({ hasShell, toolResults }) =>
  (hasShell && STEPS[toolResults.length]) || { text: "medianDuration now sorts the durations as numbers." };
