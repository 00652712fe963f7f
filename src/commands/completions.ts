import { command } from "../cli/command.ts";
import { COMPLETION_SCRIPTS } from "../cli/completion-scripts.ts";
import { usageError } from "../cli/parse-flags.ts";

const SHELLS = [...COMPLETION_SCRIPTS.keys()];

export default command({
  details: [
    "Tab then completes commands, flags, their choices, files and graphs, and sandboxes while the local engine is running. The script asks tangle each time, so it outlasts an upgrade.",
    'bash: add `eval "$(tangle completions bash)"` to ~/.bashrc.',
    'zsh: add `eval "$(tangle completions zsh)"` to ~/.zshrc, after `compinit`.',
    "fish: add `tangle completions fish | source` to ~/.config/fish/config.fish.",
  ],
  args: { shell: { description: `One of ${SHELLS.join(", ")}`, completes: SHELLS } },
  output: "text",
  examples: ["tangle completions bash", "tangle completions fish > ~/.config/fish/completions/tangle.fish"],
  check({ args: { shell } }) {
    if (SHELLS.includes(shell)) return;
    throw usageError(`There are no completions for ${shell}`, { nextStep: `Use one of ${SHELLS.join(", ")}.` });
  },
  run: async ({ args }) => ({ data: null, text: COMPLETION_SCRIPTS.get(args.shell) }),
});
