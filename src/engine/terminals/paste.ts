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
