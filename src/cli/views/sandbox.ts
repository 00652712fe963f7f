import type { Sandbox } from "../../api/sandbox.ts";
import { columns, fields, formatAge, truncate } from "../format.ts";
import { oneLine } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const joined = (parts: unknown[], separator: string): string => oneLine(parts.filter(Boolean).join(separator));
const sourceOf = ({ source }: Sandbox): string => joined([source?.path ?? source?.gitUrl, source?.gitRef], " at ");

export const sandboxLabel = ({ id, name }: Sandbox): string => oneLine(name && name !== id ? `${name} (${id})` : id);

function statusOf({ status }: Sandbox, { dim, green, red }: Style): string {
  return (status === "running" ? green : status === "failed" ? red : dim)(oneLine(status));
}

export function sandboxTable(sandboxes: readonly Sandbox[], activeId: string | undefined, style: Style): string {
  const rows = sandboxes.map((sandbox) => [
    oneLine(sandbox.id),
    joined([sandbox.name !== sandbox.id && sandbox.name, sandbox.id === activeId && "*"], " "),
    statusOf(sandbox, style),
    oneLine(sandbox.runtime ?? ""),
    formatAge(sandbox.createdAt),
    sourceOf(sandbox),
  ]);
  return columns([["ID", "NAME", "STATUS", "RUNTIME", "CREATED", "SOURCE"].map(style.dim), ...rows]);
}

export function sandboxDetails(sandbox: Sandbox, style: Style): string {
  const { backend, network, lastExecution: last } = sandbox;
  const { cpuCores, memoryMB, diskGB, maxProcesses } = sandbox.resources ?? {};
  const limits = [
    cpuCores && `${cpuCores} CPU`,
    memoryMB && `${memoryMB} MB of memory`,
    diskGB && `${diskGB} GB of disk`,
    maxProcesses && `${maxProcesses} processes`,
  ];
  const facts = {
    Id: oneLine(sandbox.id),
    Name: oneLine(sandbox.name ?? ""),
    Status: statusOf(sandbox, style),
    Error: oneLine(sandbox.error ?? ""),
    Runtime: joined([sandbox.runtime, sandbox.environment], ", "),
    Source: sourceOf(sandbox),
    Agent: joined([backend?.type, joined([backend?.model?.provider, backend?.model?.model], "/")], ", "),
    Profile: backend?.profile && oneLine(backend.profile.name || "unnamed"),
    Secrets: joined(sandbox.secretNames ?? [], ", "),
    Limits: joined(limits, ", "),
    Network: joined(network?.allowHosts?.length ? network.allowHosts : [network?.mode], ", "),
    SSH: sandbox.connection?.ssh && `tangle ssh ${oneLine(sandbox.id)}`,
    "Web terminal": oneLine(sandbox.connection?.webTerminalUrl ?? ""),
    Created: formatAge(sandbox.createdAt),
    Expires: oneLine(sandbox.expiresAt ?? ""),
    "Last prompt": last && joined([last.status, last.errorCode, `session ${last.sessionId}`], ", "),
    "Last answer": truncate(oneLine(last?.response ?? ""), 200),
    Warnings: joined(sandbox.warnings ?? [], " "),
  };
  return fields(facts, style.dim);
}
