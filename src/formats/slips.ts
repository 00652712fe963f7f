/** What pasting does to a line of YAML or TOML. A parser's own message would not name it. */
export function slipIn(line: string): string | undefined {
  if (/^\s*```/.test(line)) return "Remove the Markdown fence around it.";
  if (line.includes("\u00a0")) return "Replace the no-break space on this line with a plain one.";
  return undefined;
}
