// Beginning and following a conversation in an agent's own interface, which has no protocol for either.

import type { HarnessTerminal } from "../../harnesses/harness.ts";
import type { Console } from "./console.ts";

const POLL_MS = 100;
/** How long the screen must be still. An agent treats an Enter straight after a paste as part of the paste. */
const REST_MS = 400;
/** Another version of an agent may look different, or never stop moving. */
const PATIENCE_MS = 30_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they would end the paste, or act as keys
const KEYS = /[\0-\x08\x0b-\x1f\x7f]/g;

/** Waits for a screen that `suits` and has stopped changing. */
async function untilAtRest({ screen }: Console, suits: (text: string) => boolean, signal: AbortSignal): Promise<void> {
  const giveUpAt = performance.now() + PATIENCE_MS;
  let last = "";
  for (let restedMs = 0; restedMs < REST_MS && performance.now() < giveUpAt && !signal.aborted; ) {
    await Bun.sleep(POLL_MS);
    const text = screen.text();
    restedMs = text === last && suits(text) ? restedMs + POLL_MS : 0;
    last = text;
  }
}

/** Gives an agent's interface its prompt as a user would: one paste, then Enter. */
export async function pastePrompt(console: Console, prompt: string, ready: RegExp, signal: AbortSignal): Promise<void> {
  const { screen } = console;
  await untilAtRest(console, (text) => screen.takesPastes && ready.test(text), signal);
  const before = screen.text();
  // The space closes the menu that a last word such as @file would open, and that would take the Enter.
  console.type(`\x1b[200~${prompt.replace(/\r\n?/g, "\n").replace(KEYS, "")} \x1b[201~`);
  await untilAtRest(console, (text) => text !== before, signal);
  console.type("\r");
}

const FIRST_RETRY_MS = 500;
/** On a login, no model call is seen to show that the conversation has begun. */
const SURELY_BEGUN_MS = 15_000;

interface ConversationWatch extends AsyncDisposable {
  /** Starts looking. An earlier look could race the agent in making its store. */
  begun(): void;
}

/**
 * In its own interface an agent does not print its conversation's id, so that is read from its files: early, so that
 * the conversation survives a crash, and again at the end, as the user may have begun another.
 */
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
