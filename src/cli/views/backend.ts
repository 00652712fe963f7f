import type { BackendStatus, McpServerStatus } from "../../api/backend.ts";
import { columns, fields, plural, truncate } from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const DETAIL_WIDTH = 300;

export function backendDetails(backend: BackendStatus, { dim, green, red }: Style): string {
  const { status, type, version, provider, model, profile, sessions = [], error } = backend;
  const running = sessions.map(({ sessionId, harness, mode }) => `${sessionId} (${harness}, ${mode})`);
  return fields(
    {
      Status: (status === "unavailable" ? red : green)(oneLine(status ?? "")),
      Problem: oneLine(error ?? ""),
      Agent: oneLine([type, version].filter(Boolean).join(" ")),
      Model: oneLine(model ?? (provider ? "the agent's own default" : "")),
      Provider: oneLine(provider ?? ""),
      Profile: oneLine(profile ?? ""),
      Running: oneLine(running.join(", ") || "no sessions"),
    },
    dim,
  );
}

export function mcpTable(servers: readonly McpServerStatus[], { dim, green, red }: Style): string {
  const rows = servers.map(({ name, status, transport = "", tools, error = "" }) => [
    oneLine(name),
    (status === "connected" ? green : status === "failed" ? red : dim)(oneLine(status)),
    oneLine(transport),
    truncate(
      oneLine(tools ? [plural(tools.length, "tool"), tools.join(", ")].filter(Boolean).join(": ") : error),
      DETAIL_WIDTH,
    ),
  ]);
  return columns([["SERVER", "STATUS", "TRANSPORT", "DETAIL"].map(dim), ...rows]);
}
