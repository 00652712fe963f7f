import type { SandboxTemplate } from "../store/templates.ts";
import type { Guest } from "./guest.ts";

/** A guest that does not answer must not hold up its own stop. One that has work to save gets longer. */
const ANSWER_TIMEOUT_MS = 5000;
const SAVE_TIMEOUT_MS = 60_000;

/** Before a stop, which empties `/tmp`: has the guest commit the files of worktrees there. Never fails. */
export async function saveWorktrees(guest: Guest, { snapshot, dependencies }: SandboxTemplate): Promise<void> {
  const excluded = [...snapshot.excluded, ...dependencies.excluded];
  const giveUp = new AbortController();
  let timer = setTimeout(() => giveUp.abort(), ANSWER_TIMEOUT_MS);
  await guest
    .ask({ op: "save-worktrees", excluded }, giveUp.signal, async (stream) => {
      if (!(await stream.message())) return;
      clearTimeout(timer);
      timer = setTimeout(() => giveUp.abort(), SAVE_TIMEOUT_MS);
      await stream.next();
    })
    .catch(() => {});
  clearTimeout(timer);
}
