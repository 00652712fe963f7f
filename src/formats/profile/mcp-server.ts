import * as v from "valibot";
import { advise, checkedBy, fields, isObject, listOf, oneOf, Words } from "./shapes.ts";
import { EnvValues, HeaderValues, Metadata, Shareable, Value } from "./values.ts";

const SHELLS = /(?:^|\/)(?:sh|bash|zsh|fish|cmd|cmd\.exe|powershell|pwsh)$/i;

const hasNoSegment = (path: string, banned: string[]): boolean =>
  path.split("/").every((segment) => !["", ".", "..", ...banned].includes(segment));

const Command = v.pipe(
  Words,
  v.check(
    (command) => /^[A-Za-z\d._+/-]+$/.test(command) && hasNoSegment(command.replace(/^\//, ""), []),
    advise("must be one program's name or path", "Put its arguments in args, and leave out ./ and ../ from the path."),
  ),
  v.check((command) => !SHELLS.test(command), advise("must not be a shell", "Name the server's own program.")),
);

const Folder = v.pipe(
  Words,
  v.check(
    (path) => path === "." || (!/^[A-Za-z]:|[\\\p{Cc}]/u.test(path) && hasNoSegment(path, [".git", ".sidecar"])),
    advise("must be a folder inside the workspace", 'Write "." or a plain relative path such as "tools/server".'),
  ),
);

const Address = v.pipe(
  Shareable,
  v.check(
    (url) => /^https?:\/\//i.test(url) && URL.canParse(url),
    advise("must be an http or https URL", "Write it in full, such as https://example.com/mcp."),
  ),
);

const Enabled = v.optional(v.literal(true, advise("must be true or false", "Write it without quotes.")));
const EITHER = "A server has a command (with args, env and cwd) or a url (with headers).";

const Local = fields(
  {
    command: Command,
    transport: v.optional(oneOf(["stdio"])),
    args: v.optional(listOf(Value)),
    env: v.optional(EnvValues),
    cwd: v.optional(Folder),
    enabled: Enabled,
    metadata: Metadata,
  },
  { instead: () => EITHER, misplaced: { url: EITHER, headers: EITHER, type: "Did you mean transport?" } },
);

const Remote = fields(
  {
    url: Address,
    transport: v.optional(oneOf(["sse", "http"], { "streamable-http": "http" })),
    headers: v.optional(HeaderValues),
    enabled: Enabled,
    metadata: Metadata,
  },
  { misplaced: { args: EITHER, env: EITHER, cwd: EITHER, type: "Did you mean transport?" } },
);

const Off = fields({ enabled: v.literal(false), metadata: Metadata });

export const McpServer = checkedBy(v.union([Local, Remote, Off]), (input) => {
  if (!isObject(input)) return Local;
  if (input.enabled === false) return Off;
  const isRemote = "url" in input || input.transport === "http" || input.transport === "sse";
  return isRemote && !("command" in input) ? Remote : Local;
});
export type McpServer = v.InferOutput<typeof McpServer>;
