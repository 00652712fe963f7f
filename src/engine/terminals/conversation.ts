// In its own interface an agent does not print its conversation's id, so that is read from its files.
import type { HarnessTerminal } from "../../harnesses/harness.ts";

const FIRST_RETRY_MS = 500;
/** On a login, no model call is seen to show that the conversation has begun. */
const SURELY_BEGUN_MS = 15_000;

export interface ConversationWatch extends AsyncDisposable {
  /** Starts looking. An earlier look could race the agent in making its store. */
  begun(): void;
}

/** Finds the id early, so that the conversation survives a crash, and again at the end, as the user may have changed it. */
export function watchConversation(
  { conversation }: HarnessTerminal,
  outputOf: (script: string) => Promise<string>,
  onFound: (nativeId: string) => void,
): ConversationWatch {
  let looking: Promise<unknown> | undefined;
  let over = false;

  async function look(): Promise<boolean> {
    if (!conversation) return true;
    const nativeId = conversation.id.exec(await outputOf(conversation.script).catch(() => ""))?.[1];
    if (nativeId) onFound(nativeId);
    return nativeId !== undefined;
  }

  function keepLooking(retryMs: number): void {
    clearTimeout(timer);
    looking = look().then((found) => {
      if (!found && !over) timer = setTimeout(keepLooking, retryMs, retryMs * 2);
    });
  }

  let timer = setTimeout(keepLooking, SURELY_BEGUN_MS, FIRST_RETRY_MS);
  return {
    begun: () => void (looking || over || keepLooking(FIRST_RETRY_MS)),
    async [Symbol.asyncDispose]() {
      over = true;
      clearTimeout(timer);
      await looking;
      await look();
    },
  };
}
