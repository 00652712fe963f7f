import type { McpServerStatus } from "../../api/backend.ts";
import { DEFAULTS } from "../../base/names.ts";
import { columns, plural, truncate } from "../../cli/format.ts";
import { createSpinner, emptyList } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import type { Style } from "../../cli/terminal.ts";
import { call } from "../../client/call.ts";
import { getSandbox, locateRuntime } from "../../client/sandboxes.ts";
import { SecretStore } from "../../formats/secret-store.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX, TIMEOUT } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor, secretsGrantedTo } from "../shared/profile.ts";

const DETAIL_WIDTH = 300;

function mcpTable(servers: readonly McpServerStatus[], { dim, green, red }: Style): string {
  const rows = servers.map(({ name, status, transport = "", tools, error = "" }) => {
    const paint = status === "connected" ? green : status === "failed" ? red : dim;
    const detail = tools ? [plural(tools.length, "tool"), tools.join(", ")].filter(Boolean).join(": ") : error;
    return [oneLine(name), paint(oneLine(status)), oneLine(transport), truncate(oneLine(detail), DETAIL_WIDTH)];
  });
  return columns([["SERVER", "STATUS", "TRANSPORT", "DETAIL"].map(dim), ...rows]);
}

export default clientCommand({
  details:
    "Each server in the sandbox's profile is started or called from inside the sandbox, and asked for its tools. A server that fails is reported with the reason, and the exit code is still 0.",
  args: { box: BOX },
  flags: {
    secret: PROFILE_FLAGS.secret,
    timeout: { ...TIMEOUT, description: `How long a server may take. Unset: ${DEFAULTS.mcpTimeoutMs}` },
  },
  examples: ["tangle backend mcp-status my-box"],
  async run({ args, flags, client, style }) {
    const sandbox = await getSandbox(client, args.box);
    // A secret that has since been deleted fails only the servers that need it.
    const granted = secretsGrantedTo(client, sandbox).filter((name) => new SecretStore().has(name));
    const secrets = await secretsFor(undefined, [...granted, ...flags.secret]);
    using spinner = createSpinner();
    spinner.show("Calling each server");
    const params = await locateRuntime(client, sandbox.id);
    const body = { secrets, timeoutMs: flags.timeout };
    const report = await call(client, "POST /v1/sandboxes/{id}/runtime/backend/mcp", { params, body });
    if (report.servers?.length) return { data: report, text: mcpTable(report.servers, style) };
    return emptyList(report, "No MCP servers. They come from the profile given to: tangle sandbox create --profile");
  },
});
