// An agent's Markdown, built as elements from its tokens. No HTML is ever parsed, and no image is loaded.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { highlighted } from "../diff/highlight.tsx";
import { isWebAddress } from "../parts.tsx";

/** Some texts take a parser quadratic time. */
const MAX_PARSED_CHARACTERS = 30_000;

const all = (tokens: Token[] = []): ComponentChildren => tokens.map((token) => one(token as MarkedToken));
const cells = (tag: "th" | "td", row: Tokens.TableCell[]): VNode => (
  <tr>{row.map(({ tokens }) => h(tag, null, all(tokens)))}</tr>
);

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    // The page's own headings are its outline, and an agent adds none to that.
    case "heading":
      return <p class="name">{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return <pre>{highlighted(token.text, token.lang)}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return h(
        token.ordered ? "ol" : "ul",
        { start: token.start || undefined },
        token.items.map(({ tokens }) => h("li", null, all(tokens))),
      );
    case "table":
      return (
        <table>
          <thead>{cells("th", token.header)}</thead>
          <tbody>{token.rows.map((row) => cells("td", row))}</tbody>
        </table>
      );
    case "link":
      if (!isWebAddress(token.href)) return token.raw;
      return (
        <a href={token.href} title={token.href} target="_blank" rel="noopener noreferrer">
          {token.text ? all(token.tokens) : token.href}
        </a>
      );
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

export function Markdown({ text }: { text: string }): VNode {
  try {
    if (text.length <= MAX_PARSED_CHARACTERS) return <div class="markdown">{all(Lexer.lex(text))}</div>;
  } catch {
    // Nested too deeply to parse.
  }
  return <p class="said">{text}</p>;
}
