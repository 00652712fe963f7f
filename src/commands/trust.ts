import { TangleError } from "../base/errors.ts";
import { command } from "../cli/command.ts";
import { flag } from "../cli/flags.ts";
import { oneLine } from "../cli/sanitise.ts";
import { PROJECT_FILE } from "../formats/project-file.ts";
import { resolveUserPath } from "../formats/user-file.ts";
import { projectFileAt, userDefaults } from "./shared/defaults.ts";
import { distrust, needsTrust, trust } from "./shared/trust.ts";

export default command({
  details:
    "A project's file needs this for the keys that widen what a sandbox sees, reaches or uses, and needs it again after each change. It prints those keys.",
  args: { folder: { description: "The project. Unset: this folder", optional: true, completes: "folders" } },
  flags: { revoke: flag.boolean("Stop trusting it") },
  examples: ["tangle trust", "tangle trust ~/app --revoke"],
  async run({ args, flags }) {
    const folder = resolveUserPath(args.folder ?? ".");
    const file = await projectFileAt(
      folder.endsWith(`/${PROJECT_FILE}`) ? folder.slice(0, -PROJECT_FILE.length - 1) : folder,
    );
    if (!file) throw new TangleError("NOT_FOUND", `There is no ${PROJECT_FILE} for ${folder}`, { fix: "tangle init" });
    const { path } = file;
    if (flags.revoke) {
      distrust(file);
      return { data: { path, trusted: false }, done: `${path} is no longer trusted` };
    }
    const own = await userDefaults();
    const widening = file.settings.filter((setting) => needsTrust(setting, own));
    trust(file);
    return {
      data: { path, trusted: true, keys: widening.map(({ key }) => key) },
      text: widening.map(({ key, values }) => oneLine(`${key} = ${values.join(", ")}`)).join("\n"),
      done: `Trusted ${path}`,
    };
  },
});
