// What the offline pages share. Such a page needs nothing else: no script runs in it, and it may load nothing.
import { DOCUMENT_STYLE, PARTS_STYLE, THEME } from "./style.ts";
import { Markup, markup } from "./text.ts";

/** A browser gives up on a page much larger than this. */
export const MAX_PAGE_CHARACTERS = 50_000_000;
export const MAX_PART_CHARACTERS = 200_000;
const POLICY = "default-src 'none'; style-src 'unsafe-inline'";
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

export function pageHead(title: string): Markup {
  return markup`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="${POLICY}"><title>${title}</title>
<style>${new Markup(THEME + PARTS_STYLE + DOCUMENT_STYLE)}</style>`;
}

/** `whereRest` is the sentence that ends a patch that is cut short. */
export async function diffOf(patch: AsyncIterable<Uint8Array>, whereRest: string): Promise<Markup> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const bytes of patch) {
    text += decoder.decode(bytes, { stream: true });
    if (text.length > MAX_PART_CHARACTERS) break;
  }
  if (text === "") return markup`<p class="dim">No files changed.</p>`;
  const lines = text.slice(0, MAX_PART_CHARACTERS).trimEnd().split("\n");
  const painted = lines.map((line) => markup`<span class="${LINE_CLASSES[line.charAt(0)]}">${line}</span>\n`);
  const cut = text.length > MAX_PART_CHARACTERS && `… ${whereRest}`;
  return markup`<h3>Diff</h3><pre class="diff">${painted}${cut}</pre>`;
}
