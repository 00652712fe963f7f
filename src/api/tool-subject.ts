/** The fields of a tool's input that say most about the call, best first. */
const TELLING_FIELDS = ["command", "cmd", "pattern", "file_path", "filePath", "path", "url", "query", "description"];

export function toolSubject(input: unknown): string {
  if (typeof input !== "object" || input === null) return String(input ?? "");
  const subject = TELLING_FIELDS.map((name) => (input as Record<string, unknown>)[name]).find(Boolean);
  if (subject)
    return [subject]
      .flat()
      .join(" ")
      .replace(/^\/workspace\//, "");
  return Object.keys(input).length > 0 ? JSON.stringify(input) : "";
}
