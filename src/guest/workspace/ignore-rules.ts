// Asks git which new paths the workspace's .gitignore files hide.
import { withEnv } from "../../workspace/git/repository.ts";
import type { Git } from "../../workspace/git/run.ts";
import { GitSession } from "../../workspace/git/session.ts";
import { toolOutputRoot } from "../../workspace/git/tool-output.ts";
import { childOf } from "../../workspace/tree/paths.ts";
import { stampOf } from "../../workspace/tree/stamp.ts";
import { statAt } from "../../workspace/tree/walk.ts";

const NEGATION = "!".charCodeAt(0);

/** What a tool made is no part of the work, and nobody misses it. */
type Verdict = "wanted" | "ignored" | "tool";

/** Its answers are remembered for as long as the files that gave them stay the same. */
export class IgnoreRules {
  /** Rises whenever the rules change. */
  version = 0;
  private session?: GitSession;
  private readonly answers = new Map<string, Promise<Verdict>>();
  private readonly stamps = new Map<string, string>();
  private readonly closing: Promise<void>[] = [];

  constructor(private readonly git: Git & { workTree: string }) {}

  /** Call it before asking about a folder's paths. Git holds on to the rules that it has read. */
  enter(folder: string): void {
    const stamp = stampOf(statAt(this.git.workTree, childOf(folder, ".gitignore")));
    if ((this.stamps.get(folder) ?? stamp) !== stamp) this.forget();
    this.stamps.set(folder, stamp);
  }

  judge(path: string, isFolder = false): Promise<Verdict> {
    const key = isFolder ? `${path}/` : path;
    const known = this.answers.get(key);
    if (known) return known;
    const toolOutput = toolOutputRoot(path);
    const answer = toolOutput ? Promise.resolve<Verdict>(toolOutput === path ? "tool" : "ignored") : this.ask(path);
    this.answers.set(key, answer);
    answer.catch(() => this.answers.delete(key));
    return answer;
  }

  /** Ends its git, which starts again when there is more to ask. */
  async rest(): Promise<void> {
    this.endSession();
    await Promise.all(this.closing.splice(0));
  }

  forget(): void {
    this.endSession();
    this.answers.clear();
    this.version++;
  }

  private ask(path: string): Promise<Verdict> {
    // It takes every path literally, and refuses to be told so.
    const git = withEnv(this.git, { GIT_LITERAL_PATHSPECS: "0" });
    this.session ??= new GitSession(git, ["check-ignore", "--no-index", "--stdin", "-z", "-v", "--non-matching"]);
    return this.session.ask(`./${path}\0`, async ({ until }) => {
      const [, , pattern] = [await until(0), await until(0), await until(0), await until(0)];
      return pattern.length > 0 && pattern[0] !== NEGATION ? "ignored" : "wanted";
    });
  }

  private endSession(): void {
    if (this.session) this.closing.push(this.session[Symbol.asyncDispose]());
    this.session = undefined;
  }
}
