// Why a check that passes in the user's shell may fail in a sandbox. The project's code is never run outside one.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { shellQuote } from "../../base/shell.ts";
import { findRepository } from "../../workspace/git/repository.ts";
import { gitFields, ignoreGitError, linesOf, tryGit } from "../../workspace/git/run.ts";
import { toolOutputRoot } from "../../workspace/git/tool-output.ts";
import { nameOf, namePaths } from "../../workspace/tree/paths.ts";

/** Every shell has these, and code mentions them for other reasons. */
const EVERYDAY =
  /^(.{1,2}|OLDPWD|SHELL|SHLVL|TERM\w*|COLORTERM|LOGNAME|EDITOR|PAGER|DISPLAY|TMPDIR|(TANGLE|XDG|SSH|ANTHROPIC|OPENAI)_\w+)$/;
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:[(\d.)]+, )?(?:port )?(\d{2,5})\b/g;

interface Failure {
  folder: string;
  output: string;
  /** The names of the sandbox's variables. */
  variables: string[];
}

/** What the user's shell or disk has that the sandbox lacks, and that the project or the output names. */
async function lackingInProject({
  folder,
  output,
  variables,
}: Failure): Promise<Record<"variables" | "files", string[]>> {
  const repository = await findRepository(folder);
  const git = repository?.git ?? {};
  const ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const paths = (repository && (await gitFields(git, ignored).catch(ignoreGitError))) ?? [];
  const files = paths.map((path) => path.replace(/\/$/, "")).filter((path) => !toolOutputRoot(path));
  const unset = Object.keys(process.env).filter(
    (name) => /^\w+$/.test(name) && !variables.includes(name) && !EVERYDAY.test(name),
  );
  const words = [...unset, ...files.slice(0, 500).map(nameOf)].filter((word) => !word.includes("\n"));
  const search = ["grep", "-hoIwF", "-f", "-", "--", ":(exclude,glob)**/.gitignore"];
  const notLiteral = { ...git, env: { GIT_LITERAL_PATHSPECS: "0" } };
  const inSource = new Set(
    linesOf((repository && words.length > 0 && (await tryGit(notLiteral, search, words.join("\n")))) || ""),
  );
  const isNamed = (word: string): boolean => inSource.has(word) || output.includes(word);
  return {
    variables: unset.filter(isNamed),
    files: files.filter((path) => isNamed(nameOf(path)) || nameOf(path).startsWith(".env")),
  };
}

export async function findDifferences(failure: Failure): Promise<string[]> {
  const { output } = failure;
  const { variables, files } = await lackingInProject(failure);
  const captures = (pattern: RegExp): string[] => [
    ...new Set(Array.from(output.matchAll(pattern), ([, one = ""]) => one)),
  ];
  const ports = /refused/i.test(output) ? captures(LOCAL_PORT) : [];
  const programs = captures(/([^\s:]+): (?:command )?not found/g).filter((name) => Bun.which(name));
  const inHome = captures(/((?:~|\/home\/agent)\/[\w./-]+)/g).filter((path) =>
    existsSync(path.replace(/^(~|\/home\/agent)/, homedir())),
  );
  return [
    variables.length > 0 &&
      `Your shell sets ${variables.join(", ")}, which the project uses and the sandbox lacks. Give each under [env].`,
    files.length > 0 &&
      `Git ignores ${namePaths(files)}, so the sandbox lacks that. Name it in \`include\`, as with --include ${shellQuote(files[0] ?? "")}.`,
    ...ports.map(
      (port) =>
        `Inside, localhost is the sandbox. Start what listens on ${port} in \`services\`, or reach yours with allow-host = ["localhost:${port}"].`,
    ),
    programs.length > 0 &&
      `Your PATH has ${programs.join(", ")}, and the sandbox's does not. Install that in \`setup\`.`,
    inHome.length > 0 && `The sandbox has a home folder of its own, without your ${namePaths(inHome)}.`,
    ...captures(/tangle: (.+)/g).map((reason) => `The network differs: ${reason}.`),
  ].filter((line) => typeof line === "string");
}
