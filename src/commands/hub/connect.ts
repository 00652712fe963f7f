import { CONNECTION_NAME, type HubServer } from "../../api/hub.ts";
import { plural } from "../../base/format.ts";
import { flag, usageError } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { addConnection } from "../../client/hub.ts";
import { clientCommand } from "../shared/command.ts";

// The errors here do not quote the text, which may hold a credential.
function readVariable(text: string): [string, string] {
  const [, name, given] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
  const value = name && (given ?? process.env[name]);
  if (name && value !== undefined) return [name, value];
  throw usageError("Invalid value for --env", {
    cause: "it must be NAME=value, or the name of a variable that is set",
  });
}

function readHeader(text: string): [string, string] {
  const [, name, value] = /^([\w-]+)\s*[:=]\s*([ -~]+)$/.exec(text) ?? [];
  if (name && value) return [name, value.trim()];
  throw usageError("Invalid value for --header", { cause: 'it must be "Name: value", on one line of ASCII' });
}

export default clientCommand({
  details: [
    "The server runs outside every sandbox, so agents can use it without seeing its credentials. It is tried now, and kept only if it answers.",
    "A command runs as you, in this folder, with `PATH`, `HOME` and what `--env` gives it.",
  ],
  args: {
    name: { description: "What to call the connection" },
    command: { description: "A program that speaks MCP on stdio, and its arguments", rest: "after --", optional: true },
  },
  flags: {
    url: flag.string("url", "Use the streamable HTTP server at this address"),
    env: flag.string("name[=value]", "Set a variable for the command. A name alone copies your own", {
      repeatable: true,
      conflicts: ["url"],
    }),
    header: flag.string("header", "Send `Name: value` with each request", { repeatable: true, needs: "url" }),
  },
  examples: [
    "tangle hub connect notes -- npx -y @modelcontextprotocol/server-filesystem /srv/notes",
    "tangle hub connect tracker --env TRACKER_TOKEN -- tracker-mcp",
    'tangle hub connect wiki --url https://wiki.example.com/mcp --header "Authorization: Bearer $WIKI_TOKEN"',
  ],
  check({ args, flags }) {
    if (!CONNECTION_NAME.pattern.test(args.name))
      throw usageError("Invalid name for a connection", { cause: `it must be ${CONNECTION_NAME.expected}` });
    if (Boolean(flags.url) === args.command.length > 0)
      throw usageError("Give either a command after -- or --url", { fix: "tangle hub connect --help" });
  },
  async run({ args, flags, client }) {
    const server: HubServer = flags.url
      ? { transport: "http", url: flags.url, headers: Object.fromEntries(flags.header.map(readHeader)) }
      : {
          transport: "stdio",
          command: args.command,
          cwd: process.cwd(),
          env: Object.fromEntries(flags.env.map(readVariable)),
        };
    const { connection } = await addConnection(client, { name: args.name, server });
    status.success(`Connected ${args.name}, with ${plural(connection.scopes.length, "tool")}`);
    status.info(`See them with: tangle hub tools search --connection ${args.name}`);
    return { data: connection };
  },
});
