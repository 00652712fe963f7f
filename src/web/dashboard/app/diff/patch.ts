// Reading a patch, and cutting it into files. A file's hunks are parsed only when it is shown.
import { raw } from "../api.ts";

const MAX_CHARACTERS = 30_000_000;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

export interface PatchedFile {
  /** From the top of the work, as `apply` takes it. */
  path: string;
  oldPath?: string;
  /** What its hunks do not show, such as that it is new or binary. */
  facts: string[];
  hunks: string;
  additions: number;
  deletions: number;
}

export interface Patch {
  files: PatchedFile[];
  isCut: boolean;
}

/** Git quotes an unusual name as C would, with its UTF-8 bytes in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/(?:\\[0-7]{3})+|\\(.)/g, (octals, character?: string) => {
    if (character) return ESCAPES[character] ?? character;
    return new TextDecoder().decode(
      Uint8Array.from(octals.split("\\").slice(1), (digits) => Number.parseInt(digits, 8)),
    );
  });
}

/** Such a change is otherwise drawn as lines replaced by themselves. */
function changeOfEndings(hunks: string): string | undefined {
  if (!hunks.includes("\r")) return undefined;
  // A last line with no ending is followed by a note that starts with a backslash.
  const lines = hunks.split("\n").filter((_, at, all) => !all[at + 1]?.startsWith("\\"));
  const [before, after] = ["-", "+"].map((sign) => {
    const endings = lines.filter((line) => line.startsWith(sign)).map((line) => (line.endsWith("\r") ? "CRLF" : "LF"));
    return [...new Set(endings)].sort().join(" and ");
  });
  return before && after && before !== after ? `${before} → ${after}` : undefined;
}

function fileOf(section: string, prefix: string): PatchedFile {
  const start = section.search(/\n(@@ |GIT binary patch)/);
  const [names = "", ...headers] = (start < 0 ? section : section.slice(0, start)).split("\n");
  const header = (name: string): string | undefined =>
    headers.find((line) => line.startsWith(name))?.slice(name.length + 1);
  const [from, to] = [header("rename from"), header("rename to")];
  // Unless it is a rename, the line holds one name twice, which is the only way to cut one that has spaces.
  const path = to ? unquoted(to) : unquoted(names.slice((names.length + 1) / 2)).slice(2);
  const isBinary = section.startsWith("\nGIT", start) && start >= 0;
  const hunks = start < 0 || isBinary ? "" : section.slice(start);
  const mode = header("new mode") ?? header("new file mode");
  const facts = [
    header("new file") && "new",
    header("deleted file") && "deleted",
    isBinary && "binary",
    changeOfEndings(hunks),
    mode === "120000" ? "symbolic link" : mode === "100755" ? "executable" : header("new mode") && `mode ${mode}`,
  ];
  return {
    path: path.slice(prefix.length),
    oldPath: from && unquoted(from).slice(prefix.length),
    facts: facts.filter(Boolean) as string[],
    hunks,
    additions: hunks.split("\n+").length - 1,
    deletions: hunks.split("\n-").length - 1,
  };
}

export async function readPatch(
  id: string,
  prefix: string,
  from: string | undefined,
  signal: AbortSignal,
): Promise<Patch> {
  const response = await raw("GET /v1/changes/{id}/patch", { params: { id }, query: { from }, signal });
  const [reader, decoder] = [response.body?.getReader(), new TextDecoder()];
  let text = "\n";
  for (let next = await reader?.read(); next?.value && text.length <= MAX_CHARACTERS; next = await reader?.read())
    text += decoder.decode(next.value, { stream: true });
  await reader?.cancel();
  const isCut = text.length > MAX_CHARACTERS;
  const sections = text
    .replace(/\n$/, "")
    .split("\ndiff --git ")
    .slice(1, isCut ? -1 : undefined);
  return { files: sections.map((section) => fileOf(section, prefix)), isCut };
}

/** A character that would hide, or turn the text around it, is shown by its code. */
export const revealed = (text: string, unseen = /[\p{Cc}\p{Bidi_Control}]/gu): string =>
  text.replace(unseen, (character) => `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);
