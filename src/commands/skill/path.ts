import { join, resolve } from "node:path";
import skill from "../../../SKILL.md" with { type: "text" };
import { messageOf, TangleError } from "../../base/errors.ts";
import { isCompiled, tangleHome } from "../../base/local-engine.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import { command } from "../../cli/command.ts";

/** No other program can open a file inside the binary, so it gets a copy. */
async function writeCopy(): Promise<string> {
  const path = join(tangleHome(), "skills", "tangle", "SKILL.md");
  const present = await Bun.file(path)
    .text()
    .catch(() => "");
  try {
    if (present !== skill) writePrivateFile(path, skill);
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
    const path = isCompiled ? await writeCopy() : resolve(import.meta.dir, "../../../SKILL.md");
    return { data: { path }, text: path };
  },
});
