import { command } from "../cli/command.ts";
import { usageError } from "../cli/flags.ts";

// Each script hands the words to `tangle internal complete`, and never evaluates them or the answer.
// The answer's first line is `files`, `folders` or `none`. Each further line is a value, a tab and a description.
const BASH = `_tangle() {
  local words=() word index paths value
  # bash splits --flag=value and host:port into three words.
  for ((index = 1; index <= COMP_CWORD; index++)); do
    word=\${COMP_WORDS[index]}
    if ((index > 1)) && [[ $word == [=:] || \${COMP_WORDS[index - 1]} == [=:] ]]; then
      words[\${#words[@]} - 1]+=$word
    else
      words+=("$word")
    fi
  done
  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\\t' read -r value _; do
      printf -v value %q "$value"
      COMPREPLY+=("$value")
    done
  } < <(command tangle internal complete "\${words[@]}" 2>/dev/null)
  case $paths in
    files) paths=-f ;;
    folders) paths=-d ;;
    *) return 0 ;;
  esac
  compopt -o filenames 2>/dev/null
  while IFS= read -r value; do COMPREPLY+=("$value"); done < <(compgen "$paths" -- "$2")
}
complete -F _tangle tangle`;

const ZSH = `#compdef tangle
_tangle() {
  local -a lines described
  local line
  lines=("\${(@f)$(command tangle internal complete "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)}")
  compset -P 1 '--[^=]#='
  for line in "\${(@)lines[2,-1]}"; do
    line=\${line//:/\\\\:}
    described+=("\${\${line%$'\\t'}/$'\\t'/:}")
  done
  local before=$compstate[nmatches]
  _describe tangle described
  case $lines[1] in
    files) _files ;;
    folders) _files -/ ;;
  esac
  (( compstate[nmatches] > before ))
}
if [[ $funcstack[1] == _tangle ]]; then _tangle "$@"; else compdef _tangle tangle; fi`;

const FISH = `function __tangle_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l lines (command tangle internal complete $words[2..] "$current" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]+=' "$current")
    set -l value (string replace -r -- '^--[^=]+=' '' "$current")
    switch "$lines[1]"
        case files
            set -a lines (__fish_complete_path "$value")
        case folders
            set -a lines (__fish_complete_directories "$value")
    end
    string join \\n -- "$flag"$lines[2..]
end
complete -c tangle -e
complete -c tangle -f -a '(__tangle_complete)'`;

const SCRIPTS: Record<string, string> = { bash: BASH, zsh: ZSH, fish: FISH };
const SHELLS = Object.keys(SCRIPTS);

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
  run: async ({ args }) => ({ data: null, text: SCRIPTS[args.shell] }),
});
