// Colouring code. The highlighter gives a tree, and never HTML.
import { common, createLowlight } from "lowlight";
import { type ComponentChildren, h } from "preact";
import { type HunkData, type HunkTokens, markEdits, tokenize } from "react-diff-view";

const MAX_CHARACTERS = 100_000;
/** A grammar's time grows with the square of a line's length. */
const LONG_LINE = /^.{1000}/m;
const lowlight = createLowlight();

/** The grammars are set up on first use, which the list of runs never makes. */
function isKnown(language: string): boolean {
  if (language && lowlight.listLanguages().length === 0) lowlight.register(common);
  return lowlight.registered(language);
}

const canColour = (code: string, language: string): boolean => !LONG_LINE.test(code) && isKnown(language);

type Tree = ReturnType<typeof lowlight.highlight>["children"];

const elementsOf = (tree: Tree): ComponentChildren =>
  tree.map((node) => {
    if (node.type !== "element") return node.type === "text" ? node.value : null;
    return h("span", { class: [node.properties.className].flat().join(" ") }, elementsOf(node.children));
  });

export const highlighted = (code: string, language = ""): ComponentChildren =>
  code.length <= MAX_CHARACTERS && canColour(code, language)
    ? elementsOf(lowlight.highlight(language, code).children)
    : code;

/** Each line's colours, and the words that changed within it. Nothing, where that would take long. */
export function tokensOf(hunks: HunkData[], path: string, text: string): HunkTokens | undefined {
  const last = hunks.at(-1);
  // The lines between hunks are filled in as empty ones.
  if (text.length + (last?.oldStart ?? 0) + (last?.newStart ?? 0) > MAX_CHARACTERS) return undefined;
  const language = path.split(/[./]/).at(-1)?.toLowerCase() ?? "";
  const refractor = { highlight: (text: string) => lowlight.highlight(language, text).children };
  const enhancers = [markEdits(hunks, { type: "block" })];
  try {
    return tokenize(
      hunks,
      canColour(text, language) ? { highlight: true, refractor, language, enhancers } : { enhancers },
    );
  } catch {
    return undefined;
  }
}
