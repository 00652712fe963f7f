import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import skill from "../../../SKILL.md" with { type: "text" };
import { messageOf, TangleError } from "../../base/errors.ts";
import { isCompiled, tangleHome } from "../../base/local-engine.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { tryRead } from "../../base/try-read.ts";
import { command } from "../../cli/command.ts";

/** No other program can open a file inside the binary, so it gets a copy. */
function writeCopy(): string {
  const path = join(tangleHome(), "skills", "tangle", "SKILL.md");
  try {
    if (tryRead(() => readFileSync(path, "utf8")) !== skill) writePrivateFile(path, skill);
  } catch (thrown) {
    throw new TangleError("INVALID_STATE", `Cannot write ${path}`, {
      cause: messageOf(thrown),
      nextStep: "Set TANGLE_HOME to a folder that you can write to.",
    });
  }
  return path;
}

export default command({
  details: "The file teaches a coding agent these commands. Link its folder into the agent's skills folder.",
  examples: ["tangle skill path"],
  async run() {
    const path = isCompiled ? writeCopy() : resolve(import.meta.dir, "../../../SKILL.md");
    return { data: { path }, text: path };
  },
});
